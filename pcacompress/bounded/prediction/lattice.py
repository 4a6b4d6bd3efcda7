"""One level of a pyramid, held so that any neighbour of all its samples is one slice.

A level's samples fall into four *phases* by the parity of their row and column. Each phase is a
(planes, rows, columns) array with a margin all round, and all four lie in one flat buffer.
"""

import math
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

Numbers = NDArray[Any]
Offset = tuple[int, int]

MARGIN = 2
PHASES: tuple[Offset, ...] = ((0, 0), (1, 1), (0, 1), (1, 0))
"""In the order of coding. The first is the next coarser level."""


@cache
def _neighbour(phase: int, offset: Offset) -> tuple[int, int, int]:
    """Its phase, and how many of that phase's rows and columns away it is."""
    down, top = divmod(PHASES[phase][0] + offset[0], 2)
    across, left = divmod(PHASES[phase][1] + offset[1], 2)
    return PHASES.index((top, left)), down, across


class Lattice:
    """(planes, height, width) numbers, by phase."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        count, height, width = shape
        self.padded = count, (height + 1) // 2 + 2 * MARGIN, (width + 1) // 2 + 2 * MARGIN
        self._size, self._slack = math.prod(self.padded), (MARGIN + 1) * self.padded[2]
        self._buffer = np.zeros(4 * self._size + 2 * self._slack, dtype)
        self._inner = [
            np.s_[
                :,
                MARGIN : MARGIN + (height + 1 - top) // 2,
                MARGIN : MARGIN + (width + 1 - left) // 2,
            ]
            for top, left in PHASES
        ]

    def padded_phase(self, phase: int, shift: int = 0) -> Numbers:
        """A phase with its margins, as it would be `shift` places further on in the buffer."""
        start = self._slack + phase * self._size + shift
        return self._buffer[start : start + self._size].reshape(self.padded)

    def inner(self, padded: Numbers, phase: int) -> Numbers:
        """The part of any array with margins that stands for the real samples of a phase."""
        return padded[self._inner[phase]]

    def phase(self, phase: int) -> Numbers:
        return self.inner(self.padded_phase(phase), phase)

    def neighbours(self, phase: int, offset: Offset) -> Numbers:
        """For each place in a padded phase, the sample `offset` rows and columns away."""
        other, down, across = _neighbour(phase, offset)
        return self.padded_phase(other, down * self.padded[2] + across)

    def box(self, phase: int, corner: Offset) -> Numbers:
        """For each place, the sum of the 4x4 samples of a phase from `corner` on: by pairs of
        columns, pairs of those, pairs of rows, and pairs of those."""
        width = self.padded[2]
        start = self._slack + phase * self._size + corner[0] * width + corner[1]
        sums = self._buffer[start : start + self._size + 3 * width + 3]
        for shift in (1, 2, width, 2 * width):
            sums = sums[:-shift] + sums[shift:]
        return sums.reshape(self.padded)

    def extend(self, phase: int) -> None:
        """Repeat a phase's edges into its margins. One with no samples becomes the first."""
        padded, (_, rows, columns) = self.padded_phase(phase), self._inner[phase]
        bottom, right = rows.stop, columns.stop
        if MARGIN in (bottom, right):
            padded[...] = self.padded_phase(0)
            return
        for column in (*range(MARGIN), *range(right, self.padded[2])):
            padded[:, :, column] = padded[:, :, MARGIN if column < MARGIN else right - 1]
        padded[:, :MARGIN] = padded[:, MARGIN : MARGIN + 1]
        padded[:, bottom:] = padded[:, bottom - 1 : bottom]

    def interleave(self, out: Numbers) -> None:
        """Put the whole level into (planes, height, width) `out`."""
        for phase, (top, left) in enumerate(PHASES):
            out[:, top::2, left::2] = self.phase(phase)


class Places(Protocol):
    """Where a formula is worked out: picks from anything that broadcasts to a padded phase."""

    def __call__(self, numbers: Numbers) -> Numbers: ...


def everywhere(numbers: Numbers) -> Numbers:
    return numbers
