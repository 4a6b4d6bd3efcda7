"""Histograms of a sample of each band, and the unusually common values that they reveal.

A *spike* is a value that is far more common than the values next to it, such as 0 in rainfall. It
probably has a meaning of its own, so it is treated as a sentinel value and kept exactly.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.layout import Mask, Pixels
from pcacompress.samples.places import draw_in_memory_order, draw_places, sample_count
from pcacompress.samples.special import SpecialValues

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_LEAST_ALONE, _LEAST_IN_A_BAND, _SHARE_OF_A_BAND = 1 << 15, (48, 256), 40
"""How many samples are drawn. A picture of one band gives _LEAST_ALONE. Each band of a cube gives
at least one in _SHARE_OF_A_BAND of its samples, but that minimum is kept within
_LEAST_IN_A_BAND."""
_SPIKE, _CHANCE = 3, 12
"""A spike has more than three times the count that its neighbours suggest, plus 12 for chance."""
_STEEPEST = 6
"""From one value to the next, the counts of an ordinary histogram rise by at most this factor."""
_FAR = 8
"""A value beyond a gap this many times as wide as the gaps nearby is not a neighbour."""
_MOST_SPIKES = 4
"""A histogram with more spikes than this keeps only those that stand far above the rest."""
_FEW_BANDS = 0.1
"""A spike of the whole cube counts in every band, unless it is an ordinary value in more than this
share of the bands."""


@dataclass(frozen=True)
class Histograms:
    """Several histograms end to end. Each entry is one value that occurs in one histogram."""

    rows: Indices
    """The number of the histogram that each entry belongs to."""
    values: Floats
    """In rising order. Each histogram ends with NaN."""
    counts: Indices

    @classmethod
    def of_bands(cls, colour: Pixels, special: SpecialValues) -> "Histograms":
        """One histogram for each band of (H, W, C) planes, leaving out the special values."""
        height, width, bands = colour.shape
        least = int(np.clip(height * width // _SHARE_OF_A_BAND, *_LEAST_IN_A_BAND))
        count = max(sample_count(colour) // bands, least) if bands > 1 else _LEAST_ALONE
        rows, columns = draw_places(colour.shape[:2], count)
        return cls._at(
            (rows[:, None], columns[:, None], np.arange(colour.shape[2])), colour, special
        )

    @classmethod
    def of_whole(cls, colour: Pixels, special: SpecialValues) -> "Histograms":
        """One histogram for all the bands together, leaving out the special values."""
        return cls._at(draw_in_memory_order(colour), colour, special)

    @classmethod
    def _at(
        cls, places: tuple[Indices, ...], colour: Pixels, special: SpecialValues
    ) -> "Histograms":
        """Make histograms of the samples at `places`, which index either (n,) or (n, bands) of
        them."""
        drawn = colour[places]
        unwanted = special.at(colour, places) if special else np.zeros(drawn.shape, np.bool_)
        table = np.full((drawn[0].size, len(drawn) + 1), np.nan)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            np.copyto(table[:, :-1], drawn.T, where=~unwanted.T)
        table.sort()
        values = table.ravel()
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        return cls(starts // table.shape[1], values[starts], np.diff(starts, append=len(values)))

    def expected(self, entries: Indices) -> Floats:
        """The count that each of these entries would have if it followed the slope of its
        neighbours.

        Of the two sides, the one that gives more is used. The peak of a Gaussian, Poisson or
        Laplace histogram is never higher than that.
        """
        around = entries + np.arange(-2, 3)[:, None]
        values = self.values.take(around, mode="wrap")
        counts = self.counts.take(around, mode="wrap")
        gaps = np.diff(values, axis=0)
        is_narrow = gaps <= _FAR * np.fmin.reduce(gaps)
        # Two values that lie apart from all others, such as -1 and -2, make no slope.
        is_near = is_narrow[[1, 2]] & (is_narrow[[0, 3]] | is_narrow[[2, 1]])
        nearest, next_nearest = counts[[1, 3]], counts[[0, 4]]
        slopes = (nearest / next_nearest).clip(1, _STEEPEST)
        return np.asarray(np.where(is_near, nearest * slopes, 1).max(0))

    def spikes(self) -> dict[int, tuple[float, ...]]:
        """The values that are spikes, by the number of each histogram that has any."""
        entries = np.flatnonzero(self.counts > _CHANCE)
        entries = entries[self.counts[entries] > _SPIKE * self.expected(entries) + _CHANCE]
        entries = entries[self.counts[entries] > 2 * self._tallest_nearby(entries)]
        rows, starts = np.unique(self.rows[entries], return_index=True)
        groups = zip(rows.tolist(), np.split(entries, starts[1:]), strict=False)
        return {row: values for row, spikes in groups if (values := self._outstanding(spikes))}

    def _tallest_nearby(self, spikes: Indices) -> Indices:
        """The highest count near each spike, not counting other spikes.

        Integers that were rescaled leave a comb. Its teeth stand above the very next values, but
        not above the other teeth, and this shows that they are not real spikes.
        """
        around = spikes + np.arange(-_FAR, _FAR + 1)[:, None]
        values = self.values.take(around, mode="wrap")
        counts = self.counts.take(around, mode="wrap")
        reach = _FAR * np.fmin.reduce(np.abs(np.diff(values, axis=0)))
        is_near = (np.abs(values - self.values[spikes]) <= reach) & ~np.isin(around, spikes)
        is_near &= self.rows.take(around, mode="wrap") == self.rows[spikes]
        return np.asarray((counts * is_near).max(0))

    def _outstanding(self, entries: Indices) -> tuple[float, ...]:
        """The values of one histogram's spikes. Many spikes of a similar height are only the steps
        of a coarse scale, so those are dropped."""
        counts = self.counts[entries]
        if len(entries) > _MOST_SPIKES:
            entries = entries[counts > _SPIKE * np.sort(counts)[-_MOST_SPIKES - 1]]
        return tuple(self.values[entries].tolist())

    def is_ordinary(self, value: float) -> Mask:
        """For each histogram, whether the value occurs about as often as its neighbours do."""
        entries = np.flatnonzero((self.values == value) & (self.counts > 1))
        is_ordinary = np.zeros(self.rows[-1] + 1, np.bool_)
        is_ordinary[self.rows[entries]] = self.counts[entries] <= _SPIKE * self.expected(entries)
        return is_ordinary

    def without(self, special: SpecialValues) -> "Histograms":
        """These histograms without the sentinel values that all the bands share."""
        kept = ~np.isin(self.values, special.sentinels)
        return Histograms(self.rows[kept], self.values[kept], self.counts[kept])

    def bits_saved(self, steps: Floats) -> float:
        """Estimate the bits per sample saved by rounding to `steps`, which has one for each
        histogram.

        It compares how often two samples are equal after rounding and before. Values that are
        already a step apart save nothing.
        """
        with np.errstate(all="ignore"):  # A step of 0 leaves the values as they are.
            step = steps[self.rows]
            cells = np.where(step > 0, np.floor(self.values / step), self.values)
        ends = np.flatnonzero(np.r_[cells[1:] != cells[:-1], True])
        merged = np.diff(self.counts.cumsum()[ends], prepend=0)  # far quicker than `reduceat`
        before, after = (float(counts @ (counts - 1)) + 1 for counts in (self.counts, merged))
        return math.log2(after / before)

    def typical_sizes(self) -> Floats:
        """For each histogram, the geometric mean of the magnitudes that are not 0."""
        weights = self.counts * (np.abs(self.values) > 0)
        logs = np.log(np.where(weights, np.abs(self.values), 1))
        sums, totals = np.add.reduceat([logs * weights, weights], self._starts, axis=1)
        return np.asarray(np.exp(sums / np.maximum(totals, 1)))

    @property
    def _starts(self) -> Indices:
        """The first entry of each histogram."""
        return np.flatnonzero(np.diff(self.rows, prepend=-1))


def with_common_values(
    colour: Pixels, special: SpecialValues, by_band: Histograms
) -> SpecialValues:
    """Add the spikes of (H, W, C) planes to their special values, as sentinel values.

    `by_band` is from `Histograms.of_bands`. A spike in the histogram of the whole cube counts in
    each band too, except in bands where that value is ordinary.
    """
    sentinels, band_sentinels = list(special.sentinels), by_band.spikes()
    whole = by_band if colour.shape[2] == 1 else Histograms.of_whole(colour, special)
    for value in whole.spikes().get(0, ()):
        is_ordinary = by_band.is_ordinary(value)
        if is_ordinary.mean() <= _FEW_BANDS:
            sentinels.append(value)
        else:
            for band in np.flatnonzero(~is_ordinary).tolist():
                band_sentinels[band] = (*band_sentinels.get(band, ()), value)
    left = {
        band: tuple(set(values).difference(sentinels)) for band, values in band_sentinels.items()
    }
    return replace(
        special,
        sentinels=tuple(sentinels),
        band_sentinels={band: values for band, values in left.items() if values},
    )
