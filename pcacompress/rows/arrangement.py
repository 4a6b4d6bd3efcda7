"""Arrange a picture into the matrices that PCA decomposes, and turn them back into a picture.

Row PCA's variants differ only in this. The columns of a matrix are always its samples.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcacompress.pca.solvers import Matrix
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import Variant
from pcacompress.system.threads import map_threads, strips

# JPEG's full-range YCbCr (ITU-R BT.601), with Cb and Cr centred on 0.
_LUMA = np.array([0.299, 0.587, 0.114])
_TO_YCBCR = np.array([_LUMA, ([0, 0, 1] - _LUMA) / 1.772, ([1, 0, 0] - _LUMA) / 1.402])
_FROM_YCBCR = np.linalg.inv(_TO_YCBCR)
_STRIP_PIXELS = 1 << 16


@dataclass(frozen=True)
class Arrangement:
    """How one variant of row PCA lays out a picture of one size as matrices."""

    layout: Layout
    variant: Variant

    @classmethod
    def of(cls, layout: Layout, variant: Variant) -> "Arrangement":
        """Adapt a variant to a picture: a grey one has no colours to convert, and a block cannot be
        larger than the picture."""
        block = variant.block and min(variant.block, layout.height, layout.width)
        colour = variant.colour if layout.channels == 3 else "rgb"
        return cls(layout, Variant(block, colour, variant.mnf))

    @property
    def block(self) -> int | None:
        """The side of the blocks that are the samples: 1 for MNF, and None if columns are."""
        return 1 if self.variant.mnf else self.variant.block

    @property
    def side(self) -> int:
        """The side of a block in pixels, or 1 if the picture is not cut into blocks."""
        return 1 if self.block is None else self.block

    @property
    def joins_channels(self) -> bool:
        """Whether one matrix holds all the channels."""
        return self.block is not None and self.variant.colour == "rgb"

    @property
    def grid(self) -> tuple[int, int]:
        """How many blocks there are, down and across. Those at the edge may be cut short."""
        return math.ceil(self.layout.height / self.side), math.ceil(self.layout.width / self.side)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The number of matrices, P, and the M features and N samples of each."""
        height, width, channels = self.layout.shape
        count = 1 if self.joins_channels or self.variant.colour == "grey" else channels
        if self.block is None:
            return count, height, width
        return count, self.block**2 * (channels if self.joins_channels else 1), math.prod(self.grid)

    @property
    def to_rgb(self) -> Matrix | None:
        """For YCbCr, the (3, 3) matrix that converts the planes to RGB. Otherwise None."""
        return _FROM_YCBCR if self.variant.colour == "ycbcr" else None

    @property
    def weights(self) -> Matrix:
        """(P,) the squared error that the picture gets from a squared error of 1 in each matrix."""
        return np.ones(self.shape[0]) if self.to_rgb is None else np.square(self.to_rgb).sum(0)

    def textbook_ratio(self, ranks: tuple[int, ...]) -> float:
        """How many numbers `U_k` and `coefficients` hold, as a share of the picture's samples."""
        _, features, samples = self.shape
        height, width, channels = self.layout.shape
        channels = 1 if self.variant.colour == "grey" else channels
        return sum(ranks) * (features + samples) / (height * width * channels)

    def notes(self, asked: Variant) -> tuple[str, ...]:
        """Notes for the user on where the result differs from the variant that they asked for."""
        notes = []
        if asked.block != self.variant.block:
            notes.append(f"the block was lowered to {self.variant.block}, the picture's short side")
        if self.variant.colour == "grey":
            notes.append("the colour was left out, so errors are measured against the grey picture")
        return tuple(notes)

    def reference(self, picture: Picture) -> Reference:
        """The pixels to decompose and to measure against.

        For the grey variant, they are made grey.
        """
        reference = Reference.of(picture)
        if self.variant.colour != "grey":
            return reference
        plane = np.empty(self.layout.shape[:2], self.layout.dtype)
        low, high = self.layout.low, self.layout.high

        def strip(rows: slice) -> None:
            grey = _weighted(reference.colour[rows], _LUMA)
            plane[rows] = (grey if plane.dtype.kind == "f" else np.rint(grey)).clip(low, high)

        map_threads(strip, strips(len(plane), plane.shape[1], _STRIP_PIXELS))
        return replace(reference, colour=np.broadcast_to(plane[..., None], self.layout.shape))

    def matrix(self, colour: Pixels, index: int) -> Pixels:
        """The (M, N) matrix with this index, from the (H, W, C) pixels that `reference` gives."""
        is_mixed = self.to_rgb is not None
        side = self.side
        down, across = self.grid
        if not is_mixed:
            colour = colour if self.joins_channels else colour[..., index : index + 1]
            if side == 1:  # nothing has to be copied
                return colour.reshape(down * across, -1).T if self.block else colour[..., 0]
        dtype = arithmetic(colour.dtype) if is_mixed else colour.dtype
        blocks = np.empty((down, across, side, side, 1 if is_mixed else colour.shape[2]), dtype)

        def strip(lines: slice) -> None:
            planes = colour[lines.start * side : lines.stop * side]
            if is_mixed:
                planes = _weighted(planes, _TO_YCBCR[index])[..., None]
            missing = [(0, -size % side) for size in planes.shape[:2]]
            if np.any(missing):
                planes = np.pad(planes, [*missing, (0, 0)], mode="edge")
            blocks[lines] = planes.reshape(-1, side, across, side, planes.shape[2]).swapaxes(1, 2)

        map_threads(strip, strips(down, across * side**2, _STRIP_PIXELS))
        return blocks.reshape(down * across, -1).T if self.block else blocks.reshape(down, across)

    def channels(self, matrices: list[Matrix]) -> list[Matrix]:
        """Undo `matrix` for a strip: turn its part of each matrix into (rows, W) for each channel.

        Whole rows of blocks come back, even where they reach below the picture.
        """
        planes = matrices
        if (side := self.block) is not None:
            planes = [
                plane for matrix in matrices for plane in unblocked(matrix, side, self.layout.width)
            ]
        if self.to_rgb is not None:
            return list(np.tensordot(self.to_rgb.astype(planes[0].dtype), np.array(planes), 1))
        return planes * self.layout.channels if self.variant.colour == "grey" else planes


def unblocked(matrix: Matrix, side: int, width: int) -> Matrix:
    """Turn a matrix of blocks, which fill whole rows, into (channels, rows, width) planes."""
    across = math.ceil(width / side)
    down = matrix.shape[1] // across
    blocks = matrix.reshape(side, side, -1, down, across).transpose(2, 3, 0, 4, 1)
    return blocks.reshape(-1, down * side, across * side)[..., :width]


def arithmetic(pixel: np.dtype[Any]) -> type[np.floating[Any]]:
    """The narrowest float type that is precise enough to compute with pixels of this type."""
    return np.float32 if pixel.itemsize == 1 else np.float64


def _weighted(colour: Pixels, weights: Matrix) -> Matrix:
    """(H, W) a weighted sum of red, green and blue."""
    dtype = arithmetic(colour.dtype)
    planes: Matrix = colour.transpose(2, 0, 1).astype(dtype, order="C")
    return np.tensordot(weights.astype(dtype), planes, 1)
