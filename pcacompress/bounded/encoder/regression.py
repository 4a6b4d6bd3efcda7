"""Fitting the weights by which bands are predicted from earlier planes."""

import numpy as np

from pcacompress.bounded.lattice import Numbers
from pcacompress.bounded.stages import Indices
from pcacompress.samples.ranges import draw_places

LEAN = 0.9
"""How much of its neighbours' mean a sample is taken without."""
_COARSENESS = 2.0
"""Of a weight's step, beside the one at which a bit of weight buys a bit of symbols."""


class Probe:
    """Seeded places in a plane, at which to see what its pyramid will not predict."""

    def __init__(self, height: int, width: int, count: int) -> None:
        rows, columns = draw_places((height, width), count)
        order = np.random.default_rng(0).permutation(len(rows))
        rows, columns = rows[order], columns[order]
        either = rows | columns | 1 << 5
        stride = either & -either
        self._places = rows * width + columns
        self._around = [
            np.abs(height - 1 - np.abs(height - 1 - rows - down * stride)) % height * width
            + np.abs(width - 1 - np.abs(width - 1 - columns - across * stride)) % width
            for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0))
        ]

    def __len__(self) -> int:
        return len(self._places)

    def surprises(self, planes: Numbers) -> Numbers:
        """(planes, places): each sample less most of its neighbours' mean, at its own level."""
        flat = planes.reshape(len(planes), -1)
        around = sum(flat.take(places, 1) for places in self._around)
        return np.asarray(flat.take(self._places, 1) - around * (LEAN / 4), np.float64)


def strength_exponents(surprises: Numbers) -> Numbers:
    """(planes,) the power of two nearest to each one's root mean square."""
    power = np.vecdot(surprises, surprises) / surprises.shape[1]
    return np.asarray(np.rint(np.log2(power + 1) / 2), np.int64)


def regress(
    wanted: Numbers,
    known: Numbers,
    references: Indices,
    strengths: Numbers,
    steps: Numbers,
    area: int,
) -> tuple[Numbers, Numbers]:
    """Whole-number weights (n, references) and an exponent (n,) for each of n wanted planes.

    `wanted` and `known` are surprises, and `strengths` the exponents of the known planes. A
    weight's precision is paid for once, and pays back on each of the plane's `area` samples.
    """
    used, columns = np.unique(references, return_inverse=True)
    columns, count = columns.reshape(references.shape), wanted.shape[1]
    sources = np.ldexp(known[used], -strengths[used, None].astype(np.int32))
    gram = (sources @ sources.T)[columns[:, :, None], columns[:, None]]
    overlap = np.take_along_axis(wanted @ sources.T, columns, 1)
    gram += np.eye(references.shape[1]) * (1e-10 * count)
    weights = np.linalg.solve(gram, overlap[..., None])[..., 0]
    total = np.vecdot(wanted, wanted)
    left = np.maximum(total - np.vecdot(weights, overlap), 0)
    noise = left / count + np.square(steps / 4)
    exponents = np.rint(np.log2(_COARSENESS * np.sqrt(12 * noise / area))).astype(np.int32)
    whole = np.rint(np.ldexp(weights, -exponents[:, None])).clip(-(2**40), 2**40)
    by_chance = left * (1 + 3 * references.shape[1] / count) >= total
    return np.where(by_chance[:, None], 0, whole).astype(np.int64), exponents


def weight_bits(weights: Numbers) -> float:
    """About what whole-number weights take."""
    return float(np.log2(1 + 2 * np.abs(weights)).sum() + np.count_nonzero(weights))
