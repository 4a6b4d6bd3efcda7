"""The bound that meets a size or a PSNR."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from pcacompress.archive.results import Encoded
from pcacompress.bounded.method import encode
from pcacompress.images.picture import Picture
from pcacompress.samples.search import seek
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.progress import Progress, no_progress


def to_size(picture: Picture, most: int, progress: Progress = no_progress) -> Encoded:
    """At the tightest bound that fits in `most` bytes, or else at the loosest."""
    return _seek(
        picture,
        lambda found: math.log(max(most, 1) / len(found.data)),
        picture.layout.peak / 100,
        0.5,
        0.02,
        progress,
    )


def to_psnr(picture: Picture, least: float, progress: Progress) -> Encoded:
    """At the loosest bound that reaches `least` dB."""
    peak = picture.layout.peak
    found = _seek(
        picture,
        lambda found: min(found.measure().psnr(peak) - least, 60),
        3**0.5 * peak * 10 ** (-least / 20),
        -8.7,
        0.08,
        progress,
    )
    return replace(found, psnr=found.measure().psnr(peak))


def _seek(
    picture: Picture,
    spare: Callable[[Encoded], float],
    start: float,
    slope: float,
    slack: float,
    progress: Progress,
) -> Encoded:
    layout = picture.layout

    @lru_cache(3)
    def at(bound: float) -> tuple[Encoded, float]:
        found = encode(picture, EncodeSettings(max_error=bound), no_progress)
        return found, spare(found)

    def attempt(bound: float) -> tuple[Encoded, float]:
        return at(bound if layout.dtype.kind == "f" else int(bound))

    return seek(attempt, start, (layout.peak * 1e-9, layout.span), slope, slack, progress)
