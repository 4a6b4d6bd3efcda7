"""Encode with row PCA to a size or a PSNR: find the rank, then adjust the quantiser's step.

The rank alone would miss the target, because neighbouring low ranks are far apart: k = 4 takes a
third more bytes than k = 3. With YCbCr, k is the rank of the strongest channel, and
`Analysis.shared` picks the ranks of the others.
"""

import math
from collections.abc import Callable

from pcacompress.rows.analysis import growing_analyses
from pcacompress.rows.encoder import CodedRows, RowEncoder
from pcacompress.search import MarginModel, bracket_search, psnr_margin, size_margin
from pcacompress.settings.options import RowSettings
from pcacompress.system.progress import Progress, no_progress

_SIZE_SLACK, _PSNR_SLACK = 0.03, 0.05
"""A trial is near enough if its margin is below this: in log bytes, and in dB."""
_FIRST_RANK = 12
_SIZE_BY_RANK, _PSNR_BY_RANK = -0.9, 6.0
"""Roughly how the two margins change when the rank grows by a factor of e."""
_COARSEST, _FINEST = 6.0, -3.0
"""How many octaves the quantiser's step may move from its usual size."""
_SIZE_BY_STEP = MarginModel.linear(0.15)
"""An octave saves one of the six or seven bits that each number takes."""
_PSNR_BY_STEP = MarginModel(
    lambda octaves: -0.12 * 4**octaves, lambda margin: math.log(max(-margin / 0.12, 1), 4)
)
"""The quantiser's noise costs 0.12 dB at the usual step, and an octave makes it four times that."""
_USUAL_TRIALS = 8
"""The total that the progress bar starts with."""

Margin = Callable[[CodedRows], float]


class TargetSearch:
    """Tries ranks and steps on one analysis, which is extended only if a higher rank is needed.

    If a target cannot be reached, the nearest trial is returned, so the caller must check.
    """

    def __init__(
        self, encoder: RowEncoder, settings: RowSettings, progress: Progress = no_progress
    ) -> None:
        self._encoder = encoder
        self._progress = progress
        self._done = 0
        self._analyses = growing_analyses(encoder.reference.colour, encoder.header.layout, settings)
        self._analysis = next(self._analyses)

    def to_size(self, max_bytes: int) -> CodedRows:
        """The most faithful archive of at most `max_bytes` bytes."""

        def margin(trial: CodedRows) -> float:
            return size_margin(len(trial.data), max_bytes)

        nearest = self._find_rank(margin, _SIZE_BY_RANK)
        k = nearest.analysis.factors.k
        fits = margin(nearest) >= 0
        if self._encoder.precision == "float32":  # There is no step to adjust.
            return nearest
        if not fits:
            return self._find_step(k, margin, _SIZE_BY_STEP, _SIZE_SLACK, _COARSEST, 0)
        if margin(nearest) < _SIZE_SLACK or nearest.analysis.complete:
            return nearest
        # The spare bytes can buy a finer step, or one more component at a coarser step.
        finer = self._find_step(k, margin, _SIZE_BY_STEP, _SIZE_SLACK, 0, _FINEST)
        higher = self._find_step(k + 1, margin, _SIZE_BY_STEP, _SIZE_SLACK, _COARSEST, 0)
        fitting = [trial for trial in (nearest, finer, higher) if margin(trial) >= 0]
        return max(fitting, key=lambda trial: trial.psnr)

    def to_psnr(self, min_psnr: float) -> CodedRows:
        """A small archive that decodes to at least `min_psnr` dB."""

        def margin(trial: CodedRows) -> float:
            return psnr_margin(trial.psnr, min_psnr)

        nearest = self._find_rank(margin, _PSNR_BY_RANK)
        if margin(nearest) < _PSNR_SLACK or self._encoder.precision == "float32":
            return nearest
        k = nearest.analysis.factors.k
        return self._find_step(k, margin, _PSNR_BY_STEP, _PSNR_SLACK, 0, _COARSEST)

    def _attempt(self, margin: Margin, k: int, octaves: float = 0) -> tuple[CodedRows, float]:
        self._done += 1
        self._progress(self._done, max(self._done + 1, _USUAL_TRIALS))
        trial = self._encoder.run(self._analysis.shared(k), 2**octaves)
        return trial, margin(trial)

    def _find_rank(self, margin: Margin, slope: float) -> CodedRows:
        """The rank that just meets the target at the usual step, or else the nearest rank."""
        model = MarginModel(
            lambda k: slope * math.log(k), lambda expected: math.exp(min(expected / slope, 30))
        )
        start = _FIRST_RANK
        is_higher_safer = slope > 0
        while True:
            highest = self._analysis.factors.k
            trial = bracket_search(
                lambda k: self._attempt(margin, int(k)),
                model,
                start=start,
                safe=highest if is_higher_safer else 1,
                risky=1 if is_higher_safer else highest,
                slack=0,
                whole=True,
                enough_trials=math.inf,
            )
            wants_more = margin(trial) < 0 if is_higher_safer else margin(trial) >= 0
            if self._analysis.complete or trial.analysis.factors.k < highest or not wants_more:
                return trial
            self._analysis = next(self._analyses)
            start = math.ceil(model.next_setting([(highest, margin(trial))], 0))

    def _find_step(
        self, k: int, margin: Margin, model: MarginModel, slack: float, safe: float, risky: float
    ) -> CodedRows:
        """The step that just meets the target at rank k. The limits are in octaves."""
        return bracket_search(
            lambda octaves: self._attempt(margin, k, octaves),
            model,
            start=0,
            safe=safe,
            risky=risky,
            slack=slack,
        )
