"""Encoding to a size or a PSNR: plan once near the right step, then only quantise again."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch import encoder
from pcacompress.patch.bitstream.frame import FINEST, STEPS_PER_OCTAVE, coded_view, join_payload
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder import rebuild
from pcacompress.patch.encoder.plan import Plan, plan_strip, write_strip
from pcacompress.patch.encoder.rate_model import forecast
from pcacompress.patch.models.model import shipped_models
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

SIZE_SLACK = 0.028
PSNR_SLACK = 0.095
"""A search stops once it is on the right side and this near: in log bytes, and in dB."""
REPLAN = 0.6 * STEPS_PER_OCTAVE
"""A plan made for a step further off than this wastes bytes."""
ENOUGH_TRIALS = 8
_EXACT_PSNR = 200.0


@dataclass(frozen=True)
class Trial:
    """The picture coded at one step."""

    payload: bytes
    quality: float
    psnr: float | None
    """Measured only when it is the target."""


class _Trials:
    """Codes one picture at any step, keeping the latest plan."""

    def __init__(self, pixels: Pixels, layout: Layout) -> None:
        self._view, self._layout = coded_view(pixels), layout
        self._frame = encoder.choose_frame(self._view, layout, 0)
        self._plans: list[Plan] = []
        self.forecast = forecast(self._view, layout, self._frame.colours)
        # Whole numbers come back exactly once the step is an eighth of a level.
        exact = (math.log2(layout.span) + 3) * STEPS_PER_OCTAVE
        self.finest = FINEST if layout.dtype.kind == "f" else min(round(exact), FINEST)

    def forget(self) -> None:
        self._plans = []

    def run(self, fineness: int, measure: Callable[[Pixels], float] | None = None) -> Trial:
        frame = encoder.with_step(self._frame, fineness)
        layout, model = self._layout, shipped_models().pick(frame.drawn)
        if not self._plans or abs(fineness - self._frame.fineness) > REPLAN:
            self._frame, self._plans = frame, []
            self._plans = map_threads(
                lambda rows: plan_strip(self._view, rows, layout, frame, model),
                frame.strips(len(self._view)),
            )
        contents = [b""] * len(self._plans)

        def strip(index: int) -> Strip:
            contents[index], written = write_strip(self._plans[index], frame, model)
            return written

        measured = None
        if measure:
            measured = measure(rebuild(strip, layout, frame, model))
        else:
            # Returning the strips themselves would keep all their levels in memory.
            map_threads(lambda index: strip(index).roots, range(len(contents)))
        payload = join_payload(frame, contents, shipped_models())
        return Trial(payload, encoder.quality_of(fineness, layout), measured)


def to_size(pixels: Pixels, layout: Layout, most: int, progress: Progress = no_progress) -> Trial:
    """The best payload of at most `most` bytes; if there is none, the smallest there is."""
    trials, limit = _Trials(pixels, layout), math.log(max(most, 1))

    def attempt(fineness: int) -> tuple[Trial, float]:
        trial = trials.run(fineness)
        return trial, math.log(len(trial.payload))

    return _seek(attempt, trials, trials.forecast.log_bytes, limit, -SIZE_SLACK, progress)


def to_psnr(
    pixels: Pixels,
    layout: Layout,
    least: float,
    measure: Callable[[Pixels], float],
    progress: Progress = no_progress,
) -> Trial:
    """The smallest payload that decodes to at least `least` dB; if there is none, the best.

    `measure` gives the PSNR of decoded pixels, with the layout's peak.
    """
    trials = _Trials(pixels, layout)

    def attempt(fineness: int) -> tuple[Trial, float]:
        trial = trials.run(fineness, measure)
        return trial, min(trial.psnr or 0, max(least + 10, _EXACT_PSNR))

    expected = trials.forecast.psnr + 20 * math.log10(layout.peak / layout.span)
    return _seek(attempt, trials, expected, least, PSNR_SLACK, progress)


def _seek(
    attempt: Callable[[int], tuple[Trial, float]],
    trials: _Trials,
    curve: NDArray[np.float64],
    limit: float,
    slack: float,
    progress: Progress,
) -> Trial:
    """A trial whose value lies between `limit` and `limit + slack`, or else the nearest one.

    The value rises with fineness, about as `curve` does; what each trial shows corrects that.
    """
    axis, aim = trials.forecast.fineness, limit + slack / 2
    low, high, expected = 0, trials.finest, aim
    seen: list[tuple[float, float]] = []
    best: tuple[float, Trial] | None = None
    while True:
        fineness = int(np.clip(round(np.interp(expected, curve, axis)), low, high))
        if len(seen) >= 4 and len(seen) % 2 == 0:  # The forecast is no help here.
            fineness = (low + high) // 2
        trial, value = attempt(fineness)
        seen.append((float(np.interp(fineness, axis, curve)), value))
        progress(len(seen), max(len(seen) + 1, 3))
        spare = (value - limit) / slack
        if spare >= 0 and (best is None or spare <= best[0]):
            best = spare, trial
        low, high = (fineness + 1, high) if value < aim else (low, fineness - 1)
        if low > high or (best and (best[0] <= 1 or len(seen) >= ENOUGH_TRIALS)):
            break
        expected = _corrected(seen, aim)
    if best:
        return best[1]
    trials.forget()  # Or the end of the scale would depend on the way there.
    return attempt(fineness)[0]


def _corrected(seen: list[tuple[float, float]], aim: float) -> float:
    """The forecast value at which the true one should be `aim`, from (forecast, true) pairs."""
    (before, was), (latest, value) = seen[-2:] if len(seen) > 1 else seen * 2
    slope = (value - was) / (latest - before) if latest != before else 1
    return latest + (aim - value) / min(max(slope, 0.3), 3)
