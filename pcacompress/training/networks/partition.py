"""Training the networks that predict cuts and basis numbers from the neighbours' labels."""

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream import partition
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import CELL, SIZES
from pcacompress.patch.transform.quadtree import CUT, Labels
from pcacompress.training.networks import descent as learning
from pcacompress.training.networks.descent import Arrays, Weights

HIDDEN = 32
BATCH = 1024
Examples = dict[int, NDArray[np.int16]]


def examples(labels: tuple[Labels, ...], model: Model) -> Examples:
    """For each size, rows of eight neighbours and then the label."""
    found = {size: [np.zeros((0, 9), np.int16)] for size in SIZES}
    for depth, squares, neighbours in partition.passes(labels, model):
        found[SIZES[depth]].append(np.vstack([neighbours, labels[depth].take(squares)]).T)
    return {size: np.vstack(rows) for size, rows in found.items()}


def fit(
    rows: NDArray[np.int16], size: int, model: Model, steps: int, random: np.random.Generator
) -> Arrays:
    count = len(model.bases[size])
    vocabulary = partition.FIRST_BASIS + model.first_kind(size) + count
    weights = learning.dense("output", HIDDEN, count, random, 0.3)
    weights["rows"] = 0.05 + 0.05 * random.standard_normal((8 * vocabulary, HIDDEN), np.float32)
    asked, answers = _questions(count, size > CELL)

    def gradients() -> Weights:
        batch = rows[random.integers(len(rows), size=BATCH)]
        seen = np.zeros((BATCH, 8 * vocabulary), np.float32)
        np.put_along_axis(seen, batch[:, :8] + vocabulary * np.arange(8), 1, 1)
        hidden = learning.rectify(seen @ weights["rows"])
        odds = learning.forward(weights, "output", hidden)
        errors = (learning.sigmoid(odds) - answers[batch[:, 8]]) * asked[batch[:, 8]]
        inner = learning.backward(weights, "output", errors) * (hidden > 0)
        # Without this pull towards zero, rare neighbours would be learnt by heart.
        pull = 3 * BATCH / len(rows) * weights["rows"]
        return learning.layer_gradients("output", hidden, errors) | {"rows": seen.T @ inner + pull}

    learning.descend(weights, gradients, steps if len(rows) else 0, 0.006)
    table = weights["rows"].reshape(8, vocabulary, HIDDEN)
    return {
        f"layout_rows_{size}": learning.fixed(table, learning.HIDDEN_UNIT, np.int8),
        **learning.exact_output(
            f"layout_output_{size}", weights["output_weights"], weights["output_bias"]
        ),
    }


def _questions(count: int, can_cut: bool) -> NDArray[np.float32]:
    """Two (label, output) tables: which outputs each label is coded with, and their answers."""
    tables = np.zeros((2, count + 1, count), np.float32)
    tables[0, :, 0], tables[1, CUT, 0] = can_cut, 1
    for basis in range(count):
        node = count + basis
        while node > 1:
            tables[:, basis, node // 2] = 1, node % 2
            node //= 2
    return tables
