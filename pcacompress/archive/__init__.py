"""The container that both methods share: a header, a payload of bytes, and named arrays."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcacompress.archive.alpha import pack_alpha, unpack_alpha
from pcacompress.archive.header import (
    MAX_METADATA_BYTES,
    Header,
    pack_header,
    unpack_header,
)
from pcacompress.archive.npz import NpzReader, write_npz
from pcacompress.errors import ArchiveError, ForeignArchiveError, damaged
from pcacompress.images.picture import Picture
from pcacompress.images.signatures import HEAD_BYTES, identify
from pcacompress.samples.layout import Pixels, check_pixel_limit
from pcacompress.settings.options import Method

__all__ = ["Archive", "Header", "header_for", "read_archive", "write_archive"]

_HEADER_MEMBER = "h"
_WIDEST_NUMBER = 8


def header_for(picture: Picture, method: Method, quality: float | None = None) -> Header:
    """The header of this picture. It compresses the alpha, so make it once and reuse it."""
    alpha = None if picture.alpha is None else pack_alpha(picture.alpha)
    return Header(method, picture.layout, picture.metadata, alpha, quality)


def write_archive(
    header: Header, *, payload: bytes = b"", arrays: Mapping[str, NDArray[Any]] | None = None
) -> bytes:
    """The whole file. A payload shares the header's member, since each member costs 170 bytes."""
    first = np.frombuffer(pack_header(header) + payload, np.uint8)
    return write_npz({_HEADER_MEMBER: first, **(arrays or {})}, stored=_HEADER_MEMBER)


@dataclass(frozen=True)
class Archive:
    """An open archive with a checked header. Arrays are read on demand from the open stream."""

    header: Header
    payload: bytes
    size: int  # of the whole file, in bytes
    _members: NpzReader

    def array(self, name: str) -> NDArray[Any]:
        """A member, which may hold no more numbers than the picture has samples."""
        height, width, channels = self.header.layout.shape
        return self._members.read(name, height * width * channels * _WIDEST_NUMBER)

    def stored_size(self, name: str) -> int:
        """The bytes that a member takes in the file."""
        size = self._members.stored_size(name)
        if size > self.size:
            raise damaged(f"{name} is larger than the file")
        return size

    def picture(self, colour: Pixels) -> Picture:
        """Join the planes that a codec has decoded to the archive's alpha and metadata."""
        layout, packed = self.header.layout, self.header.alpha
        alpha = None if packed is None else unpack_alpha(packed, layout)
        return Picture(colour, alpha, layout, self.header.metadata)


def read_archive(stream: BinaryIO, max_pixels: int | None) -> Archive:
    """Read and check the header, and hold the declared size to the pixel limit."""
    _check_signature(stream.read(HEAD_BYTES))
    size = stream.seek(0, io.SEEK_END)
    members = NpzReader(stream)
    if _HEADER_MEMBER not in members:
        members.check_names()
        raise ForeignArchiveError("this .npz or zip file was not written by pcacompress")
    # The header member is stored as written, but a tool that repacks the zip may deflate it.
    first = members.read(_HEADER_MEMBER, 2 * size + MAX_METADATA_BYTES)
    if first.dtype != np.uint8 or first.ndim != 1:
        raise damaged("its header is not a string of bytes, or pcacompress did not write it")
    header, payload = unpack_header(first.tobytes())
    check_pixel_limit(header.layout.width, header.layout.height, max_pixels)
    return Archive(header, payload, size, members)


def _check_signature(head: bytes) -> None:
    kind = identify(head)
    if not head:
        raise ArchiveError("the file is empty")
    if kind is None:
        raise ArchiveError("not a pcacompress archive: it does not start as a .npz file does")
    if kind != "ZIP":
        raise ArchiveError(f"this is a picture ({kind}), not an archive; did you mean `encode`?")
