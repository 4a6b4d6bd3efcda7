"""Draw a sweep as a contact sheet, with one tile for each rank or quality."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from pcacompress.measure.previews import as_tile, error_gain
from pcacompress.measure.sweep import QualityPoint, Sweep, SweepPoint
from pcacompress.measure.wording import (
    SIZE_AND_PSNR,
    phrases_for,
    rank_footnote,
    rank_subtitle,
    view_text,
)
from pcacompress.plots.sheet import Tile, contact_sheet
from pcacompress.settings.options import check_whole
from pcacompress.system.forks import fork_guard


@fork_guard()
def sweep_sheet(
    sweep: Sweep[SweepPoint] | Sweep[QualityPoint],
    columns: int = 6,
    title: str = "PCA",
    *,
    original: bool = False,
    errors: bool = False,
) -> Figure:
    """Draw one labelled tile for each rank or quality, as a matplotlib figure.

    Args:
        sweep: from `sweep_ranks` or `sweep_qualities`.
        columns: how many tiles go in a row.
        title: a line for the top of the figure.
        original: add the picture itself as the last tile.
        errors: under each tile, show how it differs from the original.

    Example:
        >>> import pcacompress
        >>> sweep = pcacompress.sweep_ranks("small.png", pcacompress.SweepSettings(count=4))
        >>> pcacompress.sweep_sheet(sweep, columns=2).savefig("sheet.png")
    """
    check_whole("columns", columns)
    if ranks := [point for point in sweep.points if isinstance(point, SweepPoint)]:
        subtitle = rank_subtitle(sweep.layout, sweep.view, sweep.variant)
        estimated = any(point.estimated for point in ranks)
        footnote = rank_footnote(sweep.layout, estimated, sweep.variant)
        footnote = footnote.replace(". ", ".\n", 1).replace(". ≈", ".\n≈")
    else:
        codec = phrases_for(sweep.layout).lossy_codec
        subtitle = f"{view_text(sweep.layout, sweep.view)}; {codec} at quality q"
        footnote = f"bpp = bits per pixel. {SIZE_AND_PSNR}"
    tiles = [_tile(point) for point in sweep.points]
    if errors:
        lost = [np.subtract(sweep.original, tile.pixels, dtype=np.float32) for tile in tiles]
        # One gain serves all the tiles. It suits the middle one, unless that would swamp the first.
        gain = min(error_gain(lost[len(lost) // 2]), 4 * error_gain(lost[0]))
        tiles = [
            replace(tile, second=as_tile((128 + gain * error).clip(0, 255)))
            for tile, error in zip(tiles, lost, strict=True)
        ]
        footnote += (
            f"\nUnder each tile is its error (the original minus the tile), × {gain}. "
            "Grey means no error."
        )
    if original:
        tiles.append(Tile(sweep.original, ("original", ""), ("", "")))
    return contact_sheet(tiles, columns, title, subtitle, footnote)


def _tile(point: SweepPoint | QualityPoint) -> Tile:
    texts = point.texts()
    if isinstance(point, QualityPoint):
        heading = f"q = {point.quality}", texts["PSNR"]
        return Tile(point.preview, heading, (f"{texts['bpp']} bpp", texts["size"]))
    return Tile(
        point.preview,
        heading=(f"k = {texts['k']}", texts["PSNR"]),
        detail=(f"ratio {texts['ratio']}", texts["size"]),
        remark=f"{texts['variance kept']} of variance",
    )
