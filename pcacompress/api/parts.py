"""Decoding any part of an archive's array, from only the chunks that the part touches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pcacompress.api.methods import codec_of
from pcacompress.archive import Archive
from pcacompress.archive.chunks import ChunkGrid, Key, band_numbers, key_shape
from pcacompress.archive.results import Wanted
from pcacompress.formats.blocks import copy_into, empty_array
from pcacompress.samples.layout import Pixels
from pcacompress.system import scratch
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads

Indices = NDArray[np.intp]
ChunkReader = Callable[[int, int | None], Pixels]
"""Gives the chunk of this number or, if a band within it is named, that band as (H, W)."""

_FEW_BANDS = 1 / 40
"""Up to this share of a chunk's bands, it is quicker to decode them one by one."""


@dataclass(frozen=True)
class Overlap:
    """Where a chunk meets the part that is wanted."""

    number: int
    in_chunk: tuple[Indices, ...]
    in_part: Key


def read_chunk(archive: Archive, number: int, band: int | None = None) -> Pixels:
    """A `ChunkReader`, once the archive is given."""
    chunk = archive.chunk(number)
    decoded = codec_of(chunk.header.method).decode(chunk, Wanted(band=band), no_progress)
    return chunk.picture(decoded.colour, band).to_array()


def overlaps(grid: ChunkGrid, indices: Sequence[Indices]) -> Iterator[Overlap]:
    """For rising indices along each axis."""
    along = []
    for wanted, size in zip(indices, grid.chunk, strict=True):
        places, starts = np.unique(wanted // size, return_index=True)
        runs = zip(
            places.tolist(), starts.tolist(), [*starts[1:].tolist(), len(wanted)], strict=False
        )
        along.append(
            [(at, wanted[start:stop] - at * size, slice(start, stop)) for at, start, stop in runs]
        )
    for combination in product(*along):
        place, in_chunk, in_part = zip(*combination, strict=True)
        yield Overlap(int(np.ravel_multi_index(place, grid.counts)), in_chunk, in_part)


def gather(
    archive: Archive,
    indices: Sequence[Indices],
    read: ChunkReader,
    progress: Progress = no_progress,
) -> Pixels:
    """The samples at every combination of the rising `indices`, of which each axis has a list."""
    layout, grid = archive.header.layout, archive.header.grid
    part = np.empty([len(wanted) for wanted in indices], layout.dtype)
    spatial = [layout.axes.index(letter) for letter in "YX"]

    def fill(overlap: Overlap) -> None:
        shape, target = key_shape(grid.key(overlap.number)), part[overlap.in_part]
        bands = band_numbers(shape, layout.axes, overlap.in_chunk)
        if len(bands) > _FEW_BANDS * np.prod(shape) / np.prod([shape[axis] for axis in spatial]):
            target[...] = taken(read(overlap.number, None), overlap.in_chunk)
            return
        planes = np.moveaxis(target, spatial, (-2, -1))
        for place, band in zip(np.ndindex(planes.shape[:-2]), bands, strict=True):
            planes[place] = taken(
                read(overlap.number, band), [overlap.in_chunk[n] for n in spatial]
            )

    map_threads(fill, overlaps(grid, indices), progress)
    return part


def taken(array: Pixels, indices: Sequence[Indices]) -> Pixels:
    """The array at every combination of rising indices; a view, if each list has no gaps."""
    array = array[tuple(slice(wanted[0], wanted[-1] + 1) for wanted in indices)]
    for axis, wanted in enumerate(indices):
        if len(wanted) < array.shape[axis]:
            array = array.take(wanted - wanted[0], axis)
    return array


def read_window(archive: Archive, key: Key, read: ChunkReader, progress: Progress) -> Pixels:
    """The part that `key` cuts out. A large one is decoded in strips, into a scratch file."""
    layout, grid, shape = archive.header.layout, archive.header.grid, key_shape(key)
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
            wanted = [own[part] for own, part in zip(indices, inside, strict=True)]
            copy_into(window[inside], gather(archive, wanted, read))
        progress(numbers.stop, len(grid))
    return window
