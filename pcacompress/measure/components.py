"""Find the mean and the first components of a picture or a cube, and make a preview of each."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.decoding import read_or_decode
from pcacompress.errors import OptionError
from pcacompress.formats.read import ImageSource
from pcacompress.measure.previews import Canvas, Previews, View
from pcacompress.measure.small_factors import SmallFactors
from pcacompress.measure.wording import figure_notes, picture_text, result_text, share_text
from pcacompress.pca.solvers import Matrix
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.rows.analysis import analyse
from pcacompress.rows.arrangement import Arrangement
from pcacompress.samples.layout import Layout
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import (
    MOST_TILES,
    PLAIN,
    Colour,
    ReadSettings,
    RowSettings,
    Variant,
    check_whole,
    highest_rank,
)
from pcacompress.settings.sweeps import DEFAULT_COMPONENTS
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.text import table

# The quantile of a component's magnitudes that is shown at full contrast. With the maximum, a few
# bright spots would leave the rest grey.
_FULL_CONTRAST = 0.995


@dataclass(frozen=True, eq=False)
class Component:
    """One principal component. The shapes of `vector` and `scores` depend on what the samples are:

    - columns of a picture: (channels, height) and (channels, width);
    - blocks: (matrices, values in a block) and (matrices, blocks);
    - pixels of a cube: (1, bands) and None;
    - whole pictures: (height, width, channels) and (pictures,).
    """

    k: int
    share: float  # of the variance of all channels together
    variance_kept: float  # by this component and those before it
    vector: Matrix = field(repr=False)
    scores: Matrix | None = field(repr=False)
    preview: NDArray[np.uint8] = field(repr=False)  # (height, width, 3); mid-grey stands for 0
    patch: NDArray[np.uint8] | None = field(default=None, repr=False)  # (N, N, 3), for blocks


@dataclass(frozen=True, eq=False)
class Components:
    """The mean and the first components of a picture, a cube or a set of pictures.

    `samples` says what PCA took as its samples. `mean` has the shape of a component's `vector`.
    """

    samples: Literal["columns", "blocks", "pixels", "pictures"]
    sample_count: int
    layout: Layout
    view: View
    original: NDArray[np.uint8]  # a preview of the picture, the cube, or the first of a set
    mean: Matrix
    mean_preview: NDArray[np.uint8]
    components: tuple[Component, ...]
    notes: tuple[str, ...]
    variant: Variant = PLAIN
    mean_patch: NDArray[np.uint8] | None = None  # (N, N, 3), for blocks

    def table(self) -> list[str]:
        """A line of headings, and one for each component."""
        rows = [
            (str(one.k), share_text(one.share), share_text(one.variance_kept))
            for one in self.components
        ]
        return table([("k", "share", "variance kept"), *rows])

    def __repr__(self) -> str:
        heading = f"Components of {picture_text(self.layout)}; {self.samples_text}"
        return result_text(heading, self.table(), self.notes)

    @property
    def samples_text(self) -> str:
        if self.sample_count == 1:
            return f"the only data point is one {self.samples.removesuffix('s')}"
        return f"each of the {self.sample_count:,} {self.samples} is one data point"


@fork_guard()
def principal_components(
    image: ImageSource,
    count: int | None = None,
    reading: ReadSettings | None = None,
    *,
    center: bool = True,
    block: int | None = None,
    colour: Colour = "rgb",
    mnf: bool = False,
    progress: Progress = no_progress,
) -> Components:
    """Find the first components of a picture or a cube, and make a preview of each.

    For a picture, the samples are the columns of each channel. For a cube, they are its pixels.

    Args:
        image: anything that `encode` takes.
        count: how many components to find; 10 by default. Fewer come back if the rank is lower.
        reading: which frame or array to read, and how.
        center: subtract the mean first.
        block: take square blocks of this side as the samples.
        colour: "rgb", "ycbcr" or "grey": the channels to convert a picture to first.
        mnf: divide each band of a cube by its noise first.
        progress: called with the number of steps done and the total.

    Example:
        >>> import pcacompress
        >>> len(pcacompress.principal_components("small.png", 4).components)
        4
    """
    wanted = checked_count(count)
    asked = Variant(block, colour, mnf)
    picture = read_or_decode(image, reading)
    asked.check_suits(picture.layout.kind)
    arrangement = Arrangement.of(picture.layout, asked)
    reference = arrangement.reference(picture)
    previews = Previews(picture, reference, None, block=arrangement.variant.block)
    decompose = _of_cube if picture.layout.kind is Kind.CUBE and not mnf else _of_matrices
    progress(0, 1)
    result = decompose(
        picture, reference, previews, RowSettings(wanted, center=center, variant=asked)
    )
    progress(1, 1)
    notes = figure_notes(picture) + arrangement.notes(asked)
    return replace(result, notes=notes + too_few_note(count, len(result.components)))


def checked_count(count: int | None) -> int:
    """Check the number of components that was asked for, or supply the default."""
    check_whole("the number of components", count)
    if count and count > MOST_TILES:
        raise OptionError(f"a sheet has at most {MOST_TILES} components, not {count}")
    return count or DEFAULT_COMPONENTS


def too_few_note(wanted: int | None, rank: int) -> tuple[str, ...]:
    """A note, if the data has fewer components than were asked for."""
    if wanted and rank < wanted:
        return (f"the components end at k = {rank}, the data's rank",)
    return ()


def stretched(values: Matrix, canvas: Canvas) -> NDArray[np.uint8]:
    """Make a tile from signed (height, width, C) values, with 0 as grey and full contrast."""
    sizes = np.abs(values)
    limit = float(np.quantile(sizes, _FULL_CONTRAST) or sizes.max() or 1)
    return canvas.shown(127.5 + values / limit * 127.5)


def numbered_components(
    shares: Matrix, parts: list[tuple[Matrix, Matrix | None, NDArray[np.uint8]]]
) -> tuple[Component, ...]:
    """Make the components from their shares and their (vector, scores, preview)."""
    kept = np.minimum(shares.cumsum(), 1) if shares.any() else np.ones_like(shares)
    return tuple(
        Component(index + 1, float(shares[index]), float(kept[index]), *part)
        for index, part in enumerate(parts)
    )


def _of_matrices(
    picture: Picture, reference: Reference, previews: Previews, settings: RowSettings
) -> Components:
    """The components of row PCA or one of its variants: blocks, other colours or MNF."""
    layout = picture.layout
    view = previews.view
    canvas = previews.canvas()
    analysis = analyse(reference.colour, layout, settings)
    factors = analysis.factors
    arrangement = analysis.factors.arrangement
    small = SmallFactors.of_rows(factors, view, canvas)
    variant = arrangement.variant

    def preview(k: int) -> NDArray[np.uint8]:
        if variant.mnf:
            return stretched(small.right[0, k].reshape(view.height, view.width, 1), canvas)
        return stretched(small.shades(k, first=k), canvas)

    components = numbered_components(
        analysis.energies.sum(axis=0) / (analysis.total_energy or 1),
        [
            (factors.basis[:, index], factors.coefficients[:, index], preview(index + 1))
            for index in range(factors.k)
        ],
    )
    mean = (factors.mean, canvas.shown(small.shades(0)))
    count = arrangement.shape[2]
    result = Components(
        "columns", count, layout, view, canvas.original, *mean, components, (), variant
    )
    if variant.block:
        return _with_patches(result, small)
    return replace(result, samples="pixels") if variant.mnf else result


def _with_patches(result: Components, small: SmallFactors) -> Components:
    """Add the eigen-patches of block PCA: each component, and the mean, shown as one block."""
    side = small.block or 1
    one_block = replace(
        small,
        right=np.ones_like(small.right[..., :1]),
        view=replace(small.view, height=side, width=side),
    )
    plain = Canvas(result.original, 0, 1)
    components = tuple(
        replace(one, patch=stretched(one_block.shades(one.k, first=one.k), plain))
        for one in result.components
    )
    mean_patch = plain.shown(one_block.shades(0))
    return replace(result, samples="blocks", components=components, mean_patch=mean_patch)


def _of_cube(
    picture: Picture, reference: Reference, previews: Previews, settings: RowSettings
) -> Components:
    """The components of PCA across a cube's bands."""
    from pcacompress.bands.analysis import analyse as analyse_bands

    layout = picture.layout
    view = previews.view
    canvas = previews.canvas()
    analysis = analyse_bands(picture, slice(None), center=settings.center)
    pca = analysis.pca
    count = min(highest_rank(settings.k) or 1, analysis.rank)
    small = SmallFactors.of_bands(reference.colour, pca, count, view, canvas)
    pictures = small.right[0, 1:].reshape(count, view.height, view.width, 1)
    components = numbered_components(
        pca.explained_variance_ratio_[:count],
        [
            (spectrum[None], None, stretched(scores, canvas))
            for spectrum, scores in zip(pca.components_, pictures, strict=False)
        ],
    )
    mean = pca.mean_[None], canvas.shown(small.shades(0))
    return Components(
        "pixels", analysis.pixels, layout, view, canvas.original, *mean, components, ()
    )
