"""Write and read the block vectors of a strip's copied cells.

Each cell has a *mode*, which can reuse the latest vector in its row or its column. A mode's context
comes from the cells to the left and above, so a whole anti-diagonal is coded at once.
"""

from collections.abc import Iterator

import numpy as np

from pcacompress.errors import damaged
from pcacompress.patch.bitstream.channel import MODE_CONTEXTS, SOURCE_CONTEXTS, Channel
from pcacompress.patch.shapes import CELL, Indices

NONE, AS_ROW, AS_COLUMN, NEW = range(4)
"""The modes: no vector, the latest one in the cell's row or in its column, or a new one."""


def diagonals(vectors: Indices) -> Iterator[tuple[Indices, Indices, Indices, Indices]]:
    """Yield each anti-diagonal's rows and columns, and the latest vector in each of those.

    A diagonal's own vectors are read only after it is yielded, so the caller can fill them in.
    """
    height, width = vectors.shape
    in_row, in_column = np.zeros(height, np.intp), np.zeros(width, np.intp)
    for diagonal in range(height + width - 1 if vectors.size else 0):
        rows = np.arange(max(0, diagonal - width + 1), min(height, diagonal + 1))
        columns = diagonal - rows
        yield rows, columns, in_row[rows], in_column[columns]
        on_diagonal = vectors[rows, columns]
        copied = np.flatnonzero(on_diagonal)
        in_row[rows[copied]] = in_column[columns[copied]] = on_diagonal[copied]


def exchange_vectors(channel: Channel, vectors: Indices, width: int) -> None:
    """Write `vectors`, or read them into zeros. `width` is the picture's, in pixels."""
    if not channel.exchange_bits(np.array([vectors.any()]))[0]:
        return
    # Each cell's state is 0 for no vector, 1 for a reused one and 2 for a new one. The grid has a
    # border above and to the left.
    states = np.zeros((vectors.shape[0] + 1, vectors.shape[1] + 1), np.uint8)
    for rows, columns, in_row, in_column in diagonals(vectors):
        to_write = vectors[rows, columns]
        places = CELL * (rows * width + columns)
        modes = np.where(to_write == in_column, AS_COLUMN, NEW)
        modes = np.where(to_write == in_row, AS_ROW, modes) * (to_write != 0)  # NONE is 0
        # The states to the left and above give 0 to 8. If both are 0 but the cell above left has a
        # vector, that gives 9.
        around = 3 * states[rows + 1, columns] + states[rows, columns + 1]
        around = np.where((around == 0) & (states[rows, columns] != 0), 9, around)
        # The neighbours give ten contexts. Ten more are for when the row and the column agree.
        contexts = MODE_CONTEXTS + around + np.uint8(10) * (in_row == in_column)
        modes = channel.exchange(contexts, modes.astype(np.int32))
        coded = in_row * (modes == AS_ROW) + in_column * (modes == AS_COLUMN)
        if len(new := np.flatnonzero(modes == NEW)):
            # A new vector is coded as the row and the column of its source.
            sources = np.concatenate(np.divmod(places[new] - to_write[new], width)).astype(np.int32)
            contexts = np.repeat(SOURCE_CONTEXTS + np.arange(2, dtype=np.uint8), len(new))
            top, left = channel.exchange(contexts, sources).astype(np.intp).reshape(2, -1)
            coded[new] = places[new] - top * width - left
        if modes.max() > NEW or coded.min() < 0 or (coded > places).any():
            raise damaged("a block copy has no source")
        vectors[rows, columns] = coded
        states[rows + 1, columns + 1] = (modes != NONE).astype(np.uint8) + (modes == NEW)
