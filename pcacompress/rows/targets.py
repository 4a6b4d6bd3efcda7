"""Row PCA to a size or a PSNR: find the rank, then tune the quantiser between two ranks.

Neighbouring low ranks are far apart, a third in bytes from k = 3 to k = 4, so k alone would miss.
With YCbCr, k is the rank of the strongest channel, and `Analysis.shared` gives the others theirs.
"""

from bisect import bisect_left
from collections.abc import Callable

from pcacompress.rows.analysis import growing_analyses
from pcacompress.rows.trials import Trial, Trials
from pcacompress.settings.options import RowSettings
from pcacompress.system.progress import Progress, no_progress

# A trial this near its target is left as it is.
_SIZE_SLACK = 0.03
_PSNR_SLACK = 0.1
# How many octaves the quantiser's step may move from its usual size.
_COARSEST, _FINEST = 6.0, -3.0
_HALVINGS = 12
_USUAL_TRIALS = 16


class Search:
    """Tries ranks and steps on one analysis, which grows only when a rank lies beyond it.

    An unreachable target gives the nearest trial, so the caller must check.
    """

    def __init__(
        self, trials: Trials, settings: RowSettings, progress: Progress = no_progress
    ) -> None:
        self._trials, self._progress, self._done = trials, progress, 0
        self._analyses = growing_analyses(trials.reference.colour, trials.header.layout, settings)
        self._analysis = next(self._analyses)

    def to_size(self, most: int) -> Trial:
        """The most faithful archive of at most `most` bytes."""

        def spare(trial: Trial) -> float:
            return (1 - len(trial.data) / max(most, 1)) / _SIZE_SLACK

        over = self._first_rank(lambda trial: spare(trial) < 0)
        if spare(over) >= 0:  # even full rank fits
            return over
        trials = []
        if (k := over.analysis.factors.k) > 1:
            under = self._trial(k - 1)
            if spare(under) <= 1:
                return under
            trials = [under, self._tuned(k - 1, spare, safe=0, risky=_FINEST)]
        trials.append(self._tuned(k, spare, safe=_COARSEST, risky=0))
        fitting = [trial for trial in trials if spare(trial) >= 0]
        return max(fitting, key=lambda trial: trial.psnr, default=trials[-1])

    def to_psnr(self, least: float) -> Trial:
        """A small archive that decodes to at least `least` dB."""

        def spare(trial: Trial) -> float:
            return (trial.psnr - least) / _PSNR_SLACK

        enough = self._first_rank(lambda trial: spare(trial) >= 0)
        if spare(enough) <= 1:
            return enough
        return self._tuned(enough.analysis.factors.k, spare, safe=0, risky=_COARSEST)

    def _trial(self, k: int, octaves: float = 0) -> Trial:
        self._done += 1
        self._progress(self._done, max(self._done + 1, _USUAL_TRIALS))
        return self._trials.run(self._analysis.shared(k), 2**octaves)

    def _first_rank(self, passes: Callable[[Trial], bool]) -> Trial:
        """The lowest rank that passes, or else the picture's own."""
        failed, k = 0, 6
        while True:
            while k > self._analysis.factors.k and not self._analysis.complete:
                self._analysis = next(self._analyses)
            trial = self._trial(k)
            if passes(trial):
                break
            if trial.analysis.complete:
                return trial
            failed, k = k, 2 * k
        ranks = range(failed + 1, trial.analysis.factors.k)
        place = bisect_left(ranks, True, key=lambda rank: passes(self._trial(rank)))
        return self._trial(ranks[place]) if place < len(ranks) else trial

    def _tuned(self, k: int, spare: Callable[[Trial], float], safe: float, risky: float) -> Trial:
        """Move the step from `safe` towards `risky` octaves until `spare` is from 0 to 1."""
        best = self._trial(k, safe)
        if self._trials.precision == "float32":  # it has no step
            return best
        for _ in range(_HALVINGS):
            if spare(best) <= 1:
                break
            middle = (safe + risky) / 2
            trial = self._trial(k, middle)
            if spare(trial) >= 0:
                best, safe = trial, middle
            else:
                risky = middle
        return best
