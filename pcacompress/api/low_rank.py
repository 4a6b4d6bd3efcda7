"""Find the principal components of a cube in an archive, decoding as little as possible.

Each block of a bounded archive may store components of its own. They are combined here into one PCA
of the whole cube, which needs none of the blocks' residuals. Where an archive stores no components,
that tile of the cube is decoded and they are computed.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.chunk_decoding import gather, read_chunk
from pcacompress.api.methods import codec_of
from pcacompress.archive import Archive
from pcacompress.archive.chunks import band_numbers
from pcacompress.archive.results import DecodeRequest, LowRank
from pcacompress.formats.prepare import from_raw
from pcacompress.formats.reader_results import Raw
from pcacompress.pca.estimator import PCA
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import ReadSettings
from pcacompress.system.progress import no_progress
from pcacompress.system.threads import map_threads, serial_blas

_Tile = tuple[tuple[int, int], list[int]]
"""A rectangle of the cube through all its bands: its top and left, and the numbers of its
chunks."""

_SPARE_COMPONENTS = 3
"""A block's leading components differ from the cube's, so more are taken from each block than are
wanted: twice as many, and at least this many more."""


@dataclass(frozen=True, eq=False)
class CubeComponents:
    """The leading principal components across a cube's bands.

    The cube is about `mean[:, None, None] + numpy.tensordot(spectra.T, scores, 1)`.
    """

    mean: NDArray[np.float64] = field(repr=False)
    """(bands,) the mean spectrum."""
    spectra: NDArray[np.float64] = field(repr=False)
    """(k, bands), orthonormal, the strongest first."""
    scores: NDArray[np.float32] = field(repr=False)
    """(k, height, width), the score images."""
    variances: NDArray[np.float64]
    """(k,) the variance of each score image."""


def cube_components(archive: Archive, count: int) -> CubeComponents:
    """The first `count` components, or all if there are fewer, in the units that the archive
    stores."""
    wanted = max(2 * count, count + _SPARE_COMPONENTS)
    parts = list[LowRank]()
    lacking = list[_Tile]()
    with serial_blas:
        # Stored components take many short calls, in which threads would only wait for the GIL.
        for tile in _tiles(archive).items():
            if stored := _stored_parts(archive, wanted, tile):
                parts += stored
            else:
                lacking.append(tile)
    parts += map_threads(partial(_computed_part, archive, wanted), lacking)
    return _combined(parts, count, archive.header.layout)


def components_of_array(
    array: Pixels, layout: Layout, nodata: str | None, count: int
) -> CubeComponents:
    """Like `cube_components`, for a cube that has been decoded already."""
    return _combined([_pca_of_tile(array, layout.axes, nodata, count, 0, 0)], count, layout)


def _tiles(archive: Archive) -> dict[tuple[int, int], list[int]]:
    """The numbers of each tile's chunks, by the tile's top and left."""
    grid = archive.header.grid
    axes = archive.header.layout.axes
    tiles: dict[tuple[int, int], list[int]] = {}
    for number in range(len(grid)):
        key = grid.key(number)
        corner = key[axes.index("Y")].start, key[axes.index("X")].start
        tiles.setdefault(corner, []).append(number)
    return tiles


def _stored_parts(archive: Archive, count: int, tile: _Tile) -> list[LowRank]:
    """The components that each block of a tile stores, or [] if any block stores none."""
    (top, left), numbers = tile
    if len(numbers) > 1 or archive.header.method != "bounded":
        return []
    from pcacompress.bounded.method import low_rank_blocks

    blocks = low_rank_blocks(archive.chunk(numbers[0]), count) or []
    return [replace(one, top=top + one.top, left=left + one.left) for one in blocks]


def _computed_part(archive: Archive, count: int, tile: _Tile) -> LowRank:
    """Decode a tile, and compute its components."""
    (top, left), numbers = tile
    header = archive.header
    if header.method == "bands":
        decoded = codec_of(header.method).decode(archive, DecodeRequest(count), no_progress)
        array = archive.picture(decoded.colour).to_array()
    else:
        corners = zip(header.grid.key(numbers[0]), header.grid.key(numbers[-1]), strict=True)
        indices = [np.arange(first.start, last.stop) for first, last in corners]
        array = gather(archive, indices, partial(read_chunk, archive))
    return _pca_of_tile(array, header.layout.axes, header.metadata.nodata, count, top, left)


def _pca_of_tile(
    array: Pixels, axes: str, nodata: str | None, count: int, top: int, left: int
) -> LowRank:
    """PCA across the bands of a decoded tile. Special values are first filled in from their
    surroundings, as the encoder does."""
    raw = Raw(array, Metadata(nodata=nodata), axes=axes)
    planes = Reference.of(from_raw(raw, ReadSettings(max_pixels=array.size))).colour
    samples = planes.reshape(-1, planes.shape[2]).astype(np.float64)
    pca = PCA(min(count, *samples.shape))
    scores = pca.fit_transform(samples).T.reshape(-1, *planes.shape[:2]).astype(np.float32)
    return LowRank(top, left, pca.mean_, pca.components_, scores)


def _combined(parts: list[LowRank], count: int, layout: Layout) -> CubeComponents:
    """Combine the components of parts that cover the cube into `count` components of the whole."""
    pixels = layout.height * layout.width
    means, roots = zip(*map(_moments, parts), strict=True)
    sizes = np.array([one.scores[0].size for one in parts])
    mean = sizes @ np.array(means) / pixels
    # These few rows have the same scatter matrix as all the pixels' spectra.
    stacked = np.vstack([*roots, np.sqrt(sizes)[:, None] * (means - mean)])
    spectra = PCA(min(count, *stacked.shape), center=False).fit(stacked).components_
    scores = np.empty((len(spectra), layout.height, layout.width), np.float32)
    for part in parts:
        _, height, width = part.scores.shape
        turned = np.tensordot((spectra @ part.spectra.T).astype(np.float32), part.scores, 1)
        shift = (spectra @ (part.mean - mean)).astype(np.float32)
        window = scores[:, part.top : part.top + height, part.left : part.left + width]
        np.add(turned, shift[:, None, None], out=window)
    variances = np.square(stacked @ spectra.T).sum(0) / max(pixels - 1, 1)
    return CubeComponents(mean, spectra.astype(np.float64), scores, variances)


def _moments(part: LowRank) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The (bands,) mean spectrum of a part, and (k, bands) rows that have the same scatter matrix
    as its centred pixels."""
    scores = part.scores.reshape(len(part.scores), -1).astype(np.float64)
    centre = scores.mean(1)
    scores -= centre[:, None]
    energies, vectors = np.linalg.eigh(scores @ scores.T)
    return part.mean + centre @ part.spectra, (vectors * np.sqrt(energies.clip(0))).T @ part.spectra


def low_rank_chunk(
    archive: Archive, components: CubeComponents, number: int, band: int | None
) -> Pixels:
    """Rebuild one chunk, or one band of it, from the cube's components, and put back its special
    values. With `archive` and `components` bound, this is a `ChunkReader`."""
    layout = archive.header.layout
    chunk = archive.chunk(number)
    key = archive.header.grid.key(number)
    bands = band_numbers(layout.array_shape, layout.axes, key)
    bands = bands if band is None else [bands[band]]
    scores = components.scores[:, key[layout.axes.index("Y")], key[layout.axes.index("X")]]
    values = (
        np.tensordot(components.spectra[:, bands].T, scores, 1) + components.mean[bands, None, None]
    )
    if layout.dtype.kind != "f":
        np.rint(values, out=values)
    values.clip(layout.low, layout.high, out=values)
    colour = values.astype(layout.dtype).transpose(1, 2, 0)
    # The chunk's range, guarantee and checksum describe its full-rank samples, not these.
    unchecked = replace(
        chunk.header,
        layout=replace(chunk.header.layout, low=layout.low, high=layout.high),
        guarantee=None,
        checksum=None,
    )
    return replace(chunk, header=unchecked).picture(colour, band).to_array()
