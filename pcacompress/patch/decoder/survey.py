"""What a payload holds and where its bytes go, without making any pixels."""

from dataclasses import dataclass

from pcacompress.patch.bitstream.frame import NAME_BYTES, split_payload
from pcacompress.patch.bitstream.strip import unpack_strip
from pcacompress.patch.models.model import shipped_models
from pcacompress.samples.layout import Layout


@dataclass(frozen=True)
class Survey:
    """The facts about one payload."""

    model: str
    drawn: bool
    step: float
    """In the picture's own levels."""
    strips: int
    parts: dict[str, int]
    """Bytes by part; they add up to the payload."""


def survey(payload: bytes, layout: Layout) -> Survey:
    models = shipped_models()
    frame, strips = split_payload(payload, layout, models)
    symbols = signs = 0
    for content, shape in strips:
        _, streams = unpack_strip(content, shape, models.pick(frame.drawn))
        symbols, signs = symbols + streams.page_bytes, signs + len(streams.bits)
    parts = {"patches": symbols, "signs": signs, "histograms": len(payload) - symbols - signs}
    return Survey(
        models.pick(frame.drawn).name[:NAME_BYTES].hex(),
        frame.drawn,
        frame.step * layout.span,
        len(strips),
        parts,
    )
