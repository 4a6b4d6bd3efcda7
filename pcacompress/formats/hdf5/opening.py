"""Open an HDF5 file with h5py, guarding against a damaged heap that would make it hang."""

import io
from typing import Any

import h5py

from pcacompress.formats.hdf5.file_bytes import FileBytes
from pcacompress.formats.hdf5.structure import Cursor, Superblock

_HEAP = b"GCOL\1"  # the signature and the version of a global heap


def open_hdf5(data: FileBytes) -> h5py.File:
    """Open a file's bytes for reading. The library never gets a path."""
    return h5py.File(_CheckedFile(data), "r")


class _CheckedFile(io.RawIOBase):
    """A file that checks each global heap, which holds variable-length strings, as it is read."""

    def __init__(self, data: FileBytes) -> None:
        self._data = data
        self._superblock = Superblock.find(data)
        self._position = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: len(self._data)}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        piece = self._data[self._position : self._position + len(buffer)]
        if bytes(piece[: len(_HEAP)]) == _HEAP:
            _check_heap(Cursor(self._data, self._superblock, self._position))
        memoryview(buffer).cast("B")[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def _check_heap(heap: Cursor) -> None:
    """Refuse an object of size 0. The library steps along by the sizes, so it would never stop."""
    start = heap.position
    header_bytes = 16
    end = start + heap.skip(8).length()
    heap.position = start + header_bytes
    while heap.position + header_bytes <= end:
        start = heap.position
        is_free_space = heap.number(2) == 0
        size = heap.skip(6).length()
        heap.position = start + (size if is_free_space else header_bytes + size + -size % 8)
        if not start < heap.position <= end:
            raise ValueError("a heap of strings is damaged")
