"""`eigen_images`, which runs PCA with whole pictures as its samples, as in eigenfaces."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pcacompress.errors import ImageError
from pcacompress.formats.folders import pictures_under
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.measure.components import (
    Components,
    checked_count,
    numbered_components,
    stretched,
    too_few_note,
)
from pcacompress.measure.previews import (
    Canvas,
    Previews,
    View,
    checker,
    coverage,
    fitted,
    in_view,
)
from pcacompress.pca.estimator import PCA
from pcacompress.pca.solvers import Matrix
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Layout
from pcacompress.settings.methods import Kind
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import StrPath
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

_MOST_PIXELS = 1 << 25  # in all pictures together; in colour, the two copies then take 0.8 GB
_ROUNDING = 1e-10  # a share of the variance that float32 cannot tell from 0


@fork_guard()
def eigen_images(
    pictures: StrPath | Iterable[ImageSource],
    count: int | None = None,
    reading: ReadSettings | None = None,
    *,
    center: bool = True,
    progress: Progress = no_progress,
) -> Components:
    """Run PCA with whole pictures as its samples, as in eigenfaces.

    All the pictures must have the same size and type.

    Args:
        pictures: a folder, a list of folders and of anything that `encode` takes, or an array of
            (pictures, height, width).
        count: how many eigen-images to find; 10 by default.
        reading: which frame or array to read, and how.
        center: subtract the mean picture first.
        progress: called with the number of steps done and the total.

    Example:
        >>> import pcacompress
        >>> pixels = pcacompress.decode(pcacompress.encode("small.png", lossless=True))
        >>> result = pcacompress.eigen_images([pixels, pixels[::-1], pixels[:, ::-1]], 2)
        >>> len(result.components)
        2
    """
    wanted = checked_count(count)
    sources = pictures_in(pictures)
    if len(sources) < 2:
        raise ImageError(f"eigen-images need at least 2 pictures, not {len(sources)}")
    first = read_picture(sources[0], reading)
    previews = Previews(first, Reference.of(first), None)
    black = first.layout.black
    span = first.layout.percentile_span
    view = previews.view
    working = _working_view(previews.view, len(sources))

    def load(index: int) -> tuple[Matrix, Matrix | None, Layout]:
        picture = read_picture(sources[index], reading) if index else first
        _check_alike(picture, first.layout, source_name(sources, index), source_name(sources, 0))
        # Scaled to about 0 to 1 first, so that a large offset costs no precision in float32.
        planes = (in_view(Reference.of(picture).colour, working) - black) / span
        return planes.astype(np.float32), coverage(picture.alpha, view), picture.layout.as_shown()

    planes, alphas, layouts = zip(*map_threads(load, range(len(sources)), progress), strict=True)
    layout = _common_layout(layouts)
    canvas = _canvas(previews, alphas)
    samples = np.stack(np.broadcast_arrays(*planes))  # in a mixed set, grey pictures become RGB
    del planes
    shape = samples.shape[1:]
    samples = samples.reshape(len(sources), -1)
    pca = PCA(min(wanted, *samples.shape), center=center).set_output(transform="default")
    scores = pca.fit_transform(samples).T.astype(np.float64) * span
    rank = max(1, int((pca.explained_variance_ratio_ > _ROUNDING).sum()))
    tile = View(slice(None), slice(None), view.height, view.width)
    parts: list[tuple[Matrix, Matrix | None, NDArray[np.uint8]]] = []
    for vector, vector_scores in zip(
        pca.components_[:rank].reshape(-1, *shape), scores, strict=False
    ):
        # If the pictures are all alike, the vector is arbitrary, so its tile is left blank.
        visible = vector if vector_scores.any() else np.zeros_like(vector)
        parts.append((vector, vector_scores, stretched(in_view(visible, tile), canvas)))
    components = numbered_components(pca.explained_variance_ratio_[:rank], parts)
    mean = pca.mean_.reshape(shape).astype(np.float64) * span + black
    shown = canvas.shown((in_view(mean, tile) - layout.black) * (255 / layout.percentile_span))
    notes = too_few_note(count, rank)
    if shape[:2] != layout.shape[:2]:
        notes += (
            f"the pictures were reduced to {working.width}x{working.height}, to fit in memory",
        )
    return Components(
        "pictures", len(sources), layout, view, canvas.original, mean, shown, components, notes
    )


def pictures_in(sources: StrPath | Iterable[ImageSource]) -> list[ImageSource]:
    """The sources, with each folder replaced by the pictures that `encode` would take from it."""
    pictures: list[ImageSource] = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if isinstance(source, str | os.PathLike) and Path(source).is_dir():
            pictures += pictures_under(Path(source))
        else:
            pictures.append(source)
    return pictures


def _working_view(view: View, count: int) -> View:
    """The size at which `count` pictures are decomposed: their own, or less if memory needs it."""
    whole = replace(view, height=view.rows.stop, width=view.columns.stop)
    if whole.height * whole.width * count <= _MOST_PIXELS:
        return whole
    working = fitted(view, _MOST_PIXELS / count)
    return working if working.height >= view.height and working.width >= view.width else view


def source_name(sources: list[ImageSource], index: int) -> str:
    """What messages call one of the sources: its path, or else its number."""
    source = sources[index]
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"picture {index}"


def _check_alike(picture: Picture, first: Layout, name: str, first_name: str) -> None:
    if picture.layout.kind is not Kind.PICTURE:
        raise ImageError(f"{name} is a cube, and eigen-images take pictures; use --frame N")
    actual, wanted = (f"{one.width}x{one.height} {one.dtype}" for one in (picture.layout, first))
    if actual != wanted:
        raise ImageError(
            f"{name} is {actual}, but {first_name} is {wanted}; eigen-images need one size and type"
        )


def _common_layout(layouts: tuple[Layout, ...]) -> Layout:
    """A layout whose range covers the percentile ranges of all the pictures."""
    return replace(
        layouts[0],
        channels=max(one.channels for one in layouts),
        low=min(one.black for one in layouts),
        high=max(one.percentile_range[1] if one.percentile_range else one.high for one in layouts),
        percentile_range=None,
    )


def _canvas(first: Previews, alphas: tuple[Matrix | None, ...]) -> Canvas:
    """The first picture's canvas, but with the mean alpha of all the pictures."""
    canvas = replace(first.canvas(), cover=None, backdrop=None)
    if all(alpha is None for alpha in alphas):
        return canvas
    cover = np.asarray(sum(1.0 if alpha is None else alpha for alpha in alphas)) / len(alphas)
    return replace(canvas, cover=cover, backdrop=checker(cover))
