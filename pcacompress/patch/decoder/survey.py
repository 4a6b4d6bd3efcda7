"""What a payload holds and where its bytes go, without making any pixels."""

from dataclasses import dataclass

from pcacompress.patch.bitstream.frame import NAME_BYTES, split_payload
from pcacompress.patch.bitstream.palette import split_layer
from pcacompress.patch.bitstream.strip import unpack_strip
from pcacompress.patch.models import shipped_models
from pcacompress.patch.transform.palette import residual_layout
from pcacompress.samples.layout import Layout


@dataclass(frozen=True)
class Survey:
    """The facts about one payload."""

    model: str
    """The start of its hash, in hexadecimal."""
    screen_content: bool
    perceptual: bool
    step: float
    """In the picture's own values."""
    strips: int
    parts: dict[str, int]
    """Bytes by part; they add up to the payload."""


def survey(payload: bytes, layout: Layout) -> Survey:
    model, _, patches = split_layer(payload, layout, shipped_models())
    layout = residual_layout(layout) if model else layout
    frame, strips = split_payload(patches, layout, shipped_models())
    symbols = signs = 0
    for content, shape in strips:
        _, streams = unpack_strip(content, shape, frame.model)
        symbols, signs = symbols + streams.page_bytes, signs + len(streams.bits)
    parts = {"patches": symbols, "signs": signs, "histograms": len(patches) - symbols - signs}
    if model:
        parts["palette"] = len(payload) - len(patches)
    return Survey(
        frame.model.name[:NAME_BYTES].hex(),
        frame.model.block_copy,
        frame.model.perceptual,
        frame.step * layout.span,
        len(strips),
        parts,
    )
