"""Report a payload's settings and the sizes of its parts, for `info`, without decoding pixels."""

from dataclasses import dataclass

from pcacompress.patch.bitstream.header import NAME_BYTES, split_payload
from pcacompress.patch.bitstream.palette import split_layer
from pcacompress.patch.bitstream.strip import unpack_strip
from pcacompress.patch.models import shipped_models
from pcacompress.patch.transform.palette import residual_layout
from pcacompress.samples.layout import Layout


@dataclass(frozen=True)
class Survey:
    """The facts about one payload."""

    model: str
    """The start of the model's hash, in hexadecimal."""
    screen_content: bool
    perceptual: bool
    step: float
    """The quantiser's step, in the units of the picture's values."""
    strips: int
    parts: dict[str, int]
    """The bytes in each part. They add up to the payload's length."""


def survey(payload: bytes, layout: Layout) -> Survey:
    model, _, patches = split_layer(payload, layout, shipped_models())
    layout = residual_layout(layout) if model else layout
    header, strips = split_payload(patches, layout, shipped_models())
    symbols = signs = 0
    for content, shape in strips:
        _, streams = unpack_strip(content, shape, header.model)
        symbols, signs = symbols + streams.page_bytes, signs + len(streams.bits)
    parts = {"patches": symbols, "signs": signs, "histograms": len(patches) - symbols - signs}
    if model:
        parts["palette"] = len(payload) - len(patches)
    return Survey(
        header.model.name[:NAME_BYTES].hex(),
        header.model.block_copy,
        header.model.perceptual,
        header.step * layout.span,
        len(strips),
        parts,
    )
