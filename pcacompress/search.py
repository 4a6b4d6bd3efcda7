"""Finding the step or the bound at which a codec just meets a target."""

import math
from collections.abc import Callable
from typing import TypeVar

from pcacompress.system.progress import Progress, no_progress

Result = TypeVar("Result")

_MOST_TRIALS, _USUAL_TRIALS = 12, 4


def seek(
    attempt: Callable[[float], tuple[Result, float]],
    start: float,
    limits: tuple[float, float],
    slope: float,
    slack: float,
    progress: Progress = no_progress,
) -> Result:
    """The result that has the least to spare, or the one at the safe limit if none has any.

    `attempt` takes a positive setting, and gives a result and how much it has to spare. That
    changes by about `slope` when the setting grows by a factor of e, and `slack` is near enough.
    """
    safe, risky = map(math.log, limits[:: -1 if slope > 0 else 1])
    place = math.log(min(max(start, limits[0]), limits[1]))
    best: tuple[float, Result] | None = None
    before: tuple[float, float] | None = None
    end = safe
    for done in range(1, _MOST_TRIALS + 1):
        result, spare = attempt(math.exp(place))
        progress(done, max(done + 1, _USUAL_TRIALS))
        if spare >= 0 and (best is None or spare <= best[0]):
            best = spare, result
        if 0 <= spare <= slack or (spare < 0 and place == end):
            return result
        safe, risky = (place, risky) if spare >= 0 else (safe, place)
        if abs(safe - risky) < 1e-3:
            break
        seen = (spare - before[1]) / (place - before[0]) / slope if before else 1
        before, aim = (place, spare), place + (slack / 2 - spare) / (slope * min(max(seen, 0.1), 4))
        inside = min(safe, risky) < aim < max(safe, risky) and (done < 6 or done % 2)
        place = aim if inside else (safe + risky) / 2
    return best[1] if best else attempt(math.exp(end))[0]
