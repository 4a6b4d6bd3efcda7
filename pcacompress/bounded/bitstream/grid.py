"""A block's grid: the rule by which whole numbers stand for its samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.entropy.fields import Cursor, varint
from pcacompress.entropy.numbers import pack_integers, pack_numbers, unpack_integers, unpack_numbers
from pcacompress.errors import damaged
from pcacompress.samples.layout import Pixels

_PLAIN, _SCALED, _TABLE = range(3)
_UNIT_SHIFT = 42
"""A unit is stored as the top bits of a float64."""


def ordered_bits(samples: Pixels) -> Numbers:
    """Floats as signed integers that sort in the same order. Applying it again gives the floats'
    bits."""
    bits = samples.view(f"i{samples.itemsize}")
    return np.asarray(bits ^ (bits >> 8 * samples.itemsize - 1) & np.iinfo(bits.dtype).max)


def storable_units(units: Numbers) -> Numbers:
    """Round units down to the precision at which a grid stores them."""
    return np.asarray(units.view(np.int64) >> _UNIT_SHIFT << _UNIT_SHIFT).view(np.float64)


@dataclass(frozen=True)
class Grid:
    """Says which sample each whole number stands for.

    With a `table`, the number is an index into it. With `units`, it is a multiple of its band's
    unit. With neither, it is the integer sample itself, or the `ordered_bits` of a float sample.
    """

    limits: Pixels
    """The lowest and the highest sample, in the pixel type."""
    units: Numbers | None = None
    table: Pixels | None = None

    def exact_samples(self, numbers: Numbers) -> Pixels:
        """The samples for an array of integers, on a grid that has no units."""
        dtype = self.limits.dtype
        if self.table is not None:
            return self.table.take(numbers, mode="clip")
        if dtype.kind == "f":
            return ordered_bits(numbers.astype(f"i{dtype.itemsize}", copy=False)).view(dtype)
        low, high = (min(limit, 2**62) for limit in self.limits.tolist())
        return np.asarray(numbers.clip(low, high).astype(dtype))

    def bands(self, bands: range) -> "Grid":
        """The grid of some of the bands."""
        if self.units is None:
            return self
        return replace(self, units=self.units[bands.start : bands.stop])

    def pack(self) -> bytes:
        if self.table is not None:
            table = pack_numbers(self.table, patterned=True)
            return bytes([_TABLE]) + varint(len(self.table)) + table
        if self.units is None:
            return bytes([_PLAIN]) + pack_numbers(self.limits)
        units = pack_integers(self.units.view(np.int64) >> _UNIT_SHIFT)
        return bytes([_SCALED]) + pack_numbers(self.limits) + units

    @classmethod
    def unpack(cls, cursor: Cursor, shape: tuple[int, int, int], dtype: np.dtype[Any]) -> "Grid":
        (kind,) = cursor.take(1)
        if kind == _TABLE and 0 < (count := cursor.varint()) <= np.prod(shape):
            table = unpack_numbers(cursor, count, dtype)
            return cls(table[[0, -1]], table=table)
        if kind not in (_PLAIN, _SCALED):
            raise damaged("a block's grid is impossible")
        limits = unpack_numbers(cursor, 2, dtype)
        if kind == _PLAIN:
            return cls(limits)
        units = unpack_integers(cursor, shape[0]).astype(np.int64) << _UNIT_SHIFT
        return cls(limits, units.view(np.float64))
