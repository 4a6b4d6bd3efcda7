"""Least squares whose weights come out as whole multiples of a unit, with the useless ones 0.

A fit has `size` *terms* and one *target*, which the weighted sum of the terms is to predict. It works
in place on a float64 matrix whose rows are padded to whole lanes. That starts as the sums of
products of the terms, with the target in the next row and column. `sweep_in` then solves it by the
sweep operator of regression, and `round_weights` prunes and rounds the solution.
"""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.compiler import compiled, inlined, separate
from pcacompress.system.lanes import LANES, load, spread, store, total

LEAST_SAVING = 5e-4
"""A weight that saves less than this share of the squared error is not worth the decoder's time."""
_LEAST_PIVOT = 1e-7
"""A term is left out if the terms before it explain all but this share of its power."""
_MOST_UNITS = 2.0**30


@compiled
def sum_products(rows: Numbers, count: int, matrix: Numbers) -> None:
    """Put `rows[:count] @ rows[:count].T` in the matrix. The rows are whole lanes long.

    For so few and such long rows, this is several times as fast as BLAS. Each turn takes two rows
    against four, whose eight sums stay in the processor's registers.
    """
    for top in range(0, count, 2):
        i, j = top, min(top + 1, count - 1)
        for left in range(0, j + 1, 4):
            a, b, c, d = left, min(left + 1, j), min(left + 2, j), min(left + 3, j)
            ia = ib = ic = id_ = ja = jb = jc = jd = spread(0, rows)
            for x in range(0, rows.shape[1], LANES):
                first, second = load(rows, (i, x)), load(rows, (j, x))
                other = load(rows, (a, x))
                ia, ja = ia + first * other, ja + second * other
                other = load(rows, (b, x))
                ib, jb = ib + first * other, jb + second * other
                other = load(rows, (c, x))
                ic, jc = ic + first * other, jc + second * other
                other = load(rows, (d, x))
                id_, jd = id_ + first * other, jd + second * other
            matrix[i, a], matrix[j, a] = total(ia), total(ja)
            matrix[i, b], matrix[j, b] = total(ib), total(jb)
            matrix[i, c], matrix[j, c] = total(ic), total(jc)
            matrix[i, d], matrix[j, d] = total(id_), total(jd)
    for row in range(count):
        for column in range(row):
            matrix[column, row] = matrix[row, column]


@separate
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


@separate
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
    save less squared error than `least_saving` become 0. The rest are rounded, from the last one on.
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
