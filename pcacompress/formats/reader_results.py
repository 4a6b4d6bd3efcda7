"""What a format's reader returns: a `Raw` for one picture, or a `Dataset` for named arrays."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.skeleton import Skeleton
from pcacompress.picture.carried import ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.settings.options import MetadataPolicy, ReadSettings


@dataclass(frozen=True)
class Raw:
    """One array as it was read: not yet upright, and with its metadata not yet filtered."""

    pixels: Pixels
    """(H, W) or (H, W, C), where a second or fourth channel is alpha; any shape with `axes`."""
    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = 1
    """How to turn the pixels upright, as EXIF numbers it. 1 means that they are upright."""
    notes: tuple[str, ...] = ()
    axes: str | None = None
    """The letters of a cube's axes, as `Cube` has them. None for a picture."""
    lossy: bool = False
    """The file's own compression was lossy."""
    indexed: bool = False
    """The file has a palette, or fewer than 8 bits."""
    measured: bool = False
    """Something that `metadata` does not hold shows that the file is a measurement."""
    left_out: tuple[str, ...] = ()
    """The parts of the file that neither the pixels nor the metadata hold, in words."""
    has_other_pictures: bool = False
    """A part in `left_out` is a picture, such as a depth map, which the default must not drop."""
    conversions: tuple[str, ...] = ()
    """Notes on how the pixels differ from the file's own samples."""
    missing: Mask | None = None
    """True at samples that mean "no data", in the shape of `pixels`. They always stay exact."""
    sentinels: tuple[float, ...] = ()
    """More values that mean "no data", beside `metadata.nodata`. No other sample may become one."""
    complex_fill_value: complex | None = None
    """The fill value of a masked complex array, once `pixels` holds pairs of floats instead."""
    kept_orientation: int = 1
    """The orientation tag to keep in the metadata, if the pixels must not be turned."""
    other_blocks: tuple[Metadata, ...] = ()
    """EXIF and XMP with a camera's position or serial number, found anywhere in the file."""

    def with_metadata(self, **fields: Any) -> "Raw":
        """A copy with these fields of its metadata replaced."""
        return replace(self, metadata=replace(self.metadata, **fields))

    def with_notes(self, *notes: str) -> "Raw":
        """A copy with these notes added."""
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def with_left_out(self, kinds: Collection[str]) -> "Raw":
        """A copy that records these parts of the file as left out."""
        return replace(self, left_out=tuple(sorted({*self.left_out, *kinds})))

    def with_left_out_pictures(self, kinds: Collection[str]) -> "Raw":
        """A copy that records these other pictures in the file as left out."""
        return replace(self.with_left_out(kinds), has_other_pictures=True) if kinds else self

    def with_conversion(self, note: str) -> "Raw":
        """A copy with a note on how its pixels differ from the file's own samples."""
        return replace(self, conversions=(*self.conversions, note))


@dataclass(frozen=True)
class Array:
    """One of a file's arrays, not yet read. `read` obeys the frame, band axis and size limit."""

    info: ArrayInfo
    read: Callable[[ReadSettings], Raw]


@dataclass(frozen=True)
class Rest:
    """Everything in a file except its arrays."""

    skeleton: Skeleton | None
    """None if the arrays could not be put back, or if the policy cannot be applied to the file."""
    sidecars: Mapping[str, bytes] = field(default_factory=dict)
    """Only the sidecars that differ from the source's, because keys were removed."""
    notes: tuple[str, ...] = ()
    """What the policy removed, other than header keys. With any note, the archive is partial."""


@dataclass(frozen=True)
class Dataset:
    """A file of one or more named arrays, none of which has been read yet."""

    arrays: Sequence[Array]
    rest: Callable[[KeyFilter, MetadataPolicy], Rest]
    """Takes the filter for header keys, and the policy for a photo's EXIF, XMP and IPTC. It is
    called only when the whole file is encoded, after every array has been read."""


def unpremultiplied(pixels: Pixels, white: float) -> Pixels:
    """Divide the colour of (H, W, C) pixels by their alpha, the last channel, in place."""
    colour = pixels[..., :-1] * (white / np.where(pixels[..., -1:] > 0, pixels[..., -1:], white))
    pixels[..., :-1] = colour if pixels.dtype.kind == "f" else np.minimum(np.rint(colour), white)
    return pixels
