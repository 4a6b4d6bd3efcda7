"""One block's bytes: its mean spectrum, its components' spectra, and their pictures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.entropy.fields import Buffer, Cursor, varint
from pcacompress.entropy.numbers import pack_integers, pack_numbers, unpack_integers, unpack_numbers
from pcacompress.errors import damaged
from pcacompress.patch import decoder
from pcacompress.samples.layout import LARGEST_FLOAT, Layout, Pixels, range_fault
from pcacompress.system.threads import strips

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MEAN_UNIT = 16
"""The mean is kept in this fraction of a step."""


@dataclass(frozen=True)
class Basis:
    """Band b of a pixel is `step * (mean[b] / MEAN_UNIT + scores @ spectra()[:, b])`."""

    step: float
    mean: Integers
    """(bands,)"""
    whole: Integers
    """(k, bands) the components, in units of two to the power of minus their exponents."""
    exponents: Integers

    def spectra(self) -> Floats:
        return np.asarray(
            np.ldexp(self.whole.astype(np.float64), -self.exponents[:, None].astype(np.int32))
        )

    def pack(self) -> bytes:
        head = varint(len(self.whole)) + pack_numbers(np.array([self.step]))
        smooth = pack_numbers(self.whole.astype(np.int32).ravel(), patterned=True)
        return (
            head + pack_numbers(self.mean, patterned=True) + pack_integers(self.exponents) + smooth
        )


def unpack_basis(cursor: Cursor, bands: int, pixels: int) -> Basis:
    k, (step,) = cursor.varint(), unpack_numbers(cursor, 1, np.float64)
    if not 0 < k <= min(bands, pixels) or not 0 < step <= LARGEST_FLOAT:
        raise damaged("its components are impossible")
    mean, exponents = (
        unpack_numbers(cursor, bands, np.int64),
        unpack_integers(cursor, k).astype(np.int64),
    )
    whole = unpack_numbers(cursor, k * bands, np.int32).astype(np.int64).reshape(k, bands)
    if not 0 <= exponents.min() <= exponents.max() <= 32:
        raise damaged("its components are impossible")
    return Basis(float(step), mean, whole, exponents)


def scores_layout(shape: tuple[int, ...], low: float, high: float) -> Layout:
    """Of (k, height, width) scores as one grey picture, each component below the one before."""
    return Layout(shape[0] * shape[1], shape[2], 1, np.dtype(np.float32), low, high)


def pack_scores(layout: Layout, payload: bytes) -> bytes:
    return pack_numbers(np.array([layout.low, layout.high], np.float32)) + payload


def decode_block(
    data: Buffer, basis: Basis, size: tuple[int, int], layout: Layout, k: int | None
) -> Pixels:
    """(bands, height, width) samples from the first k components of a block of this size."""
    cursor, shape = Cursor(data, "a block"), (len(basis.whole), *size)
    with np.errstate(invalid="ignore"):
        low, high = unpack_numbers(cursor, 2, np.float32).tolist()
    if range_fault(np.dtype(np.float32), low, high) or max(-low, high) > 2**40:
        raise damaged("its components' range is impossible")
    scores = decoder.decode(cursor.rest(), scores_layout(shape, low, high)).reshape(shape[0], -1)[
        :k
    ]
    spectra, centre = (
        basis.spectra()[:k].T * basis.step,
        basis.mean[:, None] * (basis.step / MEAN_UNIT),
    )
    samples = np.empty((len(spectra), scores.shape[1]), layout.dtype)
    for part in strips(scores.shape[1], len(spectra)):
        values = spectra @ scores[:, part].astype(np.float64) + centre
        values = values if layout.dtype.kind == "f" else np.rint(values, out=values)
        samples[:, part] = values.clip(layout.low, layout.high, out=values)
    return samples.reshape(-1, *size)
