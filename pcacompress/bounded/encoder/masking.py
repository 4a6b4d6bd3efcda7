"""Choose the samples of a block that the scan skips: special values, or a constant background."""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.samples.places import odd_stride

_BITS_PER_EDGE = 2.5
"""About what a mask costs each time that it changes along a row."""
_SPECIAL_BITS, _BACKGROUND_BITS = 2, 0.4
"""A mask is used if it costs less than this many bits for each sample that it covers."""
_DRAWN, _COMMON = 1024, 0.04
"""How many samples are tested for a background, and the share of them that it must cover."""


def choose_mask(samples: Pixels, free: Mask | None, is_exact: bool) -> Mask | None:
    """The mask for (bands, height, width) samples, or None if a mask would cost more than it saves.

    Each sample that it covers is either free or has the background's value.
    """
    if is_exact and (background := _background(samples, free)) is not None:
        both = background if free is None else background | free
        if _is_cheap(both, _BACKGROUND_BITS):
            return both
    return free if free is not None and _is_cheap(free, _SPECIAL_BITS) else None


def repeat_before(flat: Numbers, free: Mask) -> None:
    """Give each free sample the number of the sample before it. For scattered specks, that is
    cheaper than a mask."""
    places = np.flatnonzero(free)
    starts_run = np.diff(places, prepend=-2) > 1
    flat[places] = flat[np.maximum.accumulate(np.where(starts_run, places - 1, -1))]


def _background(samples: Pixels, free: Mask | None) -> Mask | None:
    """Where the commonest value is, provided that it is common and forms whole areas."""
    bits = samples.view(f"u{samples.itemsize}")
    places = np.arange(0, bits.size - 1, odd_stride(bits.size, _DRAWN))
    if free is not None:
        places = places[~free.take(places)]
    values, counts = np.unique(drawn := bits.take(places), return_counts=True)
    if not len(places) or counts.max() < _COMMON * len(places):
        return None
    value = values[counts.argmax()]
    return bits == value if np.mean(bits.take(places[drawn == value] + 1) == value) > 0.8 else None


def _is_cheap(mask: Mask, most_bits: float) -> bool:
    """Whether the mask costs less than `most_bits` for each sample that it covers, judging by its
    edges.

    A band whose mask is like that of the band before pays only for the changes.
    """
    rows = mask.reshape(len(mask), -1)
    edges = np.count_nonzero(rows[0, 1:] != rows[0, :-1])
    if len(rows) > 1:
        others = np.count_nonzero(rows[1:, 1:] != rows[1:, :-1])
        edges += min(others, 2 * np.count_nonzero(rows[1:] != rows[:-1]))
    return bool(_BITS_PER_EDGE * edges < most_bits * np.count_nonzero(mask))
