"""A picture in memory: upright planes, and what is known about them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Layout, Mask, Pixels
from pcacompress.samples.special import SpecialValues


@dataclass(frozen=True, eq=False)
class Masked:
    """What makes the array a NumPy masked array."""

    mask: Mask  # (H, W, C), with any alpha last
    fill_value: Pixels  # of no dimensions


@dataclass(frozen=True, eq=False)
class LargeArray:
    """An array that is to be coded in chunks. It may lie in a file, in either byte order."""

    pixels: Pixels = field(repr=False)
    missing: Mask | None = field(default=None, repr=False)  # samples that mean "no data"


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright picture. `notes` tells the user what reading it changed or left out."""

    # (H, W, 1) or (H, W, 3) and contiguous, or (H, W, bands); in native byte order
    colour: Pixels = field(repr=False)
    alpha: Pixels | None = field(repr=False)  # (H, W), of the same type, not premultiplied
    layout: Layout
    metadata: Metadata = field(default_factory=Metadata)
    notes: tuple[str, ...] = ()
    source_size: int | None = None  # of the file that it was read from, in bytes
    source_format: str | None = None
    source_lossy: bool = False
    source_indexed: bool = False
    is_measurement: bool = False  # something other than its depth shows that it is no photo
    loss: str | None = None  # of a decoded picture that is not exact: how it was compressed
    is_discrete: bool = False  # its values are names: a label mask, a bilevel scan, palette art
    is_partial: bool = False  # something in its source was left out or converted
    is_boolean: bool = False  # 0 and 255 stand for an array's False and True
    special: SpecialValues = field(default_factory=SpecialValues, repr=False)
    hidden: Mask | None = field(default=None, repr=False)  # (H, W), where alpha is 0
    masked: Masked | None = field(default=None, repr=False)
    whole: LargeArray | None = None  # if it is set, `colour` is only a sample of its pixels

    def to_array(self) -> Pixels:
        """(H, W) for grey; otherwise (H, W, C), with any alpha last; or a stack's own shape."""
        if self.layout.cube:
            return self.layout.cube.array(self.colour)
        if self.alpha is not None:
            return np.dstack([self.colour, self.alpha])
        return self.colour[..., 0] if self.layout.channels == 1 else self.colour

    def values(self) -> Pixels:
        """`to_array` in the source's own type, which may be bool or complex."""
        array = self.to_array()
        if self.metadata.is_complex:
            pairs = array if array.strides[-1] == array.itemsize else np.ascontiguousarray(array)
            return pairs.view(f"c{2 * array.itemsize}")[..., 0]
        return array != 0 if self.is_boolean else array

    def masked_values(self) -> Pixels:
        """`values`, as a masked array if its source was one."""
        if not self.masked:
            return self.values()
        mask = self.masked.mask
        if self.alpha is None:
            mask = replace(self, colour=mask).to_array()
        mask = mask[..., 0] if self.metadata.is_complex else mask
        return np.ma.MaskedArray(self.values(), mask, fill_value=self.masked.fill_value.item())


def opaque(dtype: np.dtype[Any]) -> float:
    """The alpha of a solid pixel."""
    return 1.0 if dtype.kind == "f" else float(np.iinfo(dtype).max)
