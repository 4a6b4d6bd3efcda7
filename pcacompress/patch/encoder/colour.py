"""From a picture's channels to planes: its own colour PCA, in steps, lapped between blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.frame import COLOUR_UNIT, Frame
from pcacompress.patch.decoder.finishing import exact_type
from pcacompress.patch.shapes import BLOCK, Floats, whole_blocks
from pcacompress.patch.transform import lapping
from pcacompress.pca.estimator import PCA
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import strips

SAMPLES = 6000


def _sampled_pairs(pixels: NDArray[Any], apart: int) -> NDArray[np.float64]:
    """(2, n, channels) differences to the pixels `apart` below and right, at seeded places."""
    height, width = pixels.shape[:2]
    count = min(SAMPLES, height * width)
    rows, columns = np.random.default_rng(0).integers([[height], [width]], size=(2, count))
    here = pixels[rows, columns].astype(np.float64)
    below = pixels[np.minimum(rows + apart, height - 1), columns]
    beside = pixels[rows, np.minimum(columns + apart, width - 1)]
    return np.stack([below - here, beside - here])


def principal_colours(pixels: NDArray[Any]) -> NDArray[np.int8]:
    """The axes along which nearby pixels differ, strongest first."""
    channels = pixels.shape[2]
    differences = _sampled_pairs(pixels, 2).reshape(-1, channels)
    differences = np.vstack([differences, np.zeros((channels, channels))])
    axes = PCA(channels, center=False).fit(differences).components_.T
    axes = axes * np.where(axes.sum(0) < 0, -1, 1)
    return np.asarray(np.rint(axes * COLOUR_UNIT), np.int8, order="C")


def is_drawn(pixels: NDArray[Any], span: float) -> bool:
    """Whether the picture is flat areas with hard edges, which lapping would smear.

    The shares are those that best told which model codes a training picture smaller.
    """
    jumps = np.abs(_sampled_pairs(pixels, 1)).max((0, 2)) / span
    hard, soft = np.mean(jumps > 0.15), np.mean((jumps > 0.012) & (jumps < 0.08))
    exactly_flat = np.mean(jumps == 0) > 0.4 and hard > 0.5 * soft
    return bool(exactly_flat or (np.mean(jumps < 0.01) > 0.6 and hard > 1.5 * soft))


def to_planes(pixels: Pixels, rows: slice, layout: Layout, frame: Frame, lapped: bool) -> Floats:
    """(planes, rows, padded width). The picture's last row and column fill the padding."""
    height, width, channels = pixels.shape
    reach = lapping.REACH * lapped
    top, bottom = max(rows.start - reach, 0), rows.stop + reach * (rows.stop < height)
    source = pixels[top:bottom]
    shares = np.subtract(source, layout.low + layout.span / 2, dtype=exact_type(layout))
    unmixing = np.linalg.inv(frame.mixing).astype(shares.dtype) / layout.span
    mixed = (unmixing @ shares.reshape(-1, channels).T).astype(np.float32, copy=False)
    planes = mixed.reshape(channels, -1, width)
    padding = (0, 0), (0, bottom - top - len(source)), (0, whole_blocks(width) - width)
    if np.any(padding):
        planes = np.pad(planes, padding, "edge")
    if lapped:
        for plane in planes:
            lapping.lap_columns(plane, inverse=False)
            lapping.lap_rows(plane, rows.start - top or BLOCK, inverse=False)
    return np.asarray(planes[:, rows.start - top : rows.stop - top])


def to_blocks(pixels: Pixels, rows: slice, layout: Layout, frame: Frame, lapped: bool) -> Floats:
    """(planes, block rows, block columns, BLOCK^2) of `to_planes`, made a piece at a time."""
    shape = (rows.stop - rows.start) // BLOCK, whole_blocks(pixels.shape[1]) // BLOCK
    blocks = np.empty((layout.channels, *shape, BLOCK, BLOCK), np.float32)
    for part in strips(shape[0], shape[1] * BLOCK**2, 1 << 17):
        own = slice(rows.start + BLOCK * part.start, rows.start + BLOCK * part.stop)
        planes = to_planes(pixels, own, layout, frame, lapped)
        blocks[:, part] = planes.reshape(len(planes), -1, BLOCK, shape[1], BLOCK).swapaxes(2, 3)
    return blocks.reshape(layout.channels, *shape, -1)
