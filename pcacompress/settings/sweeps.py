"""The settings of a sweep, which shows one picture at many ranks or qualities."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pcacompress.errors import OptionError
from pcacompress.settings.options import (
    MOST_TILES,
    Colour,
    CropOption,
    Precision,
    Solver,
    Variant,
    check_crop,
    check_whole,
)

DEFAULT_COMPONENTS = 10


@dataclass(frozen=True)
class SweepSettings:
    """What a sweep tries, and which part of the picture its tiles show.

    `count` is the number of tiles, and `max_k` is the highest rank. With `linear`, the ranks are
    evenly spaced. `ranks` lists the ranks to try, in place of those three. `exact` codes each rank
    just as `encode` would, so that no figure is an estimate. `solver`, `center`, `precision`,
    `block`, `colour` and `mnf` are as for `encode`.

    `crop` is a window (x, y, width, height); or the centre (x, y) of a window as large as a tile;
    or "auto", for the window with the most detail.

    A sweep of qualities uses only `count` and `crop`.
    """

    count: int = 30
    max_k: int | None = None
    linear: bool = False
    crop: CropOption | None = None
    solver: Solver = "auto"
    center: bool = True
    precision: Precision = "quantised"
    ranks: Sequence[int] | None = None
    block: int | None = None
    colour: Colour = "rgb"
    mnf: bool = False
    exact: bool = False

    def __post_init__(self) -> None:
        _ = self.variant  # Variant refuses a bad block, colour or mnf
        check_whole("count", self.count)
        check_whole("max_k", self.max_k)
        if self.count > MOST_TILES:
            raise OptionError(f"a sweep has at most {MOST_TILES} tiles, not {self.count}")
        check_crop(self.crop)
        if self.ranks is not None:
            self._check_ranks(self.ranks)

    def _check_ranks(self, ranks: Sequence[int]) -> None:
        if self.max_k is not None or self.linear:
            raise OptionError(f"give the ranks or {'linear' if self.linear else 'max-k'}, not both")
        if not isinstance(ranks, Collection) or not 1 <= len(ranks) <= MOST_TILES:
            raise OptionError(f"ranks must be a list of 1 to {MOST_TILES} whole numbers")
        for rank in ranks:
            check_whole("a rank", 0 if rank is None else rank)
        object.__setattr__(self, "ranks", tuple(sorted(set(map(int, ranks)))))

    @property
    def variant(self) -> Variant:
        return Variant(self.block, self.colour, self.mnf)

    @property
    def last(self) -> int | None:
        """The highest rank, if one was asked for."""
        return max(self.ranks) if self.ranks else self.max_k


def check_only_tiles(settings: SweepSettings) -> None:
    """Refuse any setting that applies only to a sweep of ranks. Call it for a sweep of
    qualities."""
    defaults = vars(SweepSettings(settings.count, crop=settings.crop, exact=settings.exact))
    for name, value in vars(settings).items():
        if value != defaults[name]:
            raise OptionError(
                f"{name.replace('_', '-')} belongs to row PCA (--method rows), not the patch method"
            )
