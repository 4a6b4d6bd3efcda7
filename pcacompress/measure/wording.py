"""The phrases that describe results, shared by sheets, the slider's page and printed tables."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pcacompress.measure.previews import View
from pcacompress.picture import Picture
from pcacompress.samples.layout import Layout
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import PLAIN, Variant
from pcacompress.system.text import printable, table


@dataclass(frozen=True)
class Phrases:
    """The phrases for one kind of data. `phrases_for` fills in any {channels} and {colour}."""

    pixels: str  # follows the width and height
    pca: str  # the kind of PCA
    components: str  # what k counts
    matrix: str  # what M and N are, in the formula of the textbook ratio
    lossy_codec: str  # the method that has a quality
    ssim: str  # what PSNR and SSIM are measured on
    analysed_together: str | None = None  # one name for all the channels, if they share one PCA


_PHRASES = {
    Kind.PICTURE: Phrases(
        pixels="{colour} pixels",
        pca="row PCA of each channel",
        components="k components per channel",
        matrix="M × N pixels",
        lossy_codec="the patch codec",
        ssim="luma SSIM are measured on the whole picture",
    ),
    Kind.CUBE: Phrases(
        pixels="pixels in {channels:,} bands",
        pca="PCA across {channels:,} bands",
        components="k components across the bands",
        matrix="M bands and N pixels",
        lossy_codec="band PCA",
        ssim="SSIM are measured on all bands",
        analysed_together="bands",
    ),
}


SIZE_AND_PSNR = "Sizes are of whole archives. dB is the whole picture's PSNR; higher is better."

_ABOUT_METADATA = re.compile(r"metadata|\b(?:GPS|EXIF|XMP|IPTC)\b|gain map|^left out|^removed")


def figure_notes(picture: Picture) -> tuple[str, ...]:
    """The notes from reading a picture, without those about metadata, which no figure shows."""
    return tuple(note for note in picture.notes if not _ABOUT_METADATA.search(note))


def phrases_for(layout: Layout, variant: Variant = PLAIN) -> Phrases:
    """The phrases for this kind of data and this variant of PCA."""
    facts = {"channels": layout.channels, "colour": "grey" if layout.channels == 1 else "RGB"}
    texts = vars(_variant_phrases(_PHRASES[layout.kind], variant)).items()
    return Phrases(**{name: text.format(**facts) for name, text in texts if text})


def _variant_phrases(phrases: Phrases, variant: Variant) -> Phrases:
    if variant.mnf:
        components = "k MNF components across the bands"
        return replace(phrases, pca="MNF across {channels:,} bands", components=components)
    if variant == PLAIN:
        return phrases
    of_what = {"rgb": "", "ycbcr": " of Y, Cb and Cr", "grey": " of the grey picture"}[
        variant.colour
    ]
    matrix = phrases.matrix
    pca = f"row PCA{of_what}"
    components = f"k components{of_what}"
    if side := variant.block:
        matrix = "N blocks of M values"
        of_what += f"{' in' if of_what else ' of'} {side} × {side} blocks"
        pca = f"PCA{of_what}"
        components = f"k components{of_what}"
    together = "blocks" if variant.colour == "rgb" else None
    return replace(
        phrases, pca=pca, components=components, matrix=matrix, analysed_together=together
    )


def channel_names(layout: Layout, variant: Variant = PLAIN) -> tuple[str, ...]:
    """A name for each matrix that gets a PCA of its own, such as "red", "Y" or "bands"."""
    if together := phrases_for(layout, variant).analysed_together:
        return (together,)
    if layout.channels == 1 or variant.colour == "grey":
        return ("grey",)
    return ("Y", "Cb", "Cr") if variant.colour == "ycbcr" else ("red", "green", "blue")


def share_text(share: float) -> str:
    """Format a share as a percentage, with enough digits to tell it from 0% and from 100%.

    It is rounded down, so that it reads 99% only if that much is kept.
    """
    gap = min(share, 1 - share)
    if gap < 1e-12:
        return f"{round(share):.0%}"
    if gap < 1e-6:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    decimals = min(max(1, -1 - math.floor(math.log10(gap))), 4)
    unit = 10 ** (decimals + 2)
    return f"{math.floor(share * unit + 1e-9) / unit:.{decimals}%}"


def picture_text(layout: Layout) -> str:
    """Describe a picture, such as "451 × 300 RGB pixels"."""
    return f"{layout.width} × {layout.height} {phrases_for(layout).pixels}"


def view_text(layout: Layout, view: View) -> str:
    """Describe a picture's size, the part that is shown, and any stretch of its contrast."""
    text = f"{layout.width} × {layout.height} pixels"
    rows = view.rows
    across = view.columns
    size = across.stop - across.start, rows.stop - rows.start
    if size != (layout.width, layout.height):
        text += f"; {size[0]} × {size[1]} detail at x = {across.start}, y = {rows.start}"
    if view.band is not None:
        text += f"; band {view.band} of {layout.channels:,}"
    elif layout.dtype.name != "uint8" or layout.as_shown().percentile_range:
        white = layout.black + layout.percentile_span
        text += f"; {layout.dtype.name}, shown from {layout.black:g} to {white:g}"
    return text


def rank_subtitle(layout: Layout, view: View, variant: Variant = PLAIN) -> str:
    return f"{view_text(layout, view)}; {phrases_for(layout, variant).components}"


def rank_footnote(layout: Layout, estimated: bool, variant: Variant = PLAIN) -> str:
    ratio = "k(M+N)/(MN) at the mean k" if variant.colour == "ycbcr" else "k(M+N)/(MN)"
    matrix = phrases_for(layout, variant).matrix
    text = (
        f"ratio = numbers stored ÷ numbers in the original = {ratio}, for {matrix}. {SIZE_AND_PSNR}"
    )
    if estimated:
        text += " ≈ marks an estimate; --exact measures every number."
    return text


def table_of(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """Lay out rows as a table, with their keys as its headings."""
    return table([list(rows[0]), *(list(row.values()) for row in rows)])


def result_text(heading: str, lines: Sequence[str], notes: Sequence[str]) -> str:
    """Join a result's heading, table and notes into its `repr`."""
    return "\n".join([heading, *lines, *(f"  note: {printable(note)}" for note in notes)])
