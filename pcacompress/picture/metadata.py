"""What is known about a picture beside its samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcacompress.picture.carried import Carried
from pcacompress.picture.origin import Origin
from pcacompress.picture.scaling import Scaling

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
    "jpeg_segments": "a maker's own segments",
    "png_chunks": "other PNG chunks",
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
    # What these two formats hold that no other field does, end to end as the file had it.
    jpeg_segments: bytes | None = field(default=None, repr=False)
    png_chunks: bytes | None = field(default=None, repr=False)
    coding: bytes | None = None  # how a lossy source was coded, in its own format's terms
    scaling: Scaling | None = None  # the samples are stored integers, not physical values
    is_complex: bool = False  # the stack's last axis is the real and the imaginary part
    carried: Carried | None = None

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
