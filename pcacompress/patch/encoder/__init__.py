"""The patch encoder: settle the frame, then plan, quantise and write each strip."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pcacompress.metrics.error import distortion
from pcacompress.patch.encoder.costs import LAMBDA
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.quantiser import encode_plan
from pcacompress.patch.encoder.subject import Subject, subjects
from pcacompress.patch.models import Models
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads


@dataclass(frozen=True)
class Coded:
    """A payload, and a way to what decoding it gives that is spared the reading."""

    payload: bytes
    decoded: Callable[[], Pixels]


def encode(
    pixels: Pixels,
    layout: Layout,
    quality: float,
    progress: Progress = no_progress,
    models: Models | None = None,
    light: Light | None = None,
) -> Coded:
    """Code (H, W, C) planes at a quality from 1 to 100.

    They are tuned for PSNR, unless `light` says what the values look like.
    """
    ways = subjects(pixels, layout, light, models)
    if len(ways) == 1:
        return _encode(ways[0], quality, progress)

    def priced(way: Subject) -> tuple[float, Coded]:
        """In bits, with the error counted in as the quantiser counts it."""
        coded, step = _encode(way, quality), way.at_quality(quality).step * way.layout.span
        decoded = coded.decoded()
        error = distortion(pixels, decoded).squared_error / step**2
        return 8 * len(coded.payload) + error / LAMBDA, Coded(coded.payload, lambda: decoded)

    return min(map_threads(priced, ways, progress), key=lambda pair: pair[0])[1]


def _encode(subject: Subject, quality: float, progress: Progress = no_progress) -> Coded:
    frame = subject.at_quality(quality)
    found = map_threads(
        lambda rows: encode_plan(subject.plan(rows, frame), frame, use_up=True),
        subject.strips,
        progress,
    )
    contents, strips = zip(*found, strict=True)
    decoded = partial(subject.decoded, frame, strips.__getitem__)
    return Coded(subject.payload(frame, list(contents)), decoded)
