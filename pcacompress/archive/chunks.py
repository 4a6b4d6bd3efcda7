"""The geometry of chunks, the parts of a large array that are coded and decoded separately."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

CHUNKED_FROM = 8_000_000
"""An array of more samples than this is cut into chunks."""
CHUNK_SAMPLES = 3_000_000
"""About how many samples the encoder puts in a chunk."""
MOST_CHUNK_SAMPLES = 1 << 25
"""The most samples that the format allows in a chunk."""
_CHUNK_BANDS = 256
"""A chunk has room for at least this many bands, the most that are predicted from each other."""
_STRIP_BYTES = 100_000_000
"""About how much of a large array is held in memory at once."""

Key = tuple[slice, ...]
"""A slice for each axis of an array, with its start and its stop given."""


@dataclass(frozen=True)
class ChunkGrid:
    """Chunks of one shape, numbered in C order. The last along each axis may be smaller."""

    shape: tuple[int, ...]
    chunk: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], axes: str) -> "ChunkGrid":
        """Choose a chunk shape: nearly square, and with as many bands as compress well together."""
        height, width = shape[axes.index("Y")], shape[axes.index("X")]
        chunk = list(shape)
        room = max(_CHUNK_BANDS, CHUNK_SAMPLES // (height * width))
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
        return tuple(
            divided_up(size, part) for size, part in zip(self.shape, self.chunk, strict=True)
        )

    def __len__(self) -> int:
        return math.prod(self.counts)

    def key(self, number: int) -> Key:
        """The slices that cut this chunk out of the array."""
        place = np.unravel_index(number, self.counts)
        return tuple(
            slice(int(index) * part, min((int(index) + 1) * part, size))
            for index, part, size in zip(place, self.chunk, self.shape, strict=True)
        )

    def strips(self, itemsize: int) -> Iterator[tuple[Key, range]]:
        """Group the chunks into strips, which are runs of neighbours that fit in memory together.

        Yields each strip's key and the numbers of its chunks. Reading or writing a file a strip at
        a time takes far fewer seeks than going chunk by chunk.
        """
        counts = self.counts
        most = max(_STRIP_BYTES // (itemsize * math.prod(self.chunk)), 1)
        axis = next(axis for axis in range(len(counts)) if math.prod(counts[axis + 1 :]) <= most)
        inner = math.prod(counts[axis + 1 :])
        step = _even_part(counts[axis], most // inner)
        for outer, start in product(range(math.prod(counts[:axis])), range(0, counts[axis], step)):
            first = (outer * counts[axis] + start) * inner
            numbers = range(first, first + min(step, counts[axis] - start) * inner)
            corners = zip(self.key(numbers[0]), self.key(numbers[-1]), strict=True)
            yield tuple(slice(low.start, high.stop) for low, high in corners), numbers


def divided_up(number: int, divisor: int) -> int:
    """The quotient, rounded up."""
    return (number + divisor - 1) // divisor


def _even_part(size: int, most: int) -> int:
    """Cut `size` into the fewest nearly equal parts of at most `most`, and return their length."""
    return divided_up(size, divided_up(size, most))


def key_shape(key: Key) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in key)


def within(key: Key, outer: Key) -> Key:
    """The slices of `key`, counted from the start of `outer` instead of the start of the array."""
    pairs = zip(key, outer, strict=True)
    return tuple(
        slice(part.start - outer_part.start, part.stop - outer_part.start)
        for part, outer_part in pairs
    )


def band_numbers(shape: tuple[int, ...], axes: str, key: tuple[Any, ...]) -> list[int]:
    """The numbers of the bands that a key touches, in order. The key must index every axis."""
    others = [axis for axis, letter in enumerate(axes) if letter not in "YX"]
    indices = [np.atleast_1d(np.arange(shape[axis])[key[axis]]) for axis in others]
    if not others:
        return [0]
    numbers = np.ravel_multi_index(np.ix_(*indices), [shape[axis] for axis in others])
    return list(numbers.ravel().tolist())
