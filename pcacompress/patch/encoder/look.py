"""An even look: how much finer or coarser than usual one picture's step must be to look as good.

A regression, which training fits to SSIMULACRA 2, goes by how much of each square's variance the
step would lose, beside what is there to hide the loss.
"""

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.encoder.masking import SIDE, Masking
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, Floats
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE

SQUARES = 6500
"""About how many squares are looked at."""
FURTHEST = 0.8
"""In octaves. A small subject on a plain ground scores well however coarsely it is coded."""
_KNEES = np.array([40, 10_000], np.float32)[:, None, None, None]
"""The variances, in squared 255ths of the range, at which masking sets in: early, and never."""
_NOISE = np.array([0.3, 3], np.float32)[:, None, None]
"""Two guesses at the variance that quantising can take away, in squared steps."""


def features(masking: Masking, octaves: float) -> Floats:
    """For a picture whose step is its ordinary range halved this many times."""
    count = masking.variances[0].size
    chosen = np.arange(min(SQUARES, count))
    if count > SQUARES:
        chosen = (chosen * 0.618034 % 1 * count).astype(np.intp)
    variances = np.stack([grid.take(chosen) for grid in masking.variances])
    rows, columns = np.divmod(chosen, masking.variances[0].shape[1])
    deltas = masking.step_deltas[rows * SIDE // BLOCK, columns * SIDE // BLOCK]
    squared_steps = np.square(255 * np.exp2(deltas / DELTAS_PER_OCTAVE - float(octaves)))
    noise = _NOISE * squared_steps
    lost = variances * noise / (variances + noise) / (variances + _KNEES)
    norms = lost.mean(-1), np.square(np.square(lost, dtype=np.float64)).mean(-1) ** 0.25
    floors = 0.02 * noise.mean(-1) / (noise.mean(-1) + _KNEES[..., 0])
    logarithms = np.log2(np.array(norms) + floors).ravel()
    return np.asarray(np.r_[logarithms, octaves, octaves**2 / 10, 1], np.float32)


def finer_by(masking: Masking, octaves: NDArray[np.float64], model: Model) -> NDArray[np.float64]:
    """What to add to each of the usual (n,) octaves."""
    found = np.array([features(masking, usual) for usual in octaves]) @ model.floats("look")
    return np.asarray(found.clip(-FURTHEST, FURTHEST), np.float64)
