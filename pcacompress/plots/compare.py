"""Draw a comparison of codecs: the same enlarged detail from each, beside the original."""

import math

from matplotlib.figure import Figure

from pcacompress.measure.entries import Comparison, Entry
from pcacompress.measure.wording import phrases_for, view_text
from pcacompress.plots.sheet import Tile, contact_sheet
from pcacompress.system.text import psnr_text, size_text

_FEWEST_COLUMNS = 3  # the sheet has more columns if it would otherwise need over two rows


def comparison_sheet(comparison: Comparison, title: str = "Comparison") -> Figure:
    """Draw one enlarged detail of the original, and of each codec's result, as a matplotlib figure.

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
    metrics = f"PSNR and {phrases_for(comparison.layout).ssim}."
    if _is_scored(comparison.entries[0]):
        metrics = "PSNR and the score (SSIMULACRA 2) are measured on the whole picture."
    footnote = f"The size is that of the whole file. {metrics}"
    columns = max(_FEWEST_COLUMNS, math.ceil(len(tiles) / 2))
    return contact_sheet(tiles, columns, title, subtitle, footnote)


def _tile(entry: Entry, fits: bool) -> Tile:
    size = "" if entry.size is None else size_text(entry.size)
    if not fits:
        size += ", over"
    likeness = f"score {entry.ssimulacra2:.1f}" if _is_scored(entry) else f"SSIM {entry.ssim:.3f}"
    return Tile(entry.preview, (entry.name, psnr_text(entry.psnr)), (size, likeness))


def _is_scored(entry: Entry) -> bool:
    return not math.isnan(entry.ssimulacra2)
