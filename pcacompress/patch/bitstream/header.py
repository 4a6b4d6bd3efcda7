"""The payload's header, which holds the settings for the whole picture, and the strips after it."""

import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcacompress.entropy.fields import Cursor, varint, with_lengths
from pcacompress.errors import ArchiveError, LimitError, damaged
from pcacompress.patch.models import Models
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, whole_blocks
from pcacompress.patch.transform.colour import Opponents, Rotation
from pcacompress.patch.transform.steps import STEEPEST, TILT_UNIT
from pcacompress.samples.layout import Layout, Pixels

NAME_BYTES = 4
"""How many bytes of the model's hash the payload starts with."""
THRESHOLD_UNIT = 128
COLOUR_UNIT = 100
EXPONENT_UNIT = 1024
FINEST = 20 * EXPONENT_UNIT
"""The largest step exponent."""
WIDEST = 1 << 15
"""A picture that is wider than this, and wider than it is tall, is coded transposed."""
MOST_PADDING = 1 << 26
"""The padded picture may have twice the picture's pixels, and this many more."""
LARGEST_STRIP = 1 << 23
"""The most pixels in a strip, unless it is a single row of blocks."""

Shape = tuple[int, int, int]
"""A strip's rows, columns and planes, without its padding."""

_FIXED = struct.Struct(f"<{NAME_BYTES}sHBB")
"""The header's first fields: the model's name, the step exponent, flags and the skip threshold."""
_BLOCK_COPY, _LINEAR = 1, 2  # the flags


@dataclass(frozen=True)
class PayloadHeader:
    """The settings that the decoder needs for the whole picture."""

    model: Model
    step_exponent: int
    """The step is the picture's whole range times 2^(-step_exponent / EXPONENT_UNIT)."""
    colours: NDArray[np.int8]
    """(channels, planes) each plane's colour, in 1 / COLOUR_UNIT. Under a perceptual model it is
    (cones, channels) instead: the share of each channel's light in each cone's response."""
    strip_rows: int
    skip_threshold: int
    """The restoration filter skips areas where little was coded: where the square root of the share
    of scan positions coded is below this in every patch. It is in 1 / THRESHOLD_UNIT."""
    is_linear: bool = False
    """Whether the channels hold linear light. It is stored only for a perceptual model."""
    tilt: int = 0
    """How much coarser high frequencies and colours are, in 1 / TILT_UNIT.
    Perceptual models only."""

    @property
    def step(self) -> float:
        """The quantiser's step, as a share of the whole range."""
        return float(2 ** (-self.step_exponent / EXPONENT_UNIT))

    @cached_property
    def colour_space(self) -> Rotation | Opponents:
        """The conversion between the picture's channels and its planes."""
        if not self.model.perceptual:
            return Rotation(self.colours * np.float32(self.step / COLOUR_UNIT))
        count = len(self.colours)
        flare = float(self.model.floats("flare"))
        gains = np.exp2(self.model.floats("tilts_planes") * np.float32(self.tilt / TILT_UNIT))
        mixing = (self.model.floats("opponents") * gains)[:count, :count] * np.float32(self.step)
        cones = np.divide(self.colours, COLOUR_UNIT, dtype=np.float32)
        return Opponents(cones, mixing, flare, self.is_linear)

    def strips(self, height: int) -> list[slice]:
        """The rows of each strip of the padded picture."""
        bottom = whole_blocks(height)
        tops = range(0, bottom, self.strip_rows)
        return [slice(top, min(top + self.strip_rows, bottom)) for top in tops]


def _is_turned(height: int, width: int) -> bool:
    """Whether the picture is coded transposed, which keeps a very wide one's strips small."""
    return width > max(height, WIDEST)


def coded_view(pixels: Pixels, full: Layout | None = None) -> Pixels:
    """A view of (H, W, C) pixels, transposed if they are coded that way.

    For reduced pixels, pass the layout of the full-size picture as `full`.
    """
    return pixels.swapaxes(0, 1) if _is_turned(*(full or pixels).shape[:2]) else pixels


def coded_shape(layout: Layout) -> tuple[int, int]:
    """The height and width of `coded_view`. Refuses a picture that would be mostly padding."""
    height, width = layout.height, layout.width
    if whole_blocks(height) * whole_blocks(width) > 2 * height * width + MOST_PADDING:
        raise LimitError(f"{width}x{height} is too thin for the patch method; row PCA takes it")
    return (width, height) if _is_turned(height, width) else (height, width)


def join_payload(header: PayloadHeader, strips: list[bytes]) -> bytes:
    """Write the header and then the strips. Each strip but the last has its length in front."""
    name = header.model.name[:NAME_BYTES]
    flags = _flags(header.model, header.is_linear)
    fixed = _FIXED.pack(name, header.step_exponent, flags, header.skip_threshold)
    tilt = bytes([header.tilt]) if header.model.perceptual else b""
    head = fixed + header.colours.tobytes() + tilt + varint(header.strip_rows // BLOCK - 1)
    return b"".join([head, *with_lengths(strips[:-1]), strips[-1]])


def _flags(model: Model, is_linear: bool) -> int:
    return (_BLOCK_COPY if model.block_copy else 0) | (_LINEAR if is_linear else 0)


def split_payload(
    payload: bytes, layout: Layout, models: Models
) -> tuple[PayloadHeader, list[tuple[bytes, Shape]]]:
    """Undo `join_payload`. Returns the header, and each strip's bytes and shape."""
    cursor = Cursor(payload, "its data")
    height, width = coded_shape(layout)
    header = _read_header(cursor, layout, models)
    strips = []
    for rows in header.strips(height):
        is_last = rows.stop >= height
        content = cursor.rest() if is_last else cursor.take(cursor.varint())
        strips.append((content, (min(rows.stop, height) - rows.start, width, layout.channels)))
    return header, strips


def _read_header(cursor: Cursor, layout: Layout, models: Models) -> PayloadHeader:
    name, step_exponent, flags, skip_threshold = _FIXED.unpack(cursor.take(_FIXED.size))
    if (model := models.find(name)) is None:
        raise ArchiveError(
            f"the archive needs model {name.hex()}, which this release does not have: "
            "it is damaged, or from a newer release"
        )
    is_linear = model.perceptual and flags == _LINEAR
    if step_exponent > FINEST or flags != _flags(model, is_linear) or model.is_palette:
        raise damaged("a setting is out of range")
    colours = np.frombuffer(cursor.take(layout.channels**2), np.int8).reshape(layout.channels, -1)
    if model.perceptual and abs(np.linalg.det(colours)) < 0.5:  # of integers, so it is 0
        raise damaged("its colours cannot be told apart")
    tilt = cursor.take(1)[0] if model.perceptual else 0
    if tilt > STEEPEST:
        raise damaged("a setting is out of range")
    strip_rows = BLOCK * (cursor.varint() + 1)
    if strip_rows > BLOCK and strip_rows * whole_blocks(coded_shape(layout)[1]) > LARGEST_STRIP:
        raise damaged("its strips are too large")
    return PayloadHeader(model, step_exponent, colours, strip_rows, skip_threshold, is_linear, tilt)
