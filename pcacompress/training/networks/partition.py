"""Train the networks that predict a square's cut or basis from its neighbours' labels."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from pcacompress.patch.bitstream import partition
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import CELL, SIZES
from pcacompress.patch.transform.quadtree import CUT, Labels
from pcacompress.training.fixed_point import HIDDEN_UNIT, Arrays, exact_output, fixed
from pcacompress.training.networks.descent import Dense, descend, rectify, values

HIDDEN = 32
BATCH = 1024
PRIOR = 1.5
"""The weight decay on the first layer, without which rare neighbours would be overfitted."""
Examples = dict[int, NDArray[np.int16]]


def examples(labels: tuple[Labels, ...], model: Model) -> Examples:
    """For each size, a row for each square: its eight neighbours, and then its own label."""
    found = {size: [np.zeros((0, 9), np.int16)] for size in SIZES}
    for depth, squares, neighbours in partition.passes(labels, model):
        found[SIZES[depth]].append(np.vstack([neighbours, labels[depth].take(squares)]).T)
    return {size: np.vstack(rows) for size, rows in found.items()}


class Network(nn.Module):
    """The logits of `partition.exchange_labels` for one size, without fixed point or rounding."""

    def __init__(self, size: int, model: Model, random: np.random.Generator) -> None:
        super().__init__()
        bases = len(model.bases[size])
        self.label_count = partition.FIRST_BASIS + model.first_kind(size) + bases
        self.output = Dense(HIDDEN, bases, random, 0.3)
        rows = 0.05 + 0.05 * random.standard_normal((8 * self.label_count, HIDDEN), np.float32)
        self.rows = nn.Parameter(torch.from_numpy(rows))
        self._questions = _questions(bases, size > CELL)

    def loss(self, batch: NDArray[np.int16], share: float) -> Tensor:
        """The cost in nats of a batch's labels. The batch is this `share` of all the examples."""
        seen = torch.from_numpy((batch[:, :8] + self.label_count * np.arange(8)).T.ravel())
        logits = self.output(rectify(self.rows.index_select(0, seen).view(8, -1, HIDDEN).sum(0)))
        asked, answers = torch.from_numpy(self._questions[:, batch[:, 8]])
        nats = binary_cross_entropy_with_logits(logits, answers, asked, reduction="sum")
        return nats + PRIOR * share * self.rows.square().sum()


def fit(
    rows: NDArray[np.int16], size: int, model: Model, steps: int, random: np.random.Generator
) -> Arrays:
    """Train one size's network on its `examples`. With none, it keeps its initial weights."""
    network = Network(size, model, random)

    def loss() -> Tensor:
        return network.loss(rows[random.integers(len(rows), size=BATCH)], BATCH / len(rows))

    descend(network, loss, steps if len(rows) else 0, 0.008)
    table = values(network.rows).reshape(8, network.label_count, HIDDEN)
    return {
        f"layout_rows_{size}": fixed(table, HIDDEN_UNIT, np.int8),
        **exact_output(f"layout_output_{size}", *network.output.arrays()),
    }


def _questions(count: int, can_cut: bool) -> NDArray[np.float32]:
    """Two (label, output) tables: which flags each label is coded with, and those flags' values."""
    tables = np.zeros((2, count + 1, count), np.float32)
    tables[0, :, 0], tables[1, CUT, 0] = can_cut, 1
    for basis in range(count):
        node = count + basis
        while node > 1:
            tables[:, basis, node // 2] = 1, node % 2
            node //= 2
    return tables
