"""Search for the setting at which a codec just meets a target, such as a size or a PSNR.

Each *trial* encodes at one setting and reports its *margin*: how much it has to spare, which is
negative if it misses the target. Settings run from a *safe* limit, where the margin is largest, to
a *risky* limit. The search narrows the bracket between a setting that met the target and one that
missed it. Trials are slow, so each one is aimed with the caller's model of the margin.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from pcacompress.system.progress import Progress, no_progress

Result = TypeVar("Result")

_RESOLUTION = 1e-3
"""Continuous settings that are closer together than this count as the same."""
_LEAST_GAIN, _MOST_GAIN = 0.1, 10
"""Limits on how many times as fast as its model the real margin is believed to change."""
_TRIALS_BEFORE_DOUBLING = 4
"""If this many trials all fall on one side of the target, and the last one did not halve the
margin, the next move is at least twice as long as the last."""
_TRIALS_BEFORE_HALVING = 6
"""After this many trials, every second one halves the bracket, whatever the model says."""
_USUAL_TRIALS = 4
"""The total that the progress bar starts with."""


@dataclass(frozen=True)
class MarginModel:
    """A rough, monotonic model of the margin. The search corrects its offset and its scale."""

    margin_at: Callable[[float], float]
    """The margin that is expected at a setting."""
    setting_at: Callable[[float], float]
    """The inverse of `margin_at`."""

    @classmethod
    def linear(cls, slope: float) -> "MarginModel":
        """The margin changes by `slope` when the setting grows by 1."""
        return cls(lambda setting: slope * setting, lambda margin: margin / slope)

    def next_setting(self, trials: list[tuple[float, float]], aim: float) -> float:
        """Predict the setting whose margin is `aim`, from the last two (setting, margin) pairs."""
        setting, margin = trials[-1]
        expected, gain = self.margin_at(setting), 1.0
        if len(trials) > 1 and (change := expected - self.margin_at(trials[-2][0])):
            gain = min(max((margin - trials[-2][1]) / change, _LEAST_GAIN), _MOST_GAIN)
        return self.setting_at(expected + (aim - margin) / gain)


class _Bracket:
    """The settings that are still worth trying.

    They are held as *risks*. A risk is the setting itself, or its negative if the safe limit is the
    higher one, so that a larger risk always leaves a smaller margin.
    """

    def __init__(self, safe: float, risky: float, whole: bool) -> None:
        self._sign = 1 if risky >= safe else -1
        self._lowest, self._highest = self._sign * safe, self._sign * risky
        self._whole, self._gap = whole, 1 if whole else _RESOLUTION
        self._has_met = self._has_missed = False

    @property
    def is_empty(self) -> bool:
        return self._lowest > self._highest

    def narrow(self, setting: float, met: bool) -> None:
        """Rule out a trial's setting, and all those on the side away from the target."""
        risk = self._sign * setting
        if met:
            self._lowest, self._has_met = risk + self._gap, True
        elif not self._has_met and risk > self._lowest:  # The safe limit is yet to be tried.
            self._highest, self._has_missed = max(risk - self._gap, self._lowest), True
        else:
            self._highest, self._has_missed = risk - self._gap, True

    def rounded(self, setting: float) -> float:
        """Round a setting towards the safe limit, if settings are whole numbers."""
        return self._sign * math.floor(self._sign * setting) if self._whole else setting

    def nearest(self, setting: float) -> float:
        """The setting in the bracket that is nearest to the given one."""
        risk = min(max(self._sign * setting, self._lowest), self._highest)
        return self.rounded(self._sign * risk)

    def safeguarded(self, guess: float, trials: list[tuple[float, float]]) -> float:
        """Overrule the model's guess where following it would make the search slow."""
        done, risk = len(trials), self._sign * guess
        if self._has_met and self._has_missed:
            is_outside = not self._lowest - self._gap <= risk <= self._highest + self._gap
            if is_outside or (done >= _TRIALS_BEFORE_HALVING and done % 2 == 0):
                return self._sign * (self._lowest + self._highest) / 2
        elif done >= _TRIALS_BEFORE_DOUBLING:
            (earlier, earlier_margin), (latest, margin) = trials[-2:]
            if abs(margin) >= abs(earlier_margin) / 2:
                return latest + max(guess - latest, 2 * (latest - earlier), key=abs)
        return guess


def bracket_search(
    attempt: Callable[[float], tuple[Result, float]],
    model: MarginModel,
    *,
    start: float,
    safe: float,
    risky: float,
    slack: float,
    aim: float | None = None,
    whole: bool = False,
    enough_trials: float = 12,
    progress: Progress = no_progress,
) -> Result:
    """Return the riskiest trial that meets the target, or the one at `safe` if none does.

    `attempt` takes a setting, and returns a result and its margin, which must be finite.

    The search stops at a margin below `slack`, and aims at `aim`, by default half of that. It also
    stops once it has made `enough_trials`, as soon as any of them has met the target.

    With `whole`, the settings are whole numbers. The search then also stops if the model expects
    the next number to miss. With a `slack` of 0 it makes sure, by trying that number.
    """
    bracket, aim = _Bracket(safe, risky, whole), slack / 2 if aim is None else aim
    setting = bracket.nearest(start)
    trials: list[tuple[float, float]] = []
    best: list[Result] = []  # Empty until a trial meets the target.
    while True:
        result, margin = attempt(setting)
        trials.append((setting, margin))
        progress(len(trials), max(len(trials) + 1, _USUAL_TRIALS))
        if met := margin >= 0:
            best = [result]
        bracket.narrow(setting, met)
        if bracket.is_empty or 0 <= margin < slack or (best and len(trials) >= enough_trials):
            return best[0] if best else result
        guess = model.next_setting(trials, aim)
        if whole and met and slack > 0 and bracket.rounded(guess) == setting:
            return result
        setting = bracket.nearest(bracket.safeguarded(guess, trials))


def seek(
    attempt: Callable[[float], tuple[Result, float]],
    start: float,
    limits: tuple[float, float],
    slope: float,
    slack: float,
    progress: Progress = no_progress,
) -> Result:
    """Run `bracket_search` over the logarithm of a positive setting, such as a step or a bound.

    `limits` are the lowest and the highest setting. The margin changes by about `slope` when the
    setting grows by a factor of e.
    """
    lowest, highest = map(math.log, limits)
    return bracket_search(
        lambda logarithm: attempt(math.exp(logarithm)),
        MarginModel.linear(slope),
        start=math.log(max(start, limits[0])),
        safe=highest if slope > 0 else lowest,
        risky=lowest if slope > 0 else highest,
        slack=slack,
        progress=progress,
    )


def size_margin(size: int, most: float) -> float:
    """The margin by which `size` bytes fit in `most`, as the natural logarithm of their ratio."""
    return math.log(max(most, 1) / size)


def psnr_margin(psnr: float, least: float) -> float:
    """The margin over `least` in dB. It is capped, because an exact result's PSNR is infinite."""
    return min(psnr - least, 60)
