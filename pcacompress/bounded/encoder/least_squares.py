"""Least squares whose weights come out as whole multiples of a unit, with the useless ones 0.

A fit has `size` *terms* and one *target*, which the weighted sum of the terms is to predict. It
works in place on a float64 matrix whose rows are padded to whole lanes. That starts as the sums of
products of the terms, with the target in the next row and column. `sweep_in` then solves it by the
sweep operator of regression, and `round_weights` prunes and rounds the solution.
"""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.compiler import compiled, inlined, not_inlined
from pcacompress.system.lanes import LANES, broadcast, load, store, total

LEAST_SAVING = 5e-4
"""A weight that saves less than this share of the squared error is not worth the decoder's time."""
_LEAST_PIVOT = 1e-7
"""A term is left out if the terms before it explain all but this share of its power."""
_MOST_UNITS = 2.0**30
_CACHED_NUMBERS = 1 << 17
"""About how many numbers the second-level cache holds."""


@compiled
def sum_products(rows: Numbers, count: int, matrix: Numbers) -> None:
    """Put `rows[:count] @ rows[:count].T` in the matrix. The rows are whole lanes long.

    For so few and such long rows, this is about twice as fast as BLAS.
    """
    for row in range(count):
        for column in range(count):
            matrix[row, column] = 0
    stretch = max(_CACHED_NUMBERS // (count * LANES), 1) * LANES
    for start in range(0, rows.shape[1], stretch):
        stop = min(start + stretch, rows.shape[1])
        for left in range(0, count, 4):  # These four rows stay in the nearest cache.
            for top in range(left, count, 2):
                below = min(top + 1, count - 1)
                upper, lower = _eight_products(rows, top, below, left, start, stop)
                for column in range(left, min(left + 4, below + 1)):
                    matrix[top, column] += upper[column - left]
                    matrix[below, column] += lower[column - left] if below > top else 0
    for row in range(count):
        for column in range(row):
            matrix[column, row] = matrix[row, column]


@inlined
def _eight_products(
    rows: Numbers, top: int, below: int, left: int, start: int, stop: int
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The sums of products of two rows with the four rows from `left` on, between two columns.

    Eight sums stay in the processor's registers. No row after `below` is read.
    """
    a = b = c = d = e = f = g = h = broadcast(0, rows)
    for x in range(start, stop, LANES):
        upper, lower = load(rows, (top, x)), load(rows, (below, x))
        other = load(rows, (left, x))
        a, e = a + upper * other, e + lower * other
        other = load(rows, (min(left + 1, below), x))
        b, f = b + upper * other, f + lower * other
        other = load(rows, (min(left + 2, below), x))
        c, g = c + upper * other, g + lower * other
        other = load(rows, (min(left + 3, below), x))
        d, h = d + upper * other, h + lower * other
    return (total(a), total(b), total(c), total(d)), (total(e), total(f), total(g), total(h))


@not_inlined
def sweep_in(matrix: Numbers, size: int, pivots: Numbers) -> None:
    """Solve by sweeping in one term after another. The target's diagonal entry becomes the squared
    error.

    `pivots` gets the power of each term that the terms before it do not explain, or 0 if the term
    is left out.
    """
    for term in range(size):
        pivots[term] = matrix[term, term] * _LEAST_PIVOT
    for term in range(size):
        pivot = matrix[term, term]
        pivots[term] = pivot if pivot > pivots[term] > 0 else 0
        if pivots[term]:
            _eliminate(matrix, size, term)
            for other in range(size + 1):
                matrix[term, other] = matrix[other, term] = matrix[term, other] / pivot
            matrix[term, term] = -1 / pivot


@inlined
def prune_together(
    matrix: Numbers, size: int, pivots: Numbers, terms: Numbers, least_share: float, spare: Numbers
) -> None:
    """After `sweep_in`, leave out all of `terms` unless together they save `least_share` of the
    squared error. `spare` is room for a copy of the matrix."""
    for row in range(size + 1):
        for x in range(0, size + 1, LANES):
            store(spare, (row, x), load(matrix, (row, x)))
    _leave_out(spare, size, pivots, terms)
    if spare[size, size] < (1 + least_share) * matrix[size, size]:
        _leave_out(matrix, size, pivots, terms)
        for term in terms:
            pivots[term] = 0


@not_inlined
def _leave_out(matrix: Numbers, size: int, pivots: Numbers, terms: Numbers) -> None:
    for term in terms:
        if pivots[term]:
            _eliminate(matrix, size, term)


@not_inlined
def round_weights(
    matrix: Numbers,
    size: int,
    pivots: Numbers,
    units: Numbers,
    least_saving: float,
    largest: float,
    whole: Numbers,
) -> None:
    """Put the weights in `whole`, as counts of their `units`.

    One weight is fixed at a time, and the others then make up for its rounding. First, those that
    save less squared error than `least_saving` become 0. Then the rest are rounded, last first.
    """
    for term in range(size):
        whole[term] = 0
    is_pruning = True
    for _ in range(size):
        chosen, least = -1, np.inf
        for term in range(size):
            if pivots[term]:
                worth = matrix[term, size] ** 2 / abs(matrix[term, term]) if is_pruning else -term
                if worth < least:
                    chosen, least = term, worth
        if chosen < 0:
            return
        if is_pruning and least >= least_saving:
            is_pruning, chosen = False, size - 1
            while not pivots[chosen]:
                chosen -= 1
        if not is_pruning:
            limit = min(largest / units[chosen], _MOST_UNITS)
            whole[chosen] = np.rint(min(max(matrix[chosen, size] / units[chosen], -limit), limit))
        remainder = matrix[chosen, size] - whole[chosen] * units[chosen]
        matrix[chosen, size] = matrix[size, chosen] = remainder
        pivots[chosen] = 0
        _eliminate(matrix, size, chosen)


@inlined
def _eliminate(matrix: Numbers, size: int, term: int) -> None:
    """Subtract the term's row from each other row, so as to clear its column."""
    inverse = 1 / matrix[term, term]
    for row in range(size + 1):
        share = matrix[term, row] * inverse
        for x in range(0, size + 1 if row != term else 0, LANES):
            store(matrix, (row, x), load(matrix, (row, x)) - load(matrix, (term, x)) * share)
