"""Keep large arrays in temporary files, so that they may be larger than the memory.

The system loads a mapped file's pages as they are touched, and counts them as the program's memory
until they are released. So a loop over such an array calls `release_pages` as it goes.
"""

import math
import mmap
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import FileError

LARGE_BYTES = 1 << 27
"""An array of up to this size is simply held in memory."""

_folder: ContextVar[Path | None] = ContextVar("scratch folder", default=None)
_maps = weakref.WeakValueDictionary[int, mmap.mmap]()


@contextmanager
def scratch_in(folder: Path | None) -> Iterator[None]:
    """Inside this block, keep large arrays in nameless files in `folder`.

    With None, the system's temporary folder is used. That is a last resort, because it is often
    small, or is itself in memory.
    """
    token = _folder.set(folder or Path(tempfile.gettempdir()))
    try:
        yield
    finally:
        _folder.reset(token)


def scratch_file() -> BinaryIO:
    """Open a temporary file with no name. It stays in memory while it is small."""
    folder = _folder.get()
    return cast(
        BinaryIO,
        tempfile.SpooledTemporaryFile(LARGE_BYTES // 4, dir=str(folder) if folder else None),
    )


def large_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Like `numpy.empty`, but inside `scratch_in` a large array is mapped from a temporary file."""
    size = math.prod(shape) * dtype.itemsize
    folder = _folder.get()
    if size <= LARGE_BYTES or folder is None:
        return np.empty(shape, dtype)
    if shutil.disk_usage(folder).free < size:  # a full disk would kill the process later
        raise FileError(f"there is no room in {folder} for a scratch file of {size:,} bytes")
    with tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(size)
        return np.ndarray(shape, dtype, _mapped(file.fileno(), mmap.ACCESS_WRITE))


def mapped_bytes(descriptor: int) -> NDArray[np.uint8]:
    """Map an open file into memory, as a read-only array of bytes."""
    return np.frombuffer(_mapped(descriptor, mmap.ACCESS_READ), np.uint8)


def _mapped(descriptor: int, access: int) -> mmap.mmap:
    pages = mmap.mmap(descriptor, 0, access=access)
    _maps[id(pages)] = pages
    return pages


def release_pages() -> None:
    """Give back the memory that mapped arrays take. Their values stay in their files."""
    if hasattr(mmap, "MADV_DONTNEED"):  # Windows releases such pages by itself
        for reference in _maps.valuerefs():
            if (pages := reference()) is not None:
                pages.madvise(mmap.MADV_DONTNEED)
