"""A picture in memory: upright planes, and what is known about them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcacompress.images.origin import Origin
from pcacompress.samples.holes import Holes
from pcacompress.samples.layout import Layout, Mask, Pixels

MAX_METADATA_BYTES = 1 << 25  # for each block that an archive deflates
PNG_COLOUR_CHUNKS = ("gAMA", "cHRM", "sRGB", "cICP", "mDCV", "cLLI")
METADATA_NAMES = {
    "icc": "colour profile",
    "png_colour": "gamma and colour space",
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "text": "text",
    "gain_map": "HDR gain map",
    "clip": "motion clip",
    "dpi": "dpi",
    "nodata": "no-data value",
    "science": "scientific metadata",
}


@dataclass(frozen=True)
class Clip:
    """The short film of a motion photo."""

    data: bytes = field(repr=False)  # an MP4 file
    still_at: int = -1  # the photo's moment in it, in microseconds; -1 if unknown


@dataclass(frozen=True)
class Metadata:
    """`exif` starts at its TIFF header; `png_colour` maps PNG_COLOUR_CHUNKS to chunk bodies."""

    icc: bytes | None = field(default=None, repr=False)
    exif: bytes | None = field(default=None, repr=False)
    xmp: bytes | None = field(default=None, repr=False)
    dpi: tuple[float, float] | None = None  # across, down
    png_colour: Mapping[str, bytes] = field(default_factory=dict)
    nodata: str | None = None  # the value that a file names as no data, as GDAL writes it
    science: Mapping[str, Any] = field(default_factory=dict)  # all that JSON can hold
    iptc: bytes | None = None  # its records, unwrapped
    text: Mapping[str, str] = field(default_factory=dict)  # PNG's; a comment is "Comment"
    gain_map: bytes | None = field(default=None, repr=False)  # a JPEG file
    clip: Clip | None = None
    origin: Origin | None = None
    palette: bytes | None = None  # a PNG's, as RGBA

    def nodata_in(self, dtype: np.dtype[Any]) -> float | None:
        """The no-data value, if it is a finite one that samples of this type can have."""
        try:
            value = float(self.nodata or "nan")
            with np.errstate(over="ignore"):
                held = float(dtype.type(value))
        except (ValueError, OverflowError):
            return None
        return held if np.isfinite(held) and (dtype.kind == "f" or held == value) else None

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
    axes: str | None = None  # of a stack, as `Stack` names them; `pixels` then has those axes
    lossy: bool = False  # the file's own coding lost something
    indexed: bool = False  # the file has a palette, or fewer than 8 bits
    bare: bool = False  # it is an array, whose last channel only its place makes alpha

    def having(self, **fields: Any) -> "Raw":
        """With these fields of its metadata."""
        return replace(self, metadata=replace(self.metadata, **fields))

    def noting(self, *notes: str) -> "Raw":
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def lacking(self, kinds: Collection[str]) -> "Raw":
        """With a note on what its file holds and no archive does."""
        return self.noting(f"left out: {', '.join(sorted(kinds))}") if kinds else self


@dataclass(frozen=True, eq=False)
class Masked:
    """What makes the array a NumPy masked array."""

    mask: Mask  # (H, W, C), with any alpha last
    fill_value: Pixels  # of no dimensions


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright picture. `notes` tells the user what reading it changed or left out."""

    # (H, W, 1) or (H, W, 3) and contiguous, or (H, W, bands); in native byte order
    colour: Pixels = field(repr=False)
    alpha: Pixels | None = field(repr=False)  # (H, W), of the same type, not premultiplied
    layout: Layout
    metadata: Metadata = field(default_factory=Metadata)
    notes: tuple[str, ...] = ()
    source_size: int | None = None  # of the file that it was read from, in bytes
    source_format: str | None = None
    source_lossy: bool = False
    source_indexed: bool = False
    is_discrete: bool = False  # its values are names: a label mask, a bilevel scan, palette art
    is_boolean: bool = False  # 0 and 255 stand for an array's False and True
    holes: Holes = field(default_factory=Holes, repr=False)
    hidden: Mask | None = field(default=None, repr=False)  # (H, W), where alpha is 0
    masked: Masked | None = field(default=None, repr=False)

    def to_array(self) -> Pixels:
        """(H, W) for grey; otherwise (H, W, C), with any alpha last; or a stack's own shape."""
        if self.layout.stack:
            return self.layout.stack.array(self.colour)
        if self.alpha is not None:
            return np.dstack([self.colour, self.alpha])
        return self.colour[..., 0] if self.layout.channels == 1 else self.colour


def unpremultiplied(pixels: Pixels, white: float) -> Pixels:
    """(H, W, C), with its last channel divided out of the others in place."""
    colour = pixels[..., :-1] * (white / np.where(pixels[..., -1:] > 0, pixels[..., -1:], white))
    pixels[..., :-1] = colour if pixels.dtype.kind == "f" else np.minimum(np.rint(colour), white)
    return pixels


def opaque(dtype: np.dtype[Any]) -> float:
    """The alpha of a solid pixel."""
    return 1.0 if dtype.kind == "f" else float(np.iinfo(dtype).max)
