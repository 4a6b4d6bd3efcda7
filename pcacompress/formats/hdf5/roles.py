"""Which of a file's arrays are data, where their names and attributes leave that open.

An unnamed bound changes only the data, so in doubt an array is taken for something else.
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

_TINY, _NARROW, _FEW_VALUES = 256, 8, 32
_WINDOWS, _WINDOW_SAMPLES = 8, 1 << 16
_DATA_NAMES = re.compile(r"data|images?|frames|counts", re.IGNORECASE)
_NO_UNITS = ("", "1", "-", "none", "n/a", "unitless", "dimensionless")


class _Doubt(IntEnum):
    """Why an array may not be data, from the weakest reason to the strongest."""

    NONE = 0
    TINY = 1
    BARE_BYTES = 2
    FEW_VALUES = 3


def likeliest_data(candidates: Sequence["Variable"]) -> set[str]:
    """The names of those that give no reason for doubt; or, if all do, of those that are like the
    largest. Each can be read, and has two or more axes."""
    if len(candidates) <= 1:
        return {variable.name for variable in candidates}
    doubts = {variable.name: _doubt(variable) for variable in candidates}
    largest = min(candidates, key=lambda own: (-math.prod(own.shape), doubts[own.name]))
    allowed = _Doubt.NONE if _Doubt.NONE in doubts.values() else doubts[largest.name]
    return {name for name, doubt in doubts.items() if doubt == allowed}


def _doubt(variable: "Variable") -> _Doubt:
    dtype, attributes = variable.dtype, variable.attributes
    assert dtype is not None
    if _DATA_NAMES.fullmatch(posixpath.basename(variable.name)):
        return _Doubt.NONE
    if math.prod(variable.shape) <= _TINY or sorted(variable.shape)[-2] <= _NARROW:
        return _Doubt.TINY  # a matrix, or a table of positions
    if dtype.kind not in "iu" or conventions.scaling_of(dtype, attributes):
        return _Doubt.NONE
    if _has_few_values(variable):
        return _Doubt.FEW_VALUES
    has_units = conventions.text(attributes, "units").strip().lower() not in _NO_UNITS
    return _Doubt.NONE if has_units or dtype.itemsize > 1 else _Doubt.BARE_BYTES


def _has_few_values(variable: "Variable") -> bool:
    """Judged by a few windows along its diagonal, so that a large array is not read twice."""
    assert variable.read
    shape, seen = variable.shape, set[int]()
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
