"""Ranges of sorted values."""

import math

import numpy as np
from numpy.typing import NDArray

Sorted = NDArray[np.float64]


def middle(values: Sorted, share: float) -> tuple[float, float] | None:
    """The range without a share at each end. Where that is one value, the others decide."""
    if not len(values) or values[0] == values[-1]:
        return None
    cut = min(math.ceil(share * len(values)), (len(values) - 1) // 4)
    low, high = float(values[cut]), float(values[-1 - cut])
    if low < high:
        return low, high
    others = values[values != low]
    cut = int(share * len(others))
    return min(float(others[cut]), low), max(float(others[-1 - cut]), high)
