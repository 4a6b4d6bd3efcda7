"""Every rank of a picture: its figures, and the factors from which a browser rebuilds it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.previews import Canvas, Previews
from pcacompress.measure.ranks import RankFigures, Ranks, ranks_of
from pcacompress.measure.small_factors import SmallFactors
from pcacompress.measure.sweep import sheet_ranks
from pcacompress.measure.wording import figure_notes
from pcacompress.rows.arrangement import Arrangement
from pcacompress.settings.options import ReadSettings
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.progress import Progress

_FULL_RANK_PIXELS = 400_000  # all the factors of a larger picture would not fit in the page
_ALL_MADE, _LONGEST_GAP = 150, 16  # archives of higher ranks are large, and slow to make
_ALL_DECODED = 24  # of a large picture; beyond this its PSNR is nearly straight, unlike its size
_SIZE_SLACK, _PSNR_SLACK = 0.008, 0.003
_CROP_SIZE = (400, 600)


@dataclass(frozen=True, eq=False)
class EveryRank:
    """The figures of k = 1, 2 and so on, which are of the whole picture at its full size."""

    ranks: Ranks
    settings: SweepSettings
    figures: tuple[RankFigures, ...]
    notes: tuple[str, ...]

    def shown_in(self, pixels: float) -> tuple[Canvas, SmallFactors]:
        """The picture and its factors, reduced if need be to about this area."""
        ranks = self.ranks
        crop, block = self.settings.crop, ranks.variant.block
        previews = Previews(ranks.picture, ranks.reference, crop, _CROP_SIZE, pixels, block)
        canvas = previews.canvas()
        return canvas, ranks.small_factors(previews.view, canvas, len(self.figures))


def every_rank(
    image: ImageSource, settings: SweepSettings, reading: ReadSettings | None, progress: Progress
) -> EveryRank:
    """The figures of each rank, which are those of `sweep_ranks` at the ranks that it takes."""
    picture = read_picture(image, reading)
    height, width, _ = picture.layout.shape
    small = height * width <= _FULL_RANK_PIXELS
    progress(0, 1)
    full_rank = min(Arrangement.of(picture.layout, settings.variant).shape[1:])
    whole = small and not settings.last and not settings.mnf
    ranks = ranks_of(picture, replace(settings, max_k=full_rank) if whole else settings)
    top = min(settings.last or (ranks.useful if ranks.has_score_images else ranks.top), ranks.top)
    decoded = min(_ALL_MADE if small or ranks.has_score_images else _ALL_DECODED, top)
    measured = {*range(1, decoded), *range(decoded, top, _LONGEST_GAP), min(_ALL_MADE, top), top}
    if settings.exact:
        measured = {*range(1, top + 1)}
    figures = _figures(ranks, sorted({*measured, *sheet_ranks(ranks, settings)}), progress)
    notes = figure_notes(picture) + ranks.notes + ranks.shortfall(settings.last or 0)
    return EveryRank(ranks, settings, tuple(figures), notes)


def _figures(ranks: Ranks, first: list[int], progress: Progress) -> list[RankFigures]:
    """Those of every rank up to the last of `first`. A gap between these is halved until its ends
    foretell its middle, and then interpolated."""
    known: dict[int, RankFigures] = {
        one.k: one for one in ranks.each(ranks.figures, first[::-1], progress)
    }

    def between(low: int, k: int, high: int) -> RankFigures:
        below, above, share = known[low], known[high], (k - low) / (high - low)
        size = round(below.size + (above.size - below.size) * share)
        psnr = below.psnr + (above.psnr - below.psnr) * share
        return ranks.estimate(k, size, psnr)

    ends = list(pairwise(sorted(known)))
    while gaps := [(low, (low + high) // 2, high) for low, high in ends if high - low > 1]:
        known |= {one.k: one for one in ranks.each(ranks.figures, [k for _, k, _ in gaps])}
        rough = [gap for gap in gaps if not _close(between(*gap), known[gap[1]])]
        ends = [half for gap in rough for half in pairwise(gap)]

    def filled(gap: tuple[int, int, int]) -> RankFigures:
        guess = between(*gap)
        if guess.k > _ALL_MADE:
            return guess
        return replace(ranks.figures(guess.k, guess.psnr), estimated=True)

    rest = [(low, k, high) for low, high in pairwise(sorted(known)) for k in range(low + 1, high)]
    known |= {one.k: one for one in ranks.each(filled, rest)}
    return [known[k] for k in sorted(known)]


def _close(guess: RankFigures, real: RankFigures) -> bool:
    sizes = real.k < _ALL_MADE or math.isclose(guess.size, real.size, rel_tol=_SIZE_SLACK)
    return sizes and abs(guess.psnr / real.psnr - 1) <= _PSNR_SLACK  # never where it is lossless
