"""Which of a block's samples are not worth predicting: holes, or a constant background."""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.samples.layout import Mask, Pixels

_BITS_PER_EDGE = 2.5
_SPECIAL_BITS, _BACKGROUND_BITS = 2, 0.4
"""A mask is worth up to so many bits for each sample that it covers."""
_DRAWN, _COMMON = 1024, 0.04


def choose_mask(samples: Pixels, free: Mask | None, is_exact: bool) -> Mask | None:
    """For (bands, height, width) samples. Those that it covers are free, or all the same."""
    if is_exact and (background := _background(samples, free)) is not None:
        both = background if free is None else background | free
        if _is_cheap(both, _BACKGROUND_BITS):
            return both
    return free if free is not None and _is_cheap(free, _SPECIAL_BITS) else None


def repeat_before(flat: Numbers, free: Mask) -> None:
    """Give each free sample the number before it, which is cheap to code if they are specks."""
    places = np.flatnonzero(free)
    starts_run = np.diff(places, prepend=-2) > 1
    flat[places] = flat[np.maximum.accumulate(np.where(starts_run, places - 1, -1))]


def _background(samples: Pixels, free: Mask | None) -> Mask | None:
    """Where the commonest value is, if it is common and mostly has its like beside it."""
    bits = samples.view(f"u{samples.itemsize}")
    places = np.arange(0, bits.size - 1, bits.size // _DRAWN | 1)
    if free is not None:
        places = places[~free.take(places)]
    values, counts = np.unique(drawn := bits.take(places), return_counts=True)
    if not len(places) or counts.max() < _COMMON * len(places):
        return None
    value = values[counts.argmax()]
    return bits == value if np.mean(bits.take(places[drawn == value] + 1) == value) > 0.8 else None


def _is_cheap(mask: Mask, most_bits: float) -> bool:
    """By its edges. A band whose mask is like that of the band before pays only for the changes."""
    rows = mask.reshape(len(mask), -1)
    edges = np.count_nonzero(rows[0, 1:] != rows[0, :-1])
    if len(rows) > 1:
        others = np.count_nonzero(rows[1:, 1:] != rows[1:, :-1])
        edges += min(others, 2 * np.count_nonzero(rows[1:] != rows[:-1]))
    return bool(_BITS_PER_EDGE * edges < most_bits * np.count_nonzero(mask))
