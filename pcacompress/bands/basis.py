"""The stored basis of a group of bands, which is its mean spectrum and its components."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.entropy.fields import Cursor, varint
from pcacompress.entropy.numbers import pack_integers, pack_numbers, unpack_integers, unpack_numbers
from pcacompress.errors import damaged
from pcacompress.samples.layout import LARGEST_FLOAT

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MEAN_UNIT = 16
"""The mean is stored in units of a step divided by this."""


@dataclass(frozen=True)
class Basis:
    """Band b of a pixel is `step * (mean[b] / MEAN_UNIT + scores @ spectra()[:, b])`."""

    step: float
    mean: Integers
    """(bands,) the mean spectrum."""
    integers: Integers
    """(k, bands) the components as whole numbers. Row i is in units of 2 ** -exponents[i]."""
    exponents: Integers

    @property
    def k(self) -> int:
        """The number of components."""
        return len(self.integers)

    def spectra(self) -> Floats:
        """(k, bands) the components as floats."""
        return np.asarray(
            np.ldexp(self.integers.astype(np.float64), -self.exponents[:, None].astype(np.int32))
        )

    def pack(self) -> bytes:
        head = varint(self.k) + pack_numbers(np.array([self.step]))
        components = pack_numbers(self.integers.astype(np.int32).ravel(), patterned=True)
        return (
            head
            + pack_numbers(self.mean, patterned=True)
            + pack_integers(self.exponents)
            + components
        )


def unpack_basis(cursor: Cursor, bands: int, pixels: int) -> Basis:
    k = cursor.varint()
    (step,) = unpack_numbers(cursor, 1, np.float64)
    if not 0 < k <= min(bands, pixels) or not 0 < step <= LARGEST_FLOAT:
        raise damaged("its components are impossible")
    mean = unpack_numbers(cursor, bands, np.int64)
    exponents = unpack_integers(cursor, k).astype(np.int64)
    integers = unpack_numbers(cursor, k * bands, np.int32).astype(np.int64).reshape(k, bands)
    if not 0 <= exponents.min() <= exponents.max() <= 32:
        raise damaged("its components are impossible")
    return Basis(float(step), mean, integers, exponents)
