"""Growing the mixture: cluster the patches of one size, and take the PCA of each cluster.

Clusters are split in two until there are enough, so basis numbers form a tree of like bases.
After each split, patches move to the basis that codes them most cheaply and the PCA is redone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.encoder import costs, preselection
from pcacompress.patch.encoder.plan import Plan
from pcacompress.patch.models.model import ROTATION_UNIT, Bases, Model
from pcacompress.patch.models.network import logarithm
from pcacompress.patch.shapes import BAND_OF_POSITION, EDGES, SIZES, Floats, Indices
from pcacompress.patch.transform import squares
from pcacompress.patch.transform.bases import basis_runs, expand, project
from pcacompress.patch.transform.steps import unit_steps
from pcacompress.pca.estimator import PCA
from pcacompress.system.threads import map_threads, strips
from pcacompress.training.fixed_point import Arrays, fixed

NAMING = 0.6
"""The share of a basis's name that counts here. With all of it, large clusters eat small ones."""
RIVALS = 8
"""How many bases compete for each patch."""
DOUBT = 2.8
"""A correlation counts for little below this many standard errors."""
GROWING_DOUBT = 0.01
"""A cluster that has only begun to lean one way must be believed, or it stays at the cosines."""
ROTATED = {32: 64, 16: 64, 8: 63, 4: 15}
"""How many of the strongest cosine coordinates each basis rotates."""


def examples(plan: Plan, share: float, random: np.random.Generator) -> dict[int, Floats]:
    """For each size, the spectra of a share of the first plane's patches that are not empty."""
    tree, found = plan.tree, {}
    steps = unit_steps(tree, plan.step_deltas, 0, plan.frame.model)
    for depth in tree.depths[-len(SIZES) :]:
        factors = steps[tree.leaf_units[depth.size], None]
        spectra = tree.patches(plan.unquantised[0], depth) / factors
        for basis, run in basis_runs(depth.bases):
            expand(spectra[run], plan.frame.model.bases[depth.size], basis)
        found[depth.size] = spectra[
            (np.abs(spectra).max(1) > 1.5) & (random.random(len(spectra)) < share)
        ]
    return found


def mirrored(spectra: Floats, size: int, count: int, random: np.random.Generator) -> Floats:
    """Up to `count` different patches out of the eight mirror images of each."""
    ways, rows = np.divmod(random.permutation(8 * len(spectra))[:count], len(spectra))
    turned = spectra[rows].reshape(-1, size, size)
    turned[ways & 1 > 0, 1::2] *= -1
    turned[ways & 2 > 0, :, 1::2] *= -1
    turned[ways & 4 > 0] = turned[ways & 4 > 0].swapaxes(1, 2)
    return turned.reshape(len(rows), -1)


def _nearness(size: int) -> Floats:
    """(S, S) how close two cosine coordinates are in frequency."""
    line = np.exp(-0.5 * np.square(np.subtract.outer(np.arange(size), np.arange(size))))
    return np.kron(line, line).astype(np.float32)


def cosine_basis(size: int) -> Arrays:
    """One basis that rotates nothing: the start of training, and the control."""
    rows, columns = np.divmod(np.arange(size * size), size)
    order = np.argsort(rows + columns + 0.3 * np.sqrt(rows * columns), kind="stable")
    strengths = 64 / np.sqrt(1 + np.arange(size * size, dtype=np.float32))
    one = np.zeros((0, 0)), order, strengths
    return _stacked_bases([one], np.ones(1), size)


def _stacked_bases(bases: list[tuple[Any, ...]], counts: NDArray[Any], size: int) -> Arrays:
    rotations, order, strengths = (np.array(part) for part in zip(*bases, strict=True))
    return {
        f"rotations_{size}": fixed(rotations, ROTATION_UNIT, np.int8),
        f"order_{size}": order.astype(np.int16),
        f"strengths_{size}": logarithm(strengths.astype(np.float32)).astype(np.uint8),
        f"relatives_{size}": np.zeros((3, *order.shape), np.int16),
        f"basis_bits_{size}": fixed(np.log2((counts + 1).sum() / (counts + 1)), costs.BITS_UNIT),
    }


def _evened(spectra: Floats) -> Floats:
    """Strong patches weighted down, or a few hard edges would decide every basis."""
    return np.asarray(spectra / np.sqrt(np.einsum("ij,ij->i", spectra, spectra) + 30)[:, None])


def _strength(coefficients: Floats) -> Floats:
    """A typical magnitude for each column, which outliers do not sway."""
    return np.asarray(np.square(np.sqrt(np.abs(coefficients)).sum(0) / max(len(coefficients), 1)))


def _trusted(samples: Floats, doubt: float) -> NDArray[np.float64]:
    """A few rows with the principal axes of `samples`, less the correlations that may be chance.

    Where two variances are close, the faintest correlation turns the axes a long way, and that
    smears coefficients which the cosines had kept apart.
    """
    count, width = samples.shape
    covariance = (samples.T @ samples).astype(np.float64) + np.diag(0.01 / np.arange(1, width + 1))
    evidence = count * covariance**2 / np.outer(covariance.diagonal(), covariance.diagonal())
    trust = np.maximum(np.square(evidence / (evidence + doubt**2)), np.eye(width))
    # Adding to every variance alike leaves the axes as they are, and makes a square root exist.
    return np.linalg.cholesky(trust * covariance + covariance.trace() * np.eye(width)).T


def _principal(spectra: Floats, size: int, nearness: Floats, doubt: float) -> tuple[Any, ...]:
    """One cluster's rotation, scan order and strengths."""
    evened = _evened(spectra)
    strengths = _strength(evened)
    if size > 8:  # Weak coordinates have few examples; their neighbours steady the order.
        strengths = 0.6 * strengths + 0.4 * (nearness @ strengths) / nearness.sum(1)
    strengths[0] = strengths.max()
    order = np.argsort(-strengths, kind="stable")
    strongest = evened[:, order[1 : 1 + ROTATED[size]]]
    rotation = PCA(ROTATED[size], center=False).fit(_trusted(strongest, doubt)).components_.T
    components = _strength(strongest @ rotation.astype(np.float32))
    ranked, strengths = np.argsort(-components, kind="stable"), strengths[order]
    strengths[1 : 1 + ROTATED[size]] = components[ranked]
    return rotation[:, ranked], order, strengths * 2048


def _refit(spectra: Floats, chosen: Indices, count: int, size: int, doubt: float) -> Arrays:
    nearness = _nearness(size)
    bases = map_threads(
        lambda k: _principal(spectra[chosen == k], size, nearness, doubt), range(count)
    )
    return _stacked_bases(bases, np.bincount(chosen, minlength=count), size)


def _costs(spectra: Floats, tried: Indices, size: int, model: Model) -> Floats:
    parts = strips(len(spectra), tried.shape[1] * size, 1 << 21)
    return np.vstack(
        map_threads(lambda part: costs.in_bases(spectra[part], tried[part], size, model), parts)
    )


def all_costs(spectra: Floats, size: int, model: Model) -> Floats:
    """(n, K) the cost of every patch in every basis."""
    return _costs(
        spectra, np.tile(np.arange(len(model.bases[size])), (len(spectra), 1)), size, model
    )


def _halve(spectra: Floats, bases: Bases, basis: int) -> NDArray[np.bool_]:
    """Split a cluster along the main way in which its patches' own covariances differ."""
    if len(spectra) < 2:
        return np.zeros(len(spectra), np.bool_)
    leading = project(spectra, bases, np.full(len(spectra), basis))[:, 1:16]
    leading /= np.linalg.norm(leading, axis=1, keepdims=True) + 1
    rows, columns = np.triu_indices(leading.shape[1])
    scores = PCA(1).fit_transform(leading[:, rows] * leading[:, columns])[:, 0]
    return np.asarray(scores > np.median(scores))


def _settle(
    spectra: Floats, tried: Indices, size: int, arrays: Arrays, rounds: int, doubt: float
) -> tuple[Arrays, Indices]:
    """Alternate between choosing among each patch's `tried` bases and refitting the bases.

    Returns `tried` too, cheapest first.
    """
    for _ in range(rounds):
        model = Model(arrays)
        found = _costs(spectra, tried, size, model) + NAMING * costs.basis_bits(size, model)[tried]
        tried = np.take_along_axis(tried, found.argsort(1, kind="stable"), 1)
        arrays = arrays | _refit(spectra, tried[:, 0], len(model.bases[size]), size, doubt)
    return arrays, tried


def improve(spectra: Floats, size: int, arrays: Arrays, rounds: int) -> Arrays:
    """`arrays` with the bases of one size fitted more closely to (n, size^2) patches."""
    model = Model(arrays)
    tried = [
        preselection.candidates(spectra[part], costs.loads(spectra[part]), size, RIVALS, model)
        for part in squares.pieces(len(spectra), size)
    ]
    return _settle(spectra, np.vstack(tried), size, arrays, rounds, DOUBT)[0]


def grow(spectra: Floats, size: int, wanted: int, arrays: Arrays) -> Arrays:
    """`arrays` with `wanted` (a power of two) bases for one size, from (n, size^2) patches."""
    tried = np.zeros((len(spectra), 1), np.intp)
    arrays = arrays | _refit(spectra, tried[:, 0], 1, size, GROWING_DOUBT)
    while (count := len(arrays[f"order_{size}"])) < wanted:
        bases, halves = Model(arrays).bases[size], 2 * tried[:, 0]
        for basis in range(count):
            members = tried[:, 0] == basis
            halves[members] += _halve(spectra[members], bases, basis)
        arrays = arrays | _refit(spectra, halves, 2 * count, size, GROWING_DOUBT)
        tried = (2 * tried[:, : RIVALS // 2, None] + np.arange(2)).reshape(len(spectra), -1)
        arrays, tried = _settle(spectra, tried, size, arrays, 3, GROWING_DOUBT)
    return arrays


def context_neighbours(size: int, model: Model) -> Arrays:
    """For each scan position, the three of earlier bands whose frequencies overlap it most."""
    bases, nearness = model.bases[size], _nearness(size)
    positions = np.arange(size * size)
    band_start = np.array(EDGES)[BAND_OF_POSITION[positions]]
    allowed = (positions < band_start[:, None]) & (positions > 0)

    def of(basis: int) -> Indices:
        shapes = project(np.eye(size * size, dtype=np.float32), bases, np.full(size * size, basis))
        energies = np.square(shapes)
        overlap = energies.T @ nearness @ energies
        overlap /= np.sqrt(overlap.diagonal()).copy()
        overlap = np.where(allowed, overlap + 1e-9 * positions, -1)
        best = np.argsort(-overlap, axis=1, kind="stable")[:, :3]
        return np.where(np.take_along_axis(allowed, best, 1), best, 0).T

    found = np.stack(map_threads(of, range(len(bases))), axis=1)
    return {f"relatives_{size}": found.astype(np.int16)}
