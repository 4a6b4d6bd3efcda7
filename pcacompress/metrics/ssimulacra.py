"""SSIMULACRA 2: how alike two 8-bit sRGB pictures look, from 100 for equal ones downwards.

The measure is Jon Sneyers's (github.com/cloudinary/ssimulacra2, version 2.1). In the XYB colour
space and at six scales, it takes two norms each of three maps: structural dissimilarity, edges that
were added, and edges that were lost. This leaves out the terms whose weight is under 0.003.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pcacompress.metrics.blur import blur, padded_shape
from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import map_threads, strips

Floats = NDArray[np.float32]

SMALLEST_SIDE = 8
_SCALES = 6
_X, _Y, _B = range(3)
_WEIGHTS = {
    # (scale, plane): the 1-norms of dissimilarity, added edges and lost edges, then their 4-norms
    (0, _Y): (0, 0, 0, 7.46689, 0, 17.44583),
    (1, _X): (0, 0, 0, 1.10417, 0, 0),
    (1, _Y): (0, 0, 0, 6.68368, 0, 1.02789),
    (2, _X): (0, 0, 0, 1.84225, 11.44117, 0),
    (2, _Y): (225.20515, 0, 0, 19.21324, 0, 0),
    (3, _X): (0, 0, 0, 1.87876, 10.94907, 0),
    (3, _Y): (176.39318, 0, 0, 24.43301, 0.28521, 0),
    (3, _B): (0, 0, 0, 8.82698, 23.19243, 0),
    (4, _X): (0, 0.96779, 0, 0, 0.99818, 0),
    (4, _Y): (0, 0, 0, 34.77906, 44.83563, 0),
    (4, _B): (95.10805, 0.98640, 0.98344, 0, 171.26673, 0.98079),
}
_CONES = np.array(
    [[0.30, 0.622, 0.078], [0.23, 0.692, 0.078], [0.24342269, 0.20476744, 0.55180987]], np.float32
)
"""Mixes linear RGB into the responses of the eye's three kinds of cone."""
_BIAS = np.float32(0.0037930733)
_OPPONENTS = np.array([[7, -7, 0], [0.5, 0.5, 0], [-0.5, -0.5, 1]], np.float32)
"""Mixes the cube roots of those responses into the planes X, Y and B."""
_OFFSETS = np.array([0.42, 0.01 - np.cbrt(_BIAS), 0.55], np.float32)
_STABILISER = np.float32(0.0009)
_RADIUS = 4  # of the blur
_RUN = 48  # each thread takes a multiple of this many rows
_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_LINEAR = _LINEAR.astype(np.float32)
"""The linear light of each 8-bit sRGB level."""


def ssimulacra2(original: Pixels, decoded: Pixels) -> float:
    """The score of (H, W, 1 or 3) uint8 pictures, or NaN if a side is under SMALLEST_SIDE.

    At about 90 the picture cannot be told from its original, and 70 is good.
    """
    if min(original.shape[:2]) < SMALLEST_SIDE:
        return float("nan")
    pair = original, decoded
    total = 0.0
    for scale in range(_SCALES - 1):  # No term of the last scale has any weight.
        planes = [plane for at, plane in _WEIGHTS if at == scale]
        norms, halved = _one_scale(*pair, planes)
        total += float(np.vdot(norms, [_WEIGHTS[scale, plane] for plane in planes]))
        if min(pair[0].shape[:2]) < SMALLEST_SIDE:
            break
        pair = halved
    total *= 0.95623826  # this and the two lines below are the measure's own fitted curve
    total = 2.32676564 * total - 0.02088452 * total**2 + 6.2484966e-05 * total**3
    return float(100 - 10 * total**0.62763365)


def _one_scale(
    first: Pixels, second: Pixels, planes: list[int]
) -> tuple[NDArray[np.float64], tuple[Floats, Floats]]:
    """The (planes, 6) norms at one scale, and both pictures' cone responses at half that size."""
    height, width = first.shape[:2]
    halved = np.empty((2, 3, (height + 1) // 2, (width + 1) // 2), np.float32)

    def strip(runs: slice) -> NDArray[np.float64]:
        top, bottom = _RUN * runs.start, min(_RUN * runs.stop, height)
        above = min(top, _RADIUS)
        cones = [_cones(pixels[top - above : bottom + _RADIUS]) for pixels in (first, second)]
        for out, responses in zip(halved, cones, strict=True):
            out[:, top // 2 : (bottom + 1) // 2] = _halve(
                responses[:, above : above + bottom - top]
            )
        xyb = zip(_xyb(cones[0], planes), _xyb(cones[1], planes), strict=True)
        return np.array([_sums(*pair, above, bottom - top) for pair in xyb])

    parts = strips(math.ceil(height / _RUN), _RUN * width, 1 << 16)
    means = np.sum(map_threads(strip, parts), 0) / (height * width)
    means[:, 3:] **= 0.25
    return means, (halved[0].transpose(1, 2, 0), halved[1].transpose(1, 2, 0))


def _cones(pixels: Pixels) -> Floats:
    """The (3, H, W) cone responses of 8-bit pixels. Floats are already (H, W, 3) responses."""
    if pixels.dtype != np.uint8:
        return pixels.transpose(2, 0, 1)
    mixing = _CONES if pixels.shape[2] == 3 else _CONES.sum(1, keepdims=True)
    light = _LINEAR.take(pixels, mode="wrap").reshape(-1, pixels.shape[2])
    cones = mixing @ light.T
    cones += _BIAS
    return np.asarray(cones.reshape(3, *pixels.shape[:2]))


def _halve(planes: Floats) -> Floats:
    if planes.shape[1] % 2 or planes.shape[2] % 2:
        planes = np.pad(planes, [(0, 0), *((0, side % 2) for side in planes.shape[1:])], "edge")
    rows = planes[:, ::2] + planes[:, 1::2]
    return np.asarray((rows[..., ::2] + rows[..., 1::2]) * np.float32(0.25))


def _xyb(cones: Floats, planes: list[int]) -> Floats:
    """Convert (3, H, W) cone responses to the listed planes of XYB."""
    cone_count = 3 if _B in planes else 2
    roots = np.log(cones[:cone_count])  # Several times as quick as np.cbrt.
    np.exp(np.divide(roots, 3, out=roots), out=roots)
    mixed = _OPPONENTS[planes, :cone_count] @ roots.reshape(cone_count, -1) + _OFFSETS[planes, None]
    return np.asarray(mixed.reshape(-1, *cones.shape[1:]))


def _sums(first: Floats, second: Floats, above: int, rows: int) -> list[float]:
    """Six sums over a strip of one plane: of each of the three maps, and then of their fourth
    powers.

    The strip starts `above` rows down and has `rows` rows. The rows around it are there only for
    the blur, and whatever lies outside the picture counts as 0.
    """
    height, width = first.shape
    # Four planes are blurred at once: each picture, the sum of their squares, and their squared
    # difference.
    padded = np.zeros((4, *padded_shape(rows, width, _RADIUS)), np.float32)
    inside = padded[:, _RADIUS - above :, _RADIUS:][:, :height, :width]
    inside[0], inside[1] = first, second
    np.add(first * first, second * second, out=inside[2])
    np.square(first - second, out=inside[3])
    mean_first, mean_second, squares, squared_error = blur(padded, _RADIUS)[:, :rows, :width]
    squared_bias = np.square(mean_first - mean_second)
    variances = squares - mean_first * mean_first - mean_second * mean_second + _STABILISER
    # This is 1 - SSIM, written so that float32 does not lose a small error beside a large mean.
    unlike = squared_bias + (1 - squared_bias) * (squared_error - squared_bias) / variances
    strip_rows = slice(above, above + rows)
    edges = (1 + np.abs(second[strip_rows] - mean_second)) / (
        1 + np.abs(first[strip_rows] - mean_first)
    ) - 1
    zeros, ones = np.zeros(width, np.float32), np.ones(width, np.float32)  # quicker than scalars
    maps = [np.maximum(values, zeros) for values in (unlike, edges, -edges)]
    # A map's dot product with ones is its sum. Its square's with itself sums its fourth powers.
    pairs = [(values, ones) for values in maps]
    pairs += [(squared, squared) for squared in map(np.square, maps)]
    return [float(np.vecdot(*pair).sum(dtype=np.float64)) for pair in pairs]
