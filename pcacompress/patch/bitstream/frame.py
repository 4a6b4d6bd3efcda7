"""The start of the payload: what holds for the whole picture, and where each strip lies."""

import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import ArchiveError, LimitError, damaged
from pcacompress.patch.models import Models
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, whole_blocks
from pcacompress.patch.transform.colour import Opponents, Rotation
from pcacompress.patch.transform.steps import STEEPEST, TILT_UNIT
from pcacompress.samples.layout import Layout, Pixels

NAME_BYTES = 4
THRESHOLD_UNIT = 128
COLOUR_UNIT = 100
EXPONENT_UNIT = 1024
FINEST = 20 * EXPONENT_UNIT
WIDEST = 1 << 15
MOST_PADDING = 1 << 26
LARGEST_STRIP = 1 << 23
"""In pixels, unless the strip is a single row of blocks."""

Shape = tuple[int, int, int]
"""A strip's rows, columns and planes, without its padding."""

_FIXED = struct.Struct(f"<{NAME_BYTES}sHBB")
_BLOCK_COPY, _LINEAR = 1, 2


@dataclass(frozen=True)
class Frame:
    """The settings that the decoder needs."""

    model: Model
    step_exponent: int
    """The step is the picture's whole range times 2^(-step_exponent / EXPONENT_UNIT)."""
    colours: NDArray[np.int8]
    """(channels, planes) each plane's colour, in 1 / COLOUR_UNIT. Under a perceptual model,
    (cones, channels) the share of each channel's light in each cone's response."""
    strip_rows: int
    skip_threshold: int
    """The restoration filter passes over places where the root of the share of positions coded
    is everywhere below this, in 1 / THRESHOLD_UNIT."""
    is_linear: bool = False
    """The channels hold linear light. Only a perceptual model is told."""
    tilt: int = 0
    """In 1 / TILT_UNIT. Only a perceptual model has one."""

    @property
    def step(self) -> float:
        """As a share of the whole range."""
        return float(2 ** (-self.step_exponent / EXPONENT_UNIT))

    @cached_property
    def colour_space(self) -> Rotation | Opponents:
        """Between the picture's channels and its planes in steps."""
        if not self.model.perceptual:
            return Rotation(self.colours * np.float32(self.step / COLOUR_UNIT))
        count, flare = len(self.colours), float(self.model.floats("flare"))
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
    """Strips are as wide as the picture, so a very wide one is coded on its side."""
    return width > max(height, WIDEST)


def coded_view(pixels: Pixels, full: Layout | None = None) -> Pixels:
    """(H, W, C) pixels the way up that they are coded. Reduced ones need their `full` layout."""
    return pixels.swapaxes(0, 1) if _is_turned(*(full or pixels).shape[:2]) else pixels


def coded_shape(layout: Layout) -> tuple[int, int]:
    """The height and width of `coded_view`. Refuses a picture that would be mostly padding."""
    height, width = layout.height, layout.width
    if whole_blocks(height) * whole_blocks(width) > 2 * height * width + MOST_PADDING:
        raise LimitError(f"{width}x{height} is too thin for the patch method; row PCA takes it")
    return (width, height) if _is_turned(height, width) else (height, width)


def join_payload(frame: Frame, strips: list[bytes]) -> bytes:
    """The frame, then the strips. Each but the last has its length in front."""
    name = frame.model.name[:NAME_BYTES]
    flags = _BLOCK_COPY * frame.model.block_copy + _LINEAR * frame.is_linear
    fixed = _FIXED.pack(name, frame.step_exponent, flags, frame.skip_threshold)
    tilt = bytes([frame.tilt]) * frame.model.perceptual
    head = fixed + frame.colours.tobytes() + tilt + varint(frame.strip_rows // BLOCK - 1)
    return b"".join([head, *(varint(len(strip)) + strip for strip in strips[:-1]), strips[-1]])


def split_payload(
    payload: bytes, layout: Layout, models: Models
) -> tuple[Frame, list[tuple[bytes, Shape]]]:
    """Undo `join_payload`."""
    cursor, (height, width) = Cursor(payload, "its data"), coded_shape(layout)
    frame = _read_frame(cursor, layout, models)
    return frame, [
        (
            cursor.take(cursor.varint()) if rows.stop < height else cursor.rest(),
            (min(rows.stop, height) - rows.start, width, layout.channels),
        )
        for rows in frame.strips(height)
    ]


def _read_frame(cursor: Cursor, layout: Layout, models: Models) -> Frame:
    name, step_exponent, flags, skip_threshold = _FIXED.unpack(cursor.take(_FIXED.size))
    if (model := models.find(name)) is None:
        raise ArchiveError(
            f"the archive needs model {name.hex()}, which this release does not have: "
            "it is damaged, or from a newer release"
        )
    is_linear = model.perceptual and flags == _LINEAR
    expected = _BLOCK_COPY * model.block_copy + _LINEAR * is_linear
    if step_exponent > FINEST or flags != expected or model.is_palette:
        raise damaged("a setting is out of range")
    colours = np.frombuffer(cursor.take(layout.channels**2), np.int8).reshape(layout.channels, -1)
    if model.perceptual and abs(np.linalg.det(colours)) < 0.5:
        raise damaged("its colours cannot be told apart")
    tilt = cursor.take(1)[0] if model.perceptual else 0
    if tilt > STEEPEST:
        raise damaged("a setting is out of range")
    strip_rows = BLOCK * (cursor.varint() + 1)
    if strip_rows > BLOCK and strip_rows * whole_blocks(coded_shape(layout)[1]) > LARGEST_STRIP:
        raise damaged("its strips are too large")
    return Frame(model, step_exponent, colours, strip_rows, skip_threshold, is_linear, tilt)
