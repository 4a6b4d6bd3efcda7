"""Choosing a block's grid, and putting its samples on it."""

from dataclasses import dataclass

import numpy as np

from pcacompress.bounded.bitstream.grid import Grid, ordered_bits, storable_units
from pcacompress.bounded.encoder.tables import tabulate
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.workspace import with_spare_lanes
from pcacompress.samples.layout import Mask, Pixels, are_whole
from pcacompress.system.compiler import compiled

FLOAT_STEP = 31
"""Units in a step. Half a unit for the grid and 15 for the symbol make exactly half a step."""
LARGEST_NUMBER = 2.0**44
NARROW = 1 << 20
"""Up to this far from their centre, numbers leave float32 room for their predictions."""
_DRAWN = 1024


@dataclass(frozen=True)
class Gridded:
    """Sample [b, y, x] stands as `numbers[b, y, x] + centres[b]`."""

    grid: Grid
    numbers: Numbers
    """As floats."""
    flat: Numbers
    """The same memory, with spare lanes."""
    centres: Numbers
    steps: Numbers
    """(bands,) odd: a number may come back up to half of this away."""


def on_grid(samples: Pixels, bounds: Numbers, masked: Mask | None = None) -> Gridded | None:
    """For contiguous (bands, height, width) samples and (bands,) bounds; None if the numbers would
    be too large. The `masked` samples have no say in the centres or in the choice of a table."""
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
    """Whether they are whole numbers that their type holds with room to spare. An odd step then
    errs evenly to both sides, where a step of any other size would beat against them."""
    if samples.dtype.kind != "f":
        return True
    if not are_whole(samples[len(samples) // 2, :: -(-samples.shape[1] // 4)]) or not are_whole(
        samples
    ):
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
    units = np.ones(len(values)) if grid.units is None else grid.units
    if not np.abs(ends := extremes / units).max() < LARGEST_NUMBER:
        return None
    rows = values.reshape(len(values), -1)
    some = np.s_[:, :: rows.shape[1] // max(_DRAWN, 16 * _DRAWN // len(rows)) | 1]
    counted = np.ones(1) if masked is None else 1e-9 + ~masked.reshape(rows.shape)[some]
    means = (
        rows[some].mean(1, dtype=np.float64)
        if masked is None
        else np.average(rows[some], 1, counted)
    )
    centres = np.rint(means / units)
    is_narrow = max(np.abs(ends - centres).max(), steps.max()) < NARROW
    flat, numbers = with_spare_lanes(values.shape, np.float32 if is_narrow else np.float64)
    _count_units(compilable(rows), units, centres, numbers.reshape(rows.shape))
    return Gridded(grid, numbers, flat, centres.astype(np.int64), steps)


def compilable(samples: Pixels) -> Pixels:
    """The same values in a type that Numba knows, and marked read-only: it would compile a loop
    again for an array that differs in that."""
    found = samples.astype(np.float32) if samples.dtype == np.float16 else samples.view()
    found.flags.writeable = False
    return found


@compiled
def _count_units(values: Pixels, units: Numbers, centres: Numbers, out: Numbers) -> None:
    for band in range(len(values)):
        scale, centre = 1 / units[band], centres[band]
        for place in range(values.shape[1]):
            out[band, place] = np.rint(values[band, place] * scale) - centre
