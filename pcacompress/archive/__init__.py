"""Write and open archives, the .npz container that all the methods share.

An archive has a header, then the method's *payload* of bytes, and perhaps some named arrays. A
source's further arrays, and the chunks of a large array, are archives inside the same zip.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcacompress.archive.alpha import pack_alpha, unpack_alpha
from pcacompress.archive.checksum import checksum
from pcacompress.archive.chunks import MOST_CHUNK_SAMPLES, key_shape
from pcacompress.archive.header import Header, pack_header, unpack_header
from pcacompress.archive.npz import HEADER_MEMBER, NpzReader, write_npz
from pcacompress.archive.special import (
    move_off_nodata,
    pack_masked,
    pack_special,
    paste_special,
    unpack_masked,
)
from pcacompress.entropy.fields import Buffer
from pcacompress.errors import ArchiveError, ForeignArchiveError, damaged
from pcacompress.picture import Picture
from pcacompress.picture.carried import ArrayInfo, main_array
from pcacompress.picture.metadata import MAX_METADATA_BYTES
from pcacompress.samples.layout import Pixels
from pcacompress.samples.limits import (
    MOST_BANDS,
    check_pixel_limit,
    check_sample_limit,
    check_total_limit,
    samples_allowed,
)
from pcacompress.settings.formats import HEAD_BYTES, ZIP, identify
from pcacompress.settings.methods import STORED, Method

__all__ = [
    "Archive",
    "Header",
    "array_member",
    "chunk_member",
    "header_for",
    "payload_of",
    "read_archive",
    "room_for_payload",
    "samples_checksum",
    "write_archive",
]

_BEST_RATIO = 4096
"""A chunked archive may exceed the usual limit on samples, up to this many for each of its
bytes."""
_WIDEST_NUMBER = 8  # bytes


def header_for(picture: Picture, method: Method, quality: float | None = None) -> Header:
    """The header for a picture. This compresses its alpha and special values, so call it once."""
    return Header(
        method,
        picture.layout,
        replace(picture.metadata, palette=None),  # only exact colours can use a palette
        alpha=None if picture.alpha is None else pack_alpha(picture.alpha),
        quality=quality,
        special=pack_special(picture.colour, picture.special),
        masked=pack_masked(picture.masked) if picture.masked else None,
    )


def samples_checksum(picture: Picture) -> bytes:
    """The checksum of the colour samples, in the order that `decode` returns them, and then of any
    alpha."""
    colour = picture.to_array() if picture.layout.cube else picture.colour
    return checksum(colour) if picture.alpha is None else checksum(colour, picture.alpha)


def write_archive(
    header: Header,
    *,
    payload: bytes | Sequence[bytes] = b"",
    arrays: Mapping[str, NDArray[Any]] | None = None,
) -> bytes:
    """The bytes of a whole archive.

    The payload goes in the same zip member as the header, because each member costs 170 bytes.
    """
    parts = [payload] if isinstance(payload, bytes) else payload
    return write_npz(HEADER_MEMBER, [pack_header(header), *parts], arrays or {})


def array_member(arrays: Sequence[ArrayInfo], index: int) -> str:
    """The member that holds the header of one of a source's arrays."""
    return HEADER_MEMBER if index == main_array(arrays) else f"a{index}"


def chunk_member(array: str, number: int) -> str:
    """The member that holds a chunk of the array whose header is in the member `array`."""
    return f"{array}-{number}"


def payload_of(data: bytes, size: int) -> memoryview:
    """A view of the payload in an archive that `write_archive` made without `arrays`. `size` is the
    payload's length."""
    end = int.from_bytes(data[-6:-2], "little")  # where the zip says that its directory starts
    return memoryview(data)[end - size : end]


def room_for_payload(max_bytes: int, header: Header) -> int:
    """How many bytes of payload fit beside this header in an archive of `max_bytes` bytes."""
    extra_digits = len(str(max_bytes)) - 1  # the .npy header spells out the member's length
    return max_bytes - len(write_archive(header)) - extra_digits


@dataclass(frozen=True)
class Archive:
    """An open archive whose header has been checked. Other members are read when they are needed,
    so the stream must stay open."""

    header: Header
    payload: Buffer
    size: int  # of the whole file, in bytes
    _members: NpzReader
    _name: str = HEADER_MEMBER

    def array(self, name: str) -> NDArray[Any]:
        """Read a named array. It may not hold more numbers than the picture has samples."""
        height, width, channels = self.header.layout.shape
        return self._members.read(name, height * width * channels * _WIDEST_NUMBER)

    @property
    def arrays(self) -> tuple[ArrayInfo, ...]:
        """The source's arrays, or () if its format does not name them."""
        return self.header.metadata.carried.arrays if self.header.metadata.carried else ()

    def of_array(self, index: int, max_pixels: int | None) -> "Archive":
        """Open the archive of `arrays[index]`. For the main array, and for any array of a stored
        file, that is this archive."""
        if self.header.method == STORED or index == main_array(self.arrays):
            return self
        name = array_member(self.arrays, index)
        header, payload = _read_header(self._members, name, self.size, max_pixels)
        if header.method == STORED:
            raise damaged("one of its arrays is not coded")
        return Archive(header, payload, self.size, self._members, name)

    def chunk(self, number: int) -> "Archive":
        """Read and check the archive of one chunk. An archive without chunks returns itself."""
        if not self.header.chunk:
            return self
        name = chunk_member(self._name, number)
        full_layout = self.header.layout
        header, payload = _read_header(self._members, name, self.size, MOST_CHUNK_SAMPLES)
        expected = (
            "bounded",
            key_shape(self.header.grid.key(number)),
            full_layout.axes,
            full_layout.dtype,
        )
        actual = header.method, header.layout.array_shape, header.layout.axes, header.layout.dtype
        if actual != expected or header.chunk or header.alpha:
            raise damaged(f"its chunk {number} does not fit its place")
        return Archive(header, payload, self.size, self._members, name)

    @property
    def own_size(self) -> int:
        """The bytes that this array's payload or its chunks take in the file."""
        chunks = range(len(self.header.grid) if self.header.chunk else 0)
        members = (chunk_member(self._name, number) for number in chunks)
        return len(self.payload) + sum(map(self.stored_size, members))

    def samples_allowed(self, max_pixels: int | None) -> int:
        """The most samples that this archive may claim, for data that is decoded in parts."""
        return samples_allowed(max_pixels, self.size, _BEST_RATIO)

    def fingerprint(self) -> object:
        return self._members.fingerprint()

    def file_bytes(self) -> bytes:
        return self._members.file_bytes()

    def check_members(self) -> None:
        """Check the zip's checksums, without decoding. The header's has been checked already."""
        self._members.check_all_but(HEADER_MEMBER)

    def stored_size(self, name: str) -> int:
        """The bytes that a member takes in the file."""
        size = self._members.stored_size(name)
        if size > self.size:
            raise damaged(f"{name} is larger than the file")
        return size

    def picture(self, colour: Pixels, band: int | None = None) -> Picture:
        """Complete the (H, W, C) planes that a method has decoded, or the (H, W, 1) of one `band`.

        This puts back the special values, in place, and adds the alpha, the mask and the metadata.
        If the archive has a checksum and all the bands are there, it is checked.
        """
        header = self.header
        layout = self.header.layout
        nodata = header.metadata.nodata_in(layout.dtype)
        # An encoder that gives a guarantee has already kept its samples off the no-data value.
        if nodata is not None and not header.guarantee:
            move_off_nodata(colour, nodata, layout)
        if header.special:
            paste_special(header.special, colour, layout, band)
        alpha = None if header.alpha is None else unpack_alpha(header.alpha, layout)
        masked = None
        if header.masked:
            masked = unpack_masked(header.masked, layout, alpha is not None, band)
        picture = Picture(
            colour,
            alpha,
            layout if band is None else replace(layout, channels=1, cube=None),
            header.metadata,
            masked=masked,
            is_boolean=header.is_boolean,
        )
        if band is None and header.checksum and samples_checksum(picture) != header.checksum:
            raise damaged("its samples fail their checksum")
        return picture


def read_archive(stream: BinaryIO, max_pixels: int | None) -> Archive:
    """Open an archive and check its header. One that claims to be over the limit is refused."""
    _check_signature(stream.read(HEAD_BYTES))
    size = stream.seek(0, io.SEEK_END)
    members = NpzReader(stream)
    if HEADER_MEMBER not in members:
        members.check_names()
        raise ForeignArchiveError("this .npz or zip file was not written by pcacompress")
    return Archive(*_read_header(members, HEADER_MEMBER, size, max_pixels), size, members)


def _read_header(
    members: NpzReader, name: str, file_size: int, max_pixels: int | None
) -> tuple[Header, Buffer]:
    # We never deflate this member, but a tool that repacks the zip may, so it can outgrow the file.
    member = members.read(name, 2 * file_size + MAX_METADATA_BYTES)
    if member.dtype != np.uint8 or member.ndim != 1:
        raise damaged("its header is not a string of bytes, or pcacompress did not write it")
    header, payload = unpack_header(member.data)
    if header.chunk:
        check_total_limit(
            [header.layout.array_shape], samples_allowed(max_pixels, file_size, _BEST_RATIO)
        )
        if (
            header.layout.channels > MOST_BANDS
            or chunk_member(name, len(header.grid) - 1) not in members
        ):
            raise damaged("some of its chunks are missing")
    elif header.layout.cube:
        check_sample_limit(header.layout.cube, max_pixels)
    else:
        check_pixel_limit(header.layout.width, header.layout.height, max_pixels)
    return header, payload


def _check_signature(head: bytes) -> None:
    if not head:
        raise ArchiveError("the file is empty")
    if head.startswith(ZIP):
        return
    if file_format := identify(head):
        raise ArchiveError(
            f"this is a picture ({file_format.name}), not an archive; did you mean `encode`?"
        )
    raise ArchiveError("not a pcacompress archive: it does not start as a .npz file does")
