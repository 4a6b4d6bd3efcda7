"""Split a NumPy index in two: the positions to decode along each axis, and an index into those."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


def split_key(key: Any, shape: tuple[int, ...]) -> tuple[list[Indices], tuple[Any, ...]]:
    """Return rising `indices` for each axis of an array of this shape, and a key `rest`.

    `array[key]` equals `array[numpy.ix_(*indices)][rest]`.
    """
    items = _one_item_per_axis(key if isinstance(key, tuple) else (key,), shape)
    indices: list[Indices] = []
    rest: list[Any] = []
    for item in items:
        if item is None or item is Ellipsis:
            rest.append(item)
            continue
        size = shape[len(indices)]
        if isinstance(item, slice):
            wanted = np.arange(*item.indices(size))
            is_backwards = item.indices(size)[2] < 0
            indices.append(wanted[::-1] if is_backwards else wanted)
            rest.append(slice(None, None, -1 if is_backwards else 1))
            continue
        if item.size and not -size <= item.min() <= item.max() < size:
            raise IndexError(f"an index is out of bounds for axis {len(indices)} of size {size}")
        wanted, places = np.unique(item % size, return_inverse=True)
        indices.append(wanted)
        rest.append(places.reshape(item.shape) if item.ndim else 0)
    return indices, tuple(rest)


def _one_item_per_axis(key: tuple[Any, ...], shape: tuple[int, ...]) -> list[Any]:
    """Expand a key until each axis has a slice or an array of integers.

    Any None is kept. An ellipsis is kept too, although it then stands for no axis, because it still
    affects the shape of NumPy's result.
    """
    items = [item if _is_basic(item) else _as_array(item) for item in key]
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can have only one ellipsis")
    spare = len(shape) - sum(map(_axes_taken, items))
    if spare < 0:
        raise IndexError(f"too many indices for an array of {len(shape)} dimensions")
    at = next((place for place, item in enumerate(items) if item is Ellipsis), len(items))
    items[at:at] = [slice(None)] * spare
    result = list[Any]()
    axis = 0
    for item in items:
        is_mask = isinstance(item, np.ndarray) and item.dtype == bool
        if is_mask and item.shape != shape[axis : axis + item.ndim]:
            raise IndexError(f"a mask of shape {item.shape} does not fit the array")
        result += np.nonzero(item) if is_mask else [item]
        axis += _axes_taken(item)
    return result


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice)


def _as_array(item: Any) -> NDArray[Any]:
    array = np.asarray(item)
    if array.dtype == bool and array.ndim:
        return array
    if array.dtype.kind in "iu" or not array.size:
        return array.astype(np.intp)
    raise IndexError(
        "an index must be an integer, a slice, ..., None, or an array of integers or booleans"
    )


def _axes_taken(item: Any) -> int:
    """How many of the array's axes one item of a key indexes."""
    if item is None or item is Ellipsis:
        return 0
    return int(item.ndim) if isinstance(item, np.ndarray) and item.dtype == bool else 1
