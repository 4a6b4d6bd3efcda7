"""Measure a picture at every rank, for the web page on which a slider chooses k.

Making and decoding an archive at every rank would be slow, so high ranks are partly interpolated.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.decomposition import Decomposition, RankPoint, decompose
from pcacompress.measure.previews import Canvas, Previews
from pcacompress.measure.small_factors import SmallFactors
from pcacompress.measure.sweep import sheet_ranks
from pcacompress.measure.wording import figure_notes
from pcacompress.rows.arrangement import Arrangement
from pcacompress.settings.options import ReadSettings
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.progress import Progress

_FULL_RANK_PIXELS = 400_000  # all the components of a larger picture would not fit in the page
_ALL_MADE = 150  # every rank up to this gets a real archive; higher ones are slow to make
_ALL_DECODED = 24  # above this rank, a large picture's PSNR is smooth enough to interpolate
_LONGEST_GAP = 16  # the most ranks from one that is measured in full to the next
_SIZE_SLACK, _PSNR_SLACK = 0.008, 0.003  # the relative errors that interpolation may make
_CROP_SIZE = (400, 600)  # the default height and width of a crop


@dataclass(frozen=True, eq=False)
class EveryRank:
    """A picture's decomposition, and its size and error at k = 1, 2 and so on.

    The points are measured on the whole picture at its full size, whatever the page shows.
    """

    decomposition: Decomposition
    settings: SweepSettings
    points: tuple[RankPoint, ...]
    notes: tuple[str, ...]

    def shown_in(self, area: float) -> tuple[Canvas, SmallFactors]:
        """The picture's canvas and factors, reduced if necessary to about `area` pixels."""
        decomposition = self.decomposition
        crop = self.settings.crop
        block = decomposition.variant.block
        previews = Previews(
            decomposition.picture, decomposition.reference, crop, _CROP_SIZE, area, block
        )
        canvas = previews.canvas()
        return canvas, decomposition.small_factors(previews.view, canvas, len(self.points))


def every_rank(
    image: ImageSource, settings: SweepSettings, reading: ReadSettings | None, progress: Progress
) -> EveryRank:
    """Measure every rank. The results equal those of `sweep_ranks` at the ranks that it shows."""
    picture = read_picture(image, reading)
    height, width, _ = picture.layout.shape
    small = height * width <= _FULL_RANK_PIXELS
    progress(0, 1)
    full_rank = min(Arrangement.of(picture.layout, settings.variant).shape[1:])
    wants_all = small and not settings.last and not settings.mnf
    decomposition = decompose(
        picture, replace(settings, max_k=full_rank) if wants_all else settings
    )
    default_top = decomposition.default_top if decomposition.has_score_images else decomposition.top
    top = min(settings.last or default_top, decomposition.top)
    decoded = min(_ALL_MADE if small or decomposition.has_score_images else _ALL_DECODED, top)
    measured = {*range(1, decoded), *range(decoded, top, _LONGEST_GAP), min(_ALL_MADE, top), top}
    if settings.exact:
        measured = {*range(1, top + 1)}
    points = _all_points(
        decomposition, sorted({*measured, *sheet_ranks(decomposition, settings)}), progress
    )
    notes = (
        figure_notes(picture) + decomposition.notes + decomposition.too_few_note(settings.last or 0)
    )
    return EveryRank(decomposition, settings, tuple(points), notes)


def _all_points(
    decomposition: Decomposition, first: list[int], progress: Progress
) -> list[RankPoint]:
    """The points of every rank up to the last of `first`.

    The ranks in `first` are measured. The middle of each gap between them is measured next, and the
    gap is halved until interpolation predicts its middle well. The remaining ranks are
    interpolated.
    """
    known: dict[int, RankPoint] = {
        one.k: one for one in decomposition.map_ranks(decomposition.point, first[::-1], progress)
    }

    def between(low: int, k: int, high: int) -> RankPoint:
        below = known[low]
        above = known[high]
        share = (k - low) / (high - low)
        size = round(below.size + (above.size - below.size) * share)
        psnr = below.psnr + (above.psnr - below.psnr) * share
        return decomposition.estimate(k, size, psnr)

    ends = list(pairwise(sorted(known)))
    while gaps := [(low, (low + high) // 2, high) for low, high in ends if high - low > 1]:
        known |= {
            one.k: one
            for one in decomposition.map_ranks(decomposition.point, [k for _, k, _ in gaps])
        }
        rough = [gap for gap in gaps if not _close(between(*gap), known[gap[1]])]
        ends = [half for gap in rough for half in pairwise(gap)]

    def filled(gap: tuple[int, int, int]) -> RankPoint:
        guess = between(*gap)
        if guess.k > _ALL_MADE:
            return guess
        return replace(decomposition.point(guess.k, guess.psnr), estimated=True)

    rest = [(low, k, high) for low, high in pairwise(sorted(known)) for k in range(low + 1, high)]
    known |= {one.k: one for one in decomposition.map_ranks(filled, rest)}
    return [known[k] for k in sorted(known)]


def _close(guess: RankPoint, real: RankPoint) -> bool:
    """Whether an interpolated point is near enough to the measured one. An exact one never is."""
    is_size_close = real.k < _ALL_MADE or math.isclose(guess.size, real.size, rel_tol=_SIZE_SLACK)
    return is_size_close and abs(guess.psnr / real.psnr - 1) <= _PSNR_SLACK
