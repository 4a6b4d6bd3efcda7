"""Lay out a contact sheet: a grid of equal tiles, each with a caption and optional small curves.

All lengths are in pixels, and positions are measured from the top left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from PIL import Image

from pcacompress.measure.previews import tile_size
from pcacompress.pca.solvers import Matrix
from pcacompress.plots.figures import (
    CHANNEL_STYLES,
    DPI,
    FAINT_INK,
    MARGIN,
    blank_figure,
    write,
    write_heading,
)

Pair = tuple[int, int]

_MOST_DOTS = 24  # a curve with more points than this is drawn without dots
_GAP, _INSET = 20, 10  # between tiles, and between the parts of a tile
# The room for the sheet's heading, for a two-line caption, for one more line of text, and for a
# curve.
_HEAD, _CAPTION, _LINE, _CURVE = 122, 70, 28, 64
_NARROWEST_CELL, _NARROWEST_SHEET = 290, 1280
_EDGE_GREY = 190  # the shade of the thin border round each picture


@dataclass(frozen=True, eq=False)
class Tile:
    """An (h, w, 3) picture over two lines of text. Each line has a left and a right part."""

    pixels: NDArray[np.uint8]
    heading: tuple[str, str]
    detail: tuple[str, str]
    remark: str = ""  # a third line
    second: NDArray[np.uint8] | None = None  # another picture, under the first
    beside: Matrix | None = None  # (channels, n) curves that run down the picture's left
    below: Matrix | None = None  # (channels, n) curves that run under the picture
    channels: tuple[str, ...] = ("grey",)  # the names of those curves, which set their colours


class _Backdrop(Artist):
    """All the tiles' pictures, as one RGBA image behind the figure.

    matplotlib's own `figimage` would take half a second to draw it.
    """

    zorder = -1

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        super().__init__()
        self._pixels = pixels[::-1]  # renderers count rows from the bottom

    def draw(self, renderer: RendererBase) -> None:
        figure = self.get_figure(root=True)
        assert figure is not None
        # A vector file keeps the pixels, and scales them when it is shown.
        left, bottom, width, height = figure.bbox.bounds
        pixels = self._pixels
        context = renderer.new_gc()
        if renderer.option_scale_image():
            scaling = Affine2D().scale(width, height)
            renderer.draw_image(context, left, bottom, pixels, scaling)
        else:
            if (size := (round(width), round(height))) != pixels.shape[1::-1]:
                pixels = np.array(Image.fromarray(pixels).resize(size))
            renderer.draw_image(context, left, bottom, pixels)
        context.restore()


def columns_for(count: int) -> int:
    """How many columns make a sheet of `count` tiles wider than tall, with its rows nearly full."""
    return math.ceil(count / max(1, math.floor(math.sqrt(count * 0.84))))


def contact_sheet(
    tiles: Sequence[Tile], columns: int, title: str, subtitle: str, footnote: str
) -> Figure:
    """Lay the tiles out row by row. Small ones are enlarged without smoothing."""
    cell = _Cell.of(tiles)
    columns = min(columns, len(tiles))
    footnotes = footnote.split("\n")
    across, down = cell.width + _GAP, cell.height + _GAP
    sheet_width = max(2 * MARGIN + columns * across - _GAP, _NARROWEST_SHEET)
    foot = _HEAD + math.ceil(len(tiles) / columns) * down + _LINE - 6
    sheet_height = foot + _LINE * len(footnotes)
    figure = blank_figure(sheet_width, sheet_height)
    canvas = np.full((sheet_height, sheet_width, 4), 255, np.uint8)
    for index, tile in enumerate(tiles):
        x, y = MARGIN + index % columns * across, _HEAD + index // columns * down
        cell.draw(figure, canvas, tile, x, y)
    figure.add_artist(_Backdrop(canvas))
    write_heading(figure, title, subtitle)
    for index, line in enumerate(footnotes):
        write(figure, MARGIN, foot + index * _LINE, line, 19, color=FAINT_INK)
    return figure


@dataclass(frozen=True)
class _Cell:
    """The room for each part of a tile, which is the same in all the tiles of a sheet."""

    size: tuple[int, int]  # the picture's width and height
    side: int  # the width of the curves on its left
    second: int  # the height of the second picture
    below: int  # the height of the curves under it
    caption: int  # the height of the caption
    caption_width: int

    @classmethod
    def of(cls, tiles: Sequence[Tile]) -> "_Cell":
        height, width = tiles[0].pixels.shape[:2]
        zoom = max(1, round(max(tile_size(height, width)) / max(height, width)))
        has_beside = any(tile.beside is not None for tile in tiles)
        has_below = any(tile.below is not None for tile in tiles)
        has_second = any(tile.second is not None for tile in tiles)
        curve_height = _CURVE if has_beside else 2 * _CURVE
        return cls(
            (width * zoom, height * zoom),
            side=_CURVE if has_beside else 0,
            second=height * zoom + _INSET if has_second else 0,
            below=curve_height if has_below else 0,
            caption=_CAPTION + _LINE if any(tile.remark for tile in tiles) else _CAPTION,
            caption_width=max(map(_caption_width, tiles)),
        )

    @property
    def width(self) -> int:
        return self.side + max(self.size[0], self.caption_width, _NARROWEST_CELL)

    @property
    def height(self) -> int:
        return self.size[1] + self.second + self.below + self.caption

    def draw(self, figure: Figure, canvas: NDArray[np.uint8], tile: Tile, x: int, y: int) -> None:
        width, height = self.size
        left, bottom = x + (self.width + self.side - width) // 2, y + height + self.second
        for top, pixels in (y, tile.pixels), (y + self.second, tile.second):
            if pixels is not None:
                _paste(canvas[top - 1 : top + height + 1, left - 1 : left + width + 1], pixels)
        if tile.beside is not None:
            _draw_curves(
                figure,
                tile.beside,
                tile.channels,
                (left - _INSET, y),
                (0, height),
                (_INSET - _CURVE, 0),
            )
        if tile.below is not None:
            start, length = (left, width) if self.side else (x, self.width)
            corner = start, bottom + self.below
            _draw_curves(
                figure, tile.below, tile.channels, corner, (length, 0), (0, _INSET - self.below)
            )
            bottom += self.below
        if tile.second is None:
            bottom -= self.second
        _caption(figure, tile, x + self.side + _INSET, bottom, self.width - self.side - 2 * _INSET)


def _paste(box: NDArray[np.uint8], pixels: NDArray[np.uint8]) -> None:
    """Fill an RGBA box with a one-pixel border, and the RGB pixels enlarged a whole number of
    times.
    """
    box[[0, -1], :, :3] = box[:, [0, -1], :3] = _EDGE_GREY
    zoom = (len(box) - 2) // len(pixels)
    for channel in range(3):  # NumPy is slow to copy runs of three
        plane = pixels[..., channel]
        box[1:-1, 1:-1, channel] = plane.repeat(zoom, 1).repeat(zoom, 0) if zoom > 1 else plane


def _caption_width(tile: Tile) -> int:
    """Estimate a caption's width from its number of letters. Measuring the text would be slow."""
    heading, detail = (len("".join(pair)) for pair in (tile.heading, tile.detail))
    return max(19 * heading, 14 * detail)


def _caption(figure: Figure, tile: Tile, x: int, y: int, width: int) -> None:
    write(figure, x, y + 31, tile.heading[0], 26, weight="bold")
    write(figure, x + width, y + 31, tile.heading[1], 26, ha="right")
    write(figure, x, y + 59, tile.detail[0], 22, color=FAINT_INK)
    write(figure, x + width, y + 59, tile.detail[1], 22, color=FAINT_INK, ha="right")
    if tile.remark:
        write(figure, x, y + 59 + _LINE, tile.remark, 22, color=FAINT_INK)


def _draw_curves(
    figure: Figure, curves: Matrix, channels: tuple[str, ...], corner: Pair, along: Pair, up: Pair
) -> None:
    """Draw (1 or 3, n) curves and their zero line, without axes.

    They fill the box at `corner` whose sides are the vectors `along` and `up`.
    """
    low, high = min(float(curves.min()), 0), max(float(curves.max()), 0)
    size = figure.get_size_inches() * DPI
    count = curves.shape[1]

    def draw(places: Matrix, values: Matrix, **style: Any) -> None:
        heights = (values - low) / (high - low or 1)
        x, y = ((corner + np.outer(places, along) + np.outer(heights, up)) / size).T
        figure.add_artist(Line2D(x, 1 - y, **style))

    draw(np.array([0.0, 1.0]), np.zeros(2), color="#bbbbbb", lw=0.8)
    places = (np.arange(count) + 0.5) / count
    marker = "o" if count <= _MOST_DOTS else ""
    for name, curve in zip(channels, curves, strict=True):
        draw(places, curve, color=CHANNEL_STYLES[name][0], lw=1.1, marker=marker, ms=3)
