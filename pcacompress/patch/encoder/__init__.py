"""The patch encoder: settle the frame, then plan and write each strip."""

import math
from dataclasses import replace

import numpy as np

from pcacompress.patch.bitstream.frame import (
    FINEST,
    STEPS_PER_OCTAVE,
    Frame,
    coded_shape,
    coded_view,
    join_payload,
)
from pcacompress.patch.encoder import colour
from pcacompress.patch.encoder.plan import plan_strip, write_strip
from pcacompress.patch.models.model import Models, shipped_models
from pcacompress.patch.shapes import BLOCK, whole_blocks
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

STRIP_PIXELS = 3_300_000
"""Each strip pays for its own streams and for thousands of NumPy calls, so strips are large."""

_QUALITIES = (1, 25, 50, 75, 90, 100)
_OCTAVES = (0.0, 2.4, 3.35, 4.2, 5.7, 8.2)
"""At each of these qualities, the step is the value range halved this many times."""
_QUIET_OCTAVES, _QUIET = (3, 5, 8, 9), (0, 34, 34, 255)
"""The finer the step, the less the restoring filter finds to mend where little was kept."""


def _extra_octaves(layout: Layout) -> float:
    """Quality goes by the ordinary range, and the format's step by the whole one. Brightness is
    the root of three times as long in three channels as in one."""
    return math.log2(layout.span / layout.peak) + math.log2(3 / layout.channels) / 2


def fineness_of(quality: float, layout: Layout) -> int:
    octaves = np.interp(quality, _QUALITIES, _OCTAVES) + _extra_octaves(layout)
    return min(max(round(float(octaves) * STEPS_PER_OCTAVE), 0), FINEST)


def quality_of(fineness: int, layout: Layout) -> float:
    """Undo `fineness_of`; steps beyond the scale count as its ends."""
    octaves = fineness / STEPS_PER_OCTAVE - _extra_octaves(layout)
    return float(np.interp(octaves, _OCTAVES, _QUALITIES))


def with_step(frame: Frame, fineness: int) -> Frame:
    quiet = np.interp(fineness / STEPS_PER_OCTAVE, _QUIET_OCTAVES, _QUIET)
    return replace(frame, fineness=fineness, quiet=round(float(quiet)))


def choose_frame(pixels: Pixels, layout: Layout, fineness: int) -> Frame:
    """The settings for (H, W, C) pixels, which are the way up that they are coded."""
    height, width = map(whole_blocks, coded_shape(layout))
    count = -(-height * width // STRIP_PIXELS)
    count += count > 1 and count % 2  # An even number keeps a pair of cores busy to the end.
    rows = max(whole_blocks(height // count), BLOCK)
    drawn = colour.is_drawn(pixels, layout.peak)
    return with_step(Frame(0, drawn, colour.principal_colours(pixels), rows, 0), fineness)


def encode(
    pixels: Pixels,
    layout: Layout,
    quality: float,
    progress: Progress = no_progress,
    models: Models | None = None,
) -> bytes:
    """The payload for (H, W, C) planes at a quality from 1 to 100."""
    models, pixels = models or shipped_models(), coded_view(pixels)
    frame = choose_frame(pixels, layout, fineness_of(quality, layout))
    model = models.pick(frame.drawn)

    def strip(rows: slice) -> bytes:
        return write_strip(plan_strip(pixels, rows, layout, frame, model), frame, model)[0]

    return join_payload(frame, map_threads(strip, frame.strips(len(pixels)), progress), models)
