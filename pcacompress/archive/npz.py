"""Write and read the zip of .npy members that `numpy.load` knows as a .npz file.

NumPy's own functions are not used. `numpy.savez` pads each member and deflates slowly. `numpy.load`
allocates whatever a header claims, and can return a damaged member without checking its CRC.
"""

import io
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import LimitError, damaged
from pcacompress.system.files import reporting
from pcacompress.system.threads import map_threads

HEADER_MEMBER = "h"
_NPY_MAGIC = b"\x93NUMPY\x01\x00"
_NPY_HEADER = re.compile(
    rb"\{'descr': ?'([<>|]?(?:[iu][1248]|f[48]))', ?'fortran_order': ?(True|False), ?"
    rb"'shape': ?\(((?:\d{1,10}(?:, ?|(?=\)))){0,4})\)(?:, )?\} *\n"
)
_LONGEST_NPY_HEADER = 256
_ZIP_VERSION = 20
_ZIP_DATE = 0x21  # 1980-01-01, so that equal pictures give equal files
_LARGEST_ZIP = 2**32 - 2**16
"""The most bytes that `write_npz` can write, since it does not use zip's 64-bit fields."""
_DIRECTORY_ENTRY = 100
"""The most bytes that a member's entry takes in the zip's directory, with its name."""


def write_npz(first: str, parts: Sequence[bytes], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The bytes of a .npz file.

    Its first member is named `first`, and holds the `parts` end to end. They are not compressed,
    and are copied only once, because they may take most of the memory. The `arrays` follow,
    deflated.
    """

    def deflated(name: str) -> tuple[str, int, Sequence[bytes], Sequence[bytes]]:
        array = arrays[name].astype(arrays[name].dtype.newbyteorder("<"), copy=False)
        raw = _npy_header(array.dtype, array.shape) + array.tobytes()
        return name, zipfile.ZIP_DEFLATED, [raw], [_deflate(raw)]

    stored = [_npy_header(np.dtype(np.uint8), (sum(map(len, parts)),)), *parts]
    members = [(first, zipfile.ZIP_STORED, stored, stored), *map_threads(deflated, arrays)]
    body: list[bytes] = []
    directory = b""
    offset = 0
    for name, method, raw, packed in members:
        filename = f"{name}.npy".encode()
        crc = 0
        for part in raw:
            crc = zlib.crc32(part, crc)
        packed_size, raw_size = sizes = sum(map(len, packed)), sum(map(len, raw))
        if max(offset + packed_size, raw_size) > _LARGEST_ZIP:
            raise LimitError("the archive would be over 4 GB, the most that the format holds")
        entry = struct.pack(
            "<5H3I2H", _ZIP_VERSION, 0, method, 0, _ZIP_DATE, crc, *sizes, len(filename), 0
        )
        # A zip describes each member twice: in front of its data, and in the directory.
        head = b"PK\3\4" + entry + filename
        directory += b"PK\1\2" + struct.pack("<H26s10xI", _ZIP_VERSION, entry, offset) + filename
        body += [head, *packed]
        offset += len(head) + packed_size
    end = struct.pack("<4x2H2I2x", len(members), len(members), len(directory), offset)
    return b"".join([*body, directory, b"PK\5\6", end])


def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    descr = dtype.str.lstrip("|")
    size = str(shape).replace(" ", "")
    header = f"{{'descr':'{descr}','fortran_order':False,'shape':{size}}}\n".encode()
    return _NPY_MAGIC + struct.pack("<H", len(header)) + header


def _deflate(raw: bytes) -> bytes:
    import imagecodecs

    # libdeflate packs factors 2% tighter than zlib's fast levels do, in less time.
    return bytes(imagecodecs.deflate_encode(raw, level=6, raw=True))


class MemberWriter:
    """Writes an archive that holds other archives: those of further arrays, and those of chunks.

    Each goes into the zip in `stream` as soon as it is made, so that none stays in memory.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._zip = zipfile.ZipFile(stream, "w")

    def __len__(self) -> int:
        return len(self._zip.filelist)

    def add(self, name: str, archive: bytes) -> None:
        """Add the header and the payload of a small archive, as the member `name`."""
        with zipfile.ZipFile(io.BytesIO(archive)) as inner:
            self._write(zipfile.ZipInfo(f"{name}.npy"), inner.read(f"{HEADER_MEMBER}.npy"))

    @property
    def size(self) -> int:
        """An upper limit on the bytes that the members so far add to the main archive."""
        return self._stream.tell() + _DIRECTORY_ENTRY * len(self)

    def finish(self, main: bytes) -> None:
        """Add the main archive's own members. They come last, since they describe the others."""
        with zipfile.ZipFile(io.BytesIO(main)) as inner:
            for member in inner.infolist():
                self._write(member, inner.read(member))
        self.close()

    def close(self) -> None:
        with reporting("write", "a scratch file"):
            self._zip.close()

    def _write(self, member: zipfile.ZipInfo, data: bytes) -> None:
        with reporting("write", "a scratch file"):
            self._zip.writestr(member, data)


class NpzReader:
    """Reads the arrays of a .npz file. Each is held to a size limit and checked against its CRC."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        with _as_damage("it is cut short, or its zip directory is broken"):
            self._zip = zipfile.ZipFile(stream)

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._zip.NameToInfo

    def check_names(self) -> None:
        """Raise an error if the first member's name is damaged. A zip stores each name twice, so
        this tells a damaged archive from another program's file."""
        with _as_damage("its zip directory is broken"):
            for member in self._zip.infolist()[:1]:
                self._zip.open(member).close()  # opening it compares the two names

    def check_all_but(self, name: str) -> None:
        """Check the CRC of every member except `name`, reading a little at a time."""
        for member in self._zip.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise damaged("a member is neither stored nor deflated")
            if member.filename != f"{name}.npy":
                with _as_damage("a member fails its checksum"), self._zip.open(member) as stream:
                    while stream.read(1 << 20):  # zipfile checks the CRC on reaching the end
                        pass

    def fingerprint(self) -> list[tuple[str, int, int]]:
        """Each member's name, size and CRC, which together identify the file's content."""
        return [(member.filename, member.file_size, member.CRC) for member in self._zip.infolist()]

    def file_bytes(self) -> bytes:
        """The bytes of the whole file. It is safe to call while other threads read members."""
        with self._zip._lock:  # type: ignore[attr-defined]
            self._stream.seek(0)
            return self._stream.read()

    def stored_size(self, name: str) -> int:
        """The bytes that a member takes in the file, without its entries in the zip."""
        return self._member(name).compress_size

    def _member(self, name: str) -> zipfile.ZipInfo:
        if name not in self:
            raise damaged(f"{name} is missing")
        return self._zip.getinfo(f"{name}.npy")

    def read(self, name: str, max_bytes: int) -> NDArray[Any]:
        """A read-only array of integers or floats, of at most `max_bytes`."""
        member = self._member(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged(f"{name} is neither stored nor deflated")
        if member.file_size > max_bytes + _LONGEST_NPY_HEADER:
            raise damaged(f"{name} is too large for the picture")
        with _as_damage(f"{name} fails its checksum"), self._zip.open(member) as stream:
            raw = stream.read(member.file_size + 1)
        return _parse_npy(name, raw)


def _parse_npy(name: str, raw: bytes) -> NDArray[Any]:
    start = len(_NPY_MAGIC) + 2
    end = start + int.from_bytes(raw[start - 2 : start], "little")
    header = _NPY_HEADER.fullmatch(raw[start:end])
    if not raw.startswith(_NPY_MAGIC) or not header:
        raise damaged(f"{name} is not an array of numbers")
    type_code, fortran_order, sizes = header.groups()
    dtype = np.dtype(type_code.decode())
    shape = tuple(int(size) for size in re.findall(rb"\d+", sizes))
    if 0 in shape or math.prod(shape) * dtype.itemsize != len(raw) - end:
        raise damaged(f"{name} does not have the length that it declares")
    values = np.frombuffer(raw, dtype, offset=end)
    return values.reshape(shape, order="F" if fortran_order == b"True" else "C")


@contextmanager
def _as_damage(cause: str) -> Iterator[None]:
    """Turn any error from reading the zip into an `ArchiveError` that gives this cause."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile and zlib raise about ten types of error on damaged data
        raise damaged(cause) from error
