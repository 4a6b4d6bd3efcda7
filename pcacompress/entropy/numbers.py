"""Compress a one-dimensional array with the pcodec library. Its length and type are not stored."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pcodec import ChunkConfig, DeltaSpec, ModeSpec, PagingSpec, standalone

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import damaged

_WIDTHS = 1, 2, 4, 8
_PLAIN_BYTES = 32
"""An array of up to this many bytes is stored uncompressed."""
_SPARSE, _SPARSE_FROM = 0.1, 4096
"""A list is coded as sparse if less than this share of it is not 0, and it has at least this many
numbers."""
_PAGE = 1 << 22
_FINE_FROM = 10_000
"""From this many numbers on, a finer histogram saves more than it costs."""


def pack_numbers(numbers: NDArray[Any], *, patterned: bool = False) -> bytes:
    """Compress a one-dimensional array of any pixel type. With `patterned`, look for trends and
    common factors."""
    if numbers.nbytes <= _PLAIN_BYTES:
        return numbers.astype(numbers.dtype.newbyteorder("<")).tobytes()
    level = 8 if patterned or len(numbers) < _FINE_FROM else 12
    specs = (
        (ModeSpec.auto(), DeltaSpec.auto())
        if patterned
        else (ModeSpec.classic(), DeltaSpec.no_op())
    )
    config = ChunkConfig(level, *specs, PagingSpec.equal_pages_up_to(_PAGE), enable_8_bit=True)
    packed = standalone.simple_compress(np.ascontiguousarray(numbers), config)
    return varint(len(packed)) + bytes(packed)


def unpack_numbers(cursor: Cursor, count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Undo `pack_numbers`."""
    numbers = np.empty(count, dtype)
    if numbers.nbytes <= _PLAIN_BYTES:
        numbers[:] = np.frombuffer(cursor.take(numbers.nbytes), numbers.dtype.newbyteorder("<"))
        return numbers
    try:
        done = standalone.simple_decompress_into(cursor.take(cursor.varint()), numbers)
    except RuntimeError as error:
        raise damaged("a list of numbers cannot be decompressed") from error
    if done.n_processed != count or not done.finished:
        raise damaged("a list of numbers has the wrong length")
    return numbers


def pack_integers(integers: NDArray[Any]) -> bytes:
    """Compress whole numbers, in the narrowest signed type that holds them.

    Where nearly all are 0, it is far quicker to code only the others and the gaps between them.
    """
    integers = integers.ravel()
    if len(integers) >= _SPARSE_FROM and np.count_nonzero(integers) < _SPARSE * len(integers):
        places = np.flatnonzero(integers != 0)
        gaps, others = np.diff(places, prepend=-1) - 1, integers[places]
        return b"\0" + varint(len(places)) + _pack_dense(gaps) + _pack_dense(others)
    return _pack_dense(integers)


def _pack_dense(integers: NDArray[Any]) -> bytes:
    if not len(integers):
        return b""
    extent = max(-1 - int(integers.min()), int(integers.max()))
    dtype = np.min_scalar_type(-1 - extent)
    return bytes([dtype.itemsize]) + pack_numbers(integers.astype(dtype))


def unpack_integers(cursor: Cursor, count: int) -> NDArray[np.signedinteger[Any]]:
    """Undo `pack_integers`, as one dimension."""
    if not count or cursor.peek(1) != b"\0":
        return _unpack_dense(cursor, count)
    cursor.take(1)
    if (listed := cursor.varint()) > count:
        raise damaged("a list of numbers has the wrong length")
    gaps, others = _unpack_dense(cursor, listed), _unpack_dense(cursor, listed)
    places = np.cumsum(gaps.astype(np.intp).clip(0, count) + 1) - 1
    if listed and places[-1] >= count:
        raise damaged("a list of numbers has the wrong length")
    integers = np.zeros(count, others.dtype)
    integers[places] = others
    return integers


def _unpack_dense(cursor: Cursor, count: int) -> NDArray[np.signedinteger[Any]]:
    width = cursor.take(1)[0] if count else 1
    if width not in _WIDTHS:
        raise damaged("a list of numbers has an unknown type")
    return unpack_numbers(cursor, count, f"i{width}")
