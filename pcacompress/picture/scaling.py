"""The scale and offset with which FITS, NetCDF and NIfTI store physical values as integers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacompress.samples.layout import Layout, Pixels


@dataclass(frozen=True)
class Scaling:
    """A physical value is `stored * scale + offset`, worked out in the float type `dtype`."""

    scale: float
    offset: float
    dtype: np.dtype[Any]

    def physical(self, stored: Pixels, nodata: float | None) -> Pixels:
        """The physical values, with NaN where the stored value is `nodata`."""
        with np.errstate(all="ignore"):
            values = stored.astype(self.dtype)
            values *= self.dtype.type(self.scale)
            values += self.dtype.type(self.offset)
        if nodata is not None:
            values[stored == nodata] = np.nan
        return values

    def stored_bound(self, bound: float, layout: Layout) -> float:
        """The error allowed in stored values, so that physical values err by at most `bound`.

        It leaves room for the rounding in `physical`.
        """
        is_float = layout.dtype.kind == "f"
        stored = max(-layout.low, layout.high) if is_float else 2.0 ** (8 * layout.dtype.itemsize)
        largest = stored * abs(self.scale) + abs(self.offset) + bound
        rounding = 3 * largest * float(np.finfo(self.dtype).eps)
        return max(bound - rounding, 0) / abs(self.scale)
