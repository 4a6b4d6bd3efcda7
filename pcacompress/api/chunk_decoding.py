"""Decode any part of a chunked array, reading only the chunks that the part touches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.methods import codec_of
from pcacompress.archive import Archive
from pcacompress.archive.chunks import ChunkGrid, Key, band_numbers, key_shape
from pcacompress.archive.results import DecodeRequest
from pcacompress.formats.array_io import copy_into, empty_array
from pcacompress.samples.layout import Pixels
from pcacompress.system import scratch
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

Indices = NDArray[np.intp]
ChunkReader = Callable[[int, int | None], Pixels]
"""Takes a chunk's number and None, and gives that chunk's samples. If it is given the number of a
band within the chunk in place of None, it gives only that band, as (H, W)."""

_FEW_BANDS = 1 / 40
"""Up to this share of a chunk's bands, it is quicker to decode them one by one."""


@dataclass(frozen=True)
class Overlap:
    """The samples that one chunk gives to the wanted part: where they lie in the chunk, and where
    they go in the part."""

    number: int
    in_chunk: tuple[Indices, ...]
    in_part: Key


def read_chunk(archive: Archive, number: int, band: int | None = None) -> Pixels:
    """Decode one chunk, or one band of it. With `archive` bound, this is a `ChunkReader`."""
    chunk = archive.chunk(number)
    decoded = codec_of(chunk.header.method).decode(chunk, DecodeRequest(band=band), no_progress)
    return chunk.picture(decoded.colour, band).to_array()


def _overlaps(grid: ChunkGrid, indices: Sequence[Indices]) -> Iterator[Overlap]:
    """One overlap for each chunk that the indices touch. Each axis has a list of rising indices."""
    runs_by_axis = []
    for wanted, size in zip(indices, grid.chunk, strict=True):
        places, starts = np.unique(wanted // size, return_index=True)
        edges = pairwise([*starts.tolist(), len(wanted)])
        runs_by_axis.append(
            [
                (place, wanted[start:stop] - place * size, slice(start, stop))
                for place, (start, stop) in zip(places.tolist(), edges, strict=True)
            ]
        )
    for combination in product(*runs_by_axis):
        place, in_chunk, in_part = zip(*combination, strict=True)
        yield Overlap(int(np.ravel_multi_index(place, grid.counts)), in_chunk, in_part)


def gather(
    archive: Archive,
    indices: Sequence[Indices],
    read: ChunkReader,
    progress: Progress = no_progress,
) -> Pixels:
    """Decode `array[numpy.ix_(*indices)]`. Each axis has a list of rising indices."""
    layout = archive.header.layout
    grid = archive.header.grid
    part = np.empty([len(wanted) for wanted in indices], layout.dtype)
    spatial = [layout.axes.index(letter) for letter in "YX"]

    def fill(overlap: Overlap) -> None:
        shape = key_shape(grid.key(overlap.number))
        target = part[overlap.in_part]
        bands = band_numbers(shape, layout.axes, overlap.in_chunk)
        if len(bands) > _FEW_BANDS * np.prod(shape) / np.prod([shape[axis] for axis in spatial]):
            target[...] = _take(read(overlap.number, None), overlap.in_chunk)
            return
        planes = np.moveaxis(target, spatial, (-2, -1))
        rows_and_columns = [overlap.in_chunk[axis] for axis in spatial]
        for place, band in zip(np.ndindex(planes.shape[:-2]), bands, strict=True):
            planes[place] = _take(read(overlap.number, band), rows_and_columns)

    map_threads(fill, _overlaps(grid, indices), progress)
    return part


def _take(array: Pixels, indices: Sequence[Indices]) -> Pixels:
    """`array[numpy.ix_(*indices)]` for rising indices. It is a view if no list has gaps."""
    array = array[tuple(slice(wanted[0], wanted[-1] + 1) for wanted in indices)]
    for axis, wanted in enumerate(indices):
        if len(wanted) < array.shape[axis]:
            array = array.take(wanted - wanted[0], axis)
    return array


def read_window(archive: Archive, key: Key, read: ChunkReader, progress: Progress) -> Pixels:
    """Decode the part that `key` cuts out. A large part goes to a scratch file, strip by strip."""
    layout = archive.header.layout
    grid = archive.header.grid
    shape = key_shape(key)
    indices = [np.arange(part.start, part.stop) for part in key]
    if np.prod(shape) * layout.dtype.itemsize <= scratch.LARGE_BYTES:
        return gather(archive, indices, read, progress)
    window = empty_array(shape, layout.axes, layout.dtype)
    for strip, numbers in grid.strips(layout.dtype.itemsize):
        inside = tuple(
            slice(*np.searchsorted(wanted, [part.start, part.stop]).tolist())
            for wanted, part in zip(indices, strip, strict=True)
        )
        if all(key_shape(inside)):
            wanted = [along_axis[part] for along_axis, part in zip(indices, inside, strict=True)]
            copy_into(window[inside], gather(archive, wanted, read))
        progress(numbers.stop, len(grid))
    return window
