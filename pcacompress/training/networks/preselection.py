"""Training the shortlist: a guess at which bases code a patch most cheaply."""

import numpy as np

from pcacompress.patch.encoder import costs
from pcacompress.patch.encoder import preselection as shortlist
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import Floats
from pcacompress.training import mixture
from pcacompress.training.networks import descent as learning
from pcacompress.training.networks.descent import Arrays, Weights

PROBES = {32: 128, 16: 128, 8: 96, 4: 24}
BATCH = 512


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
    return np.asarray(odds / odds.sum(1, keepdims=True))


def fit(
    spectra: Floats, size: int, model: Model, steps: int, random: np.random.Generator
) -> Arrays:
    """From (n, size^2) patches."""
    found = mixture.all_costs(spectra, size, model) + costs.basis_bits(size, model)
    # A basis that is nearly as cheap as the best is nearly as good an answer.
    targets = _softmax(-found / (0.3 * np.sqrt(found.min(1, keepdims=True))))
    lowest, pooled = shortlist.features(spectra, costs.loads(spectra), size)
    weights = learning.dense("output", PROBES[size], found.shape[1], random, 0.1)
    weights["probes"] = learning.matrix(lowest.shape[1], PROBES[size], random)
    weights["pools"] = np.zeros((pooled.shape[1], found.shape[1]), np.float32)

    def gradients() -> Weights:
        rows = random.integers(len(spectra), size=BATCH)
        inputs, pools = lowest[rows], pooled[rows]
        probed = inputs @ weights["probes"]
        loads = costs.loads(probed)
        errors = _softmax(learning.forward(weights, "output", loads) + pools @ weights["pools"])
        errors -= targets[rows]
        inner = learning.backward(weights, "output", errors) * probed / (costs.KNEE + probed**2)
        own = {"probes": inputs.T @ inner, "pools": pools.T @ errors}
        return learning.layer_gradients("output", loads, errors) | own

    learning.descend(weights, gradients, steps, 0.004)
    names = {"output_weights": f"output_{size}_weights", "output_bias": f"output_{size}_bias"}
    return {
        f"shortlist_{names.get(key, f'{key}_{size}')}": learning.fixed(value, shortlist.UNIT)
        for key, value in weights.items()
    }
