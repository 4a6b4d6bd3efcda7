"""Choosing one frame of an animation or a stack, or a window of it."""

import math
from dataclasses import dataclass

import numpy as np

from pcacompress.archive.chunks import band_numbers
from pcacompress.errors import ImageError, SeveralFramesError
from pcacompress.samples.cube import Cube


def pick_frame(count: int, frame: int | None, what: str = "frames") -> int:
    """The index to read. Several frames and no choice is an error: the rest would be lost."""
    if frame is None and count > 1:
        raise SeveralFramesError(
            f"it has {count} {what}, and an archive holds one; "
            f"pick it with --frame N, from 0 to {count - 1}"
        )
    if frame is not None and frame >= count:
        held = f"{count} {what}, numbered 0 to {count - 1}" if count > 1 else "only frame 0"
        raise ImageError(f"there is no frame {frame}: it has {held}")
    return frame or 0


@dataclass(frozen=True)
class Crop:
    """A window, in pixels from the first row and column of the array (axes Y and X)."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Pick:
    """One frame of a stack: a band, or with `colour` all the samples (axis S) of one place."""

    cube: Cube
    frame: int
    colour: bool = False

    def __post_init__(self) -> None:
        pick_frame(math.prod(self._sizes.values()), self.frame)

    @property
    def _sizes(self) -> dict[int, int]:
        whole = "YXS" if self.colour else "YX"
        sizes = enumerate(self.cube.shape)
        return {axis: size for axis, size in sizes if self.cube.axes[axis] not in whole}

    @property
    def position(self) -> dict[int, int]:
        """Its index along each axis that it does not span, by that axis's number."""
        indices = np.unravel_index(self.frame, tuple(self._sizes.values()))
        return dict(zip(self._sizes, map(int, indices), strict=True))

    @property
    def key(self) -> tuple[int | slice, ...]:
        """What cuts it out of the stack's array."""
        return tuple(self.position.get(axis, slice(None)) for axis in range(len(self.cube.axes)))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of what `key` cuts out."""
        return tuple(size for axis, size in enumerate(self.cube.shape) if axis not in self._sizes)

    @property
    def bands(self) -> list[int]:
        """The numbers of the bands that it is made of."""
        return band_numbers(self.cube.shape, self.cube.axes, self.key)

    def along(self, letter: str) -> int:
        """Its index along the axis of this name, or 0 if there is none."""
        return self.position.get(self.cube.axes.find(letter), 0)

    def in_page(self, samples: int) -> tuple[int, int | None]:
        """Its page, if each has so many samples, and its sample there; None for all of them."""
        return (self.frame, None) if self.colour else divmod(self.frame, samples)
