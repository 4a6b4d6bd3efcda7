"""Write and read the palette index of every pixel, for pictures with areas of flat colour.

A small network estimates the probability of each flag below, for the entropy coder.

A pixel's *template* is a fixed set of nearby pixels that come before it. The pixel usually has the
same index as the one to its left. Where its nearest neighbours disagree, a flag says whether it
instead has the *other* index: the first in its template that differs from the left one. A pixel
that has neither is listed as an *exception*.

To decode many pixels at once, the map is sheared: each row is shifted along from the one above.
A *line* is one column of the sheared map, and so a slanting line in the picture. It depends only
on the lines before it. A reader fills in one line at a time. A writer knows them all, and so takes
many at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcacompress.errors import damaged
from pcacompress.patch.bitstream.channel import SOURCE_CONTEXTS, Channel, exchange_flags
from pcacompress.patch.bitstream.contexts import windows
from pcacompress.patch.models.network import Network
from pcacompress.patch.shapes import Bytes, Floats, Indices, Mask
from pcacompress.system.threads import strips

SHEARED_ROWS, SHEAR = 128, 7
"""Rows are sheared in groups of SHEARED_ROWS. Each lags SHEAR columns behind the one above."""
_NEAR = [(0, -1), (-1, 0), (-1, 1), (-1, -1), *((-1, right) for right in range(2, SHEAR))]
_FAR = [(0, -left) for left in range(2, 7)] + [(-1, -left) for left in range(2, 7)]
_FAR += [
    (-up, right) for up, reach in ((2, 6), (3, 3), (4, 2)) for right in range(-reach, reach + 1)
]
TEMPLATE = np.array(_NEAR + _FAR)
"""The template's (row, column) offsets. A pixel has no flag if those in _NEAR all agree."""
_ABOVE = -TEMPLATE[:, 0].min()  # how many rows up the template reaches
_BEFORE = -(TEMPLATE @ [SHEAR, 1]).min()  # how many lines back it reaches, once sheared
# The exceptions borrow the two entropy contexts of a block copy's source.
_GAP_CONTEXT, _INDEX_CONTEXT = SOURCE_CONTEXTS, SOURCE_CONTEXTS + 1


@dataclass(frozen=True)
class FlaggedPixels:
    """The n pixels that have a flag, which chooses between their `usual` and their `other`
    index."""

    places: Indices
    alike: Floats
    """(n, len(TEMPLATE)) 1 where the template has the usual index, and else 0."""
    usual: Bytes
    other: Bytes


class ShearedMap:
    """A sheared index map, stored flat, line after line.

    A line has one *lane* for each row of the picture, and blank lanes between the groups of rows.
    Places outside the picture hold 0. `is_open` marks the pixels that are not exceptions.
    """

    def __init__(self, height: int, width: int) -> None:
        rows = np.arange(height)
        lane_of_row = rows + _ABOVE * (1 + rows // SHEARED_ROWS)  # blank lanes precede each group
        lags = SHEAR * (rows % SHEARED_ROWS)
        self.lanes = int(lane_of_row[-1]) + 1
        self._width = width
        self._starts = (_BEFORE + 1 + lags) * self.lanes + lane_of_row  # of each row's first pixel
        self._offsets = TEMPLATE @ [SHEAR * self.lanes + 1, self.lanes]
        self.lines = range(_BEFORE + 1, _BEFORE + 1 + width + lags.max())
        self.indices = np.zeros(self.lines.stop * self.lanes, np.uint8)
        self.is_open = np.zeros(len(self.indices), np.bool_)
        self._rows(self.is_open)[self._starts] = True

    @classmethod
    def of(cls, indices: Bytes) -> "ShearedMap":
        sheared = cls(*indices.shape)
        sheared._rows(sheared.indices)[sheared._starts] = indices
        return sheared

    def _rows(self, flat: Bytes | Mask) -> Bytes:
        """A view whose row i is the picture's row that begins at place i."""
        shape = len(flat) - (self._width - 1) * self.lanes, self._width
        return np.ndarray(shape, flat.dtype, buffer=flat, strides=(1, self.lanes))  # 1-byte items

    def upright(self, flat: Bytes | Mask) -> Bytes:
        """Undo the shear of an array that is laid out like `indices`, which gives (H, W)."""
        return np.asarray(self._rows(flat)[self._starts])

    def places(self, in_reading_order: Indices) -> Indices:
        """Convert flat positions in the picture to places in the sheared map."""
        rows, columns = np.divmod(in_reading_order, self._width)
        return np.asarray(self._starts[rows] + columns * self.lanes)

    def runs(self, size: int) -> Iterator[slice]:
        """Yield the map in slices of whole lines, each with about `size` places."""
        for part in strips(len(self.lines), self.lanes, size):
            lines = self.lines[part]
            yield slice(lines.start * self.lanes, lines.stop * self.lanes)

    def choices(self, run: slice) -> tuple[Bytes, FlaggedPixels]:
        """The usual index of every place in a run of lines,
        and the pixels there that have a flag."""
        seen = windows(self.indices, run.stop - run.start)
        near = seen[run.start + self._offsets[: len(_NEAR)]]
        neighbours_disagree = (near[1:] != near[0]).any(axis=0)
        places = run.start + np.flatnonzero(neighbours_disagree & self.is_open[run])
        template = self.indices.take(places[:, None] + self._offsets)
        alike = template == template[:, :1]
        other = template[np.arange(len(places)), alike.argmin(1)]
        return near[0], FlaggedPixels(places, alike.astype(np.float32), template[:, 0], other)

    def close_exceptions(self) -> Indices:
        """Find the exceptions in a complete map, and take them out of `is_open`.

        Returns their flat positions in the picture.
        """
        is_exception = np.zeros_like(self.is_open)
        for run in self.runs(1 << 17):
            usual, flagged = self.choices(run)
            is_exception[run] = (self.indices[run] != usual) & self.is_open[run]
            is_exception[flagged.places] &= self.indices[flagged.places] != flagged.other
        self.is_open &= ~is_exception
        return np.flatnonzero(self.upright(is_exception))


def write_indices(channel: Channel, indices: Bytes, network: Network) -> int:
    """Write an (H, W) map. Returns how many exceptions it has, which a reader must be told."""
    sheared = ShearedMap.of(indices)
    positions = sheared.close_exceptions()
    _exchange_exceptions(channel, positions, indices.take(positions))
    for run in sheared.runs(1 << 17):
        _, flagged = sheared.choices(run)
        exchange_flags(
            channel, network(flagged.alike)[:, 0], sheared.indices[flagged.places] != flagged.usual
        )
    return len(positions)


def read_indices(
    channel: Channel, height: int, width: int, exceptions: int, colours: int, network: Network
) -> Bytes:
    """Undo `write_indices`."""
    sheared = ShearedMap(height, width)
    blank = np.zeros(exceptions, np.uint8)
    # A reading channel ignores the values that it is given, so these only say how many to read.
    positions, exception_indices = _exchange_exceptions(channel, np.arange(exceptions), blank)
    if exceptions and (positions[-1] >= height * width or exception_indices.max() >= colours):
        raise damaged("its palette layer is out of range")
    places = sheared.places(positions)
    sheared.indices[places] = exception_indices
    sheared.is_open[places] = False
    for run in sheared.runs(1):  # one line at a time
        usual, flagged = sheared.choices(run)
        np.copyto(sheared.indices[run], usual, where=sheared.is_open[run])
        if len(flagged.places):
            differs = exchange_flags(
                channel, network(flagged.alike)[:, 0], np.zeros(len(flagged.places), np.bool_)
            )
            sheared.indices[flagged.places[differs]] = flagged.other[differs]
    return sheared.upright(sheared.indices)


def _exchange_exceptions(
    channel: Channel, positions: Indices, indices: Bytes
) -> tuple[Indices, Indices]:
    """Write or read the exceptions: the gaps between their rising positions, then their indices."""
    symbols = np.concatenate([np.diff(positions, prepend=-1) - 1, indices]).astype(np.int32)
    contexts = np.array([_GAP_CONTEXT, _INDEX_CONTEXT], np.uint8).repeat(len(positions))
    gaps, coded_indices = channel.exchange(contexts, symbols).astype(np.intp).reshape(2, -1)
    return np.cumsum(gaps + 1) - 1, coded_indices
