"""How a page's samples are cut into strips or tiles, which TIFF calls segments, and compressed."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from tifffile import SAMPLEFORMAT, TiffPage

from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages
from pcacompress.system.threads import map_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

LERC_PARAMETERS = 50674
_TASK_BYTES = 1 << 19  # of segments that one thread takes at a time
_BATCH_TASKS = 32

Place = tuple[int, slice, slice, slice]
"""Cuts a segment out of an array that has its page's `shape`."""


@dataclass(frozen=True)
class Coding:
    """An archive's plan holds these fields under these names."""

    shape: tuple[int, int, int, int, int]
    """Separate planes, depth, height, width, and the samples that lie together."""
    segment: tuple[int, int, int]
    """The depth, height and width of a strip or a tile."""
    tiled: bool
    dtype: str
    """Of the samples in memory, as NumPy names it."""
    bits: int
    compression: int = 1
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
            page.extrasamples[-1:] == (2,) and page.sampleformat == SAMPLEFORMAT.UINT,
        )

    @classmethod
    def from_json(cls, own: Mapping[str, Any]) -> "Coding":
        return cls(**{**own, "shape": (*own["shape"],), "segment": (*own["segment"],)})

    def to_json(self) -> dict[str, Any]:
        """Without the fields that have their usual values."""
        values = {field: getattr(self, field.name) for field in fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}

    @cached_property
    def type(self) -> np.dtype[Any]:
        return np.dtype(self.dtype)

    @cached_property
    def grid(self) -> tuple[int, ...]:
        """How many segments there are along the planes, the depth, the height and the width."""
        sizes = zip(self.shape[1:4], self.segment, strict=True)
        return self.shape[0], *(-(-whole // part) for whole, part in sizes)

    @property
    def count(self) -> int:
        return math.prod(self.grid)

    def place(self, index: int) -> Place:
        """The part of the page that a segment holds."""
        spans = []
        for axis in 3, 2, 1:
            index, step = divmod(index, self.grid[axis])
            start = step * self.segment[axis - 1]
            spans.append(slice(start, min(start + self.segment[axis - 1], self.shape[axis])))
        return index, spans[2], spans[1], spans[0]

    def inner_shape(self, index: int) -> tuple[int, ...]:
        """Depth, height, width and samples of the part of a segment that is inside the page."""
        return *(span.stop - span.start for span in self.place(index)[1:]), self.shape[4]

    def stored_shape(self, index: int) -> tuple[int, ...]:
        """The same with the padding of a tile at the page's edge. The last strip has none."""
        return (*self.segment, self.shape[4]) if self.tiled else self.inner_shape(index)

    def size(self, shape: tuple[int, ...]) -> int:
        """Of a segment of this shape before compression, in bytes. Each row starts a new byte."""
        depth, height, width, samples = shape
        return depth * height * -(-width * samples * self.bits // 8)

    @property
    def is_complex_integer(self) -> bool:
        """Such as GDAL's CInt16, which is read as floats of twice the size."""
        return self.type.kind == "c" and self.bits == 4 * self.type.itemsize

    @property
    def is_packed(self) -> bool:
        """Its integers have fewer bits than their type in memory, and are packed end to end."""
        return self.type.kind == "u" and 0 < self.bits < 8 * self.type.itemsize


def split_pages(array: Pixels, shape: tuple[int, ...]) -> Callable[[int], Pixels] | None:
    """Gives a view of the page of each number, in this shape. None if its axes are not a page's."""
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
    """`work` done on several threads, in order, with few items in memory. Each has its size."""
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
