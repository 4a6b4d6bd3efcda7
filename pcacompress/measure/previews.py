"""Make previews: small 8-bit pictures of an array, or of a part of it.

A "sheet" is a figure with a grid of such pictures, and a "tile" is one picture in it.
A "shade" is a value on the screen's scale, from 0 for black to 255 for white.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import OptionError
from pcacompress.pca.solvers import Matrix
from pcacompress.picture import Picture, opaque
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Pixels
from pcacompress.samples.places import draw_places
from pcacompress.samples.ranges import survey
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import CropOption

_TILE_AREA = 384 * 256  # in pixels
_LARGEST_TILE = (420, 480)  # height, width
_LARGEST_CROP = 800  # a crop with a longer side, in pixels, is shown reduced
_LONGEST_SIDE = 2000  # of any view, in pixels
_CROP_SIZE = (256, 384)  # the default height and width of a crop
_VISIBLE_ERROR = 30  # the RMS, in shades, to which a picture of an error is amplified
_CHECKER_SIDE = 8  # of a square of the checkerboard behind transparent pixels
_CHECKER_GREYS = np.array([255.0, 215.0])


@dataclass(frozen=True)
class View:
    """A window on a picture, and the size at which it is shown, which is at most its own size."""

    rows: slice
    columns: slice
    height: int
    width: int
    band: int | None = None  # for a cube, the band that is shown


def tile_size(height: int, width: int) -> tuple[int, int]:
    """The height and width in pixels that a picture of this shape takes on a sheet."""
    scale = min(
        math.sqrt(_TILE_AREA / (height * width)),
        _LARGEST_TILE[0] / height,
        _LARGEST_TILE[1] / width,
    )
    return max(1, round(height * scale)), max(1, round(width * scale))


def fitted(view: View, area: float) -> View:
    """The same window at its full size, or reduced to about `area` pixels if it is larger."""
    height, width = view.rows.stop - view.rows.start, view.columns.stop - view.columns.start
    scale = min(1, math.sqrt(area / (height * width)), _LONGEST_SIDE / max(height, width))
    return replace(view, height=max(1, round(height * scale)), width=max(1, round(width * scale)))


def in_whole_blocks(view: View, block: int, area: float) -> View:
    """Crop the window to its middle, of at most about `area` pixels, and show that at full size.

    The crop's top left corner is moved to the corner of a block.
    """
    height, width = view.rows.stop - view.rows.start, view.columns.stop - view.columns.start
    scale = min(1, math.sqrt(area / (height * width)))

    def middle(span: slice, length: int) -> slice:
        kept = min(max(1, math.floor(length * scale)), _LONGEST_SIDE)
        start = (span.start + (length - kept) // 2) // block * block
        return slice(start, start + kept)

    rows, columns = middle(view.rows, height), middle(view.columns, width)
    return View(rows, columns, rows.stop - rows.start, columns.stop - columns.start, view.band)


def choose_view(colour: Pixels, crop: CropOption | None, window: tuple[int, int]) -> View:
    """Choose what to show: the whole picture at the size of a tile, or a crop at full size.

    `window` is the height and width to use if `crop` gives none.
    """
    height, width, _ = colour.shape
    if crop is None:
        rows, columns = tile_size(height, width)
        return View(slice(0, height), slice(0, width), min(rows, height), min(columns, width))
    # With a size, (x, y) is the top left corner. Without one, it is the centre.
    x, y, *size = _busiest_point(colour, window) if crop == "auto" else crop
    if x >= width or y >= height:
        raise OptionError(f"the crop at {x},{y} is outside the {width}x{height} picture")
    if size:
        across, down = min(size[0], width - x), min(size[1], height - y)
    else:
        down, across = min(window[0], height), min(window[1], width)
        x = min(max(x - across // 2, 0), width - across)
        y = min(max(y - down // 2, 0), height - down)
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
    for side in window:  # a moving sum down the rows; .T turns to the other axis, then back
        sums = np.pad(np.cumsum(detail, axis=0), [(1, 0), (0, 0)])
        detail = (sums[side:] - sums[:-side]).T
    y, x = (np.unravel_index(np.argmax(detail), np.shape(detail)) + window // 2) * stride
    return int(x), int(y)


def shrink(values: Pixels, size: int, axis: int = -1) -> Matrix:
    """Reduce one axis to `size` values, by averaging runs of neighbours."""
    edges = np.linspace(0, values.shape[axis], size + 1).round().astype(int)
    if size == values.shape[axis]:
        return values.astype(np.float64)
    if axis == 0:  # `reduceat` would walk down each column in turn, ten times as slowly
        sums = np.array([values[a:b].sum(axis=0, dtype=np.float64) for a, b in pairwise(edges)])
    else:
        sums = np.add.reduceat(values, edges[:-1], axis=axis, dtype=np.float64)
    means: Matrix = (sums.swapaxes(axis, -1) / np.diff(edges)).swapaxes(axis, -1)
    return means


def in_view(values: Pixels, view: View) -> Matrix:
    """Crop (H, W, ...) planes to the view's window, and reduce them to the view's size."""
    return shrink(shrink(values[view.rows, view.columns], view.height, axis=0), view.width, axis=1)


class Previews:
    """Makes (height, width, 3) previews of one picture, and of decoded versions of it.

    They run from black to white over the percentile range. Transparent pixels show a checkerboard.

    `area` is how many pixels to show, if not those of a tile. `block` is the side of the squares
    for `--block`. With it, a large picture is cropped, since reducing would hide their edges.
    """

    def __init__(
        self,
        picture: Picture,
        reference: Reference,
        crop: CropOption | None,
        window: tuple[int, int] = _CROP_SIZE,
        area: float | None = None,
        block: int | None = None,
    ) -> None:
        layout = picture.layout
        band = _band_to_show(reference) if layout.kind is Kind.CUBE else None
        self._bands = slice(None) if band is None else slice(band, band + 1)
        self._filled = reference.colour[..., self._bands]
        self._ignored = None if reference.ignored is None else reference.ignored[..., self._bands]
        self._scale = (layout if band is None else survey(self._filled)[0]).as_shown()
        largest_whole = area or 1.5 * _TILE_AREA
        if block and not crop and layout.height * layout.width > largest_whole:
            crop = "auto"
        view = replace(choose_view(self._filled, crop, window), band=band)
        if block:
            view = in_whole_blocks(view, block, area or _LARGEST_CROP**2)
        elif area is not None:
            view = fitted(view, area)
        self.view = view
        self._alpha = coverage(picture.alpha, view)
        # Every archive restores the special values exactly, so they look the same in every tile.
        # Previews are made from `_filled`, where they are replaced by smooth values. Adding
        # `_special` to a preview puts them back.
        self._special: Matrix | float = 0
        if self._ignored is not None:
            black = self._scale.black
            planes = picture.colour[..., self._bands]
            with np.errstate(invalid="ignore"):
                shown = np.nan_to_num(planes.astype(np.float64), nan=black).clip(
                    black, black + self._scale.percentile_span
                )
            self._special = in_view(np.where(self._ignored, shown - self._filled, 0), view)

    def canvas(self) -> "Canvas":
        """How to shade a picture that is rebuilt at the view's size; see small_factors.py."""
        small = in_view(self._filled, self.view)
        scale = self._scale
        original = self.of_small(small)
        cover = self._alpha
        if self._ignored is not None:
            cover = (1 - in_view(self._ignored, self.view)) * (1 if cover is None else cover)
        gain = 255 / scale.percentile_span
        if cover is None:
            return Canvas(original, scale.black, gain)
        backdrop = original - ((small - scale.black) * gain).clip(0, 255) * cover
        return Canvas(original, scale.black, gain, cover, backdrop.clip(0, 255))

    def of(self, colour: Pixels, alpha: Pixels | None = None) -> NDArray[np.uint8]:
        """Make a preview of decoded (H, W, C) planes. `alpha` replaces the original's alpha."""
        planes = colour[..., self._bands]
        planes = planes if self._ignored is None else np.where(self._ignored, self._filled, planes)
        return self.of_small(in_view(planes, self.view), coverage(alpha, self.view))

    def of_small(self, colour: Pixels, alpha: Matrix | None = None) -> NDArray[np.uint8]:
        """Like `of`, for planes that have been cropped and reduced to the view already."""
        values = np.nan_to_num(colour + self._special - self._scale.black)
        shades = values.clip(0, self._scale.percentile_span) * (255 / self._scale.percentile_span)
        if (alpha := self._alpha if alpha is None else alpha) is not None:
            shades = shades * alpha + checker(alpha)
        return as_tile(shades)


@dataclass(frozen=True, eq=False)
class Canvas:
    """How to turn the values of a view into shades, with its transparency and special values.

    A value is shown as `clip((value - black) * gain) * cover + backdrop`.
    """

    original: NDArray[np.uint8]  # (height, width, 3)
    black: float
    gain: float
    # Both are (height, width, 1 or 3). `cover` is below 1 at special values and transparent pixels,
    # where `backdrop` holds the special values' shades and the checkerboard.
    cover: Matrix | None = None
    backdrop: Matrix | None = None

    def shown(self, shades: Matrix) -> NDArray[np.uint8]:
        """Make a tile from (height, width, C) values to which `black` and `gain` were applied."""
        shades = shades.clip(0, 255)
        if self.cover is not None and self.backdrop is not None:
            shades = np.minimum(shades * self.cover + self.backdrop, 255)
        return as_tile(shades)


def checker(alpha: Matrix) -> Matrix:
    """The shades that the checkerboard adds behind a (height, width, 1) alpha from 0 to 1."""
    squares = (np.indices(alpha.shape) // _CHECKER_SIDE).sum(axis=0) % 2
    return np.asarray(_CHECKER_GREYS[squares] * (1 - alpha))


def as_tile(shades: Matrix) -> NDArray[np.uint8]:
    """Round one or three channels of shades to a (height, width, 3) uint8 tile."""
    return np.broadcast_to(np.rint(shades).astype(np.uint8), (*shades.shape[:2], 3))


def error_gain(error: Matrix) -> int:
    """The power of two by which to multiply an error, given in shades, to make it easy to see."""
    deviation = max(float(np.sqrt(np.square(error).mean())), 1)
    return int(2 ** max(0, round(math.log2(_VISIBLE_ERROR / deviation))))


def _band_to_show(reference: Reference) -> int:
    """The band of a cube that has the most contrast."""
    spectra = reference.colour[draw_places(reference.colour.shape[:2], 256)]
    return int(spectra.std(0, dtype=np.float64).argmax())


def coverage(alpha: Pixels | None, view: View) -> Matrix | None:
    """The view's alpha as (height, width, 1) from 0 to 1."""
    if alpha is None:
        return None
    shares: Matrix = np.nan_to_num(in_view(alpha, view) / opaque(alpha.dtype)).clip(0, 1)
    return shares[..., None]
