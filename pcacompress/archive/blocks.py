"""Decoding and measuring a payload that is cut into blocks, a few of them in memory at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from pcacompress.entropy.fields import Buffer
from pcacompress.images.picture import Picture
from pcacompress.images.reference import left_out
from pcacompress.samples.holes import Window
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.metrics import Distortion, distortion, ignoring
from pcacompress.system.progress import Progress
from pcacompress.system.threads import map_threads

Block = tuple[Window, Buffer]
BlockDecoder = Callable[[Window, Buffer], Pixels]
"""Gives a block's (bands, height, width) samples."""


def assemble(
    blocks: Sequence[Block],
    decode: BlockDecoder,
    layout: Layout,
    band: int | None,
    progress: Progress,
) -> Pixels:
    """The (H, W, C) planes, or the (H, W, 1) of one band from only the blocks that hold it."""
    colour = layout.empty() if band is None else np.empty((*layout.shape[:2], 1), layout.dtype)

    def place(block: Block) -> None:
        (rows, columns, bands), samples = block[0], decode(*block).transpose(1, 2, 0)
        if band is None:
            colour[rows, columns, bands] = samples
        else:
            colour[rows, columns, 0] = samples[..., band - bands.start]

    needed = [b for b in blocks if band is None or b[0][2].start <= band < b[0][2].stop]
    map_threads(place, needed, progress)
    return colour


def measure_blocks(blocks: Sequence[Block], decode: BlockDecoder, picture: Picture) -> Distortion:
    """How far the decoded blocks are from the picture, whose holes do not count."""

    def measure(block: Block) -> Distortion:
        original = ignoring(picture.colour[block[0]], left_out(picture, block[0]))
        return distortion(original, decode(*block).transpose(1, 2, 0))

    return Distortion.total(map_threads(measure, blocks))
