"""Quantise and compress a preview's factors for the slider's page. `factors.js` unpacks them.

The result is one zlib stream. Each vector is stored as 16-bit multiples of a step of its own, in
zigzag form (0, -1, 1, -2 become 0, 1, 2, 3). For `left` and then for `right`, the stream holds all
the steps as little-endian float32, then the low bytes of the multiples, and then their high bytes.
If the canvas has a cover, that and the backdrop follow, each as (channels, height, width) bytes.
"""

import math

import imagecodecs
import numpy as np

from pcacompress.measure.previews import Canvas
from pcacompress.measure.small_factors import SmallFactors
from pcacompress.pca.solvers import Matrix

# The RMS error, in shades, that quantising adds at the last rank. It is so small that the full rank
# rounds back to the original pixels.
_NOISE = 0.09
# Of one vector. Even the weakest component needs a few levels, because the page shows it alone.
_FEWEST_LEVELS, _MOST_LEVELS = 12, 32_767


def pack(factors: SmallFactors, canvas: Canvas) -> bytes:
    left, right = factors.left, factors.right
    _, terms, m = left.shape
    n = right.shape[2]
    if factors.ranks is not None:  # terms that no k uses become zeros, which compress well
        taken = np.arange(terms)[:, None] <= factors.ranks.max(axis=0)[:, None, None]
        left, right = left * taken, right * taken
    step = _NOISE * math.sqrt(12 * m * n / (terms * (m + n)))
    if factors.to_rgb is not None:  # a channel gets the noise of all three matrices
        step /= float(np.linalg.norm(factors.to_rgb, axis=1).max())
    parts = [_quantised(left, right, step), _quantised(right, left, step)]
    if canvas.cover is not None and canvas.backdrop is not None:
        for planes in canvas.cover * 255, canvas.backdrop:
            channels = np.broadcast_to(planes, canvas.original.shape)[..., : factors.channels]
            parts.append(np.rint(channels).astype(np.uint8).transpose(2, 0, 1).tobytes())
    return bytes(imagecodecs.deflate_encode(b"".join(parts), level=6))


def _quantised(vectors: Matrix, partners: Matrix, step: float) -> bytes:
    """Quantise each vector, and return the bytes of the steps and of the multiples.

    A vector's error is multiplied by its partner in the other factor, so its step is `step` divided
    by that partner's length.
    """
    extents = np.abs(vectors).max(axis=2, keepdims=True).astype(np.float64)
    lengths = np.linalg.norm(partners.astype(np.float64), axis=2, keepdims=True)
    levels = np.ceil(extents * lengths / step).clip(_FEWEST_LEVELS, _MOST_LEVELS)
    steps = extents / levels
    whole = np.rint(vectors / np.where(steps > 0, steps, 1)).astype(np.int32)
    zigzag = ((whole << 1) ^ (whole >> 31)).astype("<u2", order="C")
    low_then_high = zigzag.view(np.uint8).reshape(-1, 2).T
    return b"".join([steps.astype("<f4").tobytes(), low_then_high.tobytes()])
