"""Find every value that might stand for missing data, when nothing says which one does.

The Zarr codec needs this, because it never sees an array's attributes.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pcacompress.samples.histogram import Histograms, with_common_values
from pcacompress.samples.layout import Pixels
from pcacompress.samples.special import SpecialValues

_NINES = [10**digits - 1 for digits in range(2, 10)]
_CUSTOMARY = (
    *(0, 1, 255, 32766, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1),
    *(nines + fraction for nines in _NINES for fraction in (0, 0.9, 0.99, 0.999)),
)
"""Values that people often use for missing data. Each counts with either sign."""
_EMPTY_RANGE = 1, 0
"""Fences that nothing lies between, which make every sample special."""


def with_sentinels(colour: Pixels, special: SpecialValues, fill_value: float) -> SpecialValues:
    """Add every value that could be a sentinel to the special values of (H, W, C) planes.

    That means `fill_value`, unusually common values, customary ones such as -9999, and the lowest
    and the highest of the rest. Those last two cover any sentinel that lies outside the real data.
    """
    special = with_common_values(colour, special, Histograms.of_bands(colour, special))
    candidates = _held(np.array([*_CUSTOMARY, *np.negative(_CUSTOMARY), fill_value]), colour.dtype)
    rest = colour[~(special.find(colour) | np.isin(colour, candidates))]
    if not rest.size:
        return replace(special, fences=_EMPTY_RANGE)
    low, high = rest.min(), rest.max()
    inside = np.unique(candidates[(candidates > low) & (candidates < high)]).tolist()
    if colour.dtype.kind == "f":
        fences = float(np.nextafter(low, high)), float(np.nextafter(high, low))
    else:
        fences = int(low) + 1, int(high) - 1
    return replace(
        special,
        fences=fences if low < high else _EMPTY_RANGE,
        sentinels=(*special.sentinels, *inside),
    )


def _held(values: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Convert the values to `dtype`. For an integer type, drop those that it cannot hold."""
    with np.errstate(all="ignore"):
        held = values.astype(dtype)
    return held if dtype.kind == "f" else held[held == values]
