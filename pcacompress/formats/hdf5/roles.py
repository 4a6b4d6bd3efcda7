"""Guess which of a file's arrays are data, when their names and attributes do not say.

A bound that names no array applies only to the data. The other arrays, such as masks and tables,
stay exact. So when we are unsure, it is safer to say that an array is not data.
"""

import math
import posixpath
import re
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from pcacompress.formats.hdf5 import conventions

if TYPE_CHECKING:
    from pcacompress.formats.hdf5.variables import Variable

_TINY_SAMPLES = 256  # an array of up to this many samples counts as tiny
_NARROW_SIDE = 8  # an array also counts as tiny if its second longest axis is at most this
_FEW_VALUES = 32  # integers with up to this many different values may be a label image
_WINDOWS, _WINDOW_SAMPLES = 8, 1 << 16  # the windows in which those values are counted
_DATA_NAMES = re.compile(r"data|images?|frames|counts", re.IGNORECASE)
_NO_UNITS = ("", "1", "-", "none", "n/a", "unitless", "dimensionless")


class _NonDataSign(IntEnum):
    """A sign that an array is not data, from the weakest to the strongest."""

    NONE = 0
    TINY = 1
    BYTES_WITHOUT_UNITS = 2
    FEW_VALUES = 3


def likeliest_data(candidates: Sequence["Variable"]) -> set[str]:
    """The names of the candidates that show no sign of being something else.

    If they all show one, the largest counts as data, along with any that show the same sign. Every
    candidate must be readable, and have two or more axes.
    """
    if len(candidates) <= 1:
        return {variable.name for variable in candidates}
    signs = {variable.name: _non_data_sign(variable) for variable in candidates}
    largest = min(
        candidates, key=lambda variable: (-math.prod(variable.shape), signs[variable.name])
    )
    allowed = _NonDataSign.NONE if _NonDataSign.NONE in signs.values() else signs[largest.name]
    return {name for name, sign in signs.items() if sign == allowed}


def _non_data_sign(variable: "Variable") -> _NonDataSign:
    dtype, attributes = variable.dtype, variable.attributes
    assert dtype is not None
    if _DATA_NAMES.fullmatch(posixpath.basename(variable.name)):
        return _NonDataSign.NONE
    if math.prod(variable.shape) <= _TINY_SAMPLES or sorted(variable.shape)[-2] <= _NARROW_SIDE:
        return _NonDataSign.TINY  # a matrix, or a table of positions
    if dtype.kind not in "iu" or conventions.scaling_of(dtype, attributes):
        return _NonDataSign.NONE
    if _has_few_values(variable):
        return _NonDataSign.FEW_VALUES
    has_units = conventions.text(attributes, "units").strip().lower() not in _NO_UNITS
    return (
        _NonDataSign.NONE if has_units or dtype.itemsize > 1 else _NonDataSign.BYTES_WITHOUT_UNITS
    )


def _has_few_values(variable: "Variable") -> bool:
    """Count the values in a few windows along the diagonal, so a large array is not read twice."""
    assert variable.read
    shape = variable.shape
    seen = set[int]()
    sides = [min(size, round(_WINDOW_SAMPLES ** (1 / len(shape)))) for size in shape]
    room = np.subtract(shape, sides).tolist()
    corners = {tuple(free * step // (_WINDOWS - 1) for free in room) for step in range(_WINDOWS)}
    for corner in sorted(corners):
        key = tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
        window = np.empty(sides, variable.dtype)
        variable.read(key, window)
        seen.update(np.unique_counts(window).values[: _FEW_VALUES + 1].tolist())
        if len(seen) > _FEW_VALUES:
            return False
    return True
