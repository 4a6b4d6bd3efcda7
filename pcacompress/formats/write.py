"""From a `Picture` to a file, in the format that a suffix names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

from pcacompress.errors import ImageError, OptionError
from pcacompress.formats.arrays import name_axes
from pcacompress.formats.fits.write import write_fits
from pcacompress.formats.npy import write_npy
from pcacompress.formats.science import SCIENCE_NAMES, science_kinds
from pcacompress.formats.writers import (
    write_as_rgb,
    write_heic,
    write_jpeg2000,
    write_pillow,
    write_pnm,
)
from pcacompress.formats.writers import write_png as write_png
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.origin import SOURCE_SUFFIXES
from pcacompress.samples.layout import DTYPES, Layout
from pcacompress.system.files import Contents

_LOSSY_QUALITY = 95
_HEIC_QUALITY = 80  # about as faithful, on its own scale
_COMPANIONS = {"gain_map": ".gainmap.jpg", "clip": ".motion.mp4"}


@dataclass(frozen=True)
class OutputFormat:
    """A file format, and what it can hold. `metadata` has fields of Metadata and of its science."""

    name: str
    write: Callable[[Picture], Contents]
    dtypes: tuple[str, ...] = ("uint8",)
    alpha: bool = False
    metadata: tuple[str, ...] = ()
    longest_side: int = 2**31 - 1
    loss: str | None = None
    stacks: bool = False
    package: str | None = None  # that it needs, from an extra

    def fault(self, layout: Layout, has_alpha: bool) -> str | None:
        """What this format cannot hold of such a picture, if anything."""
        if self.package and not find_spec(self.package):
            return f"a picture until {self.package} is installed"
        if layout.is_cube and not self.stacks:
            return f"a stack of {layout.channels:,} bands"
        if layout.dtype.name not in self.dtypes:
            return f"{layout.dtype.name} pixels"
        if has_alpha and not self.alpha:
            return "alpha"
        too_long = max(layout.width, layout.height) > self.longest_side
        return f"a side of over {self.longest_side} pixels" if too_long else None

    def companions(self, metadata: Metadata, target: Path) -> dict[Path, Contents]:
        """The files to go beside `target`, for a gain map and a clip that it cannot hold."""
        parts = {"gain_map": metadata.gain_map, "clip": metadata.clip and metadata.clip.data}
        return {
            target.with_name(target.name + _COMPANIONS[kind]): data
            for kind, data in parts.items()
            if isinstance(data, bytes) and kind not in self.metadata
        }

    def notes(self, picture: Picture, has_companions: bool = False) -> tuple[str, ...]:
        """What writing in this format loses."""
        kinds = _kinds(_folded(picture, self))
        if "comment" in self.metadata and picture.metadata.text.keys() <= {"Comment"}:
            kinds.pop("text", None)
        beside = [
            f"its {kinds.pop(kind)} is beside it, in a {suffix} file"
            for kind, suffix in _COMPANIONS.items()
            if has_companions and kind in kinds
        ]
        lost = [name for kind, name in kinds.items() if kind not in self.metadata]
        holders = (
            f"; {suffix} keeps all"
            for suffix in (".png", ".tif", ".fits", ".jpg")
            if kinds.keys() <= set(_FORMATS[suffix].metadata)
            and not _FORMATS[suffix].fault(picture.layout, picture.alpha is not None)
        )
        left_out = lost and f"left out of the {self.name}: {', '.join(lost)}{next(holders, '')}"
        unmasked = picture.masked and f"the {self.name} lacks its mask; `decode` in Python has it"
        return tuple(note for note in (self.loss, *beside, left_out, unmasked) if note)


def _kinds(picture: Picture) -> dict[str, str]:
    """All that there is to lose beside the values, with names for people."""
    kinds = picture.metadata.kinds() | science_kinds(picture.metadata.science)
    kinds.pop("science", None)
    stack = picture.layout.stack
    if stack and stack.axes != name_axes(stack.shape, None)[0]:  # the shape alone would mislead
        kinds["axes"] = f"the axes' names ({stack.axes})"
    return kinds


def default_suffix(layout: Layout, has_alpha: bool, metadata: Metadata) -> str:
    """A format that holds the values and their meaning: the source's kind of file, or else PNG."""
    if "fits" in metadata.science and not _FITS.fault(layout, has_alpha):
        return ".fits"
    if metadata.science or metadata.nodata:  # every stack from a TIFF has some science
        return ".tif"
    if layout.stack:
        return ".npy"
    return ".tif" if _FORMATS[".png"].fault(layout, has_alpha) else ".png"


def source_suffix(layout: Layout, has_alpha: bool, metadata: Metadata, spelt: str) -> str:
    """That of the source's format, as `spelt` if that names it; or the default, if that
    format cannot hold the pixels and their colours."""
    suffix = SOURCE_SUFFIXES[metadata.origin.format] if metadata.origin else spelt.lower()
    chosen, colours = _FORMATS.get(suffix), metadata.kinds().keys() & {"icc", "png_colour"}
    if not chosen or chosen.fault(layout, has_alpha) or colours.difference(chosen.metadata):
        return default_suffix(layout, has_alpha, metadata)
    if _FORMATS.get(spelt.lower()) is chosen:
        return spelt.lower()
    return suffix if suffix != ".pnm" else ".pgm" if layout.channels == 1 else ".ppm"


def format_suffix(name: str) -> str:
    """The suffix for a format as people name it: png, .PNG or jpeg."""
    suffix = "." + name.lower().removeprefix(".")
    if suffix not in _FORMATS:
        names = ", ".join(known[1:] for known in _FORMATS)
        raise OptionError(f"the format must be one of {names}, not {name!r}")
    return suffix


def output_format(suffix: str, layout: Layout, has_alpha: bool, metadata: Metadata) -> OutputFormat:
    """The format that a suffix names, provided that it can hold the picture."""
    chosen = _FORMATS.get(suffix.lower())
    if chosen is None:
        raise OptionError(f"the output's name must end in one of {' '.join(_FORMATS)}")
    if fault := chosen.fault(layout, has_alpha):
        better = default_suffix(layout, has_alpha, metadata)
        raise ImageError(f"{chosen.name} cannot hold {fault}; decode to {better} instead")
    return chosen


def file_contents(picture: Picture, file_format: OutputFormat) -> Contents:
    """For `write_outputs`: the file's bytes, or a function that writes a file that may be large."""
    if not file_format.stacks:  # a stack of one band is a grey picture
        picture = replace(picture, layout=replace(picture.layout, stack=None))
    with _explained(file_format):
        contents = file_format.write(_folded(picture, file_format))

    def write(stream: BinaryIO) -> None:
        assert callable(contents)
        with _explained(file_format):
            contents(stream)

    return write if callable(contents) else contents


@contextmanager
def _explained(file_format: OutputFormat) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # such as EXIF that is too long for a JPEG, or damaged metadata
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        detail = " ".join(str(error).split())
        raise ImageError(f"cannot be written as {file_format.name}: {detail}") from error


def _folded(picture: Picture, file_format: OutputFormat) -> Picture:
    """With its captions in a kind of block that the format holds."""
    if not picture.metadata.iptc and not picture.metadata.text:
        return picture
    from pcacompress.formats.metadata.policy import folded

    return replace(picture, metadata=folded(picture.metadata, file_format.metadata))


def _write_jpeg(picture: Picture) -> Contents:
    from pcacompress.formats.jpeg.write import write_jpeg

    return write_jpeg(picture, _LOSSY_QUALITY)


def _write_tiff(picture: Picture) -> Contents:
    from pcacompress.formats.tiff.write import write_tiff

    return partial(write_tiff, picture)


_EVERY_TYPE = tuple(dtype.name for dtype in DTYPES)
_UP_TO_16 = ("uint8", "uint16")
_BLOCKS = ("icc", "exif", "xmp")
_JPEG = OutputFormat(
    "JPEG",
    _write_jpeg,
    metadata=(*_BLOCKS, "dpi", "iptc", "comment", *_COMPANIONS),
    longest_side=65500,
    loss=f"JPEG adds a little loss of its own (quality {_LOSSY_QUALITY})",
)
_TIFF = OutputFormat(
    "TIFF",
    _write_tiff,
    _EVERY_TYPE,
    alpha=True,
    metadata=(*_BLOCKS, "dpi", "iptc", "nodata", "axes", *(SCIENCE_NAMES.keys() - {"fits"})),
    stacks=True,
)
_FITS = OutputFormat(
    "FITS",
    lambda picture: partial(write_fits, picture),
    tuple(name for name in _EVERY_TYPE if name != "float16"),
    alpha=True,
    metadata=("fits", "axes"),
    stacks=True,
)
_HEIC = OutputFormat(
    "HEIC",
    partial(write_heic, quality=_HEIC_QUALITY),
    alpha=True,
    metadata=_BLOCKS,
    longest_side=16384,
    loss=f"HEIC adds a little loss of its own, to any alpha too (quality {_HEIC_QUALITY})",
    package="pillow_heif",
)
_PNM = OutputFormat("PNM", write_pnm, _UP_TO_16)
_FORMATS = {
    ".png": OutputFormat(
        "PNG", write_png, _UP_TO_16, True, (*_BLOCKS, "dpi", "png_colour", "text"), 1_000_000
    ),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": OutputFormat(
        "WebP",
        partial(write_as_rgb, "WEBP", lossless=True, exact=True, method=1, quality=25),
        alpha=True,
        metadata=_BLOCKS,
        longest_side=16383,
    ),
    ".avif": OutputFormat(
        "AVIF",
        partial(write_as_rgb, "AVIF", quality=_LOSSY_QUALITY, subsampling="4:4:4", speed=8),
        alpha=True,
        metadata=_BLOCKS,
        longest_side=32768,
        loss=f"AVIF adds a little loss of its own, to any alpha too (quality {_LOSSY_QUALITY})",
    ),
    ".heic": _HEIC,
    ".heif": _HEIC,
    ".jp2": OutputFormat("JPEG 2000", write_jpeg2000, _UP_TO_16, True, (*_BLOCKS, "iptc")),
    ".bmp": OutputFormat("BMP", partial(write_pillow, "BMP"), metadata=("dpi",)),
    ".gif": OutputFormat(
        "GIF", partial(write_pillow, "GIF"), longest_side=65535, loss="GIF keeps only 256 colours"
    ),
    ".pnm": _PNM,
    ".ppm": _PNM,
    ".pgm": _PNM,
    ".npy": OutputFormat(
        "NumPy file", lambda picture: partial(write_npy, picture), _EVERY_TYPE, True, stacks=True
    ),
    ".fits": _FITS,
    ".fit": _FITS,
    ".fts": _FITS,
}
PICTURE_SUFFIXES = frozenset(_FORMATS)
