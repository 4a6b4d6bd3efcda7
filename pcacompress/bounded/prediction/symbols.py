"""Turn a row's residuals into symbols and list them, or read the symbols and rebuild the residuals.

A residual is its rounded prediction plus a whole number of steps, and that number is its *symbol*.
Symbols go in groups of 16. Where a group is expected to be all zeros, a single flag says whether it
is.
"""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.contexts import LAST_CONTEXT
from pcacompress.bounded.prediction.workspace import (
    EXPECTED,
    LEFT_WEIGHTS,
    MARGIN,
    PARTIAL,
    SYMBOLS,
    TARGETS,
    Workspace,
)
from pcacompress.entropy.ans import States, Tables, Words, add_event, keep_within, read_number
from pcacompress.system.compiler import Scalar, inlined, not_inlined
from pcacompress.system.instructions import rarely
from pcacompress.system.lanes import (
    LANES,
    highest_of_16,
    load,
    maximum,
    minimum,
    rint,
    store,
    total,
    where,
)

Row = tuple[Numbers, Numbers, int]
"""A workspace's lines, contexts and width. The loops that go sample by sample need only these."""

_GROUP = 16
SPARE_WORDS = 4 * (_GROUP + 2)
"""A group reads fewer words than this, even from a damaged stream."""
_QUIET = 24
"""A group has a flag if all its contexts are below this."""
_FLAGGED = LAST_CONTEXT + 1
"""Added to the contexts of a group whose flag says that it is not all zeros."""
_FLAGS = _FLAGGED + _QUIET


@inlined
def quantise_row(work: Workspace, step: float, dead_zone: float) -> None:
    """Choose the symbols of a row that has no left taps. A dead zone rounds them towards zero,
    and more so where zeros are expected."""
    lines = work.lines
    for x in range(0, work.width, LANES):
        column = MARGIN + x
        steps = (load(lines, (TARGETS, column)) - rint(load(lines, (PARTIAL, column)))) / step
        if dead_zone:
            pull = dead_zone / (load(lines, (EXPECTED, column)) * 2 + 1)
            steps -= minimum(maximum(steps, 0 - pull), pull)
        store(lines, (SYMBOLS, column), where(load(work.contexts, x), rint(steps), 0))


@inlined
def restore_row(work: Workspace, step: float) -> None:
    """Turn PARTIAL into the residuals of a row that has no left taps."""
    for x in range(0, work.width, LANES):
        moved = load(work.lines, (SYMBOLS, MARGIN + x)) * step
        store(
            work.lines, (PARTIAL, MARGIN + x), rint(load(work.lines, (PARTIAL, MARGIN + x))) + moved
        )


@inlined
def _far_taps(lines: Numbers, column: Scalar, second: float, third: float) -> Scalar:
    """A sample's prediction from all its taps but the nearest one on the left."""
    far = lines[PARTIAL, column] + lines[LEFT_WEIGHTS + 2, column] * third
    return far + lines[LEFT_WEIGHTS + 1, column] * second


@inlined
def _flag_context(contexts: Numbers, start: int) -> int:
    """The context of the flag for the group at `start`, or 0 if that group has no flag."""
    highest = highest_of_16(load(contexts, start))
    return _FLAGS + highest if highest < _QUIET else 0


@not_inlined
def list_row(row: Row, events: Words, count: int) -> int:
    """Add a row's symbols to `count` events, and return the new count."""
    lines, contexts, width = row
    for start in range(0, width, _GROUP):
        stop, flag, offset = min(start + _GROUP, width), _flag_context(contexts, start), 0
        if flag:
            sizes = where(_GROUP, abs(load(lines, (SYMBOLS, MARGIN + start))), 0)
            others = int(total(sizes) > 0)
            count = add_event(events, count, flag, others)
            stop, offset = stop if others else start, _FLAGGED
        for x in range(start, stop):
            symbol = np.int64(lines[SYMBOLS, np.uint64(MARGIN + x)])
            count = add_event(events, count, offset + contexts[np.uint64(x)], symbol)
    return count


@not_inlined
def list_serially(row: Row, events: Words, count: int, above: float, step: float) -> int:
    """Like `list_row`, for a row with left taps. Its symbols and residuals are found on the way.

    Each sample must wait for the one before, and the processor can list that one meanwhile.
    """
    lines, contexts, width = row
    first = second = third = above
    inverse = step / (step * step)
    for start in range(0, width, _GROUP):
        flag, flag_place, others = _flag_context(contexts, start), count, 0
        count, offset = (count + 1, _FLAGGED) if flag else (count, 0)
        for x in range(start, min(start + _GROUP, width)):
            column, context = np.uint64(MARGIN + x), contexts[np.uint64(x)]
            far, weight = _far_taps(lines, column, second, third), lines[LEFT_WEIGHTS, column]
            prediction, target = np.rint(far + weight * first), lines[TARGETS, column]
            # This guess does not wait for the prediction, and is nearly always right.
            symbol = np.rint((target - far) * inverse - weight * inverse * first)
            residual = prediction + symbol * step
            error = abs(residual - target)
            if rarely((error + error > step) | (context == 0)):
                symbol = np.rint((target - prediction) / step) if context else step - step
                residual = prediction + symbol * step
            lines[SYMBOLS, column], lines[PARTIAL, column] = symbol, residual
            first, second, third = residual, first, second
            count = add_event(events, count, offset + context, np.int64(symbol))
            others |= int(symbol)
        if flag:
            after_flag = add_event(events, flag_place, flag, int(others != 0))
            count = count if others else after_flag
    return count


@not_inlined
def read_row(row: Row, words: Words, tables: Tables, states: States) -> States:
    """Undo `list_row`."""
    lines, contexts, width = row
    for x in range(0, width, LANES):
        store(lines, (SYMBOLS, MARGIN + x), 0)
    for start in range(0, width, _GROUP):
        offset, states = _read_flag(contexts, start, words, tables, states)
        for x in range(start, min(start + _GROUP, width) if offset >= 0 else 0):
            context = offset + contexts[np.uint64(x)]
            lines[SYMBOLS, np.uint64(MARGIN + x)], states = read_number(
                words, tables, context, states
            )
    return states


@not_inlined
def read_serially(
    row: Row, words: Words, tables: Tables, states: States, above: float, step: float
) -> States:
    """Undo `list_serially`."""
    lines, contexts, width = row
    first = second = third = above
    for start in range(0, width, _GROUP):
        offset, states = _read_flag(contexts, start, words, tables, states)
        for x in range(start, min(start + _GROUP, width)):
            column, symbol = np.uint64(MARGIN + x), 0
            if offset >= 0:
                symbol, states = read_number(words, tables, offset + contexts[np.uint64(x)], states)
            lines[SYMBOLS, column] = symbol
            moved = lines[SYMBOLS, column] * step
            prediction = (
                _far_taps(lines, column, second, third) + lines[LEFT_WEIGHTS, column] * first
            )
            lines[PARTIAL, column] = residual = np.rint(prediction) + moved
            first, second, third = residual, first, second
    return states


@inlined
def _read_flag(
    contexts: Numbers, start: int, words: Words, tables: Tables, states: States
) -> tuple[int, States]:
    """What to add to the contexts of the group from `start`, or -1 if it is all zeros."""
    flag, states = _flag_context(contexts, start), keep_within(words, states, SPARE_WORDS)
    if not flag:
        return 0, states
    others, states = read_number(words, tables, flag, states)
    return _FLAGGED if others else -1, states
