"""Encoding to a size or a PSNR: plan once near the right step, then only quantise again."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pcacompress.metrics.error import distortion
from pcacompress.patch.bitstream.frame import EXPONENT_UNIT, FINEST
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder import decode
from pcacompress.patch.encoder import rate_model
from pcacompress.patch.encoder.framing import with_step
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.plan import Plan
from pcacompress.patch.encoder.quantiser import encode_plan
from pcacompress.patch.encoder.subject import Subject, subjects
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

SIZE_SLACK = 0.028
PSNR_SLACK = 0.095
"""A search stops once it is on the right side and this near: in log bytes, and in dB."""
REPLAN = 0.6 * EXPONENT_UNIT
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

    def __init__(self, subject: Subject) -> None:
        self._subject, self._frame, layout = subject, subject.frame, subject.layout
        self._plans: list[Plan] = []
        self.expected = rate_model.curves(subject.pixels, layout, self._frame)
        # Whole numbers come back exactly once the step is an eighth of one. A perceptual model's
        # steps are far coarser than that in high frequencies and in colour.
        exact = (
            math.log2(layout.span) + (8 if self._frame.model.perceptual else 3)
        ) * EXPONENT_UNIT
        self.finest = FINEST if layout.dtype.kind == "f" else min(round(exact), FINEST)

    def forget(self) -> None:
        self._plans = []

    def run(self, step_exponent: int, measure: Callable[[Pixels], float] | None = None) -> Trial:
        subject, frame = self._subject, with_step(self._frame, step_exponent)
        if not self._plans or abs(step_exponent - self._frame.step_exponent) > REPLAN:
            self._frame, self._plans = frame, []
            self._plans = map_threads(lambda rows: subject.plan(rows, frame), subject.strips)
        frame = replace(frame, tilt=self._frame.tilt)  # The plans' coefficients have it in them.
        contents = [b""] * len(self._plans)

        def strip(index: int) -> Strip:
            contents[index], written = encode_plan(self._plans[index], frame)
            return written

        measured = None
        if measure:
            measured = measure(subject.decoded(frame, strip))
        else:
            # Returning the strips themselves would keep all their levels in memory.
            map_threads(lambda index: strip(index).roots, range(len(contents)))
        payload = subject.payload(frame, contents)
        return Trial(payload, subject.scale.quality(step_exponent), measured)


def to_size(
    pixels: Pixels,
    layout: Layout,
    most: int,
    progress: Progress = no_progress,
    light: Light | None = None,
) -> Trial:
    """The best payload of at most `most` bytes; if there is none, the smallest there is."""
    found = _each(partial(_to_size, most), subjects(pixels, layout, light), progress)
    fitting = [trial for trial in found if len(trial.payload) <= most]
    if len(fitting) > 1:
        errors = [distortion(pixels, decode(trial.payload, layout)) for trial in fitting]
        return fitting[np.argmin([error.squared_error for error in errors])]
    return min(found, key=lambda trial: len(trial.payload))


def _to_size(most: int, subject: Subject, progress: Progress) -> Trial:
    trials, limit = _Trials(subject), math.log(max(most, 1))

    def attempt(step_exponent: int) -> tuple[Trial, float]:
        trial = trials.run(step_exponent)
        return trial, math.log(len(trial.payload))

    return _seek(attempt, trials, trials.expected.log_bytes, limit, -SIZE_SLACK, progress)


def to_psnr(
    pixels: Pixels,
    layout: Layout,
    least: float,
    measure: Callable[[Pixels], float],
    progress: Progress = no_progress,
    light: Light | None = None,
) -> Trial:
    """The smallest payload that decodes to at least `least` dB; if there is none, the best.

    `measure` gives the PSNR of decoded pixels, with the layout's peak.
    """
    found = _each(partial(_to_psnr, least, measure), subjects(pixels, layout, light), progress)
    return min(found, key=lambda trial: (-min(trial.psnr or 0, least), len(trial.payload)))


def _to_psnr(
    least: float, measure: Callable[[Pixels], float], subject: Subject, progress: Progress
) -> Trial:
    trials, layout = _Trials(subject), subject.layout

    def attempt(step_exponent: int) -> tuple[Trial, float]:
        trial = trials.run(step_exponent, measure)
        return trial, min(trial.psnr or 0, max(least + 10, _EXACT_PSNR))

    expected = trials.expected.psnr + 20 * math.log10(layout.peak / layout.span)
    return _seek(attempt, trials, expected, least, PSNR_SLACK, progress)


def _each(
    search: Callable[[Subject, Progress], Trial], ways: list[Subject], progress: Progress
) -> list[Trial]:
    if len(ways) == 1:
        return [search(ways[0], progress)]
    return map_threads(lambda way: search(way, no_progress), ways, progress)


def _seek(
    attempt: Callable[[int], tuple[Trial, float]],
    trials: _Trials,
    curve: NDArray[np.float64],
    limit: float,
    slack: float,
    progress: Progress,
) -> Trial:
    """A trial whose value lies between `limit` and `limit + slack`, or else the nearest one.

    The value rises with the step exponent, about as `curve` does; each trial corrects that.
    """
    axis, aim = trials.expected.step_exponents, limit + slack / 2
    low, high, expected = 0, trials.finest, aim
    seen: list[tuple[float, float]] = []
    best: tuple[float, Trial] | None = None
    while True:
        step_exponent = int(np.clip(round(np.interp(expected, curve, axis)), low, high))
        if len(seen) >= 4 and len(seen) % 2 == 0:  # The rate model is no help here.
            step_exponent = (low + high) // 2
        trial, value = attempt(step_exponent)
        seen.append((float(np.interp(step_exponent, axis, curve)), value))
        progress(len(seen), max(len(seen) + 1, 3))
        spare = (value - limit) / slack
        if spare >= 0 and (best is None or spare <= best[0]):
            best = spare, trial
        low, high = (step_exponent + 1, high) if value < aim else (low, step_exponent - 1)
        if low > high or (best and (best[0] <= 1 or len(seen) >= ENOUGH_TRIALS)):
            break
        expected = _corrected(seen, aim)
    if best:
        return best[1]
    trials.forget()  # Or the end of the scale would depend on the way there.
    return attempt(step_exponent)[0]


def _corrected(seen: list[tuple[float, float]], aim: float) -> float:
    """The expected value at which the true one should be `aim`, from (expected, true) pairs."""
    (before, was), (latest, value) = seen[-2:] if len(seen) > 1 else seen * 2
    slope = (value - was) / (latest - before) if latest != before else 1
    return latest + (aim - value) / min(max(slope, 0.3), 3)
