"""Choosing a block's grid, and putting its samples on it."""

from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.grid import Grid, ordered_bits, storable_units
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.samples.layout import Pixels, are_whole
from pcacompress.samples.ranges import draw_places
from pcacompress.system.threads import map_threads, strips

FLOAT_STEP = 31
"""Units in a step. Half a unit for the grid and 15 for the symbol make exactly half a step."""
LARGEST_NUMBER = 2.0**44
NARROW = 1 << 20
"""Up to this far from their centre, numbers leave float32 room for their predictions."""
_DRAWN, _MOST_LEVELS = 1 << 14, 1 << 18
_SPARSE = 1.4
"""A table pays where the common values are this far apart."""


@dataclass(frozen=True)
class Gridded:
    """Sample [b, y, x] stands as `numbers[b, y, x] + centres[b]`."""

    grid: Grid
    numbers: Numbers
    """As floats."""
    centres: Numbers
    steps: Numbers
    """(bands,) odd: a number may come back up to half of this away."""


def on_grid(samples: Pixels, bounds: Numbers, tabled: bool = False) -> Gridded | None:
    """For (bands, height, width) samples and (bands,) bounds; None if the numbers would be too
    large. With `tabled`, exact samples get a table if it is no longer than a picture's can be."""
    dtype, steps = samples.dtype, np.ones(len(samples), np.int64)
    if not bounds.any():
        whole = ordered_bits(samples) if dtype.kind == "f" else samples
        if (levels := _levels(whole, tabled)) is not None:
            table = ordered_bits(levels).view(dtype) if dtype.kind == "f" else levels
            return _centred(Grid(table[[0, -1]], table=table), _indices(levels, whole), steps)
        return _centred(Grid(np.array([whole.min(), whole.max()]).view(dtype)), whole, steps)
    limits = np.array([samples.min(), samples.max()])
    bounds = np.minimum(bounds, 2 * (float(limits[1]) - float(limits[0])) or 1)
    if is_counts(samples):
        bounds = np.minimum(bounds, LARGEST_NUMBER)
        return _centred(
            Grid(limits, np.ones(len(samples)) if dtype.kind == "f" else None),
            samples,
            2 * bounds.astype(np.int64) + 1,
        )
    # Rounding to the pixel type may add half a spacing, but can never double an error.
    largest = np.maximum(samples.max((1, 2)), -samples.min((1, 2))).astype(np.float64) + bounds
    margin = np.minimum(largest * max(float(np.finfo(dtype).eps) / 2, 2.0**-50), bounds / 2)
    units = storable_units((bounds - margin) * (2 / FLOAT_STEP * (1 - 2.0**-20)))
    if not (largest < LARGEST_NUMBER * units).all():
        return None
    return _centred(Grid(limits, units), samples, FLOAT_STEP * steps)


def is_counts(samples: Pixels) -> bool:
    """Whether they are whole numbers that their type holds with room to spare. An odd step then
    errs evenly to both sides, where a step of any other size would beat against them."""
    if samples.dtype.kind != "f":
        return True
    if not are_whole(samples[0, 0]) or not are_whole(samples):
        return False
    return float(np.abs(samples).max()) < 2.0 ** np.finfo(samples.dtype).nmant


def _centred(grid: Grid, values: Pixels, steps: Numbers) -> Gridded | None:
    units = np.ones(len(values)) if grid.units is None else grid.units
    lows, highs = values.min((1, 2)) / units, values.max((1, 2)) / units
    if max(highs.max(), -lows.min()) >= LARGEST_NUMBER:
        return None
    centres = np.rint(values[:, ::3, ::3].mean((1, 2), dtype=np.float64) / units)
    reach = max((highs - centres).max(), (centres - lows).max(), steps.max())
    numbers = np.empty(values.shape, np.float32 if reach < NARROW else np.float64)

    def fill(bands: slice) -> None:
        own = values[bands]
        if grid.units is not None:
            own = np.rint(own / units[bands, None, None])
        exact = np.float32 if own.itemsize <= 2 else np.float64
        np.subtract(own, centres[bands, None, None].astype(exact), out=numbers[bands], dtype=exact)

    map_threads(fill, strips(len(values), values[0].size, 1 << 19))
    return Gridded(grid, numbers, centres.astype(np.int64), steps)


def _levels(whole: Numbers, wanted: bool) -> Numbers | None:
    """The different values in order, if they are far fewer than the range that they span."""
    if not wanted:
        drawn = np.sort(whole[draw_places(whole.shape, _DRAWN)])
        common = drawn[len(drawn) // 4 : len(drawn) - len(drawn) // 4]
        gaps = np.count_nonzero(common[1:] != common[:-1])
        span = int(common[-1]) - int(common[0])
        if not gaps or span < _SPARSE * gaps or gaps > 0.9 * len(common):
            return None
    if whole.itemsize <= 2:
        lowest = np.iinfo(whole.dtype).min
        seen = np.flatnonzero(np.bincount(np.subtract(whole, lowest, dtype=np.intp).ravel()))
        levels = (seen + lowest).astype(whole.dtype)
    else:
        ordered = np.sort(whole, None)
        levels = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    if not wanted:
        between = np.ptp(np.searchsorted(levels, common[[0, -1]]))
        return levels if span >= _SPARSE * between and len(levels) <= _MOST_LEVELS else None
    return levels


def _indices(levels: Numbers, whole: Numbers) -> Numbers:
    if whole.itemsize > 2:
        return np.asarray(np.searchsorted(levels, whole))
    unsigned = f"u{whole.itemsize}"
    table = np.zeros(1 << 8 * whole.itemsize, unsigned)
    table[levels.view(unsigned)] = np.arange(len(levels))
    return table.take(whole.view(unsigned))
