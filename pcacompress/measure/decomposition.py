"""Run PCA on a picture or a cube once, and then make and measure its archive at any rank.

Sweeps and the slider's page are built on this.
"""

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
from pcacompress.pca.solvers import Matrix
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.rows.analysis import Analysis, analyse, solver_for
from pcacompress.rows.arrangement import Arrangement
from pcacompress.rows.encoder import CodedRows, RowEncoder
from pcacompress.rows.factors import rebuild
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import PLAIN, EncodeSettings, RowSettings, Variant, rank_text
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.progress import no_progress
from pcacompress.system.text import psnr_text, size_text
from pcacompress.system.threads import map_in_turn, map_threads

# By default a sheet ends at this PSNR or this rank, whichever comes first. Beyond them its tiles
# look alike, because the error is hard to see, or the detail is finer than a tile can show.
_USEFUL_PSNR = 37
_USEFUL_RANK = 150
_USEFUL_RANK_IN_CROP = 400
_TIE = 1e-5  # squared singular values that differ by less than this share count as equal
_SMALL_SAMPLES = 3 << 22  # pictures up to this size are encoded at several ranks at once


@dataclass(frozen=True, eq=False)
class RankPoint:
    """The size and the error of a picture at one rank.

    If `estimated` is set, `encode` computes this rank another way, and its result may differ
    slightly.
    """

    k: int
    textbook_ratio: float  # k (M + N) / (M N): it counts numbers, not bytes
    size: int  # of the whole archive, in bytes
    psnr: float
    variance_kept: float
    estimated: bool
    ranks: tuple[int, ...]  # one for each matrix. With YCbCr they differ, and k is the highest.

    def texts(self) -> dict[str, str]:
        """The numbers as text, by name, for a sheet or the slider's page."""
        about = "≈" if self.estimated else ""
        return {
            "k": rank_text(self.ranks),
            "ratio": f"{self.textbook_ratio:#.3g}",
            "variance kept": share_text(self.variance_kept),
            "size": about + size_text(self.size),
            "PSNR": about + psnr_text(self.psnr, decimals=1),
        }


class Decomposition(ABC):
    """The PCA of one picture or cube, from which any rank from 1 to `top` can be measured."""

    picture: Picture
    reference: Reference
    top: int  # the number of components that were computed
    default_top: int  # the rank at which a sheet ends by default
    complete: bool  # `top` is the data's full rank
    has_score_images = False  # a component's scores make a whole picture, as they do for a cube
    singular_values: NDArray[np.float64]  # (matrices, top)
    spectra: Matrix | None = None  # (top, bands), the components of a cube
    variant: Variant = PLAIN  # the variant of PCA, as it applies to this picture
    notes: tuple[str, ...] = ()  # about the variant
    map_ranks: Callable[..., list[Any]]  # `map_threads` or `map_in_turn`, for measuring many ranks

    @abstractmethod
    def point(self, k: int, psnr: float | None = None) -> RankPoint:
        """Make the archive of rank k, and decode it to find its PSNR unless `psnr` is given."""

    @abstractmethod
    def decoded(self, k: int) -> tuple[RankPoint, Pixels]:
        """Measure rank k, and also return the (H, W, C) planes that its archive decodes to."""

    @abstractmethod
    def estimate(self, k: int, size: int, psnr: float) -> RankPoint:
        """Make a point from an estimated size and PSNR, without making an archive."""

    @abstractmethod
    def small_factors(self, view: View, canvas: Canvas, k: int) -> SmallFactors:
        """The first k components, cropped and reduced to the view."""

    @property
    def variant_name(self) -> str:
        """The variant's name in a table. Plain PCA of a cube is called "bands"."""
        is_by_bands = self.picture.layout.kind is Kind.CUBE and not self.variant.mnf
        return "bands" if is_by_bands else self.variant.name

    def too_few_note(self, wanted: int) -> tuple[str, ...]:
        """A note, if the data has fewer components than were asked for."""
        kind = self.picture.layout.kind
        if self.complete and self.top < wanted:
            return (f"the sweep ends at k = {self.top}, the {kind}'s rank",)
        return ()


def decompose(picture: Picture, settings: SweepSettings) -> Decomposition:
    """Run the kind of PCA that suits the picture and the settings."""
    settings.variant.check_suits(picture.layout.kind)
    is_by_bands = picture.layout.kind is Kind.CUBE and not settings.mnf
    return (
        BandDecomposition(picture, settings) if is_by_bands else RowDecomposition(picture, settings)
    )


def map_for(layout: Layout) -> Callable[..., list[Any]]:
    """The map function with which to encode a picture many times.

    A small picture is encoded on several threads at once. A large one keeps the cores busy by
    itself.
    """
    return map_threads if math.prod(layout.shape) <= _SMALL_SAMPLES else map_in_turn


class RowDecomposition(Decomposition):
    """Row PCA, or one of its variants."""

    def __init__(self, picture: Picture, settings: SweepSettings) -> None:
        encoder = RowEncoder.of(picture, _row_settings(settings, None))
        layout = picture.layout
        self._arrangement = arrangement = encoder.arrangement
        self.variant = arrangement.variant
        self.notes = arrangement.notes(settings.variant)
        self.picture = picture
        self.reference = encoder.reference
        self._settings = settings
        if self.variant == PLAIN:
            # Every rank reads each channel again, which is quicker once its pixels lie together.
            planes = np.ascontiguousarray(self.reference.colour.transpose(2, 0, 1))
            self.reference = replace(self.reference, colour=planes.transpose(1, 2, 0))
            if not picture.special:
                self.picture = replace(picture, colour=self.reference.colour)
        self._encoder = replace(encoder, reference=self.reference)
        # Ranks given with -k still use the default decomposition, so that all sheets agree.
        usual = max(_highest_rank(arrangement, settings), settings.last or 0)
        self._analysis = analysis = self._analyse(settings.max_k or usual)
        self.top = analysis.factors.k
        self.complete = analysis.complete
        self.default_top = _useful_top(analysis.first(usual), layout, settings.count)
        self.singular_values = np.sqrt(analysis.energies)
        self.map_ranks = map_threads if self.variant == PLAIN else map_for(layout)
        if self.variant.mnf:
            self.has_score_images = True
            self.default_top = settings.count
            self.spectra = analysis.factors.basis[0]

    def point(self, k: int, psnr: float | None = None) -> RankPoint:
        return self._measured(k, psnr)[0]

    def decoded(self, k: int) -> tuple[RankPoint, Pixels]:
        point, coded = self._measured(k, None)
        return point, rebuild(coded.stored)

    def estimate(self, k: int, size: int, psnr: float) -> RankPoint:
        return _point_of(self._analysis.shared(k), k, size, psnr, estimated=True)

    def small_factors(self, view: View, canvas: Canvas, k: int) -> SmallFactors:
        small = SmallFactors.of_rows(self._analysis.factors.first(k), view, canvas)
        if small.to_rgb is None:
            return small
        ranks = [self._analysis.shared(one).factors.ranks for one in range(1, k + 1)]
        return replace(small, ranks=np.array([(0, 0, 0), *ranks]))

    def _measured(self, k: int, psnr: float | None) -> tuple[RankPoint, CodedRows]:
        analysis = self._analysis
        solver = self._settings.solver
        leading = analysis.shared(k)
        ranks = leading.factors.ranks
        # Krylov's components depend slightly on how many are computed.
        estimated = "krylov" in (analysis.solver, solver_for(self._arrangement, min(ranks), solver))
        if self._settings.exact or _has_ties(analysis, k):
            leading = self._analyse(ranks if len(set(ranks)) > 1 else k)
            estimated = False
        coded = self._encoder.run(leading)
        psnr = coded.psnr if psnr is None else psnr
        return _point_of(leading, k, len(coded.data), psnr, estimated), coded

    def _analyse(self, k: int | tuple[int, ...]) -> Analysis:
        return analyse(self.reference.colour, self.picture.layout, _row_settings(self._settings, k))


def _point_of(kept: Analysis, k: int, size: int, psnr: float, estimated: bool) -> RankPoint:
    ratio = kept.textbook_ratio
    ranks = kept.factors.ranks
    return RankPoint(k, ratio, size, psnr, kept.variance_kept, estimated, ranks)


class BandDecomposition(Decomposition):
    """PCA across a cube's bands. Each rank's archive is exactly the one that `encode` makes."""

    has_score_images = True

    def __init__(self, picture: Picture, settings: SweepSettings) -> None:
        from pcacompress.bands.encoder import Encoder

        EncodeSettings(precision=settings.precision, method="bands")  # refuses float32 factors
        self.picture = picture
        self.reference = Reference.of(picture)
        self._encoder = Encoder(picture, _row_settings(settings, None), True)
        self._header = header_for(picture, "bands")
        (self._analysis,) = self._encoder.analyses
        self.pca = self._analysis.pca
        self.top = self._analysis.rank
        self.complete = True
        self.default_top = settings.count
        self.map_ranks = map_for(picture.layout)
        variances = self.pca.explained_variance_[None, : self.top]
        self.singular_values = np.sqrt(variances * max(self._analysis.pixels - 1, 1))
        self.spectra = self.pca.components_[: self.top]

    def point(self, k: int, psnr: float | None = None) -> RankPoint:
        if psnr is None:
            return self.decoded(k)[0]
        return replace(self.estimate(k, len(self._archive(k)), psnr), estimated=False)

    def decoded(self, k: int) -> tuple[RankPoint, Pixels]:
        data = self._archive(k)
        planes = decode_picture(data, max_pixels=self.picture.colour.size).colour
        psnr = self.reference.distortion(planes).psnr(self.picture.layout.peak)
        return replace(self.estimate(k, len(data), psnr), estimated=False), planes

    def estimate(self, k: int, size: int, psnr: float) -> RankPoint:
        ratio = self._analysis.textbook_ratio(k)
        kept = self._analysis.variance_kept(k)
        return RankPoint(k, ratio, size, psnr, kept, True, (k,))

    def _archive(self, k: int) -> bytes:
        return write_archive(self._header, payload=self._encoder.at_rank(k, no_progress).payload)

    def small_factors(self, view: View, canvas: Canvas, k: int) -> SmallFactors:
        return SmallFactors.of_bands(self.reference.colour, self.pca, k, view, canvas)


def _row_settings(settings: SweepSettings, k: int | tuple[int, ...] | None) -> RowSettings:
    return RowSettings(
        k, None, settings.solver, settings.center, settings.precision, settings.variant
    )


def _highest_rank(arrangement: Arrangement, settings: SweepSettings) -> int:
    """How many components to compute by default: as many as could be worth showing."""
    _, height, width = arrangement.shape
    if settings.mnf:
        return settings.count
    break_even = height * width // (height + width)  # the factors hold as many numbers as pixels
    visible = _USEFUL_RANK_IN_CROP if settings.crop else _USEFUL_RANK
    return max(settings.count, min(break_even, visible))


def _has_ties(analysis: Analysis, k: int) -> bool:
    """Whether any of the first k + 1 singular values are equal, as they are in a drawn pattern.

    Solvers may then pick very different components, so the shared decomposition cannot be used.
    """
    energies = analysis.energies[:, : k + 1]
    larger, smaller = energies[:, :-1], energies[:, 1:]
    return bool(((larger - smaller < _TIE * larger) & (smaller > _TIE * energies.max())).any())


def _useful_top(analysis: Analysis, layout: Layout, count: int) -> int:
    """The lowest rank that reaches `_USEFUL_PSNR`, but at least `count` if there are that many."""
    errors = analysis.total_energy - analysis.energies.sum(axis=0).cumsum()
    samples = math.prod(analysis.factors.arrangement.shape)
    if analysis.factors.arrangement.to_rgb is not None:
        samples //= 3  # an error in Y, Cb or Cr adds to all three of red, green and blue
    allowed_error = samples * layout.percentile_span**2 / 10 ** (_USEFUL_PSNR / 10)
    return min(analysis.factors.k, max(count, int((errors > allowed_error).sum()) + 1))
