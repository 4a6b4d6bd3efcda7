"""The metadata of a picture: colour profile, EXIF, captions, scientific headers and so on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcacompress.picture.carried import Carried
from pcacompress.picture.origin import Origin
from pcacompress.picture.scaling import Scaling

MAX_METADATA_BYTES = 1 << 25  # for each block that an archive deflates
PNG_COLOUR_CHUNKS = ("gAMA", "cHRM", "sRGB", "cICP", "mDCV", "cLLI")
# What messages call each field of `Metadata`.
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
    """The short video of a motion photo."""

    data: bytes = field(repr=False)  # an MP4 file
    still_at: int = -1  # the time of the photo in the video, in microseconds; -1 if unknown


@dataclass(frozen=True)
class Metadata:
    """Everything that is known about a picture beside its samples, whatever its format."""

    icc: bytes | None = field(default=None, repr=False)
    exif: bytes | None = field(default=None, repr=False)
    """Starts at its TIFF header, without the prefix that it has in a JPEG."""
    xmp: bytes | None = field(default=None, repr=False)
    dpi: tuple[float, float] | None = None
    """Horizontal, then vertical."""
    png_colour: Mapping[str, bytes] = field(default_factory=dict)
    """The bodies of the PNG_COLOUR_CHUNKS that it has, by their names."""
    nodata: str | None = None
    """The value that the file names as no data, as text in the way that GDAL writes it."""
    science: Mapping[str, Any] = field(default_factory=dict)
    """Scientific headers, by dialect, in types that JSON can hold."""
    iptc: bytes | None = None
    """IPTC's records, without Photoshop's wrapper."""
    text: Mapping[str, str] = field(default_factory=dict)
    """PNG's text, by key. The comment of a JPEG or a GIF has the key "Comment"."""
    gain_map: bytes | None = field(default=None, repr=False)
    """An HDR gain map, as a JPEG file."""
    clip: Clip | None = None
    origin: Origin | None = None
    palette: bytes | None = None
    """The source's palette, with four bytes (RGBA) for each entry."""
    jpeg_segments: bytes | None = field(default=None, repr=False)
    """The JPEG segments that no other field holds, end to end as the file had them."""
    png_chunks: bytes | None = field(default=None, repr=False)
    """The PNG chunks that no other field holds, end to end as the file had them."""
    coding: bytes | None = None
    """The quality and subsampling of a lossy source; see formats/output_quality.py."""
    band_bounds: str | None = None
    """The list of error bounds that its archive was made with, such as "0;2;0.5%"."""
    scaling: Scaling | None = None
    """Turns the samples into physical values, if the file stores them scaled."""
    is_complex: bool = False
    """The cube's last axis holds the real and the imaginary part."""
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
        """The fields that are not empty, each with the name that messages give it."""
        return {kind: name for kind, name in METADATA_NAMES.items() if getattr(self, kind)}

    def pillow_options(self) -> dict[str, Any]:
        """The fields that Pillow knows, under the keys of `Image.info` and `Image.save`."""
        exif = self.exif and b"Exif\0\0" + self.exif
        options = {"icc_profile": self.icc, "exif": exif, "xmp": self.xmp, "dpi": self.dpi}
        return {name: value for name, value in options.items() if value}
