"""Name the axes of a cube, and view the cube as (height, width, bands) planes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_AXES = 8
MOST_CHANNELS = 4
"""The most channels that a picture has: red, green, blue and alpha."""


def usual_axes(shape: tuple[int, ...]) -> str | None:
    """Guess the axes of an array that does not name them, or return None if it is a picture."""
    if len(shape) < 3 or (len(shape) == 3 and shape[2] <= MOST_CHANNELS):
        return None
    *_, first, second, last = shape
    if len(shape) > 3:
        ends_in_colours = last <= MOST_CHANNELS and last < min(first, second)
        return ("YXS" if ends_in_colours else "YX").rjust(len(shape), "Q")
    has_bands_last = first == second != last or 2 * last < min(first, second)
    return "YXQ" if has_bands_last else "QYX"


@dataclass(frozen=True)
class Cube:
    """The shape of a cube, with a letter for each axis. The letters are those that tifffile uses.

    Y and X are the rows and the columns, in that order. S is the colours, and Q is an axis of
    unknown meaning. Each position along the axes other than Y and X is one *band*, and the bands
    are numbered in the array's own order.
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
        """Undo `planes`: a view of (H, W, bands) planes in the cube's own shape."""
        others = [
            size for size, axis in zip(self.shape, self.axes, strict=True) if axis not in "YX"
        ]
        unfolded = planes.transpose(2, 0, 1).reshape(*others, *planes.shape[:2])
        return np.moveaxis(unfolded, (-2, -1), self._spatial)
