"""Small 8-bit views of a picture, or of part of it, for the tiles of a sheet."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import OptionError
from pcacompress.images.picture import Picture, opaque
from pcacompress.pca.solvers import Matrix
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import Crop

_TILE_AREA = 384 * 256
_LARGEST_TILE = (420, 480)  # height, width
_LARGEST_CROP = 800
_CROP_SIZE = (256, 384)
_CHECKER_SIDE = 8
_CHECKER_GREYS = np.array([255.0, 215.0])


@dataclass(frozen=True)
class View:
    """A window on a picture, and the size at which it is shown: never larger than life."""

    rows: slice
    columns: slice
    height: int
    width: int


def tile_size(height: int, width: int) -> tuple[int, int]:
    """The height and width in pixels that a picture of this shape takes on a sheet."""
    scale = min(
        math.sqrt(_TILE_AREA / (height * width)),
        _LARGEST_TILE[0] / height,
        _LARGEST_TILE[1] / width,
    )
    return max(1, round(height * scale)), max(1, round(width * scale))


def choose_view(picture: Picture, crop: Crop | None, window: tuple[int, int] = _CROP_SIZE) -> View:
    """The whole picture at the size of a tile, or a crop of it pixel for pixel.

    `window` is the height and width of a crop that does not give its own.
    """
    height, width, _ = picture.layout.shape
    if crop is None:
        rows, columns = tile_size(height, width)
        return View(slice(0, height), slice(0, width), min(rows, height), min(columns, width))
    x, y, *size = _busiest_point(picture.colour, window) if crop == "auto" else crop
    if x >= width or y >= height:
        raise OptionError(f"the crop at {x},{y} is outside the {width}x{height} picture")
    if size:
        across, down = min(size[0], width - x), min(size[1], height - y)
    else:
        down, across = min(window[0], height), min(window[1], width)
        x, y = (
            min(max(x - across // 2, 0), width - across),
            min(max(y - down // 2, 0), height - down),
        )
    # A larger window would make an unwieldy sheet, so it is reduced like a whole picture.
    shown = (down, across) if max(down, across) <= _LARGEST_CROP else tile_size(down, across)
    return View(slice(y, y + down), slice(x, x + across), *shown)


def _busiest_point(colour: Pixels, size: tuple[int, int]) -> tuple[int, int]:
    """The centre (x, y) of the window of this size with the most contrast between neighbours."""
    stride = max(1, min(colour.shape[:2]) // 256)
    plane = colour[::stride, ::stride].mean(axis=2, dtype=np.float64)
    detail = sum(
        np.abs(np.diff(plane, axis=axis, prepend=plane.take([0], axis))) for axis in (0, 1)
    )
    window = np.minimum(np.maximum(np.array(size) // stride, 1), plane.shape)
    for side in window:
        sums = np.pad(np.cumsum(detail, axis=0), [(1, 0), (0, 0)])
        detail = (sums[side:] - sums[:-side]).T
    y, x = (np.unravel_index(np.argmax(detail), np.shape(detail)) + window // 2) * stride
    return int(x), int(y)


def shrink(values: Pixels, size: int, axis: int = -1) -> Matrix:
    """Average runs of neighbours along an axis, down to `size` of them."""
    edges = np.linspace(0, values.shape[axis], size + 1).round().astype(int)
    sums = np.add.reduceat(values, edges[:-1], axis=axis, dtype=np.float64)
    means: Matrix = (sums.swapaxes(axis, -1) / np.diff(edges)).swapaxes(axis, -1)
    return means


def _seen(values: Pixels, view: View) -> Matrix:
    return shrink(shrink(values[view.rows, view.columns], view.height, axis=0), view.width, axis=1)


def preview(colour: Pixels, picture: Picture, view: View) -> NDArray[np.uint8]:
    """The view of (H, W, C) planes that stand for the picture's, as `displayed` shows it."""
    return displayed(_seen(colour, view), picture, coverage(picture, view))


def coverage(picture: Picture, view: View) -> Matrix | None:
    """The view's alpha as (height, width, 1) from 0 to 1, if the picture has any."""
    if picture.alpha is None:
        return None
    alpha = _seen(picture.alpha, view)
    shares: Matrix = np.nan_to_num(alpha / opaque(picture.layout.dtype)).clip(0, 1)
    return shares[..., None]


def displayed(colour: Pixels, picture: Picture, alpha: Matrix | None) -> NDArray[np.uint8]:
    """(h, w, C) values as 8-bit RGB: the picture's range from black to white, over a checker."""
    layout = picture.layout
    shades = np.clip((colour - layout.low) * (255 / layout.peak), 0, 255)
    if alpha is not None:
        squares = (np.indices(alpha.shape) // _CHECKER_SIDE).sum(axis=0) % 2
        shades = shades * alpha + _CHECKER_GREYS[squares] * (1 - alpha)
    return np.broadcast_to(np.rint(shades).astype(np.uint8), (*colour.shape[:2], 3))
