"""Make the slider's page: one HTML file on which a slider rebuilds a picture at every rank.

The file holds its own style, its scripts and the picture's factors, so it works offline.
"""

import base64
import html
import json
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from pcacompress.errors import OptionError
from pcacompress.formats.png.write import write_png
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.decomposition import RankPoint
from pcacompress.measure.previews import Canvas, shrink
from pcacompress.measure.slider import EveryRank, every_rank
from pcacompress.measure.small_factors import SmallFactors
from pcacompress.measure.spectrum import SHARES
from pcacompress.measure.wording import channel_names
from pcacompress.pca.estimator import count_for_share
from pcacompress.picture.metadata import Metadata
from pcacompress.plots.slider import captions
from pcacompress.plots.slider.packing import pack
from pcacompress.settings.options import ReadSettings
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.files import StrPath, write_outputs
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.text import printable, size_text

MOST_BYTES = 4_900_000  # the largest that a page may be
_MOST_PIXELS = 480_000  # as many as a phone can redraw without a visible delay
_MOST_SCORES = 4_000_000  # for a cube, the pixels of all its score images together
_CURVE_POINTS = 256  # a cube's spectra are reduced to this many points
_FIRST_K = 10  # where the slider starts
_LARGEST_PROFILE = 1_000_000  # bytes; a larger one would leave the picture no room
_SCRIPTS = ("factors.js", "profile.js", "pictures.js", "charts.js", "page.js")


@dataclass(frozen=True, eq=False)
class SliderPage:
    """A web page that works offline, and the size and error that it shows at k = 1, 2 and so on."""

    html: str
    points: tuple[RankPoint, ...]
    notes: tuple[str, ...]

    def save(self, path: StrPath) -> None:
        """Write the page to a file. An existing file of that name is overwritten."""
        write_outputs({Path(path): self.html.encode()}, "", force=True)

    def __repr__(self) -> str:
        return f"<SliderPage: k from 1 to {len(self.points)}, {size_text(len(self.html.encode()))}>"

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Rank slider" sandbox="allow-scripts" '
            f'style="width:100%;height:640px;border:0" srcdoc="{html.escape(self.html)}"></iframe>'
        )


@fork_guard()
def slider_page(
    image: ImageSource,
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    title: str = "PCA",
    progress: Progress = no_progress,
) -> SliderPage:
    """Make a web page of under 5 MB, on which a slider rebuilds the picture at every rank.

    Args:
        image: anything that `encode` takes.
        settings: the slider ends at its `max_k`, or runs from the first of its `ranks` to the last.
        reading: which frame or array to read, and how.
        title: the page's heading.
        progress: called with the number of steps done and the total.

    Example:
        >>> import pcacompress
        >>> pcacompress.slider_page("small.png").save("slider.html")
    """
    measured = every_rank(image, settings or SweepSettings(), reading, progress)
    pixels: float = _MOST_PIXELS
    if measured.decomposition.has_score_images:
        pixels = min(pixels, _MOST_SCORES / len(measured.points))
    while True:  # reduce the picture until the page is small enough
        canvas, factors = measured.shown_in(pixels)
        text = _filled_in(measured, canvas, factors, title)
        size = len(text.encode())
        pixels = factors.view.height * factors.view.width
        if size <= MOST_BYTES or pixels == 1:
            return SliderPage(text, measured.points, _notes(measured, factors))
        if factors.block and factors.left.size > factors.right.size + canvas.original.size:
            # The eigen-patches take most of the room, and a smaller view would not shrink them.
            fewer = len(measured.points) * MOST_BYTES // (2 * size)
            hint = f"--max-k {fewer} or a smaller --block" if fewer else "a smaller --block"
            raise OptionError(f"the eigen-patches do not fit in a page of 5 MB; try {hint}")
        pixels *= 0.9 * MOST_BYTES / size


def _notes(measured: EveryRank, factors: SmallFactors) -> tuple[str, ...]:
    notes = [None if measured.settings.last else captions.early_end(measured)]
    if len(measured.decomposition.picture.metadata.icc or b"") > _LARGEST_PROFILE:
        notes.append("its colour profile is too large for the page, so the colours may be off")
    return (*measured.notes, *filter(None, [*notes, captions.reduction(factors.view)]))


def _filled_in(measured: EveryRank, canvas: Canvas, factors: SmallFactors, title: str) -> str:
    """Fill in the page's template. All text from the user or the file is escaped."""
    texts = {
        "title": title,
        "subtitle": captions.subtitle(measured, factors.view),
        "remarks": " ".join(captions.remarks(measured, canvas, factors.view)),
        "footnote": " ".join(captions.footnotes(measured, canvas)),
    }
    return Template(_asset("page.html")).substitute(
        {name: html.escape(printable(text)) for name, text in texts.items()},
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        original=base64.b64encode(_original_png(measured, canvas, factors)).decode(),
        # Without "<", nothing in it can end its script element.
        facts=json.dumps(_facts(measured, canvas, factors), separators=(",", ":")).replace(
            "<", r"\u003c"
        ),
        factors=base64.b64encode(pack(factors, canvas)).decode(),
    )


def _original_png(measured: EveryRank, canvas: Canvas, factors: SmallFactors) -> bytes:
    """An 8-bit PNG of the view, with the source's colour space and no other metadata."""
    source = measured.decomposition.picture
    # An RGB profile needs three channels, even when the PCA is of the grey picture.
    channels = source.layout.channels if factors.view.band is None else 1
    icc = source.metadata.icc if len(source.metadata.icc or b"") <= _LARGEST_PROFILE else None
    # A browser assumes sRGB, and the page redraws twice as fast without a colour space.
    chunks = {} if "sRGB" in source.metadata.png_colour else source.metadata.png_colour
    colour_space = Metadata(icc=icc, png_colour=chunks)
    picture = read_picture(canvas.original[..., :channels].copy())
    return write_png(replace(picture, metadata=colour_space))


def _facts(measured: EveryRank, canvas: Canvas, factors: SmallFactors) -> dict[str, object]:
    """The data that the page's scripts read as `facts`. `SmallFactors` explains the shapes."""
    decomposition = measured.decomposition
    top = len(measured.points)
    spectra = None
    if decomposition.spectra is not None:
        # Scaled to a peak of 1, because MNF's spectra can be so small that they would round to 0.
        vectors = decomposition.spectra[:top] / np.abs(decomposition.spectra[:top]).max(
            axis=1, keepdims=True
        )
        spectra = shrink(vectors, min(vectors.shape[1], _CURVE_POINTS)).round(4).tolist()
    first_k = min(measured.settings.ranks or [_FIRST_K, (top + 1) // 2])
    added = np.diff([point.variance_kept for point in measured.points], prepend=0)
    return {
        "width": factors.view.width,
        "height": factors.view.height,
        "channels": factors.channels,
        "matrices": channel_names(decomposition.picture.layout, decomposition.variant),
        "leftLength": factors.left.shape[2],
        "rightLength": factors.right.shape[2],
        "block": factors.block,
        "toRgb": None if factors.to_rgb is None else factors.to_rgb.tolist(),
        "ranks": None if factors.ranks is None else factors.ranks.tolist(),
        "covered": canvas.cover is not None,
        "count": captions.component_count(measured),
        "firstK": min(first_k, top),
        "marks": [
            {"share": f"{share:.0%}", "k": count_for_share(added, 1, share)} for share in SHARES
        ],
        "figures": [point.texts() for point in measured.points],
        "singularValues": [
            [float(f"{value:.4g}") for value in values[:top]]
            for values in decomposition.singular_values
        ],
        "spectra": spectra,
    }


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
