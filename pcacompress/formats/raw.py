"""What a file reader returns."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels


@dataclass(frozen=True)
class Raw:
    """What a file reader returns: pixels not yet upright, and metadata not yet filtered."""

    pixels: Pixels  # (H, W) or (H, W, C); with 2 or 4 channels, the last is alpha
    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = 1  # as EXIF numbers it
    notes: tuple[str, ...] = ()
    axes: str | None = None  # of a stack, as `Stack` names them; `pixels` then has those axes
    lossy: bool = False  # the file's own coding lost something
    indexed: bool = False  # the file has a palette, or fewer than 8 bits
    bare: bool = False  # it is an array, whose last channel only its place makes alpha

    def having(self, **fields: Any) -> "Raw":
        """With these fields of its metadata."""
        return replace(self, metadata=replace(self.metadata, **fields))

    def noting(self, *notes: str) -> "Raw":
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def lacking(self, kinds: Collection[str]) -> "Raw":
        """With a note on what its file holds and no archive does."""
        return self.noting(f"left out: {', '.join(sorted(kinds))}") if kinds else self


def unpremultiplied(pixels: Pixels, white: float) -> Pixels:
    """(H, W, C), with its last channel divided out of the others in place."""
    colour = pixels[..., :-1] * (white / np.where(pixels[..., -1:] > 0, pixels[..., -1:], white))
    pixels[..., :-1] = colour if pixels.dtype.kind == "f" else np.minimum(np.rint(colour), white)
    return pixels
