"""How a TIFF page is cut into segments (strips or tiles), and how those are compressed."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, SAMPLEFORMAT, TiffPage

from pcacompress.archive.chunks import divided_up
from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages
from pcacompress.system.threads import map_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

LERC_PARAMETERS = 50674  # a tag number
_TASK_BYTES = 1 << 19  # how many bytes of segments one thread takes at a time
_BATCH_TASKS = 32  # how many such tasks are in memory at once

Place = tuple[int, slice, slice, slice]
"""The index that cuts one segment out of an array with the shape `Coding.shape`."""


@dataclass(frozen=True)
class Coding:
    """How one page is stored. Archives hold these fields under these names, so do not rename."""

    shape: tuple[int, int, int, int, int]
    """(planes, depth, height, width, interleaved samples), as tifffile's `shaped` gives them."""
    segment: tuple[int, int, int]
    """The depth, height and width of a strip or a tile."""
    tiled: bool
    dtype: str
    """The NumPy type of the samples in memory."""
    bits: int
    """Bits per sample in the file; 0 if the samples of a pixel differ in size."""
    compression: int = 1
    """This and the next two fields are the values of the TIFF tags of the same names."""
    predictor: int = 1
    fill_order: int = 1
    lerc_wrapper: int = 0
    """What compresses LERC's own output: 0 for nothing, 1 for deflate and 2 for Zstandard."""
    has_alpha: bool = False
    """The last sample is straight alpha, which LERC may keep as a mask."""

    @classmethod
    def of(cls, page: TiffPage) -> "Coding":
        if page.dtype is None:
            raise ValueError(f"samples of {page.bitspersample} bits in format {page.sampleformat}")
        strip = 1, min(page.rowsperstrip, page.imagelength), page.imagewidth
        return cls(
            page.shaped,
            (page.tiledepth, page.tilelength, page.tilewidth) if page.is_tiled else strip,
            page.is_tiled,
            "uint8" if page.dtype == bool else page.dtype.name,
            page.bitspersample if isinstance(page.bitspersample, int) else 0,
            int(page.compression),
            int(page.predictor),
            int(page.fillorder),
            int(page.tags.valueof(LERC_PARAMETERS, (4, 0))[1]),
            page.extrasamples[-1:] == (EXTRASAMPLE.UNASSALPHA,)
            and page.sampleformat == SAMPLEFORMAT.UINT,
        )

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Coding":
        return cls(**{**saved, "shape": (*saved["shape"],), "segment": (*saved["segment"],)})

    def to_json(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        values = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}

    @cached_property
    def type(self) -> np.dtype[Any]:
        return np.dtype(self.dtype)

    @cached_property
    def grid(self) -> tuple[int, ...]:
        """How many segments there are along the planes, the depth, the height and the width."""
        sizes = zip(self.shape[1:4], self.segment, strict=True)
        return self.shape[0], *(divided_up(size, side) for size, side in sizes)

    @property
    def count(self) -> int:
        """The number of segments in the page."""
        return math.prod(self.grid)

    def place(self, index: int) -> Place:
        """The part of the page that a segment holds."""
        spans = []
        for axis in 3, 2, 1:
            index, step = divmod(index, self.grid[axis])
            start = step * self.segment[axis - 1]
            spans.append(slice(start, min(start + self.segment[axis - 1], self.shape[axis])))
        columns, rows, depths = spans
        return index, depths, rows, columns  # what is left of the index is the plane

    def inner_shape(self, index: int) -> tuple[int, ...]:
        """Depth, height, width and samples of the part of a segment that is inside the page."""
        return *(span.stop - span.start for span in self.place(index)[1:]), self.shape[4]

    def stored_shape(self, index: int) -> tuple[int, ...]:
        """Like `inner_shape`, but with the padding of a tile at the edge. Strips have none."""
        return (*self.segment, self.shape[4]) if self.tiled else self.inner_shape(index)

    def size(self, shape: tuple[int, ...]) -> int:
        """The bytes in a segment of this shape before compression. Each row starts a new byte."""
        depth, height, width, samples = shape
        return depth * height * ((width * samples * self.bits + 7) // 8)

    @property
    def is_compressed(self) -> bool:
        return self.compression != COMPRESSION.NONE

    @property
    def is_complex_integer(self) -> bool:
        """Whether the type is one like GDAL's CInt16, which is read as floats twice as wide."""
        return self.type.kind == "c" and self.bits == 4 * self.type.itemsize

    @property
    def is_packed(self) -> bool:
        """Whether the integers have fewer bits in the file than in memory, and lie end to end."""
        return self.type.kind == "u" and 0 < self.bits < 8 * self.type.itemsize


def split_pages(array: Pixels, shape: tuple[int, ...]) -> Callable[[int], Pixels] | None:
    """Return a function that gives page n of the array as a view with this shape.

    Returns None if the array's last axes are not those of a page.
    """
    array = array.squeeze()
    inner = tuple(size for size in shape if size > 1)
    outer = array.shape[: max(0, array.ndim - len(inner))]
    if array.shape != (*outer, *inner):
        return None

    @lru_cache(1)
    def page_at(number: int) -> Pixels:
        position: Any = (*np.unravel_index(number, outer), ...)
        return np.reshape(array[position], shape)

    return page_at


def in_batches(
    work: Callable[[Item], Result], items: Iterable[tuple[Item, int]]
) -> Iterator[Result]:
    """Apply `work` to the items on several threads, and yield the results in order.

    Each item comes with its size in bytes, so that only a few are in memory at once.
    """
    tasks: list[list[Item]] = []
    total = 0

    def finish() -> Iterator[Result]:
        for results in map_threads(lambda task: list(map(work, task)), tasks):
            yield from results
        tasks.clear()
        release_pages()

    for item, size in items:
        if total >= len(tasks) * _TASK_BYTES:
            if total >= _BATCH_TASKS * _TASK_BYTES:
                yield from finish()
                total = 0
            tasks.append([])
        tasks[-1].append(item)
        total += size
    yield from finish()
