"""Holes: the samples that are stored exactly and apart, so that no codec has to meet them."""

from dataclasses import dataclass

import numpy as np

from pcacompress.samples.layout import Mask, Pixels

Window = tuple[slice, slice, slice]
"""Rows, columns and channels of (H, W, C) planes."""

EVERYTHING: Window = (slice(None), slice(None), slice(None))


@dataclass(frozen=True, eq=False)
class Holes:
    """A rule that picks them out. A mask of a whole cube would take half its memory again."""

    fences: tuple[float, float] | None = None
    """A sample that does not lie between these is a hole, as NaN never does."""
    marks: tuple[float, ...] = ()
    """Values that stand for no data."""
    mask: Mask | None = None
    """(H, W, C), from a masked array."""

    def __bool__(self) -> bool:
        return bool(self.fences or self.marks) or self.mask is not None

    def find(self, colour: Pixels, window: Window = EVERYTHING) -> Mask:
        """Which samples in a window of the (H, W, C) planes are holes."""
        found = self.among(colour[window])
        if self.mask is not None:
            found |= self.mask[window]
        return found

    def among(self, values: Pixels) -> Mask:
        """Which of some samples, of any shape, are holes by their value alone."""
        found = np.zeros_like(values, np.bool_)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            if self.fences:
                low, high = map(values.dtype.type, self.fences)
                np.logical_not((values >= low) & (values <= high), out=found)
            for mark in self.marks:
                found |= values == values.dtype.type(mark)
        return found
