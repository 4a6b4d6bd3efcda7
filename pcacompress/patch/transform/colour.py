"""Between a picture's channels, in its own values, and the planes, in steps around mid-range.

`mixing` is (channels, planes): what one step of each plane adds, as a share of the whole range.
"""

import numpy as np

from pcacompress.patch.shapes import Floats
from pcacompress.samples.layout import Layout, Pixels


def _exact_type(layout: Layout) -> type[np.floating]:
    """The narrowest float that holds the picture's values with room to spare."""
    return np.float32 if layout.dtype.itemsize < 4 and layout.dtype.kind != "f" else np.float64


def to_planes(pixels: Pixels, mixing: Floats, layout: Layout) -> Floats:
    """(planes, H, W) from (H, W, channels)."""
    centred = np.subtract(pixels, layout.low + layout.span / 2, dtype=_exact_type(layout))
    unmixing = np.linalg.inv(mixing).astype(centred.dtype) / layout.span
    planes = (unmixing @ centred.reshape(-1, layout.channels).T).astype(np.float32, copy=False)
    return np.asarray(planes.reshape(-1, *pixels.shape[:2]))


def to_channels(planes: Floats, mixing: Floats, layout: Layout) -> Pixels:
    """Undo `to_planes`: floats that the picture's type holds, rounded and clipped to its range."""
    matrix = np.ascontiguousarray(mixing.T, _exact_type(layout)) * layout.span
    values: Pixels = planes.reshape(len(planes), -1).T @ matrix
    values += layout.low + layout.span / 2
    if layout.dtype.kind != "f":
        np.rint(values, out=values)
    values.clip(layout.low, layout.high, out=values)
    return values.reshape(*planes.shape[1:], -1)
