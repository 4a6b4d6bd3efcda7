"""The bound that meets a size or a PSNR."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from pcacompress.archive.results import Encoded
from pcacompress.bounded.method import encode
from pcacompress.picture import Picture
from pcacompress.samples.layout import Layout
from pcacompress.search import Result, seek
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.progress import Progress, no_progress

SIZE_SLACK = 0.02


def tightest_bound(
    attempt: Callable[[float], tuple[Result, int]],
    layout: Layout,
    most: int,
    progress: Progress = no_progress,
) -> Result:
    """The result at the tightest bound that fits in `most` bytes, or else at the loosest.

    `attempt` takes a bound, and gives any codec's result and its size.
    """

    def spare(bound: float) -> tuple[Result, float]:
        result, size = attempt(bound)
        return result, math.log(max(most, 1) / size)

    return seek(spare, layout.peak / 100, _limits(layout), 0.5, SIZE_SLACK, progress)


def to_size(picture: Picture, most: int, progress: Progress = no_progress) -> Encoded:
    """At the tightest bound that fits in `most` bytes, or else at the loosest."""
    attempt = _attempts(picture, lambda found: len(found.data))
    return tightest_bound(attempt, picture.layout, most, progress)


def to_psnr(picture: Picture, least: float, progress: Progress) -> Encoded:
    """At the loosest bound that reaches `least` dB."""
    layout, peak = picture.layout, picture.layout.peak
    attempt = _attempts(picture, lambda found: min(found.measure().psnr(peak) - least, 60))
    start = 3**0.5 * peak * 10 ** (-least / 20)
    found = seek(attempt, start, _limits(layout), -8.7, 0.08, progress)
    return replace(found, psnr=found.measure().psnr(peak))


def _limits(layout: Layout) -> tuple[float, float]:
    return layout.peak * 1e-9, layout.span


def _attempts(
    picture: Picture, measure: Callable[[Encoded], Result]
) -> Callable[[float], tuple[Encoded, Result]]:
    """Encodes at a bound, and measures. Integers have whole bounds, so a search repeats some."""

    @lru_cache(3)
    def at(bound: float) -> tuple[Encoded, Result]:
        found = encode(picture, EncodeSettings(max_error=bound), no_progress)
        return found, measure(found)

    return lambda bound: at(bound if picture.layout.dtype.kind == "f" else int(bound))
