"""Rounding samples to a fixed grid, whose points can then be stored exactly."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pcacompress.samples.histogram import Histograms, with_common_values
from pcacompress.samples.holes import Holes, Window
from pcacompress.samples.layout import LARGEST_INTEGER, Layout, Mask, Pixels
from pcacompress.samples.ranges import survey, windows
from pcacompress.system.threads import map_threads

_NINES = [10**digits - 1 for digits in range(2, 10)]
_SENTINELS = (
    *(0, 1, 127, 128, 255, 32766, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1),
    *(nines + fraction for nines in _NINES for fraction in (0, 0.9, 0.99, 0.999)),
)
"""The values that by custom stand for missing data, with either sign."""
_TIGHTEST_FOR_INTEGERS = 1e-5
"""A tighter relative bound would take millions of levels, and leaves integers as they are."""


def snapped(colour: Pixels, bound: float, fill_value: float) -> Pixels:
    """(H, W, C) planes with each sample moved by at most `bound`, however often this is repeated.

    The grid has cells that depend only on the bound, and a sample never leaves its cell. Any value
    that could stand for missing data stays as it is, and no other sample becomes it. Those are
    `fill_value`, the customary sentinels, holes, common values, and the lowest and highest others.
    """
    holes = survey(colour)[1]
    holes = with_common_values(colour, holes, Histograms.of_bands(colour, holes))
    reserved = _reserved(colour.dtype, fill_value)

    def is_special(samples: Pixels) -> Mask:
        return np.isin(samples, reserved) | holes.find(samples)

    result, waiting = colour.copy("K"), ~is_special(colour)
    if not waiting.any():
        return result
    low, high = colour[waiting].min(), colour[waiting].max()
    is_float = colour.dtype.kind == "f"
    step = 2 * bound * (1 - 2.0**-8) if is_float else 2 * np.floor(bound) + 1
    with np.errstate(all="ignore"):
        waiting &= (colour > low) & (colour < high)
        values = colour.astype(np.float64)
        cells = np.rint(values / step)
        centres = (cells * step + 0.0).astype(colour.dtype)
        # Where a cell's centre is taken, the middle of the sample's half of the cell will do.
        quarter = step / 4 if is_float else np.rint(step / 4)
        halves = cells * step + np.sign(values - centres) * quarter
        for moved in centres, halves.astype(colour.dtype):
            points = moved.astype(np.float64)
            fits = waiting & (moved > low) & (moved < high) & ~is_special(moved)
            fits &= np.rint(points / step) == cells
            fits &= np.abs(points - values) < (bound if is_float else step / 2)
            np.copyto(result, moved, where=fits)
            waiting &= ~fits
    return result


def _reserved(dtype: np.dtype[Any], fill_value: float) -> Pixels:
    """Those of the sentinels and the fill value that the type can hold."""
    values = np.array([*_SENTINELS, *np.negative(_SENTINELS), fill_value])
    with np.errstate(all="ignore"):
        held = values.astype(dtype)
    return held if dtype.kind == "f" else held[held == values]


def snapped_relative(
    colour: Pixels, layout: Layout, holes: Holes, share: float
) -> tuple[Pixels, float]:
    """(H, W, C) planes on a geometric grid, and the furthest that any sample has moved.

    Each moves by less than `share` of its own value. Holes stay, and no sample becomes one.
    """
    share *= 1 - 2.0**-40  # so that the bound holds however someone rounds in checking it
    on_grid = _float_grid(colour.dtype, share) if colour.dtype.kind == "f" else _integer_grid(share)
    result = np.empty_like(colour)

    def snap(window: Window) -> float:
        samples = colour[window]
        with np.errstate(all="ignore"):
            values = samples.astype(np.float64)
            sizes = np.abs(values)
            points = np.copysign(on_grid(sizes), values)
            points.clip(np.fmin(values, layout.low), np.fmax(values, layout.high), out=points)
            moved = points.astype(colour.dtype)
            errors = np.abs(moved - values)
            fits = (errors < share * sizes) & ~holes.find(colour, window)
        fits &= ~holes.in_bands(moved, range(layout.channels)[window[2]])
        result[window] = np.where(fits, moved, samples)
        return float(np.where(fits, errors, 0).max())

    furthest = max(map_threads(snap, windows(colour, 1 << 17)))
    return result, furthest and math.nextafter(furthest, math.inf)


def _float_grid(dtype: np.dtype[Any], share: float) -> Callable[[Pixels], Pixels]:
    """A function from magnitudes to their grid points. It leaves room for rounding to `dtype`."""
    share -= max(float(np.finfo(dtype).eps), 2.0**-42)
    if share <= 0:
        return lambda sizes: sizes
    step = 2 * math.atanh(share)
    # A cell reaches from 1 to (1 + share) / (1 - share) times its start.
    return lambda sizes: np.exp(np.floor(np.log(sizes) / step) * step) * (1 + share)


def _integer_grid(share: float) -> Callable[[Pixels], Pixels]:
    """The same for whole numbers. Each cell starts where the one before ends, and is as wide as
    the bound allows."""
    if share < _TIGHTEST_FOR_INTEGERS:
        return lambda sizes: sizes
    starts, points = [math.ceil(1 / share)], []
    while starts[-1] <= LARGEST_INTEGER:
        points.append(int(starts[-1] * (1 + share)))
        starts.append(int(points[-1] / (1 - share)) + 1)
    edges, table = np.array(starts, np.float64), np.array([np.nan, *points, np.nan])
    return lambda sizes: table[np.searchsorted(edges, sizes, "right")]
