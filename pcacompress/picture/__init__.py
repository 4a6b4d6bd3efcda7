"""A picture or a cube in memory: its samples, and all that is known about them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Layout, Mask, Pixels
from pcacompress.samples.special import SpecialValues


@dataclass(frozen=True, eq=False)
class Masked:
    """The mask and the fill value of a source that was a NumPy masked array."""

    mask: Mask  # (H, W, C), with any alpha last
    fill_value: Pixels  # an array of no dimensions, which is complex if the source was


@dataclass(frozen=True, eq=False)
class LargeArray:
    """An array that will be coded in chunks. It may be mapped from a file, in either byte order."""

    pixels: Pixels = field(repr=False)
    missing: Mask | None = field(default=None, repr=False)  # samples that mean "no data"


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright picture or a cube, as the compression methods take it and return it."""

    colour: Pixels = field(repr=False)
    """In native byte order. A picture's is (H, W, 1) or (H, W, 3) and contiguous; a cube's is
    (H, W, bands)."""
    alpha: Pixels | None = field(repr=False)
    """(H, W), of the same type as `colour`, which is not premultiplied by it."""
    layout: Layout
    metadata: Metadata = field(default_factory=Metadata)
    notes: tuple[str, ...] = ()
    """For the user: what was changed or left out while the source was read."""
    source_size: int | None = None
    """The size in bytes of the file that it was read from."""
    source_format: str | None = None
    source_lossy: bool = False
    source_indexed: bool = False
    """The source had a palette, or fewer than 8 bits."""
    is_measurement: bool = False
    """Something other than its bit depth, such as a calibration, shows that it is not a photo."""
    loss: str | None = None
    """For a decoded picture that is not exact: how it was compressed, in words."""
    is_discrete: bool = False
    """A value near the right one is simply wrong, as in a label image, a bilevel scan or pixel
    art."""
    is_partial: bool = False
    """Something in its source was left out or converted, so its archive cannot be lossless."""
    is_boolean: bool = False
    """The source was an array of bool, whose False and True are held as 0 and 255."""
    special: SpecialValues = field(default_factory=SpecialValues, repr=False)
    hidden: Mask | None = field(default=None, repr=False)
    """(H, W): True where alpha is 0, so that the colour does not show."""
    masked: Masked | None = field(default=None, repr=False)
    valid: Mask | None = field(default=None, repr=False)
    """(H, W): True at valid pixels. It is set only for the TIFF writer, which adds a mask page."""
    large: LargeArray | None = None
    """The full array, if it is too large to prepare at once. `colour` is then a subsample."""

    def to_array(self) -> Pixels:
        """(H, W) for grey; otherwise (H, W, C), with any alpha last; or a cube's own shape."""
        if self.layout.cube:
            return self.layout.cube.array(self.colour)
        if self.alpha is not None:
            return np.dstack([self.colour, self.alpha])
        return self.colour[..., 0] if self.layout.channels == 1 else self.colour

    def values(self) -> Pixels:
        """The array of `to_array` in the source's own type, which may be bool or complex."""
        array = self.to_array()
        if self.metadata.is_complex:
            pairs = array if array.strides[-1] == array.itemsize else np.ascontiguousarray(array)
            return pairs.view(f"c{2 * array.itemsize}")[..., 0]
        return array != 0 if self.is_boolean else array

    def masked_values(self) -> Pixels:
        """The array of `values`, as a masked array if the source was one."""
        if not self.masked:
            return self.values()
        mask = self.masked.mask
        if self.alpha is None:
            mask = replace(self, colour=mask).to_array()
        mask = mask[..., 0] if self.metadata.is_complex else mask
        return np.ma.MaskedArray(self.values(), mask, fill_value=self.masked.fill_value.item())


def opaque(dtype: np.dtype[Any]) -> float:
    """The alpha of a fully opaque pixel: 1 for floats, and otherwise the type's largest value."""
    return 1.0 if dtype.kind == "f" else float(np.iinfo(dtype).max)
