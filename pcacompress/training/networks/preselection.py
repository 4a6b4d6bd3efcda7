"""Train the network that picks the few bases worth trying on a patch."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pcacompress.patch.encoder import costs, preselection
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import Floats
from pcacompress.training import mixture
from pcacompress.training.fixed_point import Arrays, fixed
from pcacompress.training.networks.descent import Dense, descend, matrix, values

PROBES = {32: 128, 16: 128, 8: 96, 4: 24}
"""For each size, how many linear filters the network runs on the lowest frequencies."""
BATCH = 512


class Network(nn.Module):
    """The scores of `preselection.candidates`."""

    def __init__(
        self, lowest: int, pools: int, probes: int, bases: int, random: np.random.Generator
    ) -> None:
        super().__init__()
        self.output = Dense(probes, bases, random, 0.1)
        self.probes = matrix(lowest, probes, random)
        self.pools = nn.Parameter(torch.zeros(pools, bases))

    def loss(self, lowest: Floats, pooled: Floats, targets: Floats) -> Tensor:
        """The cross-entropy against (n, bases) shares, from `preselection.features`."""
        probed = torch.from_numpy(lowest) @ self.probes
        loads = (probed * probed / costs.KNEE + 1).log() / math.log(2)
        scores = self.output(loads) + torch.from_numpy(pooled) @ self.pools
        return cross_entropy(scores, torch.from_numpy(targets), reduction="sum")


def fit(
    spectra: Floats, size: int, model: Model, steps: int, random: np.random.Generator
) -> Arrays:
    """Train one size's network on (n, size^2) spectra."""
    targets = _targets(mixture.all_costs(spectra, size, model) + costs.basis_bits(size, model))
    lowest, pooled = preselection.features(spectra, costs.loads(spectra), size)
    network = Network(lowest.shape[1], pooled.shape[1], PROBES[size], targets.shape[1], random)

    def loss() -> Tensor:
        rows = random.integers(len(spectra), size=BATCH)
        return network.loss(lowest[rows], pooled[rows], targets[rows])

    descend(network, loss, steps, 0.005)
    arrays = {
        f"probes_{size}": network.probes,
        f"pools_{size}": network.pools,
        f"output_{size}_weights": network.output.weights,
        f"output_{size}_bias": network.output.bias,
    }
    return {f"preselection_{key}": fixed(values(arrays[key]), preselection.UNIT) for key in arrays}


def _targets(bits: Floats) -> Floats:
    """Turn (n, bases) costs into shares, so that a basis nearly as cheap as the best counts too."""
    least = bits.min(1, keepdims=True)
    scatter = 0.3 * np.sqrt(np.maximum(least, 1))  # An estimate from few examples can be negative.
    # The floor keeps the shares clear of subnormal floats, which are slow.
    shares = np.exp(np.maximum((least - bits) / scatter, -30))
    return np.asarray(shares / shares.sum(1, keepdims=True))
