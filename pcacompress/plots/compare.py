"""The sheet of a comparison."""

import math

from matplotlib.figure import Figure

from pcacompress.measure.entries import Comparison, Entry
from pcacompress.measure.wording import phrases_for, view_text
from pcacompress.plots.sheet import Tile, contact_sheet
from pcacompress.system.text import psnr_text, size_text

_COLUMNS = 3
"""Or more, to keep to two rows."""


def comparison_sheet(comparison: Comparison, title: str = "Comparison") -> Figure:
    """A matplotlib figure of one enlarged crop: the original, and then each codec's.

    Args:
        comparison: from `compare_codecs` or `compare_with`.
        title: a line for the top of the figure.

    Example:
        >>> import pcacompress
        >>> comparison = pcacompress.compare_with("small.png", pcacompress.encode("small.png"))
        >>> pcacompress.comparison_sheet(comparison).savefig("comparison.png")
    """
    subtitle = view_text(comparison.layout, comparison.view)
    if comparison.max_size is not None:
        subtitle += f"; at most {size_text(comparison.max_size)} each"
    tiles = [Tile(comparison.original, ("original", ""), ("", ""))]
    tiles += [_tile(entry, comparison.fits(entry)) for entry in comparison.entries]
    whole = phrases_for(comparison.layout).ssim
    if _is_scored(comparison.entries[0]):
        whole = "the score, SSIMULACRA 2, are of the whole picture"
    footnote = f"Size is of the whole file. PSNR and {whole}."
    return contact_sheet(tiles, max(_COLUMNS, -(-len(tiles) // 2)), title, subtitle, footnote)


def _tile(entry: Entry, fits: bool) -> Tile:
    size = "" if entry.size is None else size_text(entry.size) + ("" if fits else ", over")
    likeness = f"score {entry.ssimulacra2:.1f}" if _is_scored(entry) else f"SSIM {entry.ssim:.3f}"
    return Tile(entry.preview, (entry.name, psnr_text(entry.psnr)), (size, likeness))


def _is_scored(entry: Entry) -> bool:
    return not math.isnan(entry.ssimulacra2)
