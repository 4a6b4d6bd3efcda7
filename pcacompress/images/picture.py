"""A picture in memory: upright planes, and what is known about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcacompress.samples.layout import Layout, Pixels

PNG_COLOUR_CHUNKS = ("gAMA", "cHRM", "sRGB", "cICP")
METADATA_NAMES = {
    "icc": "colour profile",
    "png_colour": "gamma and colour space",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "dpi",
}


@dataclass(frozen=True)
class Metadata:
    """`exif` starts at its TIFF header; `png_colour` maps PNG_COLOUR_CHUNKS to chunk bodies."""

    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None  # across, down
    png_colour: Mapping[str, bytes] = field(default_factory=dict)

    def kinds(self) -> dict[str, str]:
        """The fields that hold something, with their names for people."""
        return {kind: name for kind, name in METADATA_NAMES.items() if getattr(self, kind)}

    def pillow_options(self) -> dict[str, Any]:
        """As Pillow has it in `info`, and takes it in `save`."""
        exif = self.exif and b"Exif\0\0" + self.exif
        options = {"icc_profile": self.icc, "exif": exif, "xmp": self.xmp, "dpi": self.dpi}
        return {name: value for name, value in options.items() if value}


@dataclass(frozen=True)
class Raw:
    """What a file reader returns: pixels not yet upright, and metadata not yet filtered."""

    pixels: Pixels  # (H, W) or (H, W, C); with 2 or 4 channels, the last is alpha
    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = 1  # as EXIF numbers it
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright picture. `notes` tells the user what reading it changed or left out."""

    colour: Pixels  # (H, W, 1) or (H, W, 3), contiguous, in native byte order
    alpha: Pixels | None  # (H, W), of the same type, not premultiplied
    layout: Layout
    metadata: Metadata = field(default_factory=Metadata)
    notes: tuple[str, ...] = ()
    source_size: int | None = None  # of the file that it was read from, in bytes
    source_format: str | None = None

    def to_array(self) -> Pixels:
        """(H, W) for grey; otherwise (H, W, C), with any alpha last."""
        if self.alpha is not None:
            return np.dstack([self.colour, self.alpha])
        return self.colour[..., 0] if self.layout.channels == 1 else self.colour


def opaque(layout: Layout) -> float:
    """The alpha of a solid pixel."""
    return 1.0 if layout.dtype.kind == "f" else float(np.iinfo(layout.dtype).max)
