"""Results in words, the same on a sheet, on the slider's page and in a repr."""

import math
from collections.abc import Mapping, Sequence

from pcacompress.measure.previews import View
from pcacompress.samples.layout import Layout
from pcacompress.system.text import printable, table


def channel_names(layout: Layout) -> tuple[str, ...]:
    """What has a PCA of its own."""
    if layout.is_cube:
        return ("bands",)
    return ("grey",) if layout.channels == 1 else ("red", "green", "blue")


def share_text(share: float) -> str:
    """A percentage, with the digits that tell it from 0 and from 100."""
    gap = min(share, 1 - share)
    if gap < 1e-12:
        return f"{round(share):.0%}"
    if gap < 1e-6:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    return f"{share:.{min(max(1, -1 - math.floor(math.log10(gap))), 4)}%}"


def picture_text(layout: Layout) -> str:
    """Such as "451 × 300 RGB pixels"."""
    size = f"{layout.width} × {layout.height}"
    if layout.is_cube:
        return f"{size} pixels in {layout.channels:,} bands"
    return f"{size} {'grey' if layout.channels == 1 else 'RGB'} pixels"


def view_text(layout: Layout, view: View) -> str:
    """For a subtitle: the picture's size, the part that is shown, and any range of deep data."""
    text, rows, across = f"{layout.width} × {layout.height} pixels", view.rows, view.columns
    size = across.stop - across.start, rows.stop - rows.start
    if size != (layout.width, layout.height):
        text += f"; {size[0]} × {size[1]} detail at {across.start}, {rows.start}"
    if view.band is not None:
        text += f"; band {view.band} of {layout.channels:,}"
    elif layout.dtype.name != "uint8" or layout.ordinary:
        white = layout.black + layout.ordinary_span
        text += f"; {layout.dtype.name} from {layout.black:g} to {white:g}"
    return text


def rank_subtitle(layout: Layout, view: View) -> str:
    along = "across the bands" if layout.is_cube else "per channel"
    return f"{view_text(layout, view)}; k components {along}"


def rank_footnote(layout: Layout, estimated: bool) -> str:
    text = f"ratio = k(M+N)/(MN){', for M bands and N pixels' * layout.is_cube}. "
    text += "Size and PSNR are of the whole archive."
    return text + "  ≈ marks an estimate, within 2% of encode -k." * estimated


def table_of(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """The lines of a table whose columns the keys of the rows name."""
    return table([list(rows[0]), *(list(row.values()) for row in rows)])


def result_text(heading: str, lines: Sequence[str], notes: Sequence[str]) -> str:
    return "\n".join([heading, *lines, *(f"  note: {printable(note)}" for note in notes)])
