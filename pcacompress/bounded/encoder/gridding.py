"""Turn a block's samples into whole numbers, ready to be predicted and quantised.

A *grid* is the rule that says which sample value each whole number stands for; see
bitstream/grid.py. For floats under a bound, the value is a multiple of a small *unit*.
"""

import math
from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.grid import Grid, ordered_bits, storable_units
from pcacompress.bounded.encoder.tables import tabulate
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.workspace import with_spare_lanes
from pcacompress.samples.layout import Mask, Pixels, are_whole
from pcacompress.samples.places import odd_stride
from pcacompress.system.compiler import compiled

FLOAT_STEP = 31
"""A float's quantiser step is this many grid units. Rounding to the grid errs by up to half a unit,
and quantising by up to 15 more. Together that is exactly half a step."""
LARGEST_NUMBER = 2.0**44
"""A block gets no grid if one of its whole numbers would reach this size."""
NARROW = 1 << 20
"""Numbers up to this far from their centre can be predicted exactly enough in float32."""
_DRAWN = 1024
"""A band's centre is the mean of roughly this many of its samples, or more if bands are few."""
_JUST_UNDER_ONE = 1 - 2.0**-20
"""Shrinks a unit, so that rounding in float64 cannot push an error over its bound."""


@dataclass(frozen=True)
class Gridded:
    """A block as whole numbers. Sample [b, y, x] stands as `numbers[b, y, x] + centres[b]`."""

    grid: Grid
    numbers: Numbers
    """(bands, height, width), held as floats."""
    flat: Numbers
    """The same memory in one dimension, padded so that vector loads may run past its end."""
    centres: Numbers
    steps: Numbers
    """(bands,) odd quantiser steps. A number may come back up to half a step away."""


def on_grid(samples: Pixels, bounds: Numbers, masked: Mask | None = None) -> Gridded | None:
    """Put contiguous (bands, height, width) samples on a grid that suits their (bands,) bounds.

    Returns None if the numbers would be too large. The `masked` samples do not affect the centres
    or the choice of a table.
    """
    if not bounds.any():
        return _exactly(samples, masked)
    extremes = _extremes(samples)
    limits = _limits(extremes)
    span = float(limits[1]) - float(limits[0])
    bounds = np.minimum(bounds, 2 * span if span else 1)  # A looser bound would gain nothing.
    if is_counts(samples):
        steps = 1 + 2 * np.minimum(bounds, LARGEST_NUMBER).astype(np.int64)
        grid = Grid(limits, np.ones(len(samples)) if samples.dtype.kind == "f" else None)
    elif (units := _float_units(extremes, bounds)) is not None:
        grid, steps = Grid(limits, units), np.full(len(samples), FLOAT_STEP, np.int64)
    else:
        return None
    return _centred(grid, samples, extremes, steps, masked)


def _exactly(samples: Pixels, masked: Mask | None) -> Gridded | None:
    """Take the integers themselves, the floats' bits, or indices into a table of either."""
    is_float, steps = samples.dtype.kind == "f", np.ones(len(samples), np.int64)
    numbers = ordered_bits(samples) if is_float else samples
    if tabulated := tabulate(numbers, masked):
        table, indices = tabulated
        table = ordered_bits(table).view(samples.dtype) if is_float else table
        grid = Grid(table[[0, -1]], table=table)
        return _centred(grid, indices, _extremes(indices), steps, masked)
    extremes = _extremes(numbers)
    return _centred(Grid(_limits(extremes).view(samples.dtype)), numbers, extremes, steps, masked)


def _float_units(extremes: Pixels, bounds: Numbers) -> Numbers | None:
    """Each band's unit, or None if its values would be too many units large."""
    # Leave a margin for rounding the decoded value to the pixel type. That adds at most half the
    # gap between neighbouring floats. It also at most doubles the error, since the original is
    # itself such a float, so half of the bound is always enough.
    largest = np.abs(extremes).max(0).astype(np.float64) + bounds
    half_gap = largest * max(float(np.finfo(extremes.dtype).eps) / 2, 2.0**-50)
    margin = np.minimum(half_gap, bounds / 2)
    units = storable_units((bounds - margin) * (2 / FLOAT_STEP * _JUST_UNDER_ONE))
    return units if (largest < LARGEST_NUMBER * units).all() else None


def is_counts(samples: Pixels) -> bool:
    """Whether the samples are integers, or floats that hold small whole numbers.

    Those get a whole, odd step, whose errors are the same on both sides. Any other step would round
    them unevenly.
    """
    if samples.dtype.kind != "f":
        return True
    some_rows = samples[len(samples) // 2, :: math.ceil(samples.shape[1] / 4)]
    if not are_whole(some_rows) or not are_whole(samples):  # The few rows mostly settle it.
        return False
    return float(np.abs(samples).max()) < 2.0 ** np.finfo(samples.dtype).nmant


def _extremes(values: Pixels) -> Pixels:
    """Each band's lowest and highest value, as (2, bands)."""
    rows = values.reshape(len(values), -1)
    return np.array([rows.min(1), rows.max(1)])


def _limits(extremes: Pixels) -> Pixels:
    return np.array([extremes[0].min(), extremes[1].max()])


def _centred(
    grid: Grid, values: Pixels, extremes: Pixels, steps: Numbers, masked: Mask | None
) -> Gridded | None:
    """Subtract each band's mean, and hold the result in the narrowest float type that is safe."""
    units = np.ones(len(values)) if grid.units is None else grid.units
    ends = extremes / units
    if not np.abs(ends).max() < LARGEST_NUMBER:  # also true for NaN
        return None
    rows = values.reshape(len(values), -1)  # one band in each
    count = max(_DRAWN, 16 * _DRAWN // len(rows))
    sample = np.s_[:, :: odd_stride(rows.shape[1], count)]
    if masked is None:
        means = rows[sample].mean(1, dtype=np.float64)
    else:  # The 1e-9 avoids dividing by 0 in a band that is all masked.
        is_coded = ~masked.reshape(rows.shape)[sample]
        means = np.average(rows[sample], axis=1, weights=is_coded + 1e-9)
    centres = np.rint(means / units)
    is_narrow = max(np.abs(ends - centres).max(), steps.max()) < NARROW
    flat, numbers = with_spare_lanes(values.shape, np.float32 if is_narrow else np.float64)
    _count_units(compilable(rows), units, centres, numbers.reshape(rows.shape))
    return Gridded(grid, numbers, flat, centres.astype(np.int64), steps)


def compilable(samples: Pixels) -> Pixels:
    """The same values in a type that Numba knows. They are marked read-only, or Numba would compile
    each loop twice, for writable and for read-only arrays."""
    readable = samples.astype(np.float32) if samples.dtype == np.float16 else samples.view()
    readable.flags.writeable = False
    return readable


@compiled
def _count_units(values: Pixels, units: Numbers, centres: Numbers, out: Numbers) -> None:
    for band in range(len(values)):
        scale, centre = 1 / units[band], centres[band]
        for place in range(values.shape[1]):
            out[band, place] = np.rint(values[band, place] * scale) - centre
