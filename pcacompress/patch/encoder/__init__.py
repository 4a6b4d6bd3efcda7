"""The patch encoder: settle the frame, then plan, quantise and write each strip."""

from pcacompress.patch.bitstream.frame import coded_view, join_payload
from pcacompress.patch.encoder.framing import choose_frame, choose_model
from pcacompress.patch.encoder.plan import plan_strip
from pcacompress.patch.encoder.quality import step_exponent_of
from pcacompress.patch.encoder.quantiser import encode_plan
from pcacompress.patch.models import Models, shipped_models
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads


def encode(
    pixels: Pixels,
    layout: Layout,
    quality: float,
    progress: Progress = no_progress,
    models: Models | None = None,
) -> bytes:
    """The payload for (H, W, C) planes at a quality from 1 to 100."""
    pixels = coded_view(pixels)
    model = choose_model(pixels, layout, models or shipped_models())
    frame = choose_frame(pixels, layout, step_exponent_of(quality, layout), model)

    def strip(rows: slice) -> bytes:
        return encode_plan(plan_strip(pixels, rows, layout, frame), frame)[0]

    return join_payload(frame, map_threads(strip, frame.strips(len(pixels)), progress))
