"""Cutting a picture or a cube into blocks that are coded one by one, in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from pcacompress.samples.holes import Holes, Window
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.ranges import draw_places

BLOCK_BANDS = 256
_BLOCK_SAMPLES, _BLOCK_PIXELS, _SHARED_FROM = 6_000_000, 1 << 20, 1 << 19
_ALONE_FROM = 128 * 128
"""Smaller planes stay together even if unrelated, to share their histograms."""
_PROBED_PIXELS, _PROBED_BANDS, _PROBED_REACH = 1024, 64, 8
_RELATED = 0.025
"""The share of its detail that a band's likeliest neighbour must explain, on average."""


@dataclass(frozen=True)
class Tiling:
    """Each group of bands is cut into tiles of `rows` by `columns`."""

    groups: tuple[int, ...]
    rows: int
    columns: int

    @classmethod
    def of(cls, layout: Layout, groups: Sequence[int]) -> "Tiling":
        """Nearly equal and nearly square tiles, and at least two where two cores would pay."""
        height, width, bands = layout.height, layout.width, max(groups)
        area = min(_BLOCK_PIXELS, _BLOCK_SAMPLES // bands)
        if layout.channels == 1 and height * width >= _SHARED_FROM:
            area = min(area, (height + 1) // 2 * width)
        across = -(-width // max(2 * math.isqrt(area), area // height))
        columns = -(-width // across)
        down = -(-height // max(area // columns, 1))
        down += down > 1 and down * across % 2
        return cls(tuple(groups), -(-height // down), columns)

    def windows(self, layout: Layout) -> Iterator[Window]:
        """Group by group, and in reading order within each."""
        for first, last in pairwise(accumulate(self.groups, initial=0)):
            for top in range(0, layout.height, self.rows):
                for left in range(0, layout.width, self.columns):
                    bottom = min(top + self.rows, layout.height)
                    right = min(left + self.columns, layout.width)
                    yield slice(top, bottom), slice(left, right), slice(first, last)


def window_shape(window: Window) -> tuple[int, int, int]:
    """(bands, height, width) of one of `Tiling.windows`."""
    height, width, bands = (part.stop - part.start for part in window)
    return bands, height, width


def band_groups(colour: Pixels, holes: Holes, runs: Sequence[int]) -> list[int]:
    """How many bands of (H, W, C) planes go in each group. None spans two of the `runs`."""
    height, width, bands = colour.shape
    alone = bands > 1 and height * width >= _ALONE_FROM and not _are_related(colour, holes)
    parts = (np.array_split(range(run), run if alone else -(-run // BLOCK_BANDS)) for run in runs)
    return [len(part) for run in parts for part in run]


def _are_related(colour: Pixels, holes: Holes) -> bool:
    """Whether bands rise and fall between nearby pixels as their neighbours do."""
    rows, columns = draw_places(colour.shape[:2], _PROBED_PIXELS)
    first = max(colour.shape[2] - _PROBED_BANDS, 0) // 2
    bands = colour[..., first : first + _PROBED_BANDS]
    apart = min(2, *colour.shape[:2])
    here, there = bands[rows, columns], bands[rows - apart, columns - apart]
    with np.errstate(invalid="ignore"):
        signs = (here > there).astype(np.float32) - (here < there)
    signs[holes.among(here) | holes.among(there)] = 0
    overlap = signs.T @ signs
    shares = np.square(overlap) / (np.outer(overlap.diagonal(), overlap.diagonal()) + 1)
    near = np.triu(np.tril(shares, _PROBED_REACH), 1)
    return bool((near + near.T).max(1).mean() > _RELATED)
