"""Join the blocks of a payload and split them again, and decode them side by side into one
array."""

from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np

from pcacompress.archive.tiling import MOST_BLOCK_BANDS, Tiling
from pcacompress.entropy.fields import Buffer, Cursor, varint, with_lengths
from pcacompress.errors import damaged
from pcacompress.metrics.error import Distortion, distortion, ignoring
from pcacompress.picture import Picture
from pcacompress.picture.reference import left_out
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.special import Window
from pcacompress.system.progress import Progress
from pcacompress.system.threads import map_threads

_MOST_SAMPLES = 1 << 23

Block = tuple[Window, Buffer]
BlockDecoder = Callable[[Window, Buffer, range | None], Pixels]
"""A function that returns a block's (bands, height, width) samples, or only a run of its bands."""


def join_blocks(tiling: Tiling, blocks: Sequence[bytes]) -> list[bytes]:
    """The parts of a payload: the tiling, and then each block with its length in front."""
    runs = [(size, len(list(run))) for size, run in groupby(tiling.groups)]
    numbers = tiling.rows, tiling.columns, *(number for run in runs for number in run)
    return [*map(varint, numbers), *with_lengths(blocks)]


def split_blocks(cursor: Cursor, layout: Layout, most_bands: int = MOST_BLOCK_BANDS) -> list[Block]:
    """Undo `join_blocks`: each block's place and bytes."""
    rows, columns, groups, left = cursor.varint(), cursor.varint(), [], layout.channels
    while left:
        size, count = cursor.varint(), cursor.varint()
        if not 0 < size * count <= left or size > most_bands:
            raise damaged("its groups of bands are impossible")
        groups += [size] * count
        left -= size * count
    if not 0 < rows * columns * max(groups) <= _MOST_SAMPLES:
        raise damaged("its blocks have an impossible size")
    windows = Tiling(tuple(groups), rows, columns).windows(layout)
    return [(window, cursor.view(cursor.varint())) for window in windows]


def assemble(
    blocks: Sequence[Block],
    decode: BlockDecoder,
    layout: Layout,
    band: int | None,
    progress: Progress,
) -> Pixels:
    """Decode the blocks into (H, W, C) planes. With `band`, decode only that one, as (H, W, 1)."""
    colour = layout.empty() if band is None else np.empty((*layout.shape[:2], 1), layout.dtype)

    def place(block: Block) -> None:
        (rows, columns, bands), data = block
        if band is None:
            colour[rows, columns, bands] = decode(block[0], data, None).transpose(1, 2, 0)
        else:
            index = band - bands.start
            colour[rows, columns, 0] = decode(block[0], data, range(index, index + 1))[0]

    needed = [b for b in blocks if band is None or b[0][2].start <= band < b[0][2].stop]
    map_threads(place, needed, progress)
    return colour


def measure_blocks(blocks: Sequence[Block], decode: BlockDecoder, picture: Picture) -> Distortion:
    """How far the decoded blocks are from the picture. Its special values do not count."""

    def measure(block: Block) -> Distortion:
        original = ignoring(picture.colour[block[0]], left_out(picture, block[0]))
        return distortion(original, decode(*block, None).transpose(1, 2, 0))

    return Distortion.total(map_threads(measure, blocks))
