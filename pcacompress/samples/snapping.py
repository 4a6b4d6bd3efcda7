"""Round samples to a grid within an error bound, so that the result can be coded exactly."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pcacompress.samples.layout import LARGEST_INTEGER, Layout, Mask, Pixels
from pcacompress.samples.places import windows
from pcacompress.samples.special import SpecialValues, Window
from pcacompress.system.threads import map_threads

TIGHTEST_FOR_TABLES = 9e-5
"""Under a tighter relative bound than this, floats have too many grid points to list in a table."""
_TIGHTEST_FOR_INTEGERS = 1e-5
"""Under a tighter relative bound than this, integers are left as they are, because their grid would
have millions of points."""


def snapped(colour: Pixels, bound: float, special: SpecialValues) -> tuple[Pixels, Mask]:
    """Round (H, W, C) planes to a uniform grid. Also return a mask of the samples left off the
    grid.

    No sample moves further than `bound`, however often this is repeated, because the grid's cells
    depend only on the bound and a sample never leaves its cell. Special values do not move, and no
    other sample becomes one.
    """
    is_float = colour.dtype.kind == "f"
    step = 2 * bound * (1 - 2.0**-8) if is_float else 2 * np.floor(bound) + 1
    with np.errstate(all="ignore"):
        values = colour.astype(np.float64)
        cells = np.rint(values / step)

        def is_near(points: Pixels) -> Mask:
            wide = points.astype(np.float64)
            within = np.abs(wide - values) < (bound if is_float else step / 2)
            return np.asarray(within & (np.rint(wide / step) == cells))

        centres = (cells * step + 0.0).astype(colour.dtype)
        movable, is_taken = is_near(centres) & ~special.find(colour), special.find(centres)
        to_centre = movable & ~is_taken
        # If a cell's centre is a special value, go to the middle of the sample's half of the cell.
        quarter = step / 4 if is_float else np.rint(step / 4)
        halves = (cells * step + np.sign(values - centres) * quarter).astype(colour.dtype)
        to_half = movable & is_taken & is_near(halves) & ~special.find(halves)
        result = np.where(to_centre, centres, np.where(to_half, halves, colour))
        return result, ~to_half & (result != centres)


def snapped_relative(
    colour: Pixels, layout: Layout, special: SpecialValues, share: float
) -> tuple[Pixels, float]:
    """Round (H, W, C) planes to a geometric grid. Also return the furthest that any sample moved.

    Each sample moves by less than `share` of its own value. Special values do not move, and no
    other sample becomes one.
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
            fits = (errors < share * sizes) & ~special.find(colour, window)
        fits &= ~special.in_bands(moved, range(layout.channels)[window[2]])
        result[window] = np.where(fits, moved, samples)
        return float(np.where(fits, errors, 0).max())

    furthest = max(map_threads(snap, windows(colour, 1 << 17)))
    return result, math.nextafter(furthest, math.inf) if furthest else 0.0


def _float_grid(dtype: np.dtype[Any], share: float) -> Callable[[Pixels], Pixels]:
    """A function from magnitudes to their grid points. It leaves room for rounding to `dtype`."""
    if share < TIGHTEST_FOR_TABLES:
        return partial(_with_fewer_bits, min(math.ceil(-math.log2(share)), 53))
    share -= max(float(np.finfo(dtype).eps), 2.0**-42)
    if share <= 0:
        return lambda sizes: sizes
    step = 2 * math.atanh(share)
    # A cell reaches from 1 to (1 + share) / (1 - share) times its start.
    return lambda sizes: np.exp(np.floor(np.log(sizes) / step) * step) * (1 + share)


def _with_fewer_bits(bits: int, sizes: Pixels) -> Pixels:
    """Round to this many significant bits, which changes a value by at most 2**-bits of itself."""
    fractions, exponents = np.frexp(sizes)
    return np.asarray(np.ldexp(np.rint(np.ldexp(fractions, bits)), exponents - bits))


def _integer_grid(share: float) -> Callable[[Pixels], Pixels]:
    """A function from integer magnitudes to their grid points. It gives NaN if they must stay.

    Each cell starts where the one before it ends, and is as wide as the bound allows.
    """
    if share < _TIGHTEST_FOR_INTEGERS:
        return lambda sizes: sizes
    starts, points = [math.ceil(1 / share)], []
    while starts[-1] <= LARGEST_INTEGER:
        points.append(int(starts[-1] * (1 + share)))
        starts.append(int(points[-1] / (1 - share)) + 1)
    edges, table = np.array(starts, np.float64), np.array([np.nan, *points, np.nan])
    return lambda sizes: table[np.searchsorted(edges, sizes, "right")]
