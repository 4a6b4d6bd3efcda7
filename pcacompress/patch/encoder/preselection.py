"""Pick the few bases worth trying on a patch, with a small network.

Trying all of them would be too slow.
"""

from functools import cache

import numpy as np

from pcacompress.patch.encoder import costs
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import Floats, Indices

LOWEST = 12
"""The network sees this many of the lowest frequencies each way, with their signs."""
POOLS = 8
"""It also sees the load of the whole spectrum, summed over this many bins each way."""
UNIT = 128
"""The fixed-point unit of the network's weights."""


@cache
def _pooling(size: int) -> Floats:
    """(size^2, bins) the matrix that sums a spectrum's loads into bins,
    narrowest at low frequencies."""
    bins = (
        (np.sqrt(np.arange(size) / size) * POOLS).astype(int) if size > POOLS else np.arange(size)
    )
    line = bins[:, None] == np.unique(bins)
    pool = np.kron(line, line).astype(np.float32)
    return np.asarray(pool / np.sqrt(pool.sum(0)))


def features(spectra: Floats, load: Floats, size: int) -> tuple[Floats, Floats]:
    """The network's inputs for (n, size^2) spectra and their `costs.loads`."""
    side = min(size, LOWEST)
    lowest = spectra.reshape(-1, size, size)[:, :side, :side].reshape(-1, side * side)
    return lowest, load @ _pooling(size) if size > POOLS else load


def candidates(spectra: Floats, load: Floats, size: int, count: int, model: Model) -> Indices:
    """(n, count) the bases that are likeliest to be the cheapest for each patch."""
    if len(model.bases[size]) == 1:
        return np.zeros((len(spectra), 1), np.intp)
    lowest, pooled = features(spectra, load, size)
    probes = costs.loads(lowest @ model.floats(f"preselection_probes_{size}", UNIT))
    scores = model.layer(f"preselection_output_{size}", UNIT)(probes)
    scores += pooled @ model.floats(f"preselection_pools_{size}", UNIT)
    rows = np.arange(len(scores))
    chosen = np.empty((len(scores), count), np.intp)
    for column in chosen.T:
        column[:] = scores.argmax(1)
        scores[rows, column] = -np.inf
    return chosen
