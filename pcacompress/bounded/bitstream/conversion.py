"""Turn the whole numbers of a block's grid back into samples of the pixel type."""

import numpy as np

from pcacompress.bounded.bitstream.grid import Grid
from pcacompress.bounded.prediction import Numbers
from pcacompress.samples.layout import Pixels
from pcacompress.system.compiler import compiled


def to_samples(grid: Grid, numbers: Numbers, centres: Numbers) -> Pixels:
    """The samples for contiguous (bands, height, width) numbers.

    The numbers are held as floats, and count from their band's entry in the (bands,) `centres`.
    """
    dtype, rows = grid.limits.dtype, numbers.reshape(len(numbers), -1)
    units = np.ones(len(rows)) if grid.units is None else grid.units
    limits, out_type = grid.limits.astype(np.float64), dtype
    if grid.table is not None:
        limits, out_type = np.array([0.0, len(grid.table) - 1]), np.dtype(np.int32)
    elif grid.units is None and dtype.kind == "f":
        out_type = np.dtype(f"i{dtype.itemsize}")
        limits = np.array([np.iinfo(out_type).min, min(np.iinfo(out_type).max, 2**62)], np.float64)
    elif dtype == np.float16:  # which Numba does not know
        out_type = np.dtype(np.float64)
    out = np.empty(numbers.shape, out_type)
    low, high = limits.tolist()
    _scale(rows, centres.astype(np.float64), units, low, high, out.reshape(rows.shape))
    is_exact = grid.table is not None or (dtype.kind == "f" and grid.units is None)
    return grid.exact_samples(out) if is_exact else out.astype(dtype, copy=False)


@compiled
def _scale(
    numbers: Numbers, centres: Numbers, units: Numbers, low: float, high: float, out: Pixels
) -> None:
    for band in range(len(numbers)):
        centre, unit = centres[band], units[band]
        for place in range(numbers.shape[1]):
            value = (numbers[band, place] + centre) * unit
            value = value if value >= low else low
            out[band, place] = high if value > high else value
