"""Convert between a patch's cosine coordinates and its coefficients in one of the trained bases."""

from collections.abc import Iterator

import numpy as np

from pcacompress.patch.models.model import Bases
from pcacompress.patch.shapes import Floats, Indices


def project(spectra: Floats, bases: Bases, chosen: Indices) -> Floats:
    """Project (n, size^2) cosine coordinates on the (n,) bases `chosen`, which must be sorted."""
    ordered = np.empty(spectra.shape, np.float32)
    turned = np.empty_like(ordered[:, bases.rotated])
    for basis, run in basis_runs(chosen):
        spectra[run].take(bases.order[basis], 1, ordered[run], "clip")
        np.matmul(ordered[run, bases.rotated], bases.rotations[basis], out=turned[run])
    ordered[:, bases.rotated] = turned
    return ordered


def expand(coefficients: Floats, bases: Bases, basis: int) -> None:
    """Turn (n, size^2) coefficients of one basis into cosine coordinates, in place."""
    coefficients[:, bases.rotated] = coefficients[:, bases.rotated] @ bases.rotations[basis].T
    coefficients[:, bases.order[basis]] = coefficients.copy()


def basis_runs(chosen: Indices) -> Iterator[tuple[int, slice]]:
    """Yield each basis that occurs in a sorted array, and the slice of the array that it fills."""
    stop = 0
    for basis, count in enumerate(np.bincount(chosen).tolist()):
        if count:
            yield basis, slice(stop, stop + count)
            stop += count
