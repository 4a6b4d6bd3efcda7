"""From a `Picture` to the bytes of a file, in the format that a suffix names."""

import io
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from pcacompress.errors import ImageError, OptionError
from pcacompress.images.picture import METADATA_NAMES, Metadata, Picture
from pcacompress.samples.layout import DTYPES, Layout

_LOSSY_QUALITY = 95
_PNG_IHDR_END = 33


@dataclass(frozen=True)
class OutputFormat:
    """A file format, and what it can hold."""

    name: str
    write: Callable[[Picture], bytes]
    dtypes: tuple[str, ...] = ("uint8",)
    alpha: bool = False
    metadata: tuple[str, ...] = ()
    longest_side: int = 2**31 - 1
    loss: str | None = None

    def fault(self, layout: Layout, has_alpha: bool) -> str | None:
        """What this format cannot hold of such a picture, if anything."""
        if layout.dtype.name not in self.dtypes:
            return f"{layout.dtype.name} pixels"
        if has_alpha and not self.alpha:
            return "alpha"
        too_long = max(layout.width, layout.height) > self.longest_side
        return f"a side of over {self.longest_side} pixels" if too_long else None

    def notes(self, metadata: Metadata) -> tuple[str, ...]:
        """What writing in this format loses."""
        lost = [name for kind, name in metadata.kinds().items() if kind not in self.metadata]
        left_out = lost and f"left out of the {self.name}: {', '.join(lost)}; .png keeps all"
        return tuple(note for note in (self.loss, left_out) if note)


def default_suffix(layout: Layout, has_alpha: bool) -> str:
    """PNG, or TIFF where PNG cannot hold the picture."""
    return ".tif" if _FORMATS[".png"].fault(layout, has_alpha) else ".png"


def format_suffix(name: str) -> str:
    """The suffix for a format as people name it: png, .PNG or jpeg."""
    suffix = "." + name.lower().removeprefix(".")
    if suffix not in _FORMATS:
        names = ", ".join(known[1:] for known in _FORMATS)
        raise OptionError(f"the format must be one of {names}, not {name!r}")
    return suffix


def output_format(suffix: str, layout: Layout, has_alpha: bool) -> OutputFormat:
    """The format that a suffix names, provided that it can hold the picture."""
    chosen = _FORMATS.get(suffix.lower())
    if chosen is None:
        raise OptionError(f"the output's name must end in one of {' '.join(_FORMATS)}")
    if fault := chosen.fault(layout, has_alpha):
        better = default_suffix(layout, has_alpha)
        raise ImageError(f"{chosen.name} cannot hold {fault}; decode to {better} instead")
    return chosen


def write_picture(picture: Picture, file_format: OutputFormat) -> bytes:
    """The bytes of the file."""
    try:
        return file_format.write(picture)
    except MemoryError:
        raise
    except Exception as error:  # such as EXIF that is too long for a JPEG
        raise ImageError(f"cannot be written as {file_format.name}: {error}") from error


def write_png(picture: Picture) -> bytes:
    """An 8-bit or 16-bit PNG with all of the picture's metadata."""
    import imagecodecs

    # Run-length deflate is seven times as fast as Pillow's default, for files 6% larger.
    png = imagecodecs.png_encode(
        picture.to_array(),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )
    chunks = [
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in _png_chunks(picture.metadata).items()
    ]
    return b"".join([png[:_PNG_IHDR_END], *chunks, memoryview(png)[_PNG_IHDR_END:]])


def _png_chunks(metadata: Metadata) -> dict[bytes, bytes]:
    chunks = {name.encode(): body for name, body in metadata.png_colour.items()}
    if metadata.icc:
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.dpi:
        chunks[b"pHYs"] = struct.pack(">IIB", *(round(dpi / 0.0254) for dpi in metadata.dpi), 1)
    if metadata.exif:
        chunks[b"eXIf"] = metadata.exif
    if metadata.xmp:
        chunks[b"iTXt"] = b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp
    return chunks


def _write_tiff(picture: Picture) -> bytes:
    from pcacompress.images.tiff.write import write_tiff

    return write_tiff(picture)


def _write_jpeg2000(picture: Picture) -> bytes:
    import imagecodecs

    return bytes(imagecodecs.jpeg2k_encode(picture.to_array(), codecformat="jp2", planar=False))


def _write_pnm(picture: Picture) -> bytes:
    layout = picture.layout
    magic, white = "P5" if layout.channels == 1 else "P6", np.iinfo(layout.dtype).max
    header = f"{magic}\n{layout.width} {layout.height}\n{white}\n".encode()
    return header + picture.colour.astype(layout.dtype.newbyteorder(">"), copy=False).tobytes()


def _write_pillow(name: str, picture: Picture, **options: Any) -> bytes:
    options |= picture.metadata.pillow_options()
    stream = io.BytesIO()
    Image.fromarray(picture.to_array()).save(stream, name, **options)
    return stream.getvalue()


_UP_TO_16 = ("uint8", "uint16")
_BLOCKS = ("icc", "exif", "xmp")
_JPEG = OutputFormat(
    "JPEG",
    partial(_write_pillow, "JPEG", quality=_LOSSY_QUALITY, subsampling="4:4:4"),
    metadata=(*_BLOCKS, "dpi"),
    longest_side=65500,
    loss=f"JPEG adds a little loss of its own (quality {_LOSSY_QUALITY})",
)
_TIFF = OutputFormat(
    "TIFF", _write_tiff, tuple(dtype.name for dtype in DTYPES), True, (*_BLOCKS, "dpi")
)
_PNM = OutputFormat("PNM", _write_pnm, _UP_TO_16)
_FORMATS = {
    ".png": OutputFormat("PNG", write_png, _UP_TO_16, True, tuple(METADATA_NAMES), 1_000_000),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": OutputFormat(
        "WebP",
        partial(_write_pillow, "WEBP", lossless=True, exact=True, method=1, quality=25),
        alpha=True,
        metadata=_BLOCKS,
        longest_side=16383,
    ),
    ".avif": OutputFormat(
        "AVIF",
        partial(_write_pillow, "AVIF", quality=_LOSSY_QUALITY, subsampling="4:4:4", speed=8),
        alpha=True,
        metadata=_BLOCKS,
        longest_side=32768,
        loss=f"AVIF adds a little loss of its own, to any alpha too (quality {_LOSSY_QUALITY})",
    ),
    ".jp2": OutputFormat("JPEG 2000", _write_jpeg2000, _UP_TO_16, alpha=True),
    ".bmp": OutputFormat("BMP", partial(_write_pillow, "BMP"), metadata=("dpi",)),
    ".gif": OutputFormat(
        "GIF", partial(_write_pillow, "GIF"), longest_side=65535, loss="GIF keeps only 256 colours"
    ),
    ".pnm": _PNM,
    ".ppm": _PNM,
    ".pgm": _PNM,
}
PICTURE_SUFFIXES = frozenset(_FORMATS)
