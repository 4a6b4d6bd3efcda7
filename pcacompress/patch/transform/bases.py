"""Between a patch's cosine coordinates and its coefficients in one trained basis."""

from collections.abc import Iterator

import numpy as np

from pcacompress.patch.models.model import Bases
from pcacompress.patch.shapes import Floats, Indices


def project(spectra: Floats, bases: Bases, basis: int) -> None:
    """Turn (n, size^2) cosine coordinates into the coefficients of one basis, in place."""
    spectra[...] = spectra.take(bases.order[basis], 1)
    spectra[:, bases.rotated] = spectra[:, bases.rotated] @ bases.rotations[basis]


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
