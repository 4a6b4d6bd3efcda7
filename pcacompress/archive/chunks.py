"""Cutting a large array into chunks, each of which is coded and decoded by itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

CHUNKED_FROM = 8_000_000
"""An array of more samples than this is cut into chunks."""
CHUNK_SAMPLES = 3_000_000
MOST_CHUNK_SAMPLES = 1 << 25
_CHUNK_BANDS = 256  # as many as are predicted from each other
_STRIP_BYTES = 100_000_000

Key = tuple[slice, ...]


@dataclass(frozen=True)
class ChunkGrid:
    """Chunks of one shape, numbered in C order. The last along each axis may be smaller."""

    shape: tuple[int, ...]
    chunk: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], axes: str) -> "ChunkGrid":
        """Nearly square tiles, each with as many bands as compress well together."""
        height, width = shape[axes.index("Y")], shape[axes.index("X")]
        chunk, room = list(shape), max(_CHUNK_BANDS, CHUNK_SAMPLES // (height * width))
        others = [axis for axis, letter in enumerate(axes) if letter not in "YX"]
        for axis in reversed(others):
            chunk[axis] = _even_part(shape[axis], room)
            room //= chunk[axis]
        area = max(CHUNK_SAMPLES // math.prod(chunk[axis] for axis in others), 1)
        columns = _even_part(width, max(math.isqrt(area), area // height))
        chunk[axes.index("X")] = columns
        chunk[axes.index("Y")] = _even_part(height, max(area // columns, 1))
        return cls(shape, tuple(chunk))

    @property
    def counts(self) -> tuple[int, ...]:
        """How many chunks lie along each axis."""
        return tuple(-(-size // part) for size, part in zip(self.shape, self.chunk, strict=True))

    def __len__(self) -> int:
        return math.prod(self.counts)

    def key(self, number: int) -> Key:
        """What cuts this chunk out of the array."""
        place = np.unravel_index(number, self.counts)
        return tuple(
            slice(int(index) * part, min((int(index) + 1) * part, size))
            for index, part, size in zip(place, self.chunk, self.shape, strict=True)
        )

    def strips(self, itemsize: int) -> Iterator[tuple[Key, range]]:
        """Runs of neighbouring chunks that fit in memory, each as its key and their numbers.

        Reading or writing a file a strip at a time visits far fewer places than chunk by chunk.
        """
        counts, most = self.counts, max(_STRIP_BYTES // (itemsize * math.prod(self.chunk)), 1)
        axis = next(axis for axis in range(len(counts)) if math.prod(counts[axis + 1 :]) <= most)
        inner = math.prod(counts[axis + 1 :])
        step = _even_part(counts[axis], most // inner)
        for outer, start in product(range(math.prod(counts[:axis])), range(0, counts[axis], step)):
            first = (outer * counts[axis] + start) * inner
            numbers = range(first, first + min(step, counts[axis] - start) * inner)
            corners = zip(self.key(numbers[0]), self.key(numbers[-1]), strict=True)
            yield tuple(slice(low.start, high.stop) for low, high in corners), numbers


def _even_part(size: int, most: int) -> int:
    """The length of the fewest nearly equal parts that are at most `most` long."""
    return -(-size // -(-size // most))


def key_shape(key: Key) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in key)


def within(key: Key, outer: Key) -> Key:
    """The same place, counted from the start of `outer`."""
    pairs = zip(key, outer, strict=True)
    return tuple(slice(part.start - of.start, part.stop - of.start) for part, of in pairs)


def band_numbers(shape: tuple[int, ...], axes: str, key: tuple[Any, ...]) -> list[int]:
    """The bands that a key with an entry for each axis touches, in order."""
    others = [axis for axis, letter in enumerate(axes) if letter not in "YX"]
    indices = [np.atleast_1d(np.arange(shape[axis])[key[axis]]) for axis in others]
    if not others:
        return [0]
    return list(
        np.ravel_multi_index(np.ix_(*indices), [shape[axis] for axis in others]).ravel().tolist()
    )
