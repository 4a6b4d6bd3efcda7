"""A contact sheet: a grid of equal tiles, each with a caption. Lengths are in pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from PIL import Image

from pcacompress.measure.previews import View, tile_size
from pcacompress.plots.figures import DPI, FAINT_INK, MARGIN, write, write_heading
from pcacompress.samples.layout import Layout

_GAP, _INSET = 20, 10
_HEAD, _CAPTION, _FOOT = 122, 70, 50
_NARROWEST_CELL, _NARROWEST_SHEET = 290, 1280
_EDGE_GREY = 190


@dataclass(frozen=True, eq=False)
class Tile:
    """An (h, w, 3) picture over two lines of text, each a (left, right) pair."""

    pixels: NDArray[np.uint8]
    heading: tuple[str, str]
    detail: tuple[str, str]


class _Backdrop(Artist):
    """One RGBA image behind the whole figure. `figimage` would spend half a second on it."""

    zorder = -1

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        super().__init__()
        self._pixels = pixels[::-1]  # renderers count rows from the bottom

    def draw(self, renderer: RendererBase) -> None:
        figure = self.get_figure(root=True)
        assert figure is not None
        # A vector file keeps the pixels, and scales them when it is shown.
        left, bottom, width, height = figure.bbox.bounds
        pixels, context = self._pixels, renderer.new_gc()
        if renderer.option_scale_image():
            scaling = Affine2D().scale(width, height)
            renderer.draw_image(context, left, bottom, pixels, scaling)
        else:
            sized = Image.fromarray(pixels).resize((round(width), round(height)))
            renderer.draw_image(context, left, bottom, np.array(sized))
        context.restore()


def view_text(layout: Layout, view: View) -> str:
    """For a subtitle: the picture's size, the part that is shown, and any range of deep data."""
    text, rows, across = f"{layout.width} × {layout.height} pixels", view.rows, view.columns
    size = across.stop - across.start, rows.stop - rows.start
    if size != (layout.width, layout.height):
        text += f"; {size[0]} × {size[1]} detail at {across.start}, {rows.start}"
    if view.band is not None:
        text += f"; band {view.band} of {layout.channels:,}"
    elif layout.dtype.name != "uint8" or layout.ordinary:
        text += f"; {layout.dtype.name} from {layout.black:g} to {layout.black + layout.peak:g}"
    return text


def contact_sheet(
    tiles: Sequence[Tile], columns: int, title: str, subtitle: str, footnote: str
) -> Figure:
    """Lay the tiles out row by row. Small ones are enlarged without smoothing."""
    height, width = tiles[0].pixels.shape[:2]
    zoom = max(1, round(max(tile_size(height, width)) / max(height, width)))
    height, width = height * zoom, width * zoom
    columns = min(columns, len(tiles))
    cell = max(width, _NARROWEST_CELL)
    across, down = cell + _GAP, height + _CAPTION + _GAP
    sheet_width = max(2 * MARGIN + columns * across - _GAP, _NARROWEST_SHEET)
    sheet_height = _HEAD + math.ceil(len(tiles) / columns) * down + _FOOT
    figure = Figure((sheet_width / DPI, sheet_height / DPI), DPI, facecolor="white")
    canvas = np.full((sheet_height, sheet_width, 4), 255, np.uint8)
    for index, tile in enumerate(tiles):
        x, y = MARGIN + index % columns * across, _HEAD + index // columns * down
        left = x + (cell - width) // 2
        canvas[y - 1 : y + height + 1, left - 1 : left + width + 1, :3] = _EDGE_GREY
        enlarged = Image.fromarray(tile.pixels).resize((width, height), Image.Resampling.NEAREST)
        canvas[y : y + height, left : left + width] = enlarged.convert("RGBA")
        _caption(figure, tile, x + _INSET, y + height, cell - 2 * _INSET)
    figure.add_artist(_Backdrop(canvas))
    write_heading(figure, title, subtitle)
    write(figure, MARGIN, sheet_height - 28, footnote, 19, color=FAINT_INK)
    return figure


def _caption(figure: Figure, tile: Tile, x: int, y: int, width: int) -> None:
    write(figure, x, y + 31, tile.heading[0], 26, weight="bold")
    write(figure, x + width, y + 31, tile.heading[1], 26, ha="right")
    write(figure, x, y + 59, tile.detail[0], 22, color=FAINT_INK)
    write(figure, x + width, y + 59, tile.detail[1], 22, color=FAINT_INK, ha="right")
