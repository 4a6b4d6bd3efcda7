"""The principal components of a cube, taken from those that its archive stores where it can.

Each block of a bounded archive has components of its own. They are rotated here into one PCA of
the whole cube, which needs none of the blocks' residuals.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.methods import codec_of
from pcacompress.api.parts import gather, read_chunk
from pcacompress.archive import Archive
from pcacompress.archive.results import LowRank, Wanted
from pcacompress.formats.prepare import from_raw
from pcacompress.formats.raw import Raw
from pcacompress.pca.estimator import PCA
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.reference import Reference
from pcacompress.samples.chunks import band_numbers
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import ReadSettings
from pcacompress.system.progress import no_progress
from pcacompress.system.threads import map_threads

_SPARE_COMPONENTS = 3
"""A block's leading components differ from the cube's, so twice as many and at least these more
are taken from each."""


@dataclass(frozen=True, eq=False)
class CubeComponents:
    """The cube is about `mean[:, None, None] + numpy.tensordot(spectra.T, scores, 1)`."""

    mean: NDArray[np.float64] = field(repr=False)
    """(bands,)"""
    spectra: NDArray[np.float64] = field(repr=False)
    """(k, bands), orthonormal, the strongest first."""
    scores: NDArray[np.float32] = field(repr=False)
    """(k, height, width), the score images."""
    variances: NDArray[np.float64]
    """(k,) of the score images."""


def cube_components(archive: Archive, count: int) -> CubeComponents:
    """The first `count`, or as many as there are, in the units that the archive stores."""
    layout = archive.header.layout
    per_tile = partial(_tile_parts, archive, max(2 * count, count + _SPARE_COMPONENTS))
    parts = [part for parts in map_threads(per_tile, _tiles(archive).items()) for part in parts]
    return _rotated(parts, count, layout)


def components_of_array(
    array: Pixels, layout: Layout, nodata: str | None, count: int
) -> CubeComponents:
    """The same for a cube that has been decoded."""
    return _rotated([_computed(array, layout.axes, nodata, count, 0, 0)], count, layout)


def _tiles(archive: Archive) -> dict[tuple[int, int], list[int]]:
    """The chunks that lie at each place, by the top and the left of that place."""
    grid, axes = archive.header.grid, archive.header.layout.axes
    tiles: dict[tuple[int, int], list[int]] = {}
    for number in range(len(grid)):
        key = grid.key(number)
        tiles.setdefault((key[axes.index("Y")].start, key[axes.index("X")].start), []).append(
            number
        )
    return tiles


def _tile_parts(
    archive: Archive, count: int, tile: tuple[tuple[int, int], list[int]]
) -> list[LowRank]:
    (top, left), numbers = tile
    header = archive.header
    if len(numbers) == 1 and header.method == "bounded":
        from pcacompress.bounded.method import low_rank_blocks

        if blocks := low_rank_blocks(archive.chunk(numbers[0]), count):
            return [replace(one, top=top + one.top, left=left + one.left) for one in blocks]
    if header.method == "bands":
        decoded = codec_of(header.method).decode(archive, Wanted(count), no_progress)
        array = archive.picture(decoded.colour).to_array()
    else:
        corners = zip(header.grid.key(numbers[0]), header.grid.key(numbers[-1]), strict=True)
        indices = [np.arange(first.start, last.stop) for first, last in corners]
        array = gather(archive, indices, partial(read_chunk, archive))
    return [_computed(array, header.layout.axes, header.metadata.nodata, count, top, left)]


def _computed(
    array: Pixels, axes: str, nodata: str | None, count: int, top: int, left: int
) -> LowRank:
    """No-data is filled in from its surroundings, as the encoder fills it."""
    raw = Raw(array, Metadata(nodata=nodata), axes=axes)
    planes = Reference.of(from_raw(raw, ReadSettings(max_pixels=array.size))).colour
    samples = planes.reshape(-1, planes.shape[2]).astype(np.float64)
    pca = PCA(min(count, *samples.shape))
    scores = pca.fit_transform(samples).T.reshape(-1, *planes.shape[:2]).astype(np.float32)
    return LowRank(top, left, pca.mean_, pca.components_, scores)


def _rotated(parts: list[LowRank], count: int, layout: Layout) -> CubeComponents:
    pixels = layout.height * layout.width
    means = [one.mean + one.scores.mean((1, 2), dtype=np.float64) @ one.spectra for one in parts]
    sizes = np.array([one.scores[0].size for one in parts])
    mean = sizes @ np.array(means) / pixels
    # These few rows have the same scatter matrix as all the pixels' spectra.
    rows = [_scatter_root(one) for one in parts] + [np.sqrt(sizes)[:, None] * (means - mean)]
    stacked = np.vstack(rows)
    spectra = PCA(min(count, *stacked.shape), center=False).fit(stacked).components_
    scores = np.empty((len(spectra), layout.height, layout.width), np.float32)
    for one in parts:
        _, height, width = one.scores.shape
        turned = np.tensordot((spectra @ one.spectra.T).astype(np.float32), one.scores, 1)
        shift = spectra @ (one.mean - mean)
        scores[:, one.top : one.top + height, one.left : one.left + width] = (
            turned + shift[:, None, None]
        )
    variances = np.square(stacked @ spectra.T).sum(0) / max(pixels - 1, 1)
    return CubeComponents(mean, spectra.astype(np.float64), scores, variances)


def _scatter_root(part: LowRank) -> NDArray[np.float64]:
    scores = part.scores.reshape(len(part.scores), -1).astype(np.float64)
    scores -= scores.mean(1, keepdims=True)
    energies, vectors = np.linalg.eigh(scores @ scores.T)
    return np.asarray((vectors * np.sqrt(energies.clip(0))).T @ part.spectra)


def low_rank_chunk(
    archive: Archive, found: CubeComponents, number: int, band: int | None
) -> Pixels:
    """A `ChunkReader` for the cube that these components make, with its no-data put back."""
    layout, chunk = archive.header.layout, archive.chunk(number)
    key = archive.header.grid.key(number)
    bands = band_numbers(layout.array_shape, layout.axes, key)
    bands = bands if band is None else [bands[band]]
    scores = found.scores[:, key[layout.axes.index("Y")], key[layout.axes.index("X")]]
    values = np.tensordot(found.spectra[:, bands].T, scores, 1) + found.mean[bands, None, None]
    if layout.dtype.kind != "f":
        np.rint(values, out=values)
    colour = (
        values.clip(layout.low, layout.high, out=values).astype(layout.dtype).transpose(1, 2, 0)
    )
    unchecked = replace(
        chunk.header,
        layout=replace(chunk.header.layout, low=layout.low, high=layout.high),
        guarantee=None,
        checksum=None,
    )
    return replace(chunk, header=unchecked).picture(colour, band).to_array()
