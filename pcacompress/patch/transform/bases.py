"""Between a patch's cosine coordinates and its coefficients in one trained basis."""

from collections.abc import Iterator

import numpy as np

from pcacompress.patch.models.model import Bases
from pcacompress.patch.shapes import Floats, Indices


def project(spectra: Floats, bases: Bases, chosen: Indices) -> Floats:
    """The coefficients of (n, size^2) cosine coordinates, each in its basis. `chosen` is sorted."""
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
    """Each basis that occurs in a sorted array, with the run that it takes."""
    stop = 0
    for basis, count in enumerate(np.bincount(chosen).tolist()):
        if count:
            yield basis, slice(stop, stop + count)
            stop += count
