"""Predict how large each symbol will be. That size picks its *context*, and so its table of
frequencies.

The size is a weighted sum of context features, such as the sizes of the symbols above and in the
planes before. The encoder and the decoder both learn the weights as they go, so none are stored.
"""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.workspace import (
    ABOVE,
    ACTIVITY,
    AROUND,
    BEFORE,
    BRIGHTNESS,
    COSTS,
    COUNT,
    EXPECTED,
    FAR,
    FEATURES,
    GAINS,
    GUIDE,
    LEVEL,
    MARGIN,
    NEAR,
    OWN_SUM,
    PLACE,
    RECENT,
    RECENT_SUM,
    ROWS,
    SMOOTH,
    SMOOTH_SUM,
    SUMS,
    SURPRISE,
    SYMBOLS,
    TRUST,
    UPDATES,
    WEIGHTS,
    Workspace,
    row_start,
)
from pcacompress.system.compiler import inlined
from pcacompress.system.lanes import (
    LANES,
    broadcast,
    load,
    maximum,
    minimum,
    quarter_octaves,
    store,
    total,
    where,
)

LAST_CONTEXT = 175
"""There are four contexts for each doubling of the expected size. Context 0 is for masked
samples."""
_CONTEXT_OFFSET = 4 * (127 - 10)
_FIRST_WEIGHTS = np.array([4, 6, 12, 12, 1 / 2, 1 / 16, 8, 4, 12]) / 64
_LEAST_EXPECTED, _LEAST_WEIGHT, _TINY = 2.0**-12, 2.0**-14, 2.0**-20
_LEARN_FROM_ALL, _LEARNING_PERIOD = 4096, 7
"""The weights learn from all rows for this many samples of a chain, and then from one row in each
period."""


@inlined
def start_contexts(work: Workspace) -> None:
    """Forget all that was learnt, at the start of a chain."""
    for index in range(FEATURES):
        work.learnt[WEIGHTS, index] = _FIRST_WEIGHTS[index]
        work.learnt[GAINS, index] = work.learnt[COSTS, index] = 0
        work.learnt[SUMS, index] = index <= SMOOTH_SUM


@inlined
def find_contexts(work: Workspace, y: int, is_first: bool, mask: Numbers, start: int) -> None:
    """Fill EXPECTED and the contexts for the row at `start`. An empty mask masks nothing."""
    planes, lines, learnt, row = work.planes, work.lines, work.learnt, row_start(work, 0, y)
    # The features from other planes are scaled to the sizes that this plane has had recently.
    own_sum = learnt[SUMS, OWN_SUM]
    level = broadcast(own_sum / learnt[SUMS, COUNT], lines)
    of_recent, of_guide = own_sum / learnt[SUMS, RECENT_SUM], own_sum / learnt[SUMS, SMOOTH_SUM]
    weights, will_learn = _weights(learnt), _is_learning(work)
    store(lines, (LEVEL, MARGIN), level)
    for x in range(0, work.width, LANES):
        column = MARGIN + x
        for feature in range(ABOVE, FAR + 1 if y == 0 else 0):
            store(lines, (feature, column), level)
        recent = guide = smooth = load(lines, (FAR, column))
        if not is_first:
            recent = load(planes, row + RECENT * work.size + x) * of_recent
            guide = load(planes, row + GUIDE * work.size + x) * of_guide
            smooth = load(planes, row + SMOOTH * work.size + x) * of_guide
        if will_learn:  # Only `learn_from_row` reads these lines.
            store(lines, (LEVEL, column), level)
            store(lines, (BEFORE, column), recent)
            store(lines, (PLACE, column), guide)
            store(lines, (AROUND, column), smooth)
        expected = _LEAST_EXPECTED + level * weights[LEVEL]
        expected += load(lines, (ABOVE, column)) * weights[ABOVE]
        expected += load(lines, (NEAR, column)) * weights[NEAR]
        expected += load(lines, (FAR, column)) * weights[FAR]
        expected += load(lines, (ACTIVITY, column)) * weights[ACTIVITY]
        expected += load(lines, (BRIGHTNESS, column)) * weights[BRIGHTNESS]
        expected += recent * weights[BEFORE]
        expected += guide * weights[PLACE]
        expected += smooth * weights[AROUND]
        store(lines, (EXPECTED, column), expected)
        context = minimum(maximum(quarter_octaves(expected) - _CONTEXT_OFFSET, 1), LAST_CONTEXT)
        if len(mask):
            context = where(load(mask, start + x), 0, context)
        store(work.contexts, x, where(work.width - x, context, 0))


@inlined
def _weights(learnt: Numbers) -> tuple[float, ...]:
    """The features' weights as a tuple, which stays in registers while a row's lines are stored."""
    row = learnt[WEIGHTS]
    return row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8]


@inlined
def _is_learning(work: Workspace) -> bool:
    """Whether the weights learn from the present row."""
    rows = int(work.learnt[SUMS, ROWS])
    return rows * work.width < _LEARN_FROM_ALL or rows % _LEARNING_PERIOD == 0


@inlined
def learn_from_row(work: Workspace) -> None:
    """Add a row to each feature's evidence: how large the feature was, and how large it was where
    the symbols were larger than expected."""
    lines, learnt = work.lines, work.learnt
    is_learning = _is_learning(work)
    learnt[SUMS, ROWS] += 1
    if not is_learning:
        return
    for x in range(0, work.width, LANES):
        expected = load(lines, (EXPECTED, MARGIN + x))
        size = minimum(abs(load(lines, (SYMBOLS, MARGIN + x))), expected * 8 + 1)
        trust = where(load(work.contexts, x), 1 / (expected + 0.5), 0)
        store(lines, (TRUST, MARGIN + x), trust)
        store(lines, (SURPRISE, MARGIN + x), trust * (size / expected))
    for feature in range(FEATURES):
        gains = costs = broadcast(0, lines)
        for x in range(0, work.width, LANES):
            values = load(lines, (feature, MARGIN + x))
            gains += values * load(lines, (SURPRISE, MARGIN + x))
            costs += values * load(lines, (TRUST, MARGIN + x))
        learnt[GAINS, feature] += total(gains)
        learnt[COSTS, feature] += total(costs)
    _update_weights(learnt)


@inlined
def _update_weights(learnt: Numbers) -> None:
    """Once there is enough evidence, scale each feature's weight by its gains over its costs.

    This is a step of expectation-maximisation, made longer where a feature differs from the others.
    """
    gains = costs = 0.0
    for feature in range(FEATURES):
        gains += learnt[WEIGHTS, feature] * learnt[GAINS, feature]
        costs += learnt[WEIGHTS, feature] * learnt[COSTS, feature]
    if gains + costs < 96 + 12 * min(learnt[SUMS, UPDATES], 64):
        return
    learnt[SUMS, UPDATES] += 1
    for feature in range(FEATURES):
        ratio = (learnt[GAINS, feature] + _TINY) / (learnt[COSTS, feature] + _TINY)
        ratio = min(max(ratio + 2 * (ratio - (gains + 1) / (costs + 1)), 0.5), 2)
        learnt[WEIGHTS, feature] = max(learnt[WEIGHTS, feature] * ratio, _LEAST_WEIGHT)
        learnt[GAINS, feature] = learnt[COSTS, feature] = 0
