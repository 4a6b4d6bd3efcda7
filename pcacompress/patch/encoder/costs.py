"""Estimate what a patch will cost to code: its rate plus its distortion, both in bits.

Each coefficient gets two quick measures. Its *load* is roughly its cost, and its *presence* is how
sure the quantiser is to keep it. A small network, trained on real costs, estimates the patch's cost
from the sums of those over each subband.
"""

from functools import cache

import numpy as np

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import CHAIN, SUBBAND_OF_POSITION, Floats, Indices
from pcacompress.patch.transform.bases import project
from pcacompress.patch.transform.squares import pieces

RD_LAMBDA = 0.21
"""The rate-distortion lambda: how much squared error, in squared steps, one bit must save."""
KNEE = 0.22
"""A load grows in proportion to the squared coefficient up to this, and as its logarithm beyond."""
FAINT, CLEAR = 2.0, 3.6
"""A coefficient is surely dropped if its load is below FAINT, and surely kept above CLEAR."""
BITS_UNIT = 256
"""The fixed-point unit of the model's `basis_bits`."""
_RUN = 32
"""Every subband beyond the first chain is made of runs of this many positions."""


def loads(coefficients: Floats, out: Floats | None = None) -> Floats:
    """About log2(1 + c^2 / KNEE) for each coefficient c.

    The bits of a float are nearly its logarithm, and reading them is five times as quick as
    `np.log2`.
    """
    squares = np.square(coefficients)
    squares += np.float32(KNEE)
    bits = squares.view(np.int32)
    bits -= np.float32(KNEE).view(np.int32)
    out = np.empty_like(squares) if out is None else out
    out[...] = bits
    out *= np.float32(2.0**-23)  # the exponent starts at bit 23
    return out


def presence(load: Floats, out: Floats | None = None) -> Floats:
    """From 0 for a coefficient that will be dropped to CLEAR - FAINT for one that will be kept."""
    out = load.clip(FAINT, CLEAR, out=out)
    out -= np.float32(FAINT)
    return out


@cache
def subband_members(size: int) -> Floats:
    """(size^2, subbands) 1 where a scan position lies in a subband. Subband 0 is left out, because
    the first plane does not have it."""
    subbands = SUBBAND_OF_POSITION[: size * size]
    return np.asarray(subbands[:, None] == np.arange(1, subbands[-1] + 1), np.float32)


def subband_sums(coefficients: Floats, size: int) -> Floats:
    """(n, 2 * subbands) the total load in each subband, and then the total presence in each."""
    both = np.empty((2, *coefficients.shape), np.float32)
    presence(loads(coefficients, both[0]), both[1])
    rows = both.reshape(-1, size * size)
    members = subband_members(size)
    sums = rows[:, :CHAIN] @ members[:CHAIN]
    # The later subbands are made of whole runs, which are far quicker to add up.
    if size * size > CHAIN:
        runs = (rows.reshape(-1, _RUN) @ np.ones(_RUN, np.float32)).reshape(-1, size * size // _RUN)
        sums += runs[:, CHAIN // _RUN :] @ members[CHAIN::_RUN]
    return np.hstack(list(sums.reshape(2, -1, members.shape[1])))


def softened(sums: Floats) -> Floats:
    """Compress the range of `subband_sums`, which is too wide for the network."""
    return np.asarray(np.sqrt(sums + np.float32(0.25)))


def estimate(sums: Floats, size: int, model: Model) -> Floats:
    """(n,) estimated costs in bits, from `subband_sums`."""
    hidden = model.layer(f"estimate_hidden_{size}")(softened(sums))
    curved = model.layer(f"estimate_output_{size}")(hidden.clip(0, np.inf, out=hidden))
    return sums @ model.floats(f"estimate_linear_{size}") + curved[:, 0]


def in_bases(spectra: Floats, tried: Indices, size: int, model: Model) -> Floats:
    """(n, k) the cost of each of (n, size^2) spectra in each of the (n, k) bases `tried`.

    The bits that say which basis is used are not included.
    """
    # NumPy sorts the narrowest integers fastest, by radix.
    narrow = tried.astype(np.min_scalar_type(len(model.bases[size]) - 1))
    order = np.argsort(narrow, axis=None, kind="stable")
    rows = order // tried.shape[1]
    estimates = np.empty(tried.size, np.float32)
    sums = np.empty((tried.size, 2 * subband_members(size).shape[1]), np.float32)
    for part in pieces(len(order), size):
        chosen = tried.take(order[part])
        sums[part] = subband_sums(
            project(spectra.take(rows[part], 0), model.bases[size], chosen), size
        )
    for part in pieces(len(sums), 4):
        estimates[order[part]] = estimate(sums[part], size, model)
    return estimates.reshape(tried.shape)


def basis_bits(size: int, model: Model) -> Floats:
    """(K,) roughly how many bits it takes to say that a patch uses each basis."""
    return model.floats(f"basis_bits_{size}", BITS_UNIT)
