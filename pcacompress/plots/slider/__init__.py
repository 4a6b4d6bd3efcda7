"""The rank slider: one HTML file that holds its style, its script and the picture's factors."""

import base64
import html
import json
import math
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from pcacompress.formats.png.write import write_png
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.previews import Canvas, View, error_gain, shrink
from pcacompress.measure.ranks import BandRanks, RankFigures
from pcacompress.measure.slider import EveryRank, every_rank
from pcacompress.measure.small_factors import SmallFactors
from pcacompress.measure.wording import channel_names, rank_footnote, rank_subtitle
from pcacompress.plots.slider.packing import pack
from pcacompress.settings.options import ReadSettings
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.files import StrPath, write_outputs
from pcacompress.system.forks import undivided
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.text import printable, size_text

MOST_BYTES = 4_900_000
_MOST_PIXELS = 480_000  # as many as a phone redraws between two frames
_MOST_SCORES = 4_000_000  # a cube has a picture of them for each rank
_CURVE_POINTS = 256
_FIRST_K = 10


@dataclass(frozen=True, eq=False)
class SliderPage:
    """A page that works offline, and the figures that it gives for k = 1, 2 and so on."""

    html: str
    points: tuple[RankFigures, ...]
    notes: tuple[str, ...]

    def save(self, path: StrPath) -> None:
        """Write the page, over any file of that name."""
        write_outputs({Path(path): self.html.encode()}, "", force=True)

    def __repr__(self) -> str:
        return f"<SliderPage: k from 1 to {len(self.points)}, {size_text(len(self.html.encode()))}>"

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Rank slider" sandbox="allow-scripts" '
            f'style="width:100%;height:640px;border:0" srcdoc="{html.escape(self.html)}"></iframe>'
        )


@undivided()
def slider_page(
    image: ImageSource,
    settings: SweepSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    title: str = "PCA",
    progress: Progress = no_progress,
) -> SliderPage:
    """A page under 5 MB on which a slider rebuilds the picture at every k.

    It ends at `settings.max_k`, or starts at the first of `settings.ranks` and ends at the last.
    """
    found = every_rank(image, settings or SweepSettings(), reading, progress)
    pixels: float = _MOST_PIXELS
    if found.ranks.has_score_images:
        pixels = min(pixels, _MOST_SCORES / len(found.figures))
    while True:
        canvas, factors = found.shown_in(pixels)
        text = _filled_in(found, canvas, factors, title)
        size, pixels = len(text.encode()), factors.view.height * factors.view.width
        if size <= MOST_BYTES or pixels == 1:
            return SliderPage(text, found.figures, found.notes + _reduction(factors.view))
        pixels *= 0.9 * MOST_BYTES / size


def _reduction(view: View) -> tuple[str, ...]:
    own = view.rows.stop - view.rows.start, view.columns.stop - view.columns.start
    note = f"shown reduced to {view.width} × {view.height}; the figures are of the full size"
    return (note,) * (own != (view.height, view.width))


def _filled_in(found: EveryRank, canvas: Canvas, factors: SmallFactors, title: str) -> str:
    layout, figures = found.ranks.picture.layout, found.figures
    texts = {
        "title": title,
        "subtitle": "; ".join([rank_subtitle(layout, factors.view), *_reduction(factors.view)]),
        "footnote": rank_footnote(layout, any(point.estimated for point in figures)),
    }
    original = read_picture(canvas.original[..., : len(factors.left)].copy())
    return Template(_asset("page.html")).substitute(
        {name: html.escape(printable(text)) for name, text in texts.items()},
        style=_asset("page.css"),
        script="\n".join(map(_asset, ("factors.js", "charts.js", "page.js"))),
        original=base64.b64encode(write_png(original)).decode(),
        # Without "<", nothing in it can end its script element.
        facts=json.dumps(_facts(found, canvas, factors), separators=(",", ":")).replace(
            "<", r"\u003c"
        ),
        factors=base64.b64encode(pack(factors, canvas)).decode(),
    )


def _facts(found: EveryRank, canvas: Canvas, factors: SmallFactors) -> dict[str, object]:
    ranks, top = found.ranks, len(found.figures)
    middling = canvas.shown(factors.shades(round(math.sqrt(top))))
    spectra = None
    if isinstance(ranks, BandRanks):
        vectors = ranks.pca.components_[:top]
        spectra = shrink(vectors, min(vectors.shape[1], _CURVE_POINTS)).round(5).tolist()
    return {
        "width": factors.view.width,
        "height": factors.view.height,
        "leftLength": factors.left.shape[2],
        "rightLength": factors.right.shape[2],
        "channels": channel_names(ranks.picture.layout),
        "covered": canvas.cover is not None,
        "firstK": min(*(found.settings.ranks or [min(_FIRST_K, (top + 1) // 2)]), top),
        "errorGain": error_gain(canvas.original - middling.astype(float)),
        "figures": [point.texts() for point in found.figures],
        "singularValues": [
            [float(f"{value:.4g}") for value in own[:top]] for own in ranks.singular_values
        ],
        "spectra": spectra,
    }


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
