"""Telling screen content from photos: flat areas with hard edges, which lapping would smear."""

from typing import NamedTuple

import numpy as np

from pcacompress.patch.encoder.sampling import differences
from pcacompress.samples.layout import Pixels


class Shares(NamedTuple):
    """The shares of a picture's pixels, by how far they jump to their neighbours."""

    flat: float
    nearly_flat: float
    soft: float
    hard: float

    @classmethod
    def of(cls, pixels: Pixels, peak: float) -> "Shares":
        """For (H, W, C) pixels whose ordinary range is `peak` wide."""
        jumps = np.abs(differences(pixels, 1)).max((0, 2)) / peak
        classes = jumps == 0, jumps < 0.01, (jumps > 0.012) & (jumps < 0.08), jumps > 0.15
        return cls(*np.mean(classes, axis=1))


class Detector(NamedTuple):
    """Thresholds on `Shares`, which training fits to tell which model codes a picture better.

    A picture must be flat enough, and then have so many hard jumps for each soft one. There is
    one such pair for clean pictures, and one for those with a little noise.
    """

    flat: float
    hardness_if_flat: float
    nearly_flat: float
    hardness_if_nearly_flat: float

    def accepts(self, shares: Shares) -> bool:
        """Whether the picture is screen content."""
        flat, nearly_flat, soft, hard = shares
        clean = flat > self.flat and hard > self.hardness_if_flat * soft
        noisy = nearly_flat > self.nearly_flat and hard > self.hardness_if_nearly_flat * soft
        return bool(clean or noisy)
