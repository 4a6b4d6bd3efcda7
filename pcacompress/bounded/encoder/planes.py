"""A block's whole numbers, as the parts of the encoder share them."""

from typing import NamedTuple

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.lanes import LANES


class Planes(NamedTuple):
    shape: tuple[int, int, int]
    """(bands, height, width)"""
    flat: Numbers
    """The numbers as floats, with spare lanes."""
    steps: Numbers
    """(bands,) odd, as float64: a number may come back up to half of this away."""
    mask: Numbers
    """Bytes that lie like `flat`, 1 for each sample that is not coded; or empty."""

    @property
    def area(self) -> int:
        return self.shape[1] * self.shape[2]

    @property
    def rows(self) -> Numbers:
        """(bands, area), a view."""
        return self.flat[:-LANES].reshape(self.shape[0], -1)


def entropy(sizes: Numbers) -> Numbers:
    """Bits for a symbol from a two-sided geometric distribution of this mean magnitude."""
    mean = np.maximum(sizes, 1e-9)
    root = np.hypot(mean, 1)
    return np.asarray(
        np.log2(mean + root) + mean * np.log1p((1 + 1 / (root + mean)) / mean) / np.log(2)
    )
