"""A block's whole numbers in the form that the encoder's steps share, and an estimate of their
cost."""

from typing import NamedTuple

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.lanes import LANES


class Planes(NamedTuple):
    """The numbers to be coded, with their quantiser steps and their mask."""

    shape: tuple[int, int, int]
    """(bands, height, width)"""
    flat: Numbers
    """The numbers as floats, with spare lanes."""
    steps: Numbers
    """(bands,) odd quantiser steps, as float64. A number may come back up to half a step away."""
    mask: Numbers
    """Bytes in the same layout as `flat`, 1 for each sample that is not coded. Empty if there is no
    mask."""

    @property
    def area(self) -> int:
        return self.shape[1] * self.shape[2]

    @property
    def rows(self) -> Numbers:
        """(bands, area), a view."""
        return self.flat[:-LANES].reshape(self.shape[0], -1)


def entropy(sizes: Numbers) -> Numbers:
    """The bits for a symbol whose mean magnitude is `sizes`, if it has a two-sided geometric
    distribution."""
    mean = np.maximum(sizes, 1e-9)
    root = np.hypot(mean, 1)
    return np.asarray(
        np.log2(mean + root) + mean * np.log1p((1 + 1 / (root + mean)) / mean) / np.log(2)
    )
