"""Scaling a picture down, for previews and for `decode --max-side`."""

from dataclasses import replace

import numpy as np
from PIL import Image

from pcacompress.picture import Masked, Picture
from pcacompress.samples.layout import Pixels


def reduced_size(height: int, width: int, max_side: int) -> tuple[int, int]:
    """(height, width) in the same proportions, with no side over `max_side`. Never larger."""
    scale = min(max_side / max(height, width), 1)
    return max(round(height * scale), 1), max(round(width * scale), 1)


def reduced(picture: Picture, size: tuple[int, int], average: bool) -> Picture:
    """The picture with its samples resized to (height, width).

    The caller must update the layout and the metadata. Without `average`, each sample is copied
    from the nearest one, which suits label images and no-data values.
    """
    resize = averaged if average else _nearest
    colour, alpha = picture.colour, picture.alpha
    if average and alpha is not None and alpha.shape == colour.shape[:2]:
        # Weight the colour by its alpha, so that hidden colour does not bleed into the rest.
        weights = alpha[..., None].astype(np.float32) + 1e-6  # never 0, as we divide by them
        means = averaged(colour * weights, size) / averaged(weights, size)
        colour = _as_type(means, colour.dtype)
    masked = picture.masked
    return replace(
        picture,
        colour=resize(colour, size),
        alpha=None if alpha is None else resize(alpha[..., None], size)[..., 0],
        masked=masked and Masked(_nearest(masked.mask, size), masked.fill_value),
    )


def _nearest(planes: Pixels, size: tuple[int, int]) -> Pixels:
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(np.intp)
        for old, new in zip(planes.shape, size, strict=False)
    )
    return np.asarray(planes[rows[:, None], columns])


def averaged(
    planes: Pixels, size: tuple[int, int], extent: tuple[float, float] | None = None
) -> Pixels:
    """Resize (H, W, C) planes with a Hamming window, which is sharp and never overshoots.

    `extent` is the height and width to use, if the last row or column is partly padding.
    """
    height, width = extent or planes.shape[:2]
    if (height, width) == size:
        return planes

    def resized(plane: Pixels) -> Pixels:
        image = Image.fromarray(plane)
        box = 0, 0, width, height
        return np.asarray(image.resize(size[::-1], Image.Resampling.HAMMING, box))

    if planes.dtype == np.uint8 and planes.shape[2] == 3:
        return resized(planes).copy()
    bands = [resized(planes[..., band].astype(np.float32)) for band in range(planes.shape[2])]
    return _as_type(np.dstack(bands), planes.dtype)


def _as_type(values: Pixels, dtype: np.dtype) -> Pixels:
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)
