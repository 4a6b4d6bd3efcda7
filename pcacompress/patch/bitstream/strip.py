"""One strip's data, and reading it back from its bytes."""

from dataclasses import dataclass

import numpy as np

from pcacompress.entropy.fields import Cursor, unfold
from pcacompress.patch.bitstream import block_vectors as repeats
from pcacompress.patch.bitstream import partition
from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.bitstream.streams import Reader, Streams, read_streams
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, CHAIN, Floats, Indices, whole_blocks
from pcacompress.patch.transform.chroma_from_luma import add_echo, echo_of
from pcacompress.patch.transform.quadtree import grow
from pcacompress.patch.transform.synthesis import synthesise

SYMBOLS_PER_SAMPLE = 4
"""More than any strip can use, counting its layout, flags, details and repeats."""


@dataclass(frozen=True)
class Strip:
    """Everything that the payload says about a strip."""

    roots: list[int]
    """Each plane's mean, in steps / WIDEST_MEAN."""
    coefficients: Coefficients
    shifts: Indices | None
    """What `repeats.paste` needs, in a drawn picture."""


def unpack_strip(
    content: bytes, shape: tuple[int, int, int], model: Model
) -> tuple[list[int], Streams]:
    """The roots and the streams. `shape` is the strip's (rows, columns, planes), unpadded."""
    cursor, (rows, columns, planes) = Cursor(content, "a strip"), shape
    roots = [unfold(cursor.varint()) for _ in range(planes)]
    samples = whole_blocks(rows) * whole_blocks(columns) * planes
    return roots, read_streams(cursor, SYMBOLS_PER_SAMPLE * samples, model)


def read_strip(content: bytes, shape: tuple[int, int, int], frame: Frame, model: Model) -> Strip:
    """Undo `plan.write_strip`."""
    roots, streams = unpack_strip(content, shape, model)
    reader, planes = Reader(streams, model), len(roots)
    rows, columns = whole_blocks(shape[0]), whole_blocks(shape[1])
    shifts = None
    if frame.drawn:
        shifts = repeats.no_shifts(*shape[:2])
        repeats.exchange_shifts(reader, shifts, shape[1])
    offsets = partition.exchange_offsets(reader, np.zeros(rows * columns // BLOCK**2, np.intp))
    labels = partition.blank_labels(rows, columns)
    partition.exchange_labels(reader, labels, model)
    coefficients = Coefficients(grow(labels, model), offsets, frame.fineness, planes, model)
    for plane in range(planes):
        coefficients.exchange(plane, reader)
    reader.finish()
    return Strip(roots, coefficients, shifts)


def blocks_of(strip: Strip) -> list[Floats]:
    """For each plane, (block rows, block columns, BLOCK, BLOCK) pixels in steps, still lapped.

    The strip's levels are used up.
    """
    found = strip.coefficients
    tree, (first, *later) = found.tree, found.levels
    if later:
        echo = echo_of(first, tree)
        for slots in later:
            add_echo(slots, echo, slots.take(tree.starts[:-1]))
    chains = found.levels.reshape(len(found.levels), -1, CHAIN)
    steps = partition.unit_steps(tree, found.offsets).take(tree.owners)
    scaled = np.flatnonzero(steps != 1)
    chains[:, scaled] *= steps[scaled, None]
    return [
        synthesise(slots, root, tree, found.model).reshape(*tree.labels[0].shape, BLOCK, BLOCK)
        for slots, root in zip(found.levels, strip.roots, strict=True)
    ]
