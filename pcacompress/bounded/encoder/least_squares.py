"""Least squares whose weights come out as whole numbers of a unit, with the useless ones 0.

Both steps work in place on a float64 matrix whose rows are padded to whole lanes. It starts as the
sums of products of `size` terms and, in the next row and column, of what they are to predict.
"""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.compiler import compiled, inlined, separate
from pcacompress.system.lanes import LANES, load, store

LEAST_SAVING = 5e-4
"""A weight that saves less than this share of the squared error is not worth the decoder's time."""
_LEAST_NOVELTY = 1e-7
"""A term is left out if the terms before it leave less than this share of its power."""
_MOST_UNITS = 2.0**30


@separate
def take_in(matrix: Numbers, size: int, novelties: Numbers) -> None:
    """Solve by sweeping in one term after another. `novelties` gets the power that the terms before
    leave of each, or 0 if it is left out. The last diagonal entry becomes the squared error."""
    for term in range(size):
        novelties[term] = matrix[term, term] * _LEAST_NOVELTY
    for term in range(size):
        pivot = matrix[term, term]
        novelties[term] = pivot if pivot > novelties[term] > 0 else 0
        if novelties[term]:
            _eliminate(matrix, size, term)
            for other in range(size + 1):
                matrix[term, other] = matrix[other, term] = matrix[term, other] / pivot
            matrix[term, term] = -1 / pivot


@separate
def settle(
    matrix: Numbers,
    size: int,
    novelties: Numbers,
    units: Numbers,
    price: float,
    most: float,
    whole: Numbers,
) -> None:
    """Fix one weight at a time, and let those still open make up for it. First come those that
    save less squared error than `price`, which become 0, and then the rest from the last."""
    for term in range(size):
        whole[term] = 0
    is_pruning = True
    for _ in range(size):
        chosen, least = -1, np.inf
        for term in range(size):
            if novelties[term]:
                worth = matrix[term, size] ** 2 / abs(matrix[term, term]) if is_pruning else -term
                if worth < least:
                    chosen, least = term, worth
        if chosen < 0:
            return
        if is_pruning and least >= price:
            is_pruning, chosen = False, size - 1
            while not novelties[chosen]:
                chosen -= 1
        if not is_pruning:
            limit = min(most / units[chosen], _MOST_UNITS)
            whole[chosen] = np.rint(min(max(matrix[chosen, size] / units[chosen], -limit), limit))
        matrix[chosen, size] = matrix[size, chosen] = (
            matrix[chosen, size] - whole[chosen] * units[chosen]
        )
        novelties[chosen] = 0
        _eliminate(matrix, size, chosen)


@inlined
def _eliminate(matrix: Numbers, size: int, term: int) -> None:
    inverse = 1 / matrix[term, term]
    for row in range(size + 1):
        share = matrix[term, row] * inverse
        for x in range(0, size + 1 if row != term else 0, LANES):
            store(matrix, (row, x), load(matrix, (row, x)) - load(matrix, (term, x)) * share)


@compiled
def solve(
    matrix: Numbers, novelties: Numbers, units: Numbers, price: float, most: float, whole: Numbers
) -> None:
    """Both steps, with `price` as a share of the squared error."""
    size = len(whole)
    take_in(matrix, size, novelties)
    settle(matrix, size, novelties, units, price * matrix[size, size], most, whole)
