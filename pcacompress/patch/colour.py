"""From a picture's channels to planes: its own colour PCA, in steps, lapped between blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.layout import Layout
from pcacompress.patch import lapping
from pcacompress.patch.finishing import exact_type
from pcacompress.patch.frame import COLOUR_UNIT, Frame
from pcacompress.patch.shapes import Floats, whole_blocks
from pcacompress.pca import PCA
from pcacompress.threads import strips

SAMPLES = 1 << 15
DRAWN_SHARE = 0.4


def _sampled_pairs(pixels: NDArray[Any], apart: int) -> NDArray[np.float64]:
    """(2, n, channels) differences to the pixel `apart` below and to the right, at seeded places."""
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
    """Whether the picture is flat areas with hard edges, which lapping would smear."""
    jumps = np.abs(_sampled_pairs(pixels, 1)).max((0, 2)) / span
    return bool(
        np.mean(jumps == 0) > DRAWN_SHARE and np.mean(jumps > 0.15) > 0.2 * np.mean(jumps > 0)
    )


def to_planes(
    pixels: NDArray[Any], rows: slice, layout: Layout, frame: Frame, lapped: bool
) -> Floats:
    """(planes, rows, padded width). The picture's last row and column fill the padding."""
    height, width, channels = pixels.shape
    reach = lapping.REACH * lapped
    top = max(rows.start - reach, 0)
    bottom = rows.stop + reach * (rows.stop < height)
    planes = np.empty((channels, bottom - top, whole_blocks(width)), np.float32)
    source = pixels[top:bottom]
    unmixing = np.linalg.inv(frame.mixing)
    exact = exact_type(layout)
    for part in strips(len(source), width * channels, 1 << 17):
        shares = np.subtract(source[part], layout.low + layout.peak / 2, dtype=exact)
        shares /= layout.peak
        mixed = unmixing @ shares.astype(np.float32, copy=False).reshape(-1, channels).T
        planes[:, part, :width] = mixed.reshape(channels, -1, width)
    planes[:, : len(source), width:] = planes[:, : len(source), width - 1 : width]
    planes[:, len(source) :] = planes[:, len(source) - 1 : len(source)]
    if lapped:
        for plane in planes:
            lapping.lap_columns(plane, inverse=False)
            lapping.lap_rows(plane, rows.start - top or lapping.BLOCK, inverse=False)
    return planes[:, rows.start - top : rows.stop - top]
