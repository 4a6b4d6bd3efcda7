"""One decomposition of a picture or a cube, and a real archive of it at any rank."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.decoding import decode_picture
from pcacompress.archive import header_for, write_archive
from pcacompress.measure.previews import Canvas, View
from pcacompress.measure.small_factors import SmallFactors
from pcacompress.measure.wording import share_text
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.rows.analysis import Analysis, analyse, solver_for
from pcacompress.rows.trials import Trials
from pcacompress.samples.layout import Layout
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import EncodeSettings, RowSettings
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.progress import no_progress
from pcacompress.system.text import psnr_text, size_text
from pcacompress.system.threads import map_in_turn, map_threads

# Tiles stop differing once the error is hard to see, or the detail is finer than a tile shows.
_USEFUL_PSNR = 37
_USEFUL_RANK = 150
_USEFUL_RANK_IN_CROP = 400
_TIE = 1e-5
_SMALL_SAMPLES = 3 << 22


@dataclass(frozen=True, eq=False)
class RankFigures:
    """One rank. If `estimated`, `encode` takes another route to it and may differ slightly."""

    k: int
    textbook_ratio: float  # k (M + N) / (M N): it counts numbers, not bytes
    size: int  # of the whole archive, in bytes
    psnr: float
    variance_kept: float
    estimated: bool

    def texts(self) -> dict[str, str]:
        """The figures as a sheet and the slider's page give them."""
        about = "≈" * self.estimated
        return {
            "k": str(self.k),
            "ratio": f"{self.textbook_ratio:#.3g}",
            "variance kept": share_text(self.variance_kept),
            "size": about + size_text(self.size),
            "PSNR": about + psnr_text(self.psnr, decimals=1),
        }


class Ranks(ABC):
    """Any rank from 1 to `top`."""

    picture: Picture
    reference: Reference
    top: int
    useful: int  # where a sheet ends by default
    complete: bool  # there is no rank beyond `top`
    has_score_images = False  # each component is a whole picture, and not a row and a column
    singular_values: NDArray[np.float64]  # (channels, top)
    each: Callable[..., list[Any]]  # the map to run `figures` with

    @abstractmethod
    def figures(self, k: int, psnr: float | None = None) -> RankFigures:
        """Make the archive of this rank, and decode it unless its `psnr` is given."""

    @abstractmethod
    def variance_kept(self, k: int) -> float:
        """This needs no archive."""

    @abstractmethod
    def small_factors(self, view: View, canvas: Canvas, k: int) -> SmallFactors:
        """The first k components, as far as the view shows them."""

    def shortfall(self, wanted: int) -> tuple[str, ...]:
        """A note, if there are fewer ranks than were wanted."""
        kind = self.picture.layout.kind
        short = self.complete and self.top < wanted
        return (f"the sweep ends at k = {self.top}, the {kind}'s rank",) * short


def ranks_of(picture: Picture, settings: SweepSettings) -> Ranks:
    return {Kind.PICTURE: RowRanks, Kind.CUBE: BandRanks}[picture.layout.kind](picture, settings)


def map_for(layout: Layout) -> Callable[..., list[Any]]:
    """To encode and decode many times. A large picture keeps the cores busy by itself."""
    return map_threads if math.prod(layout.shape) <= _SMALL_SAMPLES else map_in_turn


class RowRanks(Ranks):
    """Row PCA of each channel."""

    def __init__(self, picture: Picture, settings: SweepSettings) -> None:
        reference, layout = Reference.of(picture), picture.layout
        # Every rank reads each channel again, which is quicker once its pixels lie together.
        planar = np.ascontiguousarray(reference.colour.transpose(2, 0, 1)).transpose(1, 2, 0)
        self.reference, self._settings = replace(reference, colour=planar), settings
        self.picture = picture if picture.holes else replace(picture, colour=planar)
        header = header_for(picture, "rows")
        self._trials = Trials(self.reference, layout, settings.precision, header)
        # Named ranks share the usual decomposition, so that all sheets give the same figures.
        usual = max(_highest_rank(layout, settings), settings.last or 0)
        self._analysis = analysis = self._analyse(settings.max_k or usual)
        self.top, self.complete = analysis.factors.k, analysis.complete
        self.useful = _useful_top(analysis.first(usual), layout, settings.count)
        self.singular_values, self.each = np.sqrt(analysis.energies), map_threads

    def figures(self, k: int, psnr: float | None = None) -> RankFigures:
        analysis, layout = self._analysis, self.picture.layout
        leading = analysis.first(k)
        estimated = "krylov" in (analysis.solver, solver_for(layout, k, self._settings.solver))
        if _has_ties(analysis, k):
            leading, estimated = self._analyse(k), False
        trial = self._trials.run(leading)
        ratio = _textbook_ratio(k, layout.height, layout.width)
        psnr = trial.psnr if psnr is None else psnr
        return RankFigures(k, ratio, len(trial.data), psnr, leading.variance_kept, estimated)

    def variance_kept(self, k: int) -> float:
        return self._analysis.first(k).variance_kept

    def small_factors(self, view: View, canvas: Canvas, k: int) -> SmallFactors:
        return SmallFactors.of_rows(self._analysis.factors.first(k), view, canvas)

    def _analyse(self, k: int) -> Analysis:
        return analyse(self.reference.colour, self.picture.layout, _rows(self._settings, k))


class BandRanks(Ranks):
    """PCA across a cube's bands, each rank exactly as `encode` gives it."""

    has_score_images = True

    def __init__(self, picture: Picture, settings: SweepSettings) -> None:
        from pcacompress.bands.encoder import Encoder

        EncodeSettings(k=1, precision=settings.precision).method_for(Kind.CUBE)
        self.picture, self.reference = picture, Reference.of(picture)
        self._encoder = Encoder(picture, _rows(settings, None), True)
        self._header, (self._analysis,) = header_for(picture, "bands"), self._encoder.analyses
        self.pca, self.top, self.complete = self._analysis.pca, self._analysis.rank, True
        self.useful, self.each = settings.count, map_for(picture.layout)
        variances = self.pca.explained_variance_[None, : self.top]
        self.singular_values = np.sqrt(variances * max(self._analysis.pixels - 1, 1))

    def figures(self, k: int, psnr: float | None = None) -> RankFigures:
        layout = self.picture.layout
        data = write_archive(self._header, payload=self._encoder.at_rank(k, no_progress).payload)
        if psnr is None:
            decoded = decode_picture(data, max_pixels=self.picture.colour.size).colour
            psnr = self.reference.distortion(decoded).psnr(layout.peak)
        ratio = _textbook_ratio(k, layout.channels, layout.height * layout.width)
        return RankFigures(k, ratio, len(data), psnr, self.variance_kept(k), False)

    def variance_kept(self, k: int) -> float:
        return self._analysis.variance_kept(k)

    def small_factors(self, view: View, canvas: Canvas, k: int) -> SmallFactors:
        return SmallFactors.of_bands(self.reference.colour, self.pca, k, view, canvas)


def _rows(settings: SweepSettings, k: int | None) -> RowSettings:
    return RowSettings(k, None, settings.solver, settings.center, settings.precision)


def _textbook_ratio(k: int, rows: int, columns: int) -> float:
    return k * (rows + columns) / (rows * columns)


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


def _useful_top(analysis: Analysis, layout: Layout, count: int) -> int:
    errors = analysis.total_energy - analysis.energies.sum(axis=0).cumsum()
    faint = np.prod(layout.shape) * layout.ordinary_span**2 / 10 ** (_USEFUL_PSNR / 10)
    return min(analysis.factors.k, max(count, int((errors > faint).sum()) + 1))
