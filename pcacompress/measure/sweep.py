"""One picture at many ranks or qualities, each measured on a real archive."""

import math
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.decoding import decode_picture
from pcacompress.api.methods import encode_picture
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.decomposition import Decomposition, RankPoint, decompose, map_for
from pcacompress.measure.previews import Previews, View
from pcacompress.measure.wording import figure_notes, picture_text, result_text, table_of
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Layout
from pcacompress.settings.options import (
    DEFAULT_QUALITY,
    PLAIN,
    EncodeSettings,
    ReadSettings,
    Variant,
)
from pcacompress.settings.sweeps import SweepSettings, check_only_tiles
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.text import psnr_text, size_text


@dataclass(frozen=True, eq=False)
class SweepPoint(RankPoint):
    """One rank, and how it looks."""

    preview: NDArray[np.uint8] = field(repr=False)  # (height, width, 3), for showing only


@dataclass(frozen=True, eq=False)
class QualityPoint:
    """One quality of the patch codec, exactly as `encode` gives it."""

    quality: int
    size: int  # of the whole archive, in bytes
    bits_per_pixel: float
    psnr: float
    preview: NDArray[np.uint8] = field(repr=False)  # (height, width, 3), for showing only

    def texts(self) -> dict[str, str]:
        """The figures as a sheet gives them."""
        return {
            "q": str(self.quality),
            "bpp": f"{self.bits_per_pixel:#.3g}",
            "size": size_text(self.size),
            "PSNR": psnr_text(self.psnr, decimals=1),
        }


Point = TypeVar("Point", SweepPoint, QualityPoint)


@dataclass(frozen=True, eq=False)
class Sweep(Generic[Point]):
    """The points by rising k or quality, and the part of the picture that their previews show."""

    layout: Layout
    view: View
    points: tuple[Point, ...]
    notes: tuple[str, ...]
    original: NDArray[np.uint8]  # the preview that the points' are to be seen beside
    variant: Variant = PLAIN

    def __repr__(self) -> str:
        rows = [point.texts() for point in self.points]
        return result_text(f"Sweep of {picture_text(self.layout)}", table_of(rows), self.notes)


@fork_guard()
def sweep_ranks(
    image: ImageSource,
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    progress: Progress = no_progress,
) -> Sweep[SweepPoint]:
    """Measure the size and the error of a picture or a cube at many ranks.

    One decomposition of each channel serves them all.

    Args:
        image: anything that `encode` takes.
        settings: the ranks, the variant of PCA, and the window to show.
        reading: which frame or array to read, and how.
        progress: called with the steps done and the steps in all.

    Example:
        >>> import pcacompress
        >>> sweep = pcacompress.sweep_ranks("small.png", pcacompress.SweepSettings(ranks=[2, 8]))
        >>> [point.k for point in sweep.points]
        [2, 8]
    """
    settings = settings or SweepSettings()
    picture = read_picture(image, reading)
    progress(0, settings.count)
    decomposition = decompose(picture, settings)
    chosen = sheet_ranks(decomposition, settings)
    previews = Previews(
        decomposition.picture,
        decomposition.reference,
        settings.crop,
        block=decomposition.variant.block,
    )
    canvas = previews.canvas()
    small = decomposition.small_factors(previews.view, canvas, chosen[-1])

    def point(k: int) -> SweepPoint:
        measured = decomposition.point(k)
        is_exact = measured.psnr == math.inf  # where rounding the averages would show as an error
        preview = canvas.original if is_exact else canvas.shown(small.shades(k))
        return SweepPoint(**vars(measured), preview=preview)

    # The slowest go first, so that the threads finish together.
    points = decomposition.map_ranks(point, chosen[::-1], progress)[::-1]
    notes = (
        figure_notes(picture)
        + decomposition.notes
        + decomposition.shortfall(settings.last or settings.count)
    )
    return Sweep(
        picture.layout, previews.view, tuple(points), notes, canvas.original, decomposition.variant
    )


@fork_guard()
def sweep_qualities(
    image: ImageSource,
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    progress: Progress = no_progress,
) -> Sweep[QualityPoint]:
    """Encode with the patch codec at qualities spread evenly from 1 to 100, and measure each.

    Its errors vanish in a reduced picture, so by default the previews show the busiest detail.

    Args:
        image: anything that `encode` takes.
        settings: its `count` is the number of qualities, and its `crop` the window to show.
        reading: which frame or array to read, and how.
        progress: called with the steps done and the steps in all.

    Example:
        >>> import pcacompress
        >>> sweep = pcacompress.sweep_qualities("small.png", pcacompress.SweepSettings(count=2))
        >>> [point.quality for point in sweep.points]
        [1, 100]
    """
    settings = settings or SweepSettings()
    check_only_tiles(settings)
    picture = read_picture(image, reading)
    layout, reference = picture.layout, Reference.of(picture)
    previews = Previews(picture, reference, settings.crop or "auto")
    qualities = spread_ranks(100, settings.count, True) if settings.count > 1 else [DEFAULT_QUALITY]

    def point(quality: int) -> QualityPoint:
        data = encode_picture(picture, EncodeSettings(quality=quality)).data
        decoded = decode_picture(data, max_pixels=picture.colour.size).colour
        return QualityPoint(
            quality=quality,
            size=len(data),
            bits_per_pixel=layout.bits_per_pixel(len(data)),
            psnr=reference.distortion(decoded).psnr(layout.peak),
            preview=previews.of(decoded),
        )

    progress(0, len(qualities))
    points = map_for(layout)(point, qualities, progress)
    original = previews.canvas().original
    return Sweep(layout, previews.view, tuple(points), figure_notes(picture), original)


def sheet_ranks(decomposition: Decomposition, settings: SweepSettings) -> list[int]:
    """The ranks that get a tile, rising."""
    top = min(settings.last or decomposition.default_top, decomposition.top)
    if settings.ranks:
        return sorted({min(k, top) for k in settings.ranks})
    return spread_ranks(top, settings.count, settings.linear)


def spread_ranks(top: int, count: int, linear: bool) -> list[int]:
    """`count` distinct ranks from 1 to `top`, or all of them if there are fewer."""
    count = min(count, top)
    if linear:
        return [round(rank) for rank in np.linspace(top, 1, count)[::-1]]
    ranks = [1 if count > 1 else top]
    # Small ranks cannot be closer than 1, so the ratio is worked out afresh for what remains.
    for remaining in range(count - 1, 0, -1):
        rank = round(ranks[-1] * (top / ranks[-1]) ** (1 / remaining))
        ranks.append(min(max(rank, ranks[-1] + 1), top - remaining + 1))
    return ranks
