"""An array of numbers whose count the reader knows, as one self-contained pcodec file."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pcodec import ChunkConfig, DeltaSpec, ModeSpec, PagingSpec, standalone

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.errors import damaged

_WIDTHS = 1, 2, 4, 8
_PLAIN_BYTES = 32
"""Up to this, the numbers stand as they are."""
_PAGE = 1 << 22
_FINE_FROM = 10_000
"""Fewer numbers save less by a precise histogram than the histogram costs."""


def pack_numbers(numbers: NDArray[Any], *, patterned: bool = False) -> bytes:
    """One dimension of any pixel type. With `patterned`, look for trends and common factors."""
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
    """Whole numbers, in the narrowest signed type, which makes their histogram smaller."""
    if not integers.size:
        return b""
    extent = max(-1 - int(integers.min()), int(integers.max()))
    dtype = np.min_scalar_type(-1 - extent)
    return bytes([dtype.itemsize]) + pack_numbers(integers.astype(dtype).ravel())


def unpack_integers(cursor: Cursor, count: int) -> NDArray[np.signedinteger[Any]]:
    """Undo `pack_integers`, as one dimension."""
    width = cursor.take(1)[0] if count else 1
    if width not in _WIDTHS:
        raise damaged("a list of numbers has an unknown type")
    return unpack_numbers(cursor, count, f"i{width}")
