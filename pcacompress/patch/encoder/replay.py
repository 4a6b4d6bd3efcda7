"""Keeping a strip's levels in little memory, so that its pixels can be had without reading it."""

from dataclasses import dataclass

import numpy as np

from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.shapes import Bytes, Floats, Indices
from pcacompress.patch.transform.quadtree import Labels, grow


@dataclass(frozen=True)
class Kept:
    """A `Strip` with only its levels other than 0, and nothing that can be worked out again."""

    width: int
    roots: list[int]
    vectors: Indices | None
    labels: tuple[Labels, ...]
    step_deltas: Indices
    ends: Bytes
    is_set: Bytes
    """One bit for each level."""
    levels: Floats

    @classmethod
    def of(cls, strip: Strip) -> "Kept":
        found = strip.coefficients
        is_set = found.levels != 0
        side_info = found.tree.labels, found.step_deltas, found.ends
        levels = np.packbits(is_set), found.levels.take(np.flatnonzero(is_set))
        return cls(strip.width, strip.roots, strip.vectors, *side_info, *levels)

    def strip(self, frame: Frame) -> Strip:
        tree, planes = grow(self.labels, frame.model), len(self.roots)
        found = Coefficients(tree, self.step_deltas, frame.step_exponent, planes, frame.model)
        found.ends[...] = self.ends
        found.levels.put(np.flatnonzero(np.unpackbits(self.is_set).view(np.bool_)), self.levels)
        return Strip(self.width, self.roots, found, self.vectors)
