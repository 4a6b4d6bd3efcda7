"""Holes: the samples that are stored exactly and apart, so that no codec has to meet them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pcacompress.samples.layout import Mask, Pixels

Window = tuple[slice, slice, slice]
"""Rows, columns and channels of (H, W, C) planes."""

EVERYTHING: Window = (slice(None), slice(None), slice(None))


@dataclass(frozen=True, eq=False)
class SpecialValues:
    """A rule that picks them out. A mask of a whole cube would take half its memory again."""

    fences: tuple[float, float] | None = None
    """A sample that does not lie between these is a hole, as NaN never does."""
    sentinels: tuple[float, ...] = ()
    """Values with a meaning of their own, such as no data, or no rain."""
    mask: Mask | None = None
    """(H, W, C), from a masked array."""
    band_sentinels: Mapping[int, tuple[float, ...]] = field(default_factory=dict)
    """Values that are marks in one band only, by the band's number."""

    def __bool__(self) -> bool:
        return bool(self.fences or self.sentinels or self.band_sentinels) or self.mask is not None

    def find(self, colour: Pixels, window: Window = EVERYTHING) -> Mask:
        """Which samples in a window of the (H, W, C) planes are holes."""
        found = self.in_bands(colour[window], range(colour.shape[2])[window[2]])
        if self.mask is not None:
            found |= self.mask[window]
        return found

    def in_bands(self, planes: Pixels, bands: range) -> Mask:
        """Which samples of (h, w, len(bands)) planes are holes by their value and their band."""
        found = self.among(planes)
        for place, band in enumerate(bands if self.band_sentinels else ()):
            if sentinels := self.band_sentinels.get(band):
                found[..., place] |= SpecialValues(sentinels=sentinels).among(planes[..., place])
        return found

    def at(self, colour: Pixels, places: tuple[Pixels, ...]) -> Mask:
        """Which samples at some rows, columns and bands of the (H, W, C) planes are holes."""
        values = colour[places]
        found = self.among(values) | (self.mask is not None and self.mask[places])
        for band, sentinels in self.band_sentinels.items():
            if (is_own := places[2] == band).any():
                found |= is_own & SpecialValues(sentinels=sentinels).among(values)
        return found

    def among(self, values: Pixels) -> Mask:
        """Which of some samples, of any shape, would be holes in every band."""
        found = np.zeros_like(values, np.bool_)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            if self.fences:
                low, high = map(values.dtype.type, self.fences)
                np.logical_not((values >= low) & (values <= high), out=found)
            for sentinel in self.sentinels:
                found |= values == values.dtype.type(sentinel)
        return found

    def only_sentinels(self) -> "SpecialValues":
        return SpecialValues(sentinels=self.sentinels, band_sentinels=self.band_sentinels)
