"""Growing the mixture: cluster the patches of one size, and take the PCA of each cluster.

Clusters are split in two until there are enough, so basis numbers form a tree of like bases.
After each split, patches move to the basis that codes them most cheaply and the PCA is redone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch import costs
from pcacompress.patch.analysis import project
from pcacompress.patch.layout import step_factors
from pcacompress.patch.model import ROTATION_UNIT, Bases, Model
from pcacompress.patch.network import logarithm
from pcacompress.patch.plan import Plan
from pcacompress.patch.shapes import CHAIN, EDGES, SIZES, Floats, Indices
from pcacompress.patch.synthesis import basis_runs, expand
from pcacompress.pca import PCA
from pcacompress.threads import map_threads, strips
from pcacompress.training.learning import Arrays, fixed

SIGNIFICANT = 4.5
"""A correlation counts for little below this many standard errors."""
ROTATED = {32: 64, 16: 64, 8: 63, 4: 15}
"""How many of the strongest cosine coordinates each basis rotates."""


def examples(
    plan: Plan, share: float, model: Model, random: np.random.Generator
) -> dict[int, Floats]:
    """For each size, the spectra of a share of the first plane's patches that are not empty."""
    tree, found = plan.tree, {}
    for level, units in list(zip(tree.levels, tree.leaf_units, strict=True))[-len(SIZES) :]:
        slots = plan.slots[0][tree.slots(units)].reshape(-1, max(level.size**2, CHAIN))
        spectra = np.empty((len(slots), level.size**2), np.float32)
        for basis, run in basis_runs(level.bases):
            spectra[run] = expand(slots[run], model.bases[level.size], basis)
        spectra /= step_factors(plan.offsets)[tree.blocks[units], None]
        found[level.size] = spectra[
            (np.abs(spectra).max(1) > 1.5) & (random.random(len(slots)) < share)
        ]
    return found


def mirrored(spectra: Floats, size: int, count: int, random: np.random.Generator) -> Floats:
    """Up to `count` different patches out of the eight mirror images of each."""
    if not len(spectra):
        spectra = random.standard_normal((1, size * size), np.float32)
    ways, rows = np.divmod(random.permutation(8 * len(spectra))[:count], len(spectra))
    squares = spectra[rows].reshape(-1, size, size)
    squares[ways & 1 > 0, 1::2] *= -1
    squares[ways & 2 > 0, :, 1::2] *= -1
    squares[ways & 4 > 0] = squares[ways & 4 > 0].swapaxes(1, 2)
    return squares.reshape(len(rows), -1)


def _nearness(size: int) -> Floats:
    """(S, S) how close two cosine coordinates are in frequency."""
    line = np.exp(-0.5 * np.square(np.subtract.outer(np.arange(size), np.arange(size))))
    return np.kron(line, line).astype(np.float32)


def cosine_basis(size: int) -> Arrays:
    """One basis that rotates nothing: the start of training, and the control."""
    rows, columns = np.divmod(np.arange(size * size), size)
    order = np.argsort(rows + columns + 0.3 * np.sqrt(rows * columns), kind="stable")
    strengths = 64 / np.sqrt(1 + np.arange(size * size, dtype=np.float32))
    one = np.arange(0), np.zeros((0, 0)), order, strengths
    return _stack([one], np.ones(1), size)


def _stack(bases: list[tuple[Any, ...]], counts: NDArray[Any], size: int) -> Arrays:
    support, rotations, order, strengths = (np.array(part) for part in zip(*bases, strict=True))
    return {
        f"support_{size}": support.astype(np.int16),
        f"rotations_{size}": fixed(rotations, ROTATION_UNIT, np.int8),
        f"order_{size}": order.astype(np.int16),
        f"strengths_{size}": logarithm(strengths.astype(np.float32)).astype(np.uint8),
        f"relatives_{size}": np.zeros((3, *order.shape), np.int16),
        f"basis_bits_{size}": fixed(np.log2((counts + 1).sum() / (counts + 1)), 256),
    }


def _levelled(spectra: Floats) -> Floats:
    """Strong patches weighted down, or a few hard edges would decide every basis."""
    return spectra / np.sqrt(np.einsum("ij,ij->i", spectra, spectra) + 30)[:, None]


def _strength(coefficients: Floats) -> Floats:
    """A typical magnitude for each column, which outliers do not sway."""
    return np.square(np.sqrt(np.abs(coefficients)).sum(0) / max(len(coefficients), 1))


def _trusted(samples: Floats) -> NDArray[np.float64]:
    """A few rows with the principal axes of `samples`, less the correlations that may be chance.

    Where two variances are close, the faintest correlation turns the axes a long way, and that
    smears coefficients which the cosines had kept apart.
    """
    count, width = samples.shape
    covariance = (samples.T @ samples).astype(np.float64) + np.diag(0.01 / np.arange(1, width + 1))
    evidence = count * covariance**2 / np.outer(covariance.diagonal(), covariance.diagonal())
    trust = np.maximum(np.square(evidence / (evidence + SIGNIFICANT**2)), np.eye(width))
    # Adding to every variance alike leaves the axes as they are, and makes a square root exist.
    return np.linalg.cholesky(trust * covariance + covariance.trace() * np.eye(width)).T


def _principal(spectra: Floats, size: int, nearness: Floats) -> tuple[Any, ...]:
    """One cluster's support, rotation, slot order and slot strengths."""
    levelled = _levelled(spectra)
    strengths = _strength(levelled)
    if size > 8:  # Weak coordinates have few examples; their neighbours steady the order.
        strengths = 0.6 * strengths + 0.4 * (nearness @ strengths) / nearness.sum(1)
    support = 1 + np.argsort(-strengths[1:], kind="stable")[: ROTATED[size]]
    rotation = PCA(len(support), center=False).fit(_trusted(levelled[:, support])).components_.T
    strengths[support] = _strength(levelled[:, support] @ rotation)
    strengths[0] = np.inf
    order = np.argsort(-strengths, kind="stable")
    strengths[0] = strengths[1:].max()
    return support, rotation, order, strengths[order] * 2048


def _refit(spectra: Floats, chosen: Indices, count: int, size: int) -> Arrays:
    nearness = _nearness(size)
    bases = map_threads(lambda k: _principal(spectra[chosen == k], size, nearness), range(count))
    return _stack(bases, np.bincount(chosen, minlength=count), size)


def all_costs(spectra: Floats, size: int, model: Model) -> Floats:
    """(n, K) the cost of every patch in every basis."""

    def of(part: slice) -> Floats:
        load = costs.loads(spectra[part])
        found = costs.unrotated_costs(load, costs.presence(load), size, model)
        for basis, column in enumerate(found.T):
            column += costs.rotated_cost(spectra[part], size, basis, model)
        return found

    return np.vstack(map_threads(of, strips(len(spectra), 1, 1024))) + costs.basis_bits(size, model)


def _halve(spectra: Floats, bases: Bases, basis: int) -> NDArray[np.bool_]:
    """Split a cluster along the main way in which its patches' own covariances differ."""
    if len(spectra) < 2:
        return np.zeros(len(spectra), np.bool_)
    leading = project(spectra, bases, basis)[:, 1:16]
    leading /= np.linalg.norm(leading, axis=1, keepdims=True) + 1
    rows, columns = np.triu_indices(leading.shape[1])
    scores = PCA(1).fit_transform(leading[:, rows] * leading[:, columns])[:, 0]
    return np.asarray(scores > np.median(scores))


def improve(spectra: Floats, size: int, arrays: Arrays, rounds: int) -> Arrays:
    """Alternate between choosing bases and refitting them."""
    for _ in range(rounds):
        found = all_costs(spectra, size, Model(arrays))
        arrays = arrays | _refit(spectra, found.argmin(1), found.shape[1], size)
    return arrays


def grow(spectra: Floats, size: int, wanted: int, arrays: Arrays) -> Arrays:
    """`arrays` with `wanted` (a power of two) bases for one size, from (n, size^2) patches."""
    arrays = arrays | _refit(spectra, np.zeros(len(spectra), np.intp), 1, size)
    while (count := len(arrays[f"order_{size}"])) < wanted:
        model, some = Model(arrays), spectra[: 20_000 + 2000 * count]
        chosen = all_costs(some, size, model).argmin(1)
        halves = 2 * chosen
        for basis in range(count):
            halves[chosen == basis] += _halve(some[chosen == basis], model.bases[size], basis)
        arrays = improve(some, size, arrays | _refit(some, halves, 2 * count, size), 3)
    return arrays


def relatives(size: int, model: Model) -> Arrays:
    """For each slot, the three slots of earlier bands whose frequencies overlap it most."""
    bases, nearness = model.bases[size], _nearness(size)
    slots = np.arange(size * size)
    band_start = np.array(EDGES)[np.searchsorted(EDGES, slots, "right") - 1]
    allowed = (slots < band_start[:, None]) & (slots > 0)

    def of(basis: int) -> Indices:
        energies = np.square(project(np.eye(size * size, dtype=np.float32), bases, basis))
        overlap = energies.T @ nearness @ energies
        overlap /= np.sqrt(overlap.diagonal()).copy()
        overlap = np.where(allowed, overlap + 1e-9 * slots, -1)
        best = np.argsort(-overlap, axis=1, kind="stable")[:, :3]
        return np.where(np.take_along_axis(allowed, best, 1), best, 0).T

    found = np.stack(map_threads(of, range(len(bases))), axis=1)
    return {f"relatives_{size}": found.astype(np.int16)}
