"""A Pillow plugin, which lets `Image.open` and `Image.save` use archives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import IO, Any, BinaryIO, cast

import numpy as np
from PIL import Image, ImageFile

from pcacompress.api.decoding import decode
from pcacompress.api.selection import DecodeOptions, select
from pcacompress.archive import read_archive
from pcacompress.errors import ForeignArchiveError, PCACompressError
from pcacompress.formats.write import PictureInfo
from pcacompress.settings.formats import ZIP
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.system.files import NO_LIMIT
from pcacompress.system.forks import fork_guard

_FORMAT = "PCACOMPRESS"
_EIGHT_BIT_MODES = ("L", "LA", "RGB", "RGBA")
# For each type of grey picture other than uint8: the mode that holds it, and that mode's type.
_DEEP_MODES = {
    "uint16": ("I;16", "<u2"),
    "int8": ("I", "=i4"),
    "int16": ("I", "=i4"),
    "int32": ("I", "=i4"),
    "float16": ("F", "=f4"),
    "float32": ("F", "=f4"),
}
_METADATA_OPTIONS = ("icc_profile", "exif", "xmp", "dpi")


def register_pillow() -> None:
    """Teach Pillow to open and save .npz archives. `save` takes the options of `encode`.

    Example:
        >>> import pcacompress
        >>> from PIL import Image
        >>> pcacompress.register_pillow()
        >>> with Image.open("photo.jpg") as image:
        ...     image.save("photo.npz", k=10)
        >>> with Image.open("photo.npz") as image:
        ...     image.size
        (640, 427)
    """
    Image.register_open(_FORMAT, _ArchiveImage, lambda head: head.startswith(ZIP))
    Image.register_decoder(_FORMAT, _Decoder)
    Image.register_save(_FORMAT, _save)
    Image.register_extension(_FORMAT, ".npz")


class _ArchiveImage(ImageFile.ImageFile):
    format = _FORMAT
    format_description = "pcacompress archive"

    def _open(self) -> None:
        with _as_pillow_errors():
            archive = read_archive(cast(BinaryIO, self.fp), NO_LIMIT)  # Pillow's limit applies
            Image._decompression_bomb_check(
                (archive.header.layout.width, archive.header.layout.height)
            )
            output_info = select(archive, DecodeOptions()).output_info
        self._mode, dtype = _mode_of(output_info)
        self._size = output_info.layout.width, output_info.layout.height
        self.info.update(output_info.metadata.pillow_options().items())
        self.tile = [ImageFile._Tile(_FORMAT, (0, 0, *self.size), 0, (dtype,))]


class _Decoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: Any) -> tuple[int, int]:
        with _as_pillow_errors():
            pixels = decode(cast(BinaryIO, self.fd), max_pixels=NO_LIMIT)
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(255)
        self.set_as_raw(np.asarray(pixels, self.args[0]).tobytes())
        return -1, 0  # Pillow's way to say "finished, with no error"


def _mode_of(output_info: PictureInfo) -> tuple[str, str]:
    """Pillow's mode for the picture, and the NumPy type of that mode's samples."""
    layout = output_info.layout
    if layout.kind is Kind.CUBE:
        raise OSError(
            f"this archive holds a cube of {layout.channels:,} bands; use pcacompress.decode"
        )
    channels = layout.channels + 1 if output_info.has_alpha else layout.channels
    if output_info.dtype == "uint8":
        return _EIGHT_BIT_MODES[channels - 1], "u1"
    if channels > 1 or output_info.dtype not in _DEEP_MODES:
        raise OSError(
            f"Pillow has no mode for {channels} x {output_info.dtype}; use pcacompress.decode"
        )
    return _DEEP_MODES[output_info.dtype]


@contextmanager
def _as_pillow_errors() -> Iterator[None]:
    try:
        yield
    except ForeignArchiveError as error:
        raise SyntaxError(str(error)) from error  # which tells Pillow to try its other formats
    except PCACompressError as error:
        raise OSError(str(error)) from error


@fork_guard()
def _save(image: Image.Image, stream: IO[bytes], filename: str | bytes) -> None:
    from pcacompress.api.whole_source import encode_source

    options = image.encoderinfo
    names = {field.name for field in fields(EncodeSettings)} & options.keys()
    settings = EncodeSettings(**{name: options[name] for name in names})
    reading = ReadSettings(image.tell(), options.get("metadata"), NO_LIMIT)
    if given := {name: options[name] for name in _METADATA_OPTIONS if name in options}:
        if isinstance(given.get("exif"), Image.Exif):
            given["exif"] = given["exif"].tobytes()
        image = image.copy()
        reading = replace(reading, frame=None)
        image.info.update(given.items())
    with encode_source(image, settings, reading) as result:
        result.write(cast(BinaryIO, stream))
