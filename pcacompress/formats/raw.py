"""What a file reader returns: one picture, or several named arrays and the rest of the file."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcacompress.formats.keys import KeyFilter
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
    """As EXIF numbers it."""
    notes: tuple[str, ...] = ()
    axes: str | None = None
    """Of a stack, as `Stack` names them."""
    lossy: bool = False
    """The file's own coding lost something."""
    indexed: bool = False
    """The file has a palette, or fewer than 8 bits."""
    measured: bool = False
    """The file shows that it is a measurement, in some way that its metadata does not."""
    left_out: tuple[str, ...] = ()
    """The parts of the file that neither the pixels nor the metadata hold, in words."""
    has_other_pictures: bool = False
    """One of those is a picture, such as a depth map, which the default must not drop."""
    conversions: tuple[str, ...] = ()
    """Notes on how the pixels differ from the file's own samples."""
    missing: Mask | None = None
    """In the shape of `pixels`: samples that mean "no data", and stay exact under any bound."""
    sentinels: tuple[float, ...] = ()
    """Values that mean "no data", beside `metadata.nodata`. No other sample may become one."""
    kept_orientation: int = 1
    """In place of `orientation`, if the pixels must not be turned. The tag then stays."""
    other_blocks: tuple[Metadata, ...] = ()
    """EXIF and XMP with a camera's position or serial number, from anywhere in the file."""

    def having(self, **fields: Any) -> "Raw":
        """With these fields of its metadata."""
        return replace(self, metadata=replace(self.metadata, **fields))

    def noting(self, *notes: str) -> "Raw":
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def lacking(self, kinds: Collection[str]) -> "Raw":
        """With these parts of the file recorded as left out."""
        return replace(self, left_out=tuple(sorted({*self.left_out, *kinds})))

    def lacking_pictures(self, kinds: Collection[str]) -> "Raw":
        """The same for parts that are pictures."""
        return replace(self.lacking(kinds), has_other_pictures=True) if kinds else self

    def converted(self, note: str) -> "Raw":
        return replace(self, conversions=(*self.conversions, note))


@dataclass(frozen=True)
class Array:
    """One of a file's arrays. `read` obeys the settings' frame, band axis and size limit."""

    info: ArrayInfo
    read: Callable[[ReadSettings], Raw]


@dataclass(frozen=True)
class Rest:
    """All of a file but its arrays."""

    skeleton: Skeleton | None
    """None if the arrays could not be put back, or the policy cannot be applied to it."""
    sidecars: Mapping[str, bytes] = field(default_factory=dict)
    """Only those that differ from the source's, because keys were removed."""
    notes: tuple[str, ...] = ()
    """On what the policy removed, other than keys. Any note means that the rest is not whole."""


@dataclass(frozen=True)
class Dataset:
    """A file of one or more named arrays, none of which has been read yet."""

    arrays: Sequence[Array]
    rest: Callable[[KeyFilter, MetadataPolicy], Rest]
    """Takes the filter for scientific keys, and the policy for a photo's EXIF, XMP and IPTC. It is
    called only when the whole file is encoded, after every array has been read."""


def unpremultiplied(pixels: Pixels, white: float) -> Pixels:
    """(H, W, C), with its last channel divided out of the others in place."""
    colour = pixels[..., :-1] * (white / np.where(pixels[..., -1:] > 0, pixels[..., -1:], white))
    pixels[..., :-1] = colour if pixels.dtype.kind == "f" else np.minimum(np.rint(colour), white)
    return pixels
