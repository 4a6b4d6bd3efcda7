"""A quick estimate of what a patch will cost: distortion plus rate, in bits."""

from functools import lru_cache

import numpy as np

from pcacompress.patch.model import Model
from pcacompress.patch.shapes import Floats, Indices

LOAD_BITS = 1.3
BETA = 6.0
BASIS_BITS = 1.5
G0, G1 = 2.0, 3.6
KAPPA, KAPPA0 = 0.2, 0.3


def loads(coefficients: Floats) -> Floats:
    """About log2(1 + BETA c^2): quadratic where a coefficient is dropped, logarithmic where kept.

    The bits of a float are its logarithm, near enough, and far quicker than `np.log2`.
    """
    out = np.square(coefficients)
    out += np.float32(1 / BETA)
    bits = out.view(np.int32)
    bits -= np.float32(1 / BETA).view(np.int32)
    out = bits.astype(np.float32)
    out *= np.float32(2.0**-23)
    return out


def presence(load: Floats) -> Floats:
    """From 0 for a coefficient that will be dropped to G1 - G0 for one that will be kept."""
    out = np.clip(load, G0, G1)
    out -= np.float32(G0)
    return out


def slot_prices(slots: Indices) -> Floats:
    """The further down a basis a kept coefficient lies, the more it takes to get there."""
    return ((KAPPA0 + KAPPA * np.log2(np.maximum(slots, 1))) / (G1 - G0)).astype(np.float32)


def plain_cost(coefficients: Floats, prices: Floats) -> Floats:
    """(n,) for (n, m) coefficients with (m,) `slot_prices`."""
    load = loads(coefficients)
    return load @ np.full(len(prices), LOAD_BITS, np.float32) + presence(load) @ prices


@lru_cache(16)
def _weights(model: Model, size: int) -> tuple[Floats, Floats, Floats]:
    bases = model.bases[size]
    prices = slot_prices(bases.slot_of)
    outside = np.ones_like(prices)
    np.put_along_axis(outside, bases.support, 0, 1)
    outside[:, 0] = 0
    return LOAD_BITS * outside.T, (prices * outside).T, np.take_along_axis(prices, bases.support, 1)


def unrotated_costs(load: Floats, present: Floats, size: int, model: Model) -> Floats:
    """(n, K) the cost of the coordinates that each basis leaves as they are."""
    flat, priced, _ = _weights(model, size)
    if not flat.any():
        return np.zeros((len(load), flat.shape[1]), np.float32)
    return load @ flat + present @ priced


def rotated_cost(spectra: Floats, size: int, basis: int, model: Model) -> Floats:
    """(n,) the cost of the principal components of one basis."""
    bases = model.bases[size]
    components = spectra.take(bases.support[basis], 1) @ bases.rotations[basis]
    return plain_cost(components, _weights(model, size)[2][basis])


def basis_bits(size: int, model: Model) -> Floats:
    """(K,) the cost of naming each basis. It is overstated, as a gain in the estimate is."""
    return np.float32(BASIS_BITS) * model.floats(f"basis_bits_{size}", 256)
