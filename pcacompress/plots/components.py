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
    "columns": "Each tile is a component (the curves on its left) times its scores (those below).",
    "blocks": "Each tile is an enlarged eigen-patch. "
    "Every block of the picture is the mean plus a weighted sum of these.",
    "pixels": "Each curve is a spectrum, from the first band to the last. "
    "The picture above it shows its score at each pixel.",
    "pictures": "Each picture of the set is the mean plus a weighted sum of eigen-images.",
}
_PATCH_SIDE = 288  # the side to which an eigen-patch is enlarged, in pixels
_SHADES = (
    "Grey is 0, and each component's contrast is stretched. Percentages are of the total variance."
)


@fork_guard()
def components_sheet(
    found: Components, columns: int | None = None, title: str = "Components"
) -> Figure:
    """Draw the original, the mean and each component as a matplotlib figure.

    Args:
        found: from `principal_components` or `eigen_images`.
        columns: how many tiles go in a row.
        title: a line for the top of the figure.

    Example:
        >>> import pcacompress
        >>> found = pcacompress.principal_components("small.png", 4)
        >>> pcacompress.components_sheet(found).savefig("components.png")
    """
    check_whole("columns", columns)
    name = "first picture" if found.samples == "pictures" else "original"
    mean = Tile(found.mean_preview, ("mean", ""), ("", ""))
    if found.samples == "columns":
        mean = replace(mean, beside=found.mean, heading=("mean column", ""))
    elif found.samples == "pixels":
        mean = replace(mean, below=found.mean, heading=("mean spectrum", ""))
    tiles = [Tile(found.original, (name, ""), ("", "")), mean]
    tiles += [_tile(component, found.samples) for component in found.components]
    if found.mean_patch is not None:  # the original is left out, as it has another shape
        mean = replace(mean, pixels=_enlarged(found.mean_patch), heading=("mean block", ""))
        tiles[:2] = [mean]
    channels = channel_names(found.layout, found.variant)
    tiles = [replace(tile, channels=channels) for tile in tiles]
    whole = replace(
        found.view, rows=slice(0, found.layout.height), columns=slice(0, found.layout.width)
    )
    subtitle = view_text(found.layout, whole)
    if found.variant != PLAIN:
        subtitle += f"; {phrases_for(found.layout, found.variant).pca}"
    subtitle += f"; {found.samples_text}"
    footnote = f"{_FOOTNOTES[found.samples]}\n{_SHADES}"
    return contact_sheet(tiles, columns or columns_for(len(tiles)), title, subtitle, footnote)


def _enlarged(patch: NDArray[np.uint8]) -> NDArray[np.uint8]:
    places = np.arange(_PATCH_SIDE) * len(patch) // _PATCH_SIDE
    return patch[places][:, places]


def _tile(component: Component, samples: str) -> Tile:
    heading = f"PC {component.k}", share_text(component.share)
    tile = Tile(component.preview, heading, ("so far", share_text(component.variance_kept)))
    if component.patch is not None:
        return replace(tile, pixels=_enlarged(component.patch))
    if samples == "columns":
        return replace(tile, beside=component.vector, below=component.scores)
    return replace(tile, below=component.vector) if samples == "pixels" else tile
