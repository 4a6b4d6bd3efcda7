"""An estimate of what coding a patch will cost: its distortion plus its rate, in bits.

A small network, trained on what patches really came to, judges from two sums over each band.
A coefficient's *load* is about what it costs, and its *presence* how surely it will be kept.
"""

from functools import cache

import numpy as np

from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BAND_OF_POSITION, CHAIN, Floats, Indices
from pcacompress.patch.transform.bases import project
from pcacompress.patch.transform.squares import pieces

LAMBDA = 0.21
"""The rate-distortion lambda: how much squared error, in steps, one bit must save."""
KNEE = 0.22
"""The squared coefficient, in steps, at which a load turns from quadratic to logarithmic."""
FAINT, CLEAR = 2.0, 3.6
"""The loads between which a coefficient goes from surely dropped to surely kept."""
BITS_UNIT = 256
_RUN = 32


def loads(coefficients: Floats, out: Floats | None = None) -> Floats:
    """About log2(1 + c^2 / KNEE). The bits of a float are its logarithm, near enough, and
    reading them is five times as quick as `np.log2`."""
    squares = np.square(coefficients)
    squares += np.float32(KNEE)
    bits = squares.view(np.int32)
    bits -= np.float32(KNEE).view(np.int32)
    out = np.empty_like(squares) if out is None else out
    out[...] = bits
    out *= np.float32(2.0**-23)
    return out


def presence(load: Floats, out: Floats | None = None) -> Floats:
    """From 0 for a coefficient that will be dropped to CLEAR - FAINT for one that will be kept."""
    out = load.clip(FAINT, CLEAR, out=out)
    out -= np.float32(FAINT)
    return out


@cache
def band_members(size: int) -> Floats:
    """(size^2, bands) ones where a scan position lies in a band. The first plane has no band 0."""
    bands = BAND_OF_POSITION[: size * size]
    return np.asarray(bands[:, None] == np.arange(1, bands[-1] + 1), np.float32)


def band_sums(coefficients: Floats, size: int) -> Floats:
    """(n, 2 * bands) the load in each band, then the presence."""
    both = np.empty((2, *coefficients.shape), np.float32)
    presence(loads(coefficients, both[0]), both[1])
    rows, members = both.reshape(-1, size * size), band_members(size)
    sums = rows[:, :CHAIN] @ members[:CHAIN]
    if size * size > CHAIN:  # The later bands are whole runs, which are far quicker to add up.
        runs = (rows.reshape(-1, _RUN) @ np.ones(_RUN, np.float32)).reshape(-1, size * size // _RUN)
        sums += runs[:, CHAIN // _RUN :] @ members[CHAIN::_RUN]
    return np.hstack(list(sums.reshape(2, -1, members.shape[1])))


def softened(sums: Floats) -> Floats:
    """What the network sees of `band_sums`, whose range is too wide for it."""
    return np.asarray(np.sqrt(sums + np.float32(0.25)))


def estimate(sums: Floats, size: int, model: Model) -> Floats:
    """(n,) bits from `band_sums`."""
    hidden = model.layer(f"estimate_hidden_{size}")(softened(sums))
    curved = model.layer(f"estimate_output_{size}")(hidden.clip(0, np.inf, out=hidden))
    return sums @ model.floats(f"estimate_linear_{size}") + curved[:, 0]


def in_bases(spectra: Floats, tried: Indices, size: int, model: Model) -> Floats:
    """(n, k) the cost of (n, size^2) spectra in each of their (n, k) bases, without naming it."""
    # NumPy sorts the narrowest integers fastest, by radix.
    narrow = tried.astype(np.min_scalar_type(len(model.bases[size]) - 1))
    order = np.argsort(narrow, axis=None, kind="stable")
    rows, found = order // tried.shape[1], np.empty(tried.size, np.float32)
    sums = np.empty((tried.size, 2 * band_members(size).shape[1]), np.float32)
    for part in pieces(len(order), size):
        chosen = tried.take(order[part])
        sums[part] = band_sums(
            project(spectra.take(rows[part], 0), model.bases[size], chosen), size
        )
    for part in pieces(len(sums), 4):
        found[order[part]] = estimate(sums[part], size, model)
    return found.reshape(tried.shape)


def basis_bits(size: int, model: Model) -> Floats:
    """(K,) about what it takes to name each basis."""
    return model.floats(f"basis_bits_{size}", BITS_UNIT)
