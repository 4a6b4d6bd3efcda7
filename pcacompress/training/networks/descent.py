"""What the training of all the networks shares: seeded layers, and gradient descent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor, nn

from pcacompress.patch.models.network import HIDDEN_TOP
from pcacompress.patch.shapes import Floats
from pcacompress.training.fixed_point import HIDDEN_UNIT

WARM_UP = 30
"""The learning rate rises to its full value over this many steps."""


def matrix(inputs: int, outputs: int, random: np.random.Generator, gain: float = 1) -> nn.Parameter:
    """Random initial weights.

    PyTorch's own generator is never used, because all threads share it.
    """
    weights = random.standard_normal((inputs, outputs), np.float32)
    return nn.Parameter(torch.from_numpy(weights) * (gain / max(inputs, 1) ** 0.5))


class Dense(nn.Module):
    """A layer with (inputs, outputs) weights, the way round that the codec holds them."""

    def __init__(self, inputs: int, outputs: int, random: np.random.Generator, gain: float) -> None:
        super().__init__()
        self.weights = matrix(inputs, outputs, random, gain)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weights)

    def arrays(self) -> tuple[Floats, Floats]:
        """The weights and the bias."""
        return values(self.weights), values(self.bias)


def values(tensor: Tensor) -> Floats:
    return np.asarray(tensor.detach().numpy())


def rectify(sums: Tensor) -> Tensor:
    """The activation of the exact networks, before rounding."""
    return nn.functional.hardtanh(sums, 0, HIDDEN_TOP / HIDDEN_UNIT)


def descend(network: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    """Improve `network` in place. `loss` draws a new batch each time.

    The rate warms up briefly and then falls to zero. The inputs here are strongly correlated, so
    SOAP, which is Adam along the principal axes of the gradients, gets further than plain Adam.
    """
    optimiser = SOAP(
        list(network.parameters()),
        betas=(0.93, 0.98),
        weight_decay=0.03,
        precondition_frequency=48,
        max_precondition_dim=256,
    )
    for step in range(steps):
        pace = min((step + 1) / WARM_UP, 1, 1.3 * (1 - step / steps))
        optimiser.param_groups[0]["lr"] = rate * pace
        optimiser.zero_grad()
        torch.autograd.backward(loss())
        optimiser.step()


@contextmanager
def serial_torch() -> Iterator[None]:
    """Give each operation one thread: they are tiny, and sums must not vary with the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
