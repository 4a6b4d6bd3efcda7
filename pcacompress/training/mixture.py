"""Train the bases: cluster the patches of one size, and take the PCA of each cluster.

Clusters are split in two until there are enough, so the bases' numbers form a tree in which similar
bases are close. After each split, patches move to the basis that codes them most cheaply, and each
cluster's PCA is redone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.encoder import costs, preselection
from pcacompress.patch.encoder.projection import Projection
from pcacompress.patch.models.model import ROTATION_UNIT, Bases, Model
from pcacompress.patch.models.network import logarithm
from pcacompress.patch.shapes import SIZES, SUBBAND_EDGES, SUBBAND_OF_POSITION, Floats, Indices
from pcacompress.patch.transform import squares
from pcacompress.patch.transform.bases import basis_runs, expand, project
from pcacompress.patch.transform.steps import unit_steps
from pcacompress.pca.estimator import PCA
from pcacompress.system.threads import map_threads, strips
from pcacompress.training.fixed_point import Arrays, fixed

BASIS_BITS_WEIGHT = 0.6
"""The weight, when assigning patches, of the bits that say which basis is used. At a weight of 1,
large clusters swallow small ones."""
RIVALS = 8
"""How many bases compete for each patch."""
SIGNIFICANCE = 2.8
"""A correlation counts for little below this many standard errors."""
GROWING_SIGNIFICANCE = 0.01
"""The same while clusters are still being split. A cluster's first faint correlations must be
believed, or its basis never moves away from the cosines."""
ROTATED = {32: 64, 16: 64, 8: 63, 4: 15}
"""How many of the strongest cosine coordinates each basis rotates."""


def examples(
    projection: Projection, share: float, random: np.random.Generator
) -> dict[int, Floats]:
    """For each size, the spectra of a random share of the first plane's patches that are not
    empty."""
    tree, found = projection.tree, {}
    steps = unit_steps(tree, projection.step_deltas, 0, projection.header.model)
    for depth in tree.depths[-len(SIZES) :]:
        factors = steps[tree.leaf_units[depth.size], None]
        spectra = tree.patches(projection.unquantised[0], depth) / factors
        for basis, run in basis_runs(depth.bases):
            expand(spectra[run], projection.header.model.bases[depth.size], basis)
        found[depth.size] = spectra[
            (np.abs(spectra).max(1) > 1.5) & (random.random(len(spectra)) < share)
        ]
    return found


def mirrored(spectra: Floats, size: int, count: int, random: np.random.Generator) -> Floats:
    """Draw up to `count` different patches from the eight reflections and rotations of each."""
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
    """The arrays of one plain DCT basis.

    Training starts from it, and the benchmark's control keeps it.
    """
    rows, columns = np.divmod(np.arange(size * size), size)
    order = np.argsort(rows + columns + 0.3 * np.sqrt(rows * columns), kind="stable")
    strengths = 64 / np.sqrt(1 + np.arange(size * size, dtype=np.float32))
    one = np.zeros((0, 0)), order, strengths
    return _stacked_bases([one], np.ones(1), size)


def _stacked_bases(bases: list[tuple[Any, ...]], counts: NDArray[Any], size: int) -> Arrays:
    """The model's arrays for bases from `_principal`, whose clusters have `counts` patches."""
    rotations, order, strengths = (np.array(part) for part in zip(*bases, strict=True))
    return {
        f"rotations_{size}": fixed(rotations, ROTATION_UNIT, np.int8),
        f"order_{size}": order.astype(np.int16),
        f"strengths_{size}": logarithm(strengths.astype(np.float32)).astype(np.uint8),
        f"relatives_{size}": np.zeros((3, *order.shape), np.int16),
        f"basis_bits_{size}": fixed(np.log2((counts + 1).sum() / (counts + 1)), costs.BITS_UNIT),
    }


def _evened(spectra: Floats) -> Floats:
    """Scale strong patches down, or a few hard edges would decide every basis."""
    return np.asarray(spectra / np.sqrt(np.einsum("ij,ij->i", spectra, spectra) + 30)[:, None])


def _strength(coefficients: Floats) -> Floats:
    """A typical magnitude for each column, which outliers do not sway."""
    return np.asarray(np.square(np.sqrt(np.abs(coefficients)).sum(0) / max(len(coefficients), 1)))


def _trusted(samples: Floats, significance: float) -> NDArray[np.float64]:
    """A square matrix with the principal axes of `samples`, ignoring chance correlations.

    Where two variances are close, the faintest correlation turns the axes a long way. That would
    mix coefficients which the cosines had kept apart.
    """
    count, width = samples.shape
    covariance = (samples.T @ samples).astype(np.float64) + np.diag(0.01 / np.arange(1, width + 1))
    evidence = count * covariance**2 / np.outer(covariance.diagonal(), covariance.diagonal())
    trust = np.maximum(np.square(evidence / (evidence + significance**2)), np.eye(width))
    # Adding the same amount to every variance leaves the axes as they are, and makes sure that the
    # Cholesky factor exists.
    return np.linalg.cholesky(trust * covariance + covariance.trace() * np.eye(width)).T


def _principal(
    spectra: Floats, size: int, nearness: Floats, significance: float
) -> tuple[Any, ...]:
    """Fit one cluster's basis. Returns its rotation, its scan order and its strengths."""
    evened = _evened(spectra)
    strengths = _strength(evened)
    if size > 8:  # Weak coordinates have few examples, so average each with its neighbours.
        strengths = 0.6 * strengths + 0.4 * (nearness @ strengths) / nearness.sum(1)
    strengths[0] = strengths.max()
    order = np.argsort(-strengths, kind="stable")
    strongest = evened[:, order[1 : 1 + ROTATED[size]]]
    rotation = PCA(ROTATED[size], center=False).fit(_trusted(strongest, significance)).components_.T
    components = _strength(strongest @ rotation.astype(np.float32))
    ranked, strengths = np.argsort(-components, kind="stable"), strengths[order]
    strengths[1 : 1 + ROTATED[size]] = components[ranked]
    return rotation[:, ranked], order, strengths * 2048


def _refit(spectra: Floats, chosen: Indices, count: int, size: int, significance: float) -> Arrays:
    nearness = _nearness(size)
    bases = map_threads(
        lambda k: _principal(spectra[chosen == k], size, nearness, significance), range(count)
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
    """Split a cluster in two, along the main direction in which its patches' covariances differ."""
    if len(spectra) < 2:
        return np.zeros(len(spectra), np.bool_)
    leading = project(spectra, bases, np.full(len(spectra), basis))[:, 1:16]
    leading /= np.linalg.norm(leading, axis=1, keepdims=True) + 1
    rows, columns = np.triu_indices(leading.shape[1])
    scores = PCA(1).fit_transform(leading[:, rows] * leading[:, columns])[:, 0]
    return np.asarray(scores > np.median(scores))


def _settle(
    spectra: Floats, tried: Indices, size: int, arrays: Arrays, rounds: int, significance: float
) -> tuple[Arrays, Indices]:
    """Alternate between choosing among each patch's `tried` bases and refitting the bases.

    Returns the new arrays, and `tried` with each patch's cheapest basis first.
    """
    for _ in range(rounds):
        model = Model(arrays)
        found = (
            _costs(spectra, tried, size, model)
            + BASIS_BITS_WEIGHT * costs.basis_bits(size, model)[tried]
        )
        tried = np.take_along_axis(tried, found.argsort(1, kind="stable"), 1)
        arrays = arrays | _refit(spectra, tried[:, 0], len(model.bases[size]), size, significance)
    return arrays, tried


def improve(spectra: Floats, size: int, arrays: Arrays, rounds: int) -> Arrays:
    """Return `arrays` with the bases of one size fitted more closely to (n, size^2) patches."""
    model = Model(arrays)
    tried = [
        preselection.candidates(spectra[part], costs.loads(spectra[part]), size, RIVALS, model)
        for part in squares.pieces(len(spectra), size)
    ]
    return _settle(spectra, np.vstack(tried), size, arrays, rounds, SIGNIFICANCE)[0]


def grow(spectra: Floats, size: int, wanted: int, arrays: Arrays) -> Arrays:
    """Return `arrays` with `wanted` bases for one size, a power of two,
    fitted to (n, size^2) patches."""
    tried = np.zeros((len(spectra), 1), np.intp)
    arrays = arrays | _refit(spectra, tried[:, 0], 1, size, GROWING_SIGNIFICANCE)
    while (count := len(arrays[f"order_{size}"])) < wanted:
        bases, halves = Model(arrays).bases[size], 2 * tried[:, 0]
        for basis in range(count):
            members = tried[:, 0] == basis
            halves[members] += _halve(spectra[members], bases, basis)
        arrays = arrays | _refit(spectra, halves, 2 * count, size, GROWING_SIGNIFICANCE)
        tried = (2 * tried[:, : RIVALS // 2, None] + np.arange(2)).reshape(len(spectra), -1)
        arrays, tried = _settle(spectra, tried, size, arrays, 3, GROWING_SIGNIFICANCE)
    return arrays


def context_neighbours(size: int, model: Model) -> Arrays:
    """For each scan position, find the three in earlier subbands whose frequencies overlap it
    most."""
    bases, nearness = model.bases[size], _nearness(size)
    positions = np.arange(size * size)
    subband_start = np.array(SUBBAND_EDGES)[SUBBAND_OF_POSITION[positions]]
    allowed = (positions < subband_start[:, None]) & (positions > 0)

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
