"""Cells of a drawn picture that repeat earlier pixels exactly, as letters and rules do.

Such a cell has a *shift*: how many pixels back, in reading order, its source lies. The planes
hold a plain background there, and the decoder pastes the source over it last of all.
"""

from collections.abc import Iterator

import numpy as np

from pcacompress.errors import damaged
from pcacompress.patch.bitstream.streams import REPEAT_CONTEXTS, SOURCE_CONTEXTS, Channel
from pcacompress.patch.shapes import CELL, Indices
from pcacompress.samples.layout import Pixels

NONE, AS_ROW, AS_COLUMN, NEW = range(4)
"""A cell has no shift, the latest one in its row or in its column, or a new one."""


def no_shifts(height: int, width: int) -> Indices:
    """One zero for each whole cell."""
    return np.zeros((height // CELL, width // CELL), np.intp)


def diagonals(shifts: Indices) -> Iterator[tuple[Indices, Indices, Indices, Indices]]:
    """Yield each anti-diagonal's rows and columns, and the latest shifts in them.

    Its own shifts are looked at only afterwards, so the caller can fill them in.
    """
    height, width = shifts.shape
    in_row, in_column = np.zeros(height, np.intp), np.zeros(width, np.intp)
    for diagonal in range(height + width - 1 if shifts.size else 0):
        rows = np.arange(max(0, diagonal - width + 1), min(height, diagonal + 1))
        columns = diagonal - rows
        yield rows, columns, in_row[rows], in_column[columns]
        found = shifts[rows, columns]
        some = np.flatnonzero(found)
        in_row[rows[some]] = in_column[columns[some]] = found[some]


def exchange_shifts(channel: Channel, shifts: Indices, width: int) -> None:
    """Write `shifts`, or read them into zeros. `width` is the picture's, in pixels."""
    if not channel.exchange_bits(np.array([shifts.any()]))[0]:
        return
    # For each cell, with a border above and to the left: none, an old shift, or a new one.
    states = np.zeros((shifts.shape[0] + 1, shifts.shape[1] + 1), np.uint8)
    for rows, columns, in_row, in_column in diagonals(shifts):
        given, places = shifts[rows, columns], CELL * (rows * width + columns)
        modes = np.where(given == in_column, AS_COLUMN, NEW)
        modes = np.where(given == in_row, AS_ROW, modes) * (given != 0)
        around = 3 * states[rows + 1, columns] + states[rows, columns + 1]
        around = np.where((around == 0) & (states[rows, columns] != 0), 9, around)
        contexts = REPEAT_CONTEXTS + around + np.uint8(10) * (in_row == in_column)
        modes = channel.exchange(contexts, modes.astype(np.int32))
        found = in_row * (modes == AS_ROW) + in_column * (modes == AS_COLUMN)
        if len(new := np.flatnonzero(modes == NEW)):
            sources = np.concatenate(np.divmod(places[new] - given[new], width)).astype(np.int32)
            contexts = np.repeat(SOURCE_CONTEXTS + np.arange(2, dtype=np.uint8), len(new))
            top, left = channel.exchange(contexts, sources).astype(np.intp).reshape(2, -1)
            found[new] = places[new] - top * width - left
        if modes.max() > NEW or found.min() < 0 or (found > places).any():
            raise damaged("a repeat has no source")
        shifts[rows, columns] = found
        states[rows + 1, columns + 1] = (modes != NONE).astype(np.uint8) + (modes == NEW)


def origins(shifts: Indices, height: int, width: int) -> tuple[Indices, Indices]:
    """The flat places of all pasted pixels, and of the unpasted pixels that they lead back to."""
    rows, columns = np.nonzero(shifts)
    inside = (width * np.arange(CELL)[:, None] + np.arange(CELL)).ravel()
    places = ((CELL * (rows * width + columns))[:, None] + inside).ravel()
    source = np.arange(height * width)
    source[places] -= shifts[rows, columns].repeat(CELL * CELL)
    # Every source lies earlier, so following them ends; each round doubles the distance.
    moving = places
    while len(moving):
        before = source.take(moving)
        source[moving] = after = source.take(before)
        moving = moving[after != before]
    return places, source.take(places)


def paste(pixels: Pixels, shifts: Indices) -> None:
    """Fill in the repeated cells of one strip's (H, W, C) pixels."""
    height, width = pixels.shape[:2]
    if shifts.any():
        places, sources = origins(shifts, height, width)
        pixels[np.divmod(places, width)] = pixels[np.divmod(sources, width)]
