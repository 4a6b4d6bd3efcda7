"""The axes of a cube, and its bands as planes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_AXES = 8
MOST_CHANNELS = 4


def usual_axes(shape: tuple[int, ...]) -> str | None:
    """The likeliest axes of an array that names none, or None if it is a picture."""
    if len(shape) < 3 or (len(shape) == 3 and shape[2] <= MOST_CHANNELS):
        return None
    *_, first, second, last = shape
    if len(shape) > 3:
        film = last <= MOST_CHANNELS and last < min(first, second)
        return ("YXS" if film else "YX").rjust(len(shape), "Q")
    return "YXQ" if first == second != last or 2 * last < min(first, second) else "QYX"


@dataclass(frozen=True)
class Cube:
    """The shape of an array of planes, with a letter for each axis as tifffile has them.

    Y and X are the rows and the columns, in that order. Every other axis counts towards the
    *bands*, which are numbered in the array's own order. Q is an axis of unknown meaning.
    """

    shape: tuple[int, ...]
    axes: str

    @property
    def _spatial(self) -> tuple[int, int]:
        return self.axes.index("Y"), self.axes.index("X")

    @property
    def planes_shape(self) -> tuple[int, int, int]:
        """(H, W, bands)."""
        height, width = (self.shape[axis] for axis in self._spatial)
        return height, width, math.prod(self.shape) // (height * width)

    def planes(self, array: NDArray[Any]) -> NDArray[Any]:
        """The array as (H, W, bands): a view, unless its bands lie on both sides of Y and X."""
        height, width, _ = self.planes_shape
        bands_first = np.moveaxis(array, self._spatial, (-2, -1)).reshape(-1, height, width)
        return bands_first.transpose(1, 2, 0)

    def array(self, planes: NDArray[Any]) -> NDArray[Any]:
        """Undo `planes`, as a view."""
        others = [
            size for size, axis in zip(self.shape, self.axes, strict=True) if axis not in "YX"
        ]
        unfolded = planes.transpose(2, 0, 1).reshape(*others, *planes.shape[:2])
        return np.moveaxis(unfolded, (-2, -1), self._spatial)
