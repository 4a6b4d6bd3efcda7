"""Cut a picture or a cube into blocks that are coded separately, which bounds the memory that they
need."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.places import draw_places
from pcacompress.samples.special import SpecialValues, Window

BLOCK_BANDS, MOST_BLOCK_BANDS = 256, 512
"""How many bands a block usually has at most, and how many the bounded payload allows."""
FOLD = 64
"""A block of a single row codes better if its width is a multiple of this, as it can then be folded
into rows."""
_BLOCK_SAMPLES, _BLOCK_PIXELS, _SHARED_FROM = 6_000_000, 1 << 20, 1 << 19
_SHORT_ROW = 128
_ALONE_FROM = 128 * 128
"""Unrelated bands go in separate blocks from this many pixels on. Smaller ones stay together, to
share their tables."""
_PROBED_PIXELS, _PROBED_BANDS, _PROBED_REACH = 1024, 64, 8
_RELATED = 0.025
"""Bands are related if the most similar nearby band explains, on average, this share of a band's
detail."""


@dataclass(frozen=True)
class Tiling:
    """How a cube is cut: into groups of so many bands, and each group into tiles of `rows` by
    `columns`."""

    groups: tuple[int, ...]
    rows: int
    columns: int

    @classmethod
    def of(cls, layout: Layout, groups: Sequence[int]) -> "Tiling":
        """Nearly equal and nearly square tiles. A large grey picture gets at least two, for two
        cores."""
        area = min(_BLOCK_PIXELS, _BLOCK_SAMPLES // max(groups))
        if layout.channels == 1 and layout.height * layout.width >= _SHARED_FROM:
            area = min(area, (layout.height + 1) // 2 * layout.width)
        down, across = _cuts(layout, area)
        if down > 1 and down * across % 2:  # Two cores share an even number better.
            down += 1
        return cls(tuple(groups), math.ceil(layout.height / down), math.ceil(layout.width / across))

    @classmethod
    def in_pairs(cls, layout: Layout, groups: Sequence[int], least: int) -> "Tiling":
        """Like `of`, with smaller tiles. If there are few blocks and `least` samples in all, their
        number is made even, for two cores.

        The extra cut runs the shorter way, unless that would leave short rows.
        """
        height, width, _ = layout.shape
        down, across = _cuts(layout, min(_BLOCK_PIXELS, _BLOCK_SAMPLES * 2 // 3 // max(groups)))
        if down * across * len(groups) in (1, 3, 5, 7) and math.prod(layout.shape) >= least:
            is_wide = width // across >= max(1.4 * height / down, _SHORT_ROW * 2)
            down, across = (down, across + 1) if is_wide else (down + 1, across)
        rows, columns = math.ceil(height / down), math.ceil(width / across)
        if height == 1 and columns > FOLD**2:  # The few samples that are left over go alone.
            columns -= columns % FOLD
        return cls(tuple(groups), rows, columns)

    def windows(self, layout: Layout) -> Iterator[Window]:
        """The place of each block: group by group, and in reading order within each group."""
        for first, last in pairwise(accumulate(self.groups, initial=0)):
            for top in range(0, layout.height, self.rows):
                for left in range(0, layout.width, self.columns):
                    bottom = min(top + self.rows, layout.height)
                    right = min(left + self.columns, layout.width)
                    yield slice(top, bottom), slice(left, right), slice(first, last)


def _cuts(layout: Layout, area: int) -> tuple[int, int]:
    """How many tiles of at most this area there are down and across."""
    widest = max(2 * math.isqrt(area), area // layout.height)
    across = math.ceil(layout.width / widest)
    tallest = max(area // math.ceil(layout.width / across), 1)
    return math.ceil(layout.height / tallest), across


def window_shape(window: Window) -> tuple[int, int, int]:
    """(bands, height, width) of one of `Tiling.windows`."""
    height, width, bands = (part.stop - part.start for part in window)
    return bands, height, width


def band_groups(
    colour: Pixels, special: SpecialValues, runs: Sequence[int], most: int = BLOCK_BANDS
) -> list[int]:
    """How many bands of (H, W, C) planes go in each group, up to `most`.

    No group spans two of the `runs` of bands. Bands that are unrelated go one to a group.
    """
    height, width, bands = colour.shape
    if bands > 1 and height * width >= _ALONE_FROM and not _are_related(colour, special):
        return [1] * bands
    # A long run is cut into an even number of groups, so that two cores can share them.
    counts = [1 if run <= BLOCK_BANDS else 2 * math.ceil(run / (2 * most)) for run in runs]
    parts = map(np.array_split, map(np.arange, runs), counts)
    return [len(part) for run in parts for part in run]


def _are_related(colour: Pixels, special: SpecialValues) -> bool:
    """Whether neighbouring bands tend to rise and fall together from pixel to pixel."""
    rows, columns = draw_places(colour.shape[:2], _PROBED_PIXELS)
    first = max(colour.shape[2] - _PROBED_BANDS, 0) // 2
    bands = colour[..., first : first + _PROBED_BANDS]
    apart = min(2, *colour.shape[:2])
    here, there = bands[rows, columns], bands[rows - apart, columns - apart]
    with np.errstate(invalid="ignore"):
        signs = (here > there).astype(np.float32) - (here < there)
    signs[special.among(here) | special.among(there)] = 0
    overlap = signs.T @ signs
    shares = np.square(overlap) / (np.outer(overlap.diagonal(), overlap.diagonal()) + 1)
    near = np.triu(np.tril(shares, _PROBED_REACH), 1)
    return bool((near + near.T).max(1).mean() > _RELATED)
