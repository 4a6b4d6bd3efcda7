"""Measure one picture at many ranks or qualities, by making a real archive at each."""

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
    """The size and the error at one rank, with a preview."""

    preview: NDArray[np.uint8] = field(repr=False)  # (height, width, 3), for showing only


@dataclass(frozen=True, eq=False)
class QualityPoint:
    """The size and the error at one quality of the patch codec, exactly as `encode` gives them."""

    quality: int
    size: int  # of the whole archive, in bytes
    bits_per_pixel: float
    psnr: float
    preview: NDArray[np.uint8] = field(repr=False)  # (height, width, 3), for showing only

    def texts(self) -> dict[str, str]:
        """The numbers as text, by name, for a sheet."""
        return {
            "q": str(self.quality),
            "bpp": f"{self.bits_per_pixel:#.3g}",
            "size": size_text(self.size),
            "PSNR": psnr_text(self.psnr, decimals=1),
        }


Point = TypeVar("Point", SweepPoint, QualityPoint)


@dataclass(frozen=True, eq=False)
class Sweep(Generic[Point]):
    """The result of a sweep: its points by rising k or quality, and the view that they show."""

    layout: Layout
    view: View
    points: tuple[Point, ...]
    notes: tuple[str, ...]
    original: NDArray[np.uint8]  # a preview of the original, to show beside those of the points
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

    The PCA is computed only once, and then cut to each rank.

    Args:
        image: anything that `encode` takes.
        settings: the ranks, the variant of PCA, and the window to show.
        reading: which frame or array to read, and how.
        progress: called with the number of steps done and the total.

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
        # An exact rank shows the original, or the preview's own rounding would look like an error.
        is_exact = measured.psnr == math.inf
        preview = canvas.original if is_exact else canvas.shown(small.shades(k))
        return SweepPoint(**vars(measured), preview=preview)

    # The slowest go first, so that the threads finish together.
    points = decomposition.map_ranks(point, chosen[::-1], progress)[::-1]
    notes = (
        figure_notes(picture)
        + decomposition.notes
        + decomposition.too_few_note(settings.last or settings.count)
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

    The errors would vanish in a reduced picture, so by default the previews show only the detail
    with the most contrast.

    Args:
        image: anything that `encode` takes.
        settings: its `count` is the number of qualities, and its `crop` the window to show.
        reading: which frame or array to read, and how.
        progress: called with the number of steps done and the total.

    Example:
        >>> import pcacompress
        >>> sweep = pcacompress.sweep_qualities("small.png", pcacompress.SweepSettings(count=2))
        >>> [point.quality for point in sweep.points]
        [1, 100]
    """
    settings = settings or SweepSettings()
    check_only_tiles(settings)
    picture = read_picture(image, reading)
    layout = picture.layout
    reference = Reference.of(picture)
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
    """Choose `count` different ranks from 1 to `top`, or all of them if there are fewer.

    They are spaced evenly if `linear` is set, and otherwise by a constant ratio.
    """
    count = min(count, top)
    if linear:
        return [round(rank) for rank in np.linspace(top, 1, count)[::-1]]
    ranks = [1 if count > 1 else top]
    # Small ranks cannot be closer than 1, so the ratio is worked out afresh for what remains.
    for remaining in range(count - 1, 0, -1):
        rank = round(ranks[-1] * (top / ranks[-1]) ** (1 / remaining))
        ranks.append(min(max(rank, ranks[-1] + 1), top - remaining + 1))
    return ranks
