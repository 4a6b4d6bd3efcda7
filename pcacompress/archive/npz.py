"""A .npz file that `numpy.load` reads, written in the fewest bytes and read with suspicion.

`numpy.savez` pads each member and deflates slowly. `numpy.load` allocates whatever a header
claims, and can return a damaged member without checking its CRC.
"""

import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import LimitError, damaged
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


def write_npz(first: str, parts: Sequence[bytes], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The bytes of a .npz. Its member `first` is the `parts` end to end, stored as they are and
    copied only once, since they may be most of the memory. The `arrays` follow, deflated."""

    def deflated(name: str) -> tuple[str, int, Sequence[bytes], Sequence[bytes]]:
        array = arrays[name].astype(arrays[name].dtype.newbyteorder("<"), copy=False)
        raw = _npy_header(array.dtype, array.shape) + array.tobytes()
        return name, zipfile.ZIP_DEFLATED, [raw], [_deflate(raw)]

    stored = [_npy_header(np.dtype(np.uint8), (sum(map(len, parts)),)), *parts]
    members = [(first, zipfile.ZIP_STORED, stored, stored), *map_threads(deflated, arrays)]
    body: list[bytes] = []
    directory, offset = b"", 0
    for name, method, raw, packed in members:
        filename, crc = f"{name}.npy".encode(), reduce(lambda crc, p: zlib.crc32(p, crc), raw, 0)
        sizes = sum(map(len, packed)), sum(map(len, raw))
        if max(offset + sizes[0], sizes[1]) > _LARGEST_ZIP:
            raise LimitError("the archive would be over 4 GB, the most that the format holds")
        entry = struct.pack(
            "<5H3I2H", _ZIP_VERSION, 0, method, 0, _ZIP_DATE, crc, *sizes, len(filename), 0
        )
        directory += b"PK\1\2" + struct.pack("<H26s10xI", _ZIP_VERSION, entry, offset) + filename
        body += [head := b"PK\3\4" + entry + filename, *packed]
        offset += len(head) + sizes[0]
    end = struct.pack("<4x2H2I2x", len(members), len(members), len(directory), offset)
    return b"".join([*body, directory, b"PK\5\6", end])


def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    descr, size = dtype.str.lstrip("|"), str(shape).replace(" ", "")
    header = f"{{'descr':'{descr}','fortran_order':False,'shape':{size}}}\n".encode()
    return _NPY_MAGIC + struct.pack("<H", len(header)) + header


def _deflate(raw: bytes) -> bytes:
    import imagecodecs

    # libdeflate packs factors 2% tighter than zlib's fast levels do, in less time.
    return bytes(imagecodecs.deflate_encode(raw, level=6, raw=True))


class NpzReader:
    """The arrays of a .npz, each read whole, within a size limit, and checked against its CRC."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        with _as_damage("it is cut short, or its zip directory is broken"):
            self._zip = zipfile.ZipFile(stream)

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._zip.NameToInfo

    def check_names(self) -> None:
        """Tell a name that was damaged from one that was never there: a zip stores each twice."""
        with _as_damage("its zip directory is broken"):
            for member in self._zip.infolist()[:1]:
                self._zip.open(member).close()

    def check_all_but(self, name: str) -> None:
        """Hold the other members to their CRCs, a piece at a time."""
        for member in self._zip.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise damaged("a member is neither stored nor deflated")
            if member.filename != f"{name}.npy":
                with _as_damage("a member fails its checksum"), self._zip.open(member) as stream:
                    while stream.read(1 << 20):
                        pass

    def fingerprint(self) -> list[tuple[str, int, int]]:
        """Each member's name, size and CRC, which differ between any two different files."""
        return [(member.filename, member.file_size, member.CRC) for member in self._zip.infolist()]

    def file_bytes(self) -> bytes:
        """The whole file. Other threads may be reading members meanwhile."""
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
    dtype = np.dtype(header[1].decode())
    shape = tuple(int(size) for size in re.findall(rb"\d+", header[3]))
    if 0 in shape or math.prod(shape) * dtype.itemsize != len(raw) - end:
        raise damaged(f"{name} does not have the length that it declares")
    values = np.frombuffer(raw, dtype, offset=end)
    return values.reshape(shape, order="F" if header[2] == b"True" else "C")


@contextmanager
def _as_damage(cause: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile and zlib answer damage with some ten different types
        raise damaged(cause) from error
