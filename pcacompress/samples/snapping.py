"""Rounding to a fixed grid: a loss that does not grow when it is repeated."""

import numpy as np

from pcacompress.samples.layout import LARGEST_INTEGER, Pixels
from pcacompress.samples.ranges import survey


def snapped(planes: Pixels, bound: float, keep: float) -> Pixels:
    """(P, H, W) samples, each moved at most `bound` to a grid that depends on nothing else.

    Holes and the value `keep` stay as they are. Other samples may land on `keep`, within the bound.
    """
    is_float = planes.dtype.kind == "f"
    step = 2 * bound * (1 - 2.0**-8) if is_float else 2 * np.floor(bound) + 1
    limits = np.finfo(planes.dtype) if is_float else np.iinfo(planes.dtype)
    low, high = float(limits.min), float(limits.max)
    if not is_float:
        low, high = max(low, -LARGEST_INTEGER), min(high, LARGEST_INTEGER)
    with np.errstate(all="ignore"):
        values = planes.astype(np.float64)
        moved = (np.rint(values / step) * step + 0.0).clip(low, high).astype(planes.dtype)
        errors = np.abs(moved - values)
        stays = ~(errors < bound if is_float else errors <= bound) | (values == keep)
    stays |= survey(planes.transpose(1, 2, 0))[1].among(planes)
    return np.where(stays, planes, moved)
