"""Find the error bound at which the bounded method just meets a size or a PSNR."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from pcacompress.archive.results import Encoded
from pcacompress.bounded.method import encode
from pcacompress.picture import Picture
from pcacompress.samples.layout import Layout
from pcacompress.search import Result, psnr_margin, seek, size_margin
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.progress import Progress, no_progress

SIZE_SLACK, _PSNR_SLACK = 0.02, 0.08
"""A trial is near enough if its margin is below this: in log bytes, and in dB."""
_SIZE_SLOPE, _PSNR_SLOPE = 0.5, -8.7
"""Roughly how the two margins change when the bound grows by a factor of e."""


def tightest_bound(
    attempt: Callable[[float], tuple[Result, int]],
    layout: Layout,
    most: int,
    progress: Progress = no_progress,
) -> Result:
    """Return the result at the tightest bound that fits in `most` bytes, or else at the loosest.

    `attempt` encodes at a bound with any codec, and returns the result and its size in bytes.
    """

    def with_margin(bound: float) -> tuple[Result, float]:
        result, size = attempt(bound)
        return result, size_margin(size, most)

    return seek(with_margin, layout.peak / 100, _limits(layout), _SIZE_SLOPE, SIZE_SLACK, progress)


def to_size(picture: Picture, most: int, progress: Progress = no_progress) -> Encoded:
    """Encode at the tightest bound that fits in `most` bytes, or else at the loosest."""
    attempt = _attempts(picture, lambda encoded: len(encoded.data))
    return tightest_bound(attempt, picture.layout, most, progress)


def to_psnr(picture: Picture, least: float, progress: Progress) -> Encoded:
    """Encode at the loosest bound that reaches `least` dB."""
    layout, peak = picture.layout, picture.layout.peak
    attempt = _attempts(picture, lambda encoded: psnr_margin(encoded.measure().psnr(peak), least))
    # Errors that are spread evenly within a bound have an RMS of the bound over the root of 3.
    start = 3**0.5 * peak * 10 ** (-least / 20)
    encoded = seek(attempt, start, _limits(layout), _PSNR_SLOPE, _PSNR_SLACK, progress)
    return replace(encoded, psnr=encoded.measure().psnr(peak))


def _limits(layout: Layout) -> tuple[float, float]:
    """The tightest and the loosest bound worth trying."""
    return layout.peak * 1e-9, layout.span


def _attempts(
    picture: Picture, measure: Callable[[Encoded], Result]
) -> Callable[[float], tuple[Encoded, Result]]:
    """Make a function that encodes at a bound and measures the result.

    It caches its results, because bounds on integers are rounded down and so may repeat.
    """

    @lru_cache(3)
    def at(bound: float) -> tuple[Encoded, Result]:
        encoded = encode(picture, EncodeSettings(max_error=bound), no_progress)
        return encoded, measure(encoded)

    return lambda bound: at(bound if picture.layout.dtype.kind == "f" else int(bound))
