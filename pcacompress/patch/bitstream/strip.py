"""Write one strip to bytes, and read it back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pcacompress.entropy.fields import Cursor, unzigzag, varint, zigzag
from pcacompress.errors import damaged
from pcacompress.patch.bitstream.block_vectors import exchange_vectors
from pcacompress.patch.bitstream.channel import DELTA_CONTEXT, Channel
from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.header import PayloadHeader, Shape
from pcacompress.patch.bitstream.partition import blank_labels, exchange_labels
from pcacompress.patch.bitstream.streams import Reader, Streams, Writer, read_streams
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import Bytes, Indices, whole_blocks
from pcacompress.patch.transform.block_copy import no_vectors
from pcacompress.patch.transform.levels import Levels
from pcacompress.patch.transform.quadtree import Labels, Tree, grow
from pcacompress.patch.transform.steps import LARGEST_DELTA

SYMBOLS_PER_SAMPLE = 4
"""A bound on a strip's symbols for each sample, including its partition, flags and vectors."""


@dataclass(frozen=True)
class Strip:
    """Everything that the payload says about a strip."""

    width: int
    """In pixels, without the padding."""
    roots: list[int]
    """Each plane's mean, in units of a step divided by WIDEST_MEAN."""
    tree: Tree
    step_deltas: Indices
    ends: Bytes
    """(planes, units) ends of block."""
    levels: list[Levels]
    vectors: Indices | None
    """The block vectors, if the model has block copy."""
    model: Model

    @classmethod
    def of(
        cls, width: int, roots: list[int], coefficients: Coefficients, vectors: Indices | None
    ) -> "Strip":
        """A strip that shares the ends and levels of `coefficients`, which fill up when coded."""
        side_info = coefficients.tree, coefficients.step_deltas, coefficients.ends
        return cls(width, roots, *side_info, coefficients.levels, vectors, coefficients.model)


def write_strip(strip: Strip, exchange_plane: Callable[[Channel], None]) -> bytes:
    """Write a strip. Each call of `exchange_plane` must quantise and write its next plane.

    The planes cannot be quantised in advance, because each is quantised in the contexts that result
    from coding the earlier ones.
    """
    writer = Writer()
    labels = strip.tree.labels
    model = strip.model
    _exchange_side_info(writer, strip.vectors, strip.width, strip.step_deltas, labels, model)
    for _ in strip.roots:  # there is one for each plane
        exchange_plane(writer)
    return b"".join(varint(zigzag(root)) for root in strip.roots) + writer.finish(model)


def read_strip(content: bytes, shape: Shape, header: PayloadHeader) -> Strip:
    """Undo `write_strip`."""
    model = header.model
    rows, columns, planes = shape
    roots, streams = unpack_strip(content, shape, model)
    reader = Reader(streams, model)
    vectors = no_vectors(rows, columns) if model.block_copy else None
    labels = blank_labels(whole_blocks(rows), whole_blocks(columns))
    step_deltas = np.zeros(labels[0].size, np.intp)
    _exchange_side_info(reader, vectors, columns, step_deltas, labels, model)
    coefficients = Coefficients(
        grow(labels, model), step_deltas, header.step_exponent, planes, model
    )
    for _ in roots:
        coefficients.exchange(reader)  # reads the next plane
    reader.finish()
    return Strip.of(columns, roots, coefficients, vectors)


def unpack_strip(content: bytes, shape: Shape, model: Model) -> tuple[list[int], Streams]:
    """Read a strip's roots and decompress its streams, without interpreting their symbols."""
    cursor = Cursor(content, "a strip")
    rows, columns, planes = shape
    roots = [unzigzag(cursor.varint()) for _ in range(planes)]
    samples = whole_blocks(rows) * whole_blocks(columns) * planes
    return roots, read_streams(cursor, SYMBOLS_PER_SAMPLE * samples, model)


def exchange_step_deltas(channel: Channel, step_deltas: Indices) -> None:
    """Write (blocks,) step deltas, or read them in place, each as a change from the last."""
    contexts = np.full(len(step_deltas), DELTA_CONTEXT, np.uint8)
    changes = channel.exchange(contexts, zigzag(np.diff(step_deltas, prepend=0)).astype(np.int32))
    step_deltas[:] = np.cumsum(unzigzag(changes), dtype=np.intp)
    if np.abs(step_deltas).max() > LARGEST_DELTA:
        raise damaged("a step is out of range")


def _exchange_side_info(
    channel: Channel,
    vectors: Indices | None,
    width: int,
    step_deltas: Indices,
    labels: tuple[Labels, ...],
    model: Model,
) -> None:
    """Write or read everything that comes before the levels. A reader fills the arrays in."""
    if vectors is not None:
        exchange_vectors(channel, vectors, width)
    exchange_step_deltas(channel, step_deltas)
    exchange_labels(channel, labels, model)
