"""Results in words, the same on a sheet, on the slider's page and in a repr."""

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
    """How results speak of one kind of data. A text may hold {channels} and {colour}."""

    pixels: str
    pca: str
    components: str
    ratio: str
    lossy_codec: str
    ssim: str
    analysed_together: str | None = None
    """The name of all the channels, if they share one PCA."""


_PHRASES = {
    Kind.PICTURE: Phrases(
        pixels="{colour} pixels",
        pca="row PCA of each channel",
        components="k components per channel",
        ratio="k(M+N)/(MN)",
        lossy_codec="the patch codec",
        ssim="luma SSIM are of the whole picture",
    ),
    Kind.CUBE: Phrases(
        pixels="pixels in {channels:,} bands",
        pca="PCA across {channels:,} bands",
        components="k components across the bands",
        ratio="k(M+N)/(MN), for M bands and N pixels",
        lossy_codec="band PCA",
        ssim="SSIM are of all bands",
        analysed_together="bands",
    ),
}


_ABOUT_METADATA = re.compile(r"metadata|\b(?:GPS|EXIF|XMP|IPTC)\b|gain map|^left out|^removed")


def figure_notes(picture: Picture) -> tuple[str, ...]:
    """The notes from reading it, less those about metadata, which a figure does not hold."""
    return tuple(note for note in picture.notes if not _ABOUT_METADATA.search(note))


def phrases_for(layout: Layout, variant: Variant = PLAIN) -> Phrases:
    facts = {"channels": layout.channels, "colour": "grey" if layout.channels == 1 else "RGB"}
    texts = vars(_variant_phrases(_PHRASES[layout.kind], variant)).items()
    return Phrases(**{name: text.format(**facts) for name, text in texts if text})


def _variant_phrases(words: Phrases, variant: Variant) -> Phrases:
    if variant.mnf:
        components = "k MNF components across the bands"
        return replace(words, pca="MNF across {channels:,} bands", components=components)
    if variant == PLAIN:
        return words
    of = {"rgb": "", "ycbcr": " of Y, Cb and Cr", "grey": " of the grey picture"}[variant.colour]
    ratio, pca, components = words.ratio, f"row PCA{of}", f"k components{of}"
    if variant.colour == "ycbcr":
        ratio += " at the mean k"
    if side := variant.block:
        ratio += ", for N blocks of M values"
        of += f"{' in' if of else ' of'} {side} × {side} blocks"
        pca, components = f"PCA{of}", f"k components{of}"
    together = "blocks" if variant.colour == "rgb" else None
    return replace(words, pca=pca, components=components, ratio=ratio, analysed_together=together)


def channel_names(layout: Layout, variant: Variant = PLAIN) -> tuple[str, ...]:
    """What has a PCA of its own."""
    if together := phrases_for(layout, variant).analysed_together:
        return (together,)
    if layout.channels == 1 or variant.colour == "grey":
        return ("grey",)
    return ("Y", "Cb", "Cr") if variant.colour == "ycbcr" else ("red", "green", "blue")


def share_text(share: float) -> str:
    """A percentage, with the digits that tell it from 0 and from 100. It is rounded down, so
    that it reads 99% only once that much is kept."""
    gap = min(share, 1 - share)
    if gap < 1e-12:
        return f"{round(share):.0%}"
    if gap < 1e-6:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    decimals = min(max(1, -1 - math.floor(math.log10(gap))), 4)
    unit = 10 ** (decimals + 2)
    return f"{math.floor(share * unit + 1e-9) / unit:.{decimals}%}"


def picture_text(layout: Layout) -> str:
    """Such as "451 × 300 RGB pixels"."""
    return f"{layout.width} × {layout.height} {phrases_for(layout).pixels}"


def view_text(layout: Layout, view: View) -> str:
    """For a subtitle: the picture's size, the part that is shown, and any range of deep data."""
    text, rows, across = f"{layout.width} × {layout.height} pixels", view.rows, view.columns
    size = across.stop - across.start, rows.stop - rows.start
    if size != (layout.width, layout.height):
        text += f"; {size[0]} × {size[1]} detail at {across.start}, {rows.start}"
    if view.band is not None:
        text += f"; band {view.band} of {layout.channels:,}"
    elif layout.dtype.name != "uint8" or layout.as_shown().percentile_range:
        white = layout.black + layout.percentile_span
        text += f"; {layout.dtype.name}, shown from {layout.black:g} to {white:g}"
    return text


def rank_subtitle(layout: Layout, view: View, variant: Variant = PLAIN) -> str:
    return f"{view_text(layout, view)}; {phrases_for(layout, variant).components}"


def rank_footnote(layout: Layout, estimated: bool, variant: Variant = PLAIN) -> str:
    text = f"ratio = {phrases_for(layout, variant).ratio}. Size and PSNR are of the whole archive."
    return text + (" ≈ marks an estimate, which --exact replaces." if estimated else "")


def table_of(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """The lines of a table whose columns the keys of the rows name."""
    return table([list(rows[0]), *(list(row.values()) for row in rows)])


def result_text(heading: str, lines: Sequence[str], notes: Sequence[str]) -> str:
    return "\n".join([heading, *lines, *(f"  note: {printable(note)}" for note in notes)])
