"""What all figures share: their style, drawing text literally, and saving to PNG, PDF or SVG."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from pcacompress.formats.png.write import write_png
from pcacompress.formats.read import read_picture
from pcacompress.system.text import escaped, printable

DPI = 100
MARGIN = 36  # in pixels
FONT_POINTS = 14
INK, FAINT_INK = "#1a1a1a", "#555555"
_FONT = "DejaVu Sans"  # it comes with matplotlib
# Each channel's colour and dashes.
# The dashes tell the channels apart for readers who cannot see their colours.
CHANNEL_STYLES = {
    "grey": (INK, "-"),
    "bands": (INK, "-"),
    "blocks": (INK, "-"),
    "Y": (INK, "-"),
    "Cb": ("#2361c9", "--"),
    "Cr": ("#d1362f", "-."),
    "red": ("#d1362f", "-"),
    "green": ("#1b8a4b", "--"),
    "blue": ("#2361c9", "-."),
}


class NotebookFigure(Figure):
    """A figure that Jupyter shows even before pyplot has set up a backend."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, ".png")

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        # Once pyplot is in use, its printer overrides `_repr_png_` and skips axis-less figures.
        return {"image/png": base64.b64encode(self._repr_png_()).decode()}


def blank_figure(width: int, height: int) -> Figure:
    """A white figure of this many pixels."""
    return NotebookFigure((width / DPI, height / DPI), DPI, facecolor="white")


def two_panels() -> tuple[Figure, list[Axes]]:
    """A figure with two plots side by side, and room for a heading."""
    figure = blank_figure(1500, 720)
    edges = {"left": 0.075, "right": 0.975, "bottom": 0.11, "top": 0.82, "wspace": 0.2}
    return figure, list(figure.subplots(1, 2, gridspec_kw=edges))


def label_axes(axes: Axes, across: str, up: str) -> None:
    axes.set_xlabel(across, size=FONT_POINTS + 2)
    axes.set_ylabel(up, size=FONT_POINTS + 2)
    axes.tick_params(which="both", labelsize=FONT_POINTS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def figure_bytes(figure: Figure, suffix: str) -> bytes:
    """Render a figure as the bytes of a PNG, PDF or SVG file."""
    if suffix.lower() == ".png":  # our own writer takes a third of savefig's time
        canvas: Any = FigureCanvasAgg(figure)  # matplotlib leaves its methods untyped
        canvas.draw()
        picture = read_picture(np.asarray(canvas.buffer_rgba())[..., :3])
        return write_png(picture)
    stream = io.BytesIO()
    figure.savefig(stream, format=suffix[1:].lower(), dpi=DPI)
    return stream.getvalue()


def write(figure: Figure, x: float, y: float, text: str, size: float, **style: Any) -> Text:
    """Draw text `size` pixels high, with its baseline starting x, y pixels from the top left.

    The text may be a file's name, so it is never read as TeX or mathematics.
    """
    width, height = figure.get_size_inches() * DPI
    text, families = _with_fonts(printable(text))
    style = {"color": INK, "family": families, "parse_math": False, "usetex": False, **style}
    return figure.text(x / width, 1 - y / height, text, size=size * 72 / DPI, **style)


def write_heading(figure: Figure, title: str, subtitle: str) -> None:
    """Draw the title and the subtitle at the top of a figure."""
    room = figure.get_figwidth() * DPI - 2 * MARGIN
    _shorten(write(figure, MARGIN, 58, title, 38), room)
    _shorten(write(figure, MARGIN, 96, subtitle, 23, color=FAINT_INK), room)


def _shorten(text: Text, room: float) -> None:
    """Cut the middle out of a text until it is at most `room` pixels wide."""
    whole = text.get_text()
    half = len(whole) // 2
    while half > 1 and (width := text.get_window_extent().width) > room:
        half = max(1, min(half - 1, int(half * room / width)))
        text.set_text(f"{whole[:half]}…{whole[-half:]}")


def _with_fonts(text: str) -> tuple[str, list[str]]:
    """Find installed fonts for the text's characters. Return the text and the fonts' names.

    A character that no font has is replaced by its escape, which says more than an empty box.
    """
    families = [_FONT]
    missing = _missing(set(text), _FONT) if not text.isascii() else set()
    for font in font_manager.fontManager.ttflist if missing else []:
        # The "Last Resort" font has every character, but draws each as a box.
        if font.weight == 400 and font.style == "normal" and "Last" not in font.name:
            still_missing = _missing(missing, font.name)
            if still_missing != missing:
                families.append(font.name)
            if not (missing := still_missing):
                break
    return "".join(escaped(letter) if letter in missing else letter for letter in text), families


def _missing(letters: set[str], family: str) -> set[str]:
    """The letters that a font does not have."""
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        font = font_manager.get_font(path)
    except RuntimeError:  # a bitmap font, which cannot be drawn at any size
        return letters
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
