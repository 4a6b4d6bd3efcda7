"""The sentences on the slider's page that explain the picture and the numbers."""

from pcacompress.measure.previews import Canvas, View
from pcacompress.measure.slider import EveryRank
from pcacompress.measure.wording import rank_footnote, rank_subtitle
from pcacompress.rows.arrangement import Arrangement
from pcacompress.settings.methods import Kind


def component_count(measured: EveryRank) -> int:
    """How many components the data has, including any beyond the end of the slider."""
    decomposition = measured.decomposition
    if decomposition.complete:
        return decomposition.top
    _, features, samples = Arrangement.of(decomposition.picture.layout, decomposition.variant).shape
    return min(features, samples - 1 if measured.settings.center else samples)


def subtitle(measured: EveryRank, view: View) -> str:
    text = rank_subtitle(
        measured.decomposition.picture.layout, view, measured.decomposition.variant
    )
    return text if measured.settings.center else f"{text}; not centred (--no-center)"


def remarks(measured: EveryRank, canvas: Canvas, view: View) -> list[str]:
    """The sentences under the subtitle, without which the pictures would mislead."""
    texts = [early_end(measured), _exact_samples(measured, canvas), reduction(view)]
    return [f"{text[0].upper()}{text[1:]}." for text in texts if text]


def footnotes(measured: EveryRank, canvas: Canvas) -> list[str]:
    """The sentences that define the numbers on the page."""
    layout = measured.decomposition.picture.layout
    variant = measured.decomposition.variant
    texts = [rank_footnote(layout, any(point.estimated for point in measured.points), variant)]
    if not measured.settings.center:
        texts.append("No mean is subtracted, so “variance” is the sum of the squared values.")
    if variant.mnf:
        texts.append("The variance and the singular values are in units of each band's noise.")
    if variant.colour == "ycbcr":
        texts.append("Y, Cb and Cr get their components in order of how much error each removes.")
    if variant.colour == "grey":
        texts.append("The original is shown, and the error measured, in grey.")
    return [*texts, *_scale(measured, canvas)]


def early_end(measured: EveryRank) -> str | None:
    """A note, if the slider stops before the last component."""
    top = len(measured.points)
    count = component_count(measured)
    if top < count:
        return f"the slider stops at {top:,} of {count:,} components; --max-k takes it further"
    return None


def reduction(view: View) -> str | None:
    """A note, if the page shows the picture at less than its full size."""
    full_size = view.rows.stop - view.rows.start, view.columns.stop - view.columns.start
    if full_size != (view.height, view.width):
        return f"shown reduced to {view.width} × {view.height}; the numbers refer to the full size"
    return None


def _exact_samples(measured: EveryRank, canvas: Canvas) -> str | None:
    if canvas.cover is None or not measured.decomposition.picture.special:
        return None
    return (
        "outliers (such as bright stars) and no-data values are stored exactly, outside the PCA, "
        "so they appear at every k"
    )


def _scale(measured: EveryRank, canvas: Canvas) -> list[str]:
    """How the shades on the screen, and PSNR, relate to the values of the data."""
    picture = measured.decomposition.picture
    black = canvas.black
    white = canvas.black + 255 / canvas.gain
    layout = picture.layout
    stretch = f"Black is {black:g} and white is {white:g}."
    peak = f"PSNR's peak is {layout.peak:g}"
    if layout.dtype.name == "uint8":
        return [f"{peak}."] if (black, white) == (0, 255) else [stretch, f"{peak}."]
    extent = f"The values run from {layout.low:g} to {layout.high:g}"
    extent += ", apart from those stored exactly." if picture.special else "."
    if layout.kind is Kind.CUBE:  # black and white are those of the band that is shown
        percentile_range = f"{layout.black:g} to {layout.black + layout.peak:g}"
        return [
            extent,
            stretch,
            f"{peak}, the width of the percentile range of all the bands, {percentile_range}.",
        ]
    return [extent, stretch, f"{peak}, the distance from black to white."]
