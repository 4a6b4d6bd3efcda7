"""Special values: the samples that are stored exactly, apart from those that a method codes.

They are no-data (NaN, a declared value or masked samples), sentinel values and outliers. Keeping
them apart preserves their meaning, and stops them from stretching the range of the other samples.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pcacompress.samples.layout import Mask, Pixels

Window = tuple[slice, slice, slice]
"""Rows, columns and channels of (H, W, C) planes."""

EVERYTHING: Window = (slice(None), slice(None), slice(None))


@dataclass(frozen=True, eq=False)
class SpecialValues:
    """A rule that says which samples are special. It is a rule and not a mask, because a mask of a
    16-bit cube would take half as much memory again."""

    fences: tuple[float, float] | None = None
    """A sample that is not between these two values, inclusive, is special. That includes NaN."""
    sentinels: tuple[float, ...] = ()
    """Values with a meaning of their own, such as no data, or no rain."""
    mask: Mask | None = None
    """(H, W, C), set where a sample is special whatever its value, as in a masked array."""
    band_sentinels: Mapping[int, tuple[float, ...]] = field(default_factory=dict)
    """Sentinel values that apply to only one band, by that band's number."""

    def __bool__(self) -> bool:
        return bool(self.fences or self.sentinels or self.band_sentinels) or self.mask is not None

    def find(self, colour: Pixels, window: Window = EVERYTHING) -> Mask:
        """Which samples are special, in a window of the (H, W, C) planes."""
        is_special = self.in_bands(colour[window], range(colour.shape[2])[window[2]])
        if self.mask is not None:
            is_special |= self.mask[window]
        return is_special

    def in_bands(self, planes: Pixels, bands: range) -> Mask:
        """Which samples of (h, w, len(bands)) planes are special by their value. It ignores
        `mask`."""
        is_special = self.among(planes)
        for place, band in enumerate(bands if self.band_sentinels else ()):
            if sentinels := self.band_sentinels.get(band):
                is_special[..., place] |= SpecialValues(sentinels=sentinels).among(
                    planes[..., place]
                )
        return is_special

    def at(self, colour: Pixels, places: tuple[Pixels, ...]) -> Mask:
        """Which of `colour[places]` are special. `places` has arrays of rows, columns and bands."""
        values = colour[places]
        is_special = self.among(values)
        if self.mask is not None:
            is_special |= self.mask[places]
        for band, sentinels in self.band_sentinels.items():
            if (is_own := places[2] == band).any():
                is_special |= is_own & SpecialValues(sentinels=sentinels).among(values)
        return is_special

    def among(self, values: Pixels) -> Mask:
        """Which values, in an array of any shape, would be special wherever they lay."""
        is_special = np.zeros_like(values, np.bool_)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            if self.fences:
                low, high = map(values.dtype.type, self.fences)
                np.logical_not((values >= low) & (values <= high), out=is_special)
            for sentinel in self.sentinels:
                is_special |= values == values.dtype.type(sentinel)
        return is_special

    def only_sentinels(self) -> "SpecialValues":
        return SpecialValues(sentinels=self.sentinels, band_sentinels=self.band_sentinels)
