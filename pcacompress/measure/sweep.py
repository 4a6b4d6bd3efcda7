"""One picture at many ranks or qualities, each measured on a real archive."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.decoding import decode_picture
from pcacompress.api.methods import encode_picture
from pcacompress.archive import header_for, write_archive
from pcacompress.images.picture import Picture
from pcacompress.images.read import ImageSource, read_picture
from pcacompress.images.reference import Reference
from pcacompress.measure.previews import Previews, View, shrink
from pcacompress.rows.analysis import Analysis, analyse, solver_for
from pcacompress.rows.trials import Trials
from pcacompress.samples.layout import Layout
from pcacompress.settings.options import (
    DEFAULT_QUALITY,
    EncodeSettings,
    ReadSettings,
    RowSettings,
)
from pcacompress.settings.sweeps import SweepSettings, check_only_tiles
from pcacompress.system.forks import undivided
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_in_turn, map_threads

# Tiles stop differing once the error is hard to see, or the detail is finer than a tile shows.
_USEFUL_PSNR = 37
_USEFUL_RANK = 150
_USEFUL_RANK_IN_CROP = 400
_TIE = 1e-5
_SMALL_SAMPLES = 3 << 22


@dataclass(frozen=True, eq=False)
class SweepPoint:
    """One rank. If `estimated`, `encode` takes another route to it and may differ slightly."""

    k: int
    textbook_ratio: float  # k (M + N) / (M N): it counts numbers, not bytes
    size: int  # of the whole archive, in bytes
    psnr: float
    variance_kept: float
    estimated: bool
    preview: NDArray[np.uint8]  # (height, width, 3), for showing only


@dataclass(frozen=True, eq=False)
class QualityPoint:
    """One quality of the patch codec, exactly as `encode` gives it."""

    quality: int
    size: int  # of the whole archive, in bytes
    bits_per_pixel: float
    psnr: float
    preview: NDArray[np.uint8]  # (height, width, 3), for showing only


Point = TypeVar("Point", SweepPoint, QualityPoint)


@dataclass(frozen=True)
class Sweep(Generic[Point]):
    """The points by rising k or quality, and the part of the picture that their previews show."""

    layout: Layout
    view: View
    points: tuple[Point, ...]
    notes: tuple[str, ...]


@undivided()
def sweep_ranks(
    image: ImageSource,
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    progress: Progress = no_progress,
) -> Sweep[SweepPoint]:
    """Encode anything that `encode` takes at `settings.count` distinct ranks, or all it has.

    One decomposition of each channel serves them all.
    """
    settings = settings or SweepSettings()
    picture = read_picture(image, reading)
    if picture.layout.is_cube:
        return _sweep_bands(picture, settings, progress)
    reference, layout = Reference.of(picture), picture.layout
    # Every rank reads each channel again, which is quicker once its pixels lie together.
    planar = np.ascontiguousarray(reference.colour.transpose(2, 0, 1))
    reference = replace(reference, colour=planar.transpose(1, 2, 0))
    header, picture = (
        header_for(picture, "rows"),
        replace(picture, colour=picture.colour if picture.holes else reference.colour),
    )
    previews = Previews(picture, reference, settings.crop)
    view = previews.view
    progress(0, settings.count)
    analysis = _analyse(
        reference, layout, settings, settings.max_k or _highest_rank(layout, settings)
    )
    top = analysis.factors.k if settings.max_k else _useful_top(analysis, layout, settings.count)
    ranks = spread_ranks(top, settings.count, settings.linear)
    trials = Trials(reference, layout, settings.precision, header)
    done = count(1)
    # Averaging is linear, so small factors give the small picture without the large one.
    factors = analysis.factors.window(view.rows, view.columns)
    basis, mean = shrink(factors.basis, view.height), shrink(factors.mean, view.height)
    coefficients = shrink(factors.coefficients, view.width)

    def point(k: int) -> SweepPoint:
        leading = analysis.first(k)
        estimated = "krylov" in (analysis.solver, solver_for(layout, k, settings.solver))
        if _has_ties(analysis, k):
            leading, estimated = _analyse(reference, layout, settings, k), False
        trial = trials.run(leading)
        size, psnr = len(trial.data), trial.psnr
        planes = basis[:, :k].mT @ coefficients[:, :k] + mean[..., None]
        progress(next(done), len(ranks))
        return SweepPoint(
            k=k,
            textbook_ratio=k * (layout.height + layout.width) / (layout.height * layout.width),
            size=size,
            psnr=psnr,
            variance_kept=leading.variance_kept,
            estimated=estimated,
            preview=previews.of_small(planes.transpose(1, 2, 0)),
        )

    points = map_threads(point, reversed(ranks))[::-1]  # slowest first, to finish together
    notes = picture.notes
    if analysis.complete and top < max(settings.count, settings.max_k or 0):
        notes += (f"the sweep ends at k = {top}, the picture's rank",)
    return Sweep(layout, view, tuple(points), notes)


@undivided()
def sweep_qualities(
    image: ImageSource,
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    progress: Progress = no_progress,
) -> Sweep[QualityPoint]:
    """Encode with the patch codec at `settings.count` qualities, evenly from 1 to 100.

    Its errors vanish in a reduced picture, so the previews show the busiest detail by default.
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
    points = _each(layout)(point, qualities, progress)
    return Sweep(layout, previews.view, tuple(points), picture.notes)


def _sweep_bands(
    picture: Picture, settings: SweepSettings, progress: Progress
) -> Sweep[SweepPoint]:
    """The ranks of a cube, across its bands, each exactly as `encode` gives it."""
    from pcacompress.bands.encoder import Encoder

    rows = RowSettings(None, None, settings.solver, settings.center, settings.precision)
    EncodeSettings(k=1, precision=settings.precision).method_for(cube=True)
    layout, reference, encoder = picture.layout, Reference.of(picture), Encoder(picture, rows, True)
    previews, (analysis,) = Previews(picture, reference, settings.crop), encoder.analyses
    top, header = min(settings.max_k or settings.count, analysis.rank), header_for(picture, "bands")
    pixels = layout.height * layout.width

    def point(k: int) -> SweepPoint:
        data = write_archive(header, payload=encoder.at_rank(k, no_progress).payload)
        decoded = decode_picture(data, max_pixels=picture.colour.size).colour
        return SweepPoint(
            k=k,
            textbook_ratio=k * (layout.channels + pixels) / (layout.channels * pixels),
            size=len(data),
            psnr=reference.distortion(decoded).psnr(layout.peak),
            variance_kept=analysis.variance_kept(k),
            estimated=False,
            preview=previews.of(decoded),
        )

    points = _each(layout)(point, spread_ranks(top, settings.count, settings.linear), progress)
    short = (f"the sweep ends at k = {top}, the cube's rank",) * (
        top < (settings.max_k or settings.count)
    )
    return Sweep(layout, previews.view, tuple(points), picture.notes + short)


def _each(layout: Layout) -> Callable[..., list[Any]]:
    """A large picture keeps the cores busy by itself, in less memory."""
    return map_threads if math.prod(layout.shape) <= _SMALL_SAMPLES else map_in_turn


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


def _highest_rank(layout: Layout, settings: SweepSettings) -> int:
    height, width, _ = layout.shape
    break_even = height * width // (height + width)  # the factors hold as many numbers as pixels
    visible = _USEFUL_RANK_IN_CROP if settings.crop else _USEFUL_RANK
    return max(settings.count, min(break_even, visible))


def _has_ties(analysis: Analysis, k: int) -> bool:
    """Equal singular values, as in a drawn pattern, let solvers pick very different vectors."""
    energies = analysis.energies[:, : k + 1]
    larger, smaller = energies[:, :-1], energies[:, 1:]
    return bool(((larger - smaller < _TIE * larger) & (smaller > _TIE * energies.max())).any())


def _analyse(reference: Reference, layout: Layout, settings: SweepSettings, k: int) -> Analysis:
    rows = RowSettings(k, None, settings.solver, settings.center, settings.precision)
    return analyse(reference.colour, layout, rows)


def _useful_top(analysis: Analysis, layout: Layout, count: int) -> int:
    errors = analysis.total_energy - analysis.energies.sum(axis=0).cumsum()
    faint = np.prod(layout.shape) * layout.peak**2 / 10 ** (_USEFUL_PSNR / 10)
    return min(analysis.factors.k, max(count, int((errors > faint).sum()) + 1))
