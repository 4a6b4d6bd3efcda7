"""The contact sheet of a sweep."""

from matplotlib.figure import Figure

from pcacompress.measure.sweep import QualityPoint, Sweep, SweepPoint
from pcacompress.plots.sheet import Tile, contact_sheet, view_text
from pcacompress.settings.options import check_whole
from pcacompress.system.text import psnr_text, size_text


def sweep_sheet(
    sweep: Sweep[SweepPoint] | Sweep[QualityPoint], columns: int = 6, title: str = "PCA"
) -> Figure:
    """A matplotlib figure with one labelled tile for each rank or quality."""
    check_whole("columns", columns)
    subtitle = view_text(sweep.layout, sweep.view)
    footnote = "Size and PSNR are of the whole archive."
    ranks = [point for point in sweep.points if isinstance(point, SweepPoint)]
    if ranks:
        is_cube = sweep.layout.is_cube
        subtitle += "; k components " + ("across the bands" if is_cube else "per channel")
        footnote = f"ratio = k(M+N)/(MN){', for M bands and N pixels' * is_cube}. {footnote}"
    else:
        subtitle += f"; {'band PCA' if sweep.layout.is_cube else 'the patch codec'} at quality q"
        footnote = f"bpp = bits per pixel. {footnote}"
    if any(point.estimated for point in ranks):
        footnote += "  ≈ marks an estimate, within 2% of encode -k."
    tiles = [_tile(point) for point in sweep.points]
    return contact_sheet(tiles, columns, title, subtitle, footnote)


def _tile(point: SweepPoint | QualityPoint) -> Tile:
    if isinstance(point, QualityPoint):
        return Tile(
            point.preview,
            heading=(f"q = {point.quality}", psnr_text(point.psnr, decimals=1)),
            detail=(f"{point.bits_per_pixel:#.3g} bpp", size_text(point.size)),
        )
    about = "≈" if point.estimated else ""
    return Tile(
        point.preview,
        heading=(f"k = {point.k}", about + psnr_text(point.psnr, decimals=1)),
        detail=(f"ratio {point.textbook_ratio:#.3g}", about + size_text(point.size)),
    )
