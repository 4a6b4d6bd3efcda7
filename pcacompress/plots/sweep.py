"""The contact sheet of a sweep."""

from matplotlib.figure import Figure

from pcacompress.options import check_whole
from pcacompress.plots.sheet import Tile, contact_sheet
from pcacompress.sweep import Sweep, SweepPoint
from pcacompress.text import psnr_text, size_text


def sweep_sheet(sweep: Sweep, columns: int = 6, title: str = "Row PCA") -> Figure:
    """A matplotlib figure with one labelled tile for each rank."""
    check_whole("columns", columns)
    layout, rows, across = sweep.layout, sweep.view.rows, sweep.view.columns
    subtitle = f"{layout.width} × {layout.height} pixels, k components per channel"
    size = across.stop - across.start, rows.stop - rows.start
    if size != (layout.width, layout.height):
        subtitle += f"; {size[0]} × {size[1]} detail at {across.start}, {rows.start}"
    if layout.dtype.name != "uint8":
        subtitle += f"; {layout.dtype.name} from {layout.low:g} to {layout.high:g}"
    footnote = "ratio = k(M+N)/(MN). Size and PSNR are of the whole archive."
    if any(point.estimated for point in sweep.points):
        footnote += "  ≈ marks an estimate, within 2% of encode -k."
    tiles = [_tile(point) for point in sweep.points]
    return contact_sheet(tiles, columns, title, subtitle, footnote)


def _tile(point: SweepPoint) -> Tile:
    about = "≈" if point.estimated else ""
    return Tile(
        point.preview,
        heading=(f"k = {point.k}", about + psnr_text(point.psnr, decimals=1)),
        detail=(f"ratio {point.textbook_ratio:#.3g}", about + size_text(point.size)),
    )
