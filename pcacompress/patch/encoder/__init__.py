"""The patch encoder: settle the frame, then plan, quantise and write each strip."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from pcacompress.patch.bitstream.frame import Frame, join_payload
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder import rebuild
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.quantiser import encode_plan
from pcacompress.patch.encoder.replay import Kept
from pcacompress.patch.encoder.subject import Subject
from pcacompress.patch.models import Models
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

Result = TypeVar("Result")


def encode(
    pixels: Pixels,
    layout: Layout,
    quality: float,
    progress: Progress = no_progress,
    models: Models | None = None,
    light: Light | None = None,
) -> bytes:
    """The payload for (H, W, C) planes at a quality from 1 to 100.

    It is tuned for PSNR, unless `light` says what the values look like.
    """
    subject = Subject.of(pixels, layout, light, models)
    return _encode(subject, subject.at_quality(quality), progress, lambda _: None)[0]


def encode_and_keep(
    subject: Subject, quality: float, progress: Progress = no_progress
) -> tuple[bytes, Callable[[], Pixels]]:
    """The payload, and a way to what decoding it gives that is spared the reading."""
    frame = subject.at_quality(quality)
    payload, kept = _encode(subject, frame, progress, Kept.of)
    return payload, partial(rebuild, lambda at: kept[at].strip(frame), subject.layout, frame)


def _encode(
    subject: Subject, frame: Frame, progress: Progress, keep: Callable[[Strip], Result]
) -> tuple[bytes, list[Result]]:
    def strip(rows: slice) -> tuple[bytes, Result]:
        content, written = encode_plan(subject.plan(rows, frame), frame)
        return content, keep(written)

    found = map_threads(strip, subject.strips, progress)
    return join_payload(frame, [content for content, _ in found]), [kept for _, kept in found]
