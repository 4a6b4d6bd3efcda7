"""Choose a block's grid, and turn its samples into whole numbers on that grid."""

import math
from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.grid import Grid, ordered_bits, storable_units
from pcacompress.bounded.encoder.tables import tabulate
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.workspace import with_spare_lanes
from pcacompress.samples.layout import Mask, Pixels, are_whole
from pcacompress.system.compiler import compiled

FLOAT_STEP = 31
"""A float's quantiser step is this many grid units. The grid errs by half a unit and the symbol by
15, which make exactly half a step."""
LARGEST_NUMBER = 2.0**44
NARROW = 1 << 20
"""Numbers up to this far from their centre can be predicted exactly enough in float32."""
_DRAWN = 1024
"""A band's centre is the mean of at least this many of its samples."""


@dataclass(frozen=True)
class Gridded:
    """A block as whole numbers. Sample [b, y, x] stands as `numbers[b, y, x] + centres[b]`."""

    grid: Grid
    numbers: Numbers
    """(bands, height, width), held as floats."""
    flat: Numbers
    """The same memory as one dimension, with spare lanes at its end."""
    centres: Numbers
    steps: Numbers
    """(bands,) odd quantiser steps. A number may come back up to half a step away."""


def on_grid(samples: Pixels, bounds: Numbers, masked: Mask | None = None) -> Gridded | None:
    """Put contiguous (bands, height, width) samples on a grid that suits their (bands,) bounds.

    Returns None if the numbers would be too large. The `masked` samples do not affect the centres
    or the choice of a table.
    """
    dtype, steps = samples.dtype, np.ones(len(samples), np.int64)
    if not bounds.any():
        whole = ordered_bits(samples) if dtype.kind == "f" else samples
        if tabulated := tabulate(whole, masked):
            table, whole = tabulated
            table = ordered_bits(table).view(dtype) if dtype.kind == "f" else table
        extremes = _extremes(whole)
        grid = (
            Grid(table[[0, -1]], table=table) if tabulated else Grid(_limits(extremes).view(dtype))
        )
        return _centred(grid, whole, extremes, steps, masked)
    extremes = _extremes(samples)
    limits = _limits(extremes)
    bounds = np.minimum(bounds, 2 * (float(limits[1]) - float(limits[0])) or 1)
    if is_counts(samples):
        steps += 2 * np.minimum(bounds, LARGEST_NUMBER).astype(np.int64)
        grid = Grid(limits, np.ones(len(samples)) if dtype.kind == "f" else None)
        return _centred(grid, samples, extremes, steps, masked)
    # Rounding to the pixel type may add half a spacing, but can never double an error.
    largest = np.abs(extremes).max(0).astype(np.float64) + bounds
    margin = np.minimum(largest * max(float(np.finfo(dtype).eps) / 2, 2.0**-50), bounds / 2)
    units = storable_units((bounds - margin) * (2 / FLOAT_STEP * (1 - 2.0**-20)))
    if not (largest < LARGEST_NUMBER * units).all():
        return None
    return _centred(Grid(limits, units), samples, extremes, FLOAT_STEP * steps, masked)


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
    """(2, bands) the lowest and the highest."""
    rows = values.reshape(len(values), -1)
    return np.array([rows.min(1), rows.max(1)])


def _limits(extremes: Pixels) -> Pixels:
    return np.array([extremes[0].min(), extremes[1].max()])


def _centred(
    grid: Grid, values: Pixels, extremes: Pixels, steps: Numbers, masked: Mask | None
) -> Gridded | None:
    """Subtract each band's mean, and hold the result in the narrowest float type that is safe."""
    units = np.ones(len(values)) if grid.units is None else grid.units
    if not np.abs(ends := extremes / units).max() < LARGEST_NUMBER:
        return None
    rows = values.reshape(len(values), -1)
    some = np.s_[:, :: rows.shape[1] // max(_DRAWN, 16 * _DRAWN // len(rows)) | 1]
    if masked is None:
        means = rows[some].mean(1, dtype=np.float64)
    else:  # The tiny weight serves a band that is all masked.
        means = np.average(rows[some], 1, 1e-9 + ~masked.reshape(rows.shape)[some])
    centres = np.rint(means / units)
    is_narrow = max(np.abs(ends - centres).max(), steps.max()) < NARROW
    flat, numbers = with_spare_lanes(values.shape, np.float32 if is_narrow else np.float64)
    _count_units(compilable(rows), units, centres, numbers.reshape(rows.shape))
    return Gridded(grid, numbers, flat, centres.astype(np.int64), steps)


def compilable(samples: Pixels) -> Pixels:
    """The same values in a type that Numba knows. They are marked read-only, or Numba would compile
    each loop for both kinds of array."""
    found = samples.astype(np.float32) if samples.dtype == np.float16 else samples.view()
    found.flags.writeable = False
    return found


@compiled
def _count_units(values: Pixels, units: Numbers, centres: Numbers, out: Numbers) -> None:
    for band in range(len(values)):
        scale, centre = 1 / units[band], centres[band]
        for place in range(values.shape[1]):
            out[band, place] = np.rint(values[band, place] * scale) - centre
