"""The scan: code a chain of planes row by row. One loop serves both the encoder and the decoder.

For each row it predicts the values (values.py), finds the contexts (contexts.py), lists or reads
the symbols (symbols.py), and records their sizes for the contexts to come (sizes.py).
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcacompress.bounded.prediction import Numbers, contexts, sizes, symbols, values
from pcacompress.bounded.prediction.model import TOP, Model
from pcacompress.bounded.prediction.workspace import (
    Workspace,
    new_workspace,
    row_start,
    with_spare_lanes,
)
from pcacompress.entropy.ans import NO_TABLES, Tables, Words, open_stream
from pcacompress.entropy.fields import Buffer
from pcacompress.system.compiler import compiled

_MOST_EVENTS = 5
"""The most events that one sample can take: four for its symbol, and one for a flag."""


class Stream(NamedTuple):
    """Where the decoder's symbols come from, or where the encoder's go."""

    reading: bool
    words: Words
    """The stream to read, or room for the events to list."""
    states: Numbers
    """int64. For the decoder, its rANS `States`. For the encoder, how many events come before each
    plane."""
    tables: Tables
    dead_zone: float


def read_chains(
    model: Model,
    shape: tuple[int, ...],
    mask: Numbers,
    tables: Tables,
    chains: Iterable[tuple[range, Buffer]],
) -> Numbers:
    """Decode some chains, each from its own stream, into flat planes with spare lanes. The other
    planes are left unfilled."""
    flat, work = (
        with_spare_lanes(shape, model.steps.dtype)[0],
        new_workspace(shape, model.steps.dtype),
    )
    for planes, data in chains:
        words, states = open_stream(data, symbols.SPARE_WORDS)
        _scan(
            work,
            model,
            flat,
            mask,
            planes.start,
            planes.stop,
            Stream(True, words, states, tables, 0.0),
        )
    return flat


def list_events(
    model: Model,
    shape: tuple[int, ...],
    flat: Numbers,
    mask: Numbers,
    chains: Iterable[range],
    dead_zone: float = 0.0,
) -> tuple[Words, Numbers]:
    """Encode flat planes with spare lanes into rANS events, and replace the planes by what they
    decode to.

    Return the events, and a (planes + 1,) array of how many come before each plane.
    """
    count, height, width = shape
    # Room for the largest symbols that the type can meet. Only the part that is used takes memory.
    per_row = (width + width // 8 + 1) * flat.itemsize // 2
    events = np.empty(count * height * per_row + _MOST_EVENTS * width, np.uint32)
    stream = Stream(False, events, np.zeros(count + 1, np.int64), NO_TABLES, dead_zone)
    work = new_workspace(shape, flat.dtype)
    for planes in chains:
        _scan(work, model, flat, mask, planes.start, planes.stop, stream)
    return events[: stream.states[-1]], stream.states


@compiled
def _scan(
    work: Workspace,
    model: Model,
    numbers: Numbers,
    mask: Numbers,
    first: int,
    stop: int,
    stream: Stream,
) -> None:
    """Decode planes `first` to `stop` of `numbers`, or encode them and leave what they decode to.

    `numbers` and the uint8 `mask` are flat, with spare lanes. An empty mask masks nothing.
    """
    saved, words, tables = stream.states, stream.words, stream.tables
    states = (saved[0], saved[1], saved[2], saved[3]) if stream.reading else (0, 0, 0, 0)
    count = 0 if stream.reading else saved[first]
    area, row = work.height * work.width, (work.lines, work.contexts, work.width)
    contexts.start_contexts(work)
    for plane in range(first, stop):
        earlier, is_first, is_last = plane - first, plane == first, plane == stop - 1
        present, step, mixing = earlier % 2, model.steps[plane], model.mixing[plane]
        stencil = model.stencils[model.stencil_of[plane]]
        looks_left = values.has_left_taps(stencil) or len(mask) > 0
        if not is_first:
            values.mix_bases(work, numbers, plane * area, mixing, earlier, model.largest_base)
        taps = values.start_plane(work, stencil, present, is_first)
        for y in range(work.height):
            start, above = (
                plane * area + y * work.width,
                work.planes[row_start(work, present, y - 1)],
            )
            is_serial = looks_left or (y == 0 and stencil[TOP] != 0)
            values.predict_row(work, y, present, not is_first, stencil, taps, step, is_serial)
            if model.dithered:
                values.dither_row(work, start, step)
            if len(mask):
                values.hold_masked(work, y, present, mask, start)
            contexts.find_contexts(work, y, is_first, mask, start)
            if stream.reading and is_serial:
                states = symbols.read_serially(row, words, tables, states, above, step)
            elif stream.reading:
                states = symbols.read_row(row, words, tables, states)
            elif count + _MOST_EVENTS * work.width > len(words):
                raise OverflowError("a block's symbols are larger than its type allows")
            else:
                values.load_targets(work, y, not is_first, numbers, start)
                if is_serial:
                    count = symbols.list_serially(row, words, count, above, step)
                else:
                    symbols.quantise_row(work, step, stream.dead_zone)
                    count = symbols.list_row(row, words, count)
            if not is_serial:
                symbols.restore_row(work, step)
            values.keep_row(work, y, present, earlier, is_last, numbers, start)
            contexts.learn_from_row(work)
            sizes.record_row(work, y, is_first, is_last)
        if not is_last:
            sizes.record_plane(work, earlier)
        if not stream.reading:
            saved[plane + 1] = count
