"""Selecting part of a source: one frame of an animation or a cube, or a rectangular window."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pcacompress.archive.chunks import band_numbers
from pcacompress.errors import ImageError, SeveralFramesError
from pcacompress.samples.cube import Cube


def pick_frame(count: int, frame: int | None, what: str = "frames") -> int:
    """The index of the frame to read, out of `count`.

    If there are several and none was chosen, that is an error, because the others would be lost.
    """
    if frame is None and count > 1:
        raise SeveralFramesError(
            f"it has {count} {what}, and an archive holds one; "
            f"pick it with --frame N, from 0 to {count - 1}"
        )
    if frame is not None and frame >= count:
        held = f"{count} {what}, numbered 0 to {count - 1}" if count > 1 else "only frame 0"
        raise ImageError(f"there is no frame {frame}: it has {held}")
    return 0 if frame is None else frame


@dataclass(frozen=True)
class Crop:
    """A window, in pixels from the first row and column of the array (axes Y and X)."""

    left: int
    top: int
    width: int
    height: int

    def moved(self, transform: Iterable[float]) -> tuple[float, ...]:
        """The six numbers of GDAL's geotransform, with the origin moved to this window's corner."""
        x, x_across, x_down, y, y_across, y_down = transform
        x += x_across * self.left + x_down * self.top
        y += y_across * self.left + y_down * self.top
        return x, x_across, x_down, y, y_across, y_down


@dataclass(frozen=True)
class CubeFrame:
    """One frame of a cube: a single band or, with `colour`, one picture in colour (axis S)."""

    cube: Cube
    frame: int
    colour: bool = False

    def __post_init__(self) -> None:
        pick_frame(math.prod(self._frame_axes.values()), self.frame)  # refuses one out of range

    @property
    def _frame_axes(self) -> dict[int, int]:
        """The size of each axis along which frames are counted, by that axis's number."""
        within_frame = "YXS" if self.colour else "YX"
        sizes = enumerate(self.cube.shape)
        return {axis: size for axis, size in sizes if self.cube.axes[axis] not in within_frame}

    @property
    def position(self) -> dict[int, int]:
        """The frame's index along each axis that counts frames, by that axis's number."""
        indices = np.unravel_index(self.frame, tuple(self._frame_axes.values()))
        return dict(zip(self._frame_axes, map(int, indices), strict=True))

    @property
    def key(self) -> tuple[int | slice, ...]:
        """The index that cuts the frame out of the cube's array."""
        return tuple(self.position.get(axis, slice(None)) for axis in range(len(self.cube.axes)))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the frame."""
        return tuple(
            size for axis, size in enumerate(self.cube.shape) if axis not in self._frame_axes
        )

    @property
    def bands(self) -> list[int]:
        """The numbers of the bands that make up the frame."""
        return band_numbers(self.cube.shape, self.cube.axes, self.key)

    def along(self, letter: str) -> int:
        """The frame's index along the axis with this letter, or 0 if the cube has no such axis."""
        return self.position.get(self.cube.axes.find(letter), 0)

    def in_page(self, samples_per_pixel: int) -> tuple[int, int | None]:
        """The frame's page and its channel there, in a TIFF with this many samples to a pixel.

        The channel is None if the frame is the whole page.
        """
        return (self.frame, None) if self.colour else divmod(self.frame, samples_per_pixel)
