"""Draw a sheet of the mean and the first principal components."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pcacompress.measure.components import Component, Components
from pcacompress.measure.wording import channel_names, phrases_for, share_text, view_text
from pcacompress.plots.sheet import Tile, columns_for, contact_sheet
from pcacompress.settings.options import PLAIN, check_whole
from pcacompress.system.forks import fork_guard

_FOOTNOTES = {
    "columns": "Each tile shows what a principal component (PC) adds to the picture:"
    "\nthe component (curves at left) times its score in each column (curves below). "
    "Each channel has a curve.",
    "blocks": "Each tile is an enlarged eigen-patch. "
    "Every block of the picture is about the mean block plus a weighted sum of these.",
    "pixels": "Each curve is a component, plotted from the first band to the last. "
    "The picture above it shows its score at each pixel."
    "\nOnly the first two tiles show a single band: the original, and that band's mean.",
    "pictures": "Each picture of the set is about the mean plus a weighted sum of eigen-images.",
}
_PATCH_SIDE = 288  # the side to which an eigen-patch is enlarged, in pixels
_SHADES = (
    "Grey is 0, lighter is positive and darker is negative. "
    "Each tile's contrast is stretched separately."
    "\nPercentages are of the total variance, rounded down."
)


@fork_guard()
def components_sheet(
    components: Components, columns: int | None = None, title: str = "Components"
) -> Figure:
    """Draw the original, the mean and each component as a matplotlib figure.

    Args:
        components: from `principal_components` or `eigen_images`.
        columns: how many tiles go in a row.
        title: a line for the top of the figure.

    Example:
        >>> import pcacompress
        >>> components = pcacompress.principal_components("small.png", 4)
        >>> pcacompress.components_sheet(components).savefig("components.png")
    """
    check_whole("columns", columns)
    name = "first picture" if components.samples == "pictures" else "original"
    mean = Tile(components.mean_preview, ("mean", ""), ("", ""))
    if components.samples == "columns":
        mean = replace(mean, beside=components.mean, heading=("mean column", ""))
    elif components.samples == "pixels":
        mean = replace(mean, below=components.mean, heading=("mean spectrum", ""))
    tiles = [Tile(components.original, (name, ""), ("", "")), mean]
    tiles += [_tile(component, components.samples) for component in components.components]
    if components.mean_patch is not None:  # the original is left out, as it has another shape
        mean = replace(mean, pixels=_enlarged(components.mean_patch), heading=("mean block", ""))
        tiles[:2] = [mean]
    channels = channel_names(components.layout, components.variant)
    tiles = [replace(tile, channels=channels) for tile in tiles]
    whole = replace(
        components.view,
        rows=slice(0, components.layout.height),
        columns=slice(0, components.layout.width),
    )
    subtitle = view_text(components.layout, whole)
    if components.variant != PLAIN:
        subtitle += f"; {phrases_for(components.layout, components.variant).pca}"
    subtitle += f"; {components.samples_text}"
    footnote = f"{_FOOTNOTES[components.samples]}\n{_SHADES}"
    return contact_sheet(tiles, columns or columns_for(len(tiles)), title, subtitle, footnote)


def _enlarged(patch: NDArray[np.uint8]) -> NDArray[np.uint8]:
    places = np.arange(_PATCH_SIDE) * len(patch) // _PATCH_SIDE
    return patch[places][:, places]


def _tile(component: Component, samples: str) -> Tile:
    heading = f"PC {component.k}", share_text(component.share)
    tile = Tile(component.preview, heading, ("running total", share_text(component.variance_kept)))
    if component.patch is not None:
        return replace(tile, pixels=_enlarged(component.patch))
    if samples == "columns":
        return replace(tile, beside=component.vector, below=component.scores)
    return replace(tile, below=component.vector) if samples == "pixels" else tile
