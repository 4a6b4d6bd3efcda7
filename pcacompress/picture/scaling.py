"""Integers that a file stores in place of physical values, as FITS, NetCDF and NIfTI do."""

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
        """With NaN where the stored value is `nodata`."""
        with np.errstate(all="ignore"):
            values = stored.astype(self.dtype)
            values *= self.dtype.type(self.scale)
            values += self.dtype.type(self.offset)
        if nodata is not None:
            values[stored == nodata] = np.nan
        return values

    def stored_bound(self, bound: float, layout: Layout) -> float:
        """The bound on stored values that keeps physical ones within `bound`, rounding included."""
        largest = max(-layout.low, layout.high) * abs(self.scale) + abs(self.offset) + bound
        rounding = 3 * largest * float(np.finfo(self.dtype).eps)
        return max(bound - rounding, 0) / abs(self.scale)
