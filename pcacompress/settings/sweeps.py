"""The settings of a sweep. This module loads without NumPy."""

from dataclasses import dataclass

from pcacompress.errors import OptionError
from pcacompress.settings.options import (
    MOST_TILES,
    Crop,
    Precision,
    Solver,
    check_crop,
    check_whole,
)


@dataclass(frozen=True)
class SweepSettings:
    """What a sweep tries, and which part of the picture its tiles show.

    `crop` is (x, y, width, height); or (x, y), the centre of a window as large as a tile; or
    "auto", for the window with the most detail. A sweep of qualities takes only `count` and `crop`.
    """

    count: int = 30
    max_k: int | None = None
    linear: bool = False
    crop: Crop | None = None
    solver: Solver = "auto"
    center: bool = True
    precision: Precision = "quantised"

    def __post_init__(self) -> None:
        check_whole("count", self.count)
        check_whole("max_k", self.max_k)
        if self.count > MOST_TILES:
            raise OptionError(f"a sweep has at most {MOST_TILES} tiles, not {self.count}")
        check_crop(self.crop)


def check_only_tiles(settings: SweepSettings) -> None:
    """For a sweep of qualities, refuse any setting of a sweep of ranks."""
    defaults = vars(SweepSettings(settings.count, crop=settings.crop))
    for name, value in vars(settings).items():
        if value != defaults[name]:
            raise OptionError(
                f"{name.replace('_', '-')} belongs to row PCA (--method rows), not the patch method"
            )
