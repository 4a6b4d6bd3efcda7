"""Convert between a picture's colour channels and the planes that are coded.

Planes are measured in quantiser steps, with 0 at the middle of the range.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcacompress.patch.shapes import Floats
from pcacompress.samples.layout import Layout, Pixels


def _exact_type(layout: Layout) -> type[np.floating]:
    """The narrowest float that holds the picture's values with room to spare."""
    return np.float32 if layout.dtype.itemsize < 4 and layout.dtype.kind != "f" else np.float64


def _store(channels: Pixels, layout: Layout, out: Pixels) -> None:
    """Round and clip (channels, H, W) values into `out`, which is (H, at most W, channels)."""
    if layout.dtype.kind != "f":
        np.rint(channels, out=channels)
    channels.clip(layout.low, layout.high, out=channels)
    # Interleaving is quickest a channel at a time, and in the narrow type.
    for index, channel in enumerate(channels.astype(layout.dtype, copy=False)):
        out[..., index] = channel[:, : out.shape[1]]


@dataclass(frozen=True)
class Rotation:
    """Planes that are a rotation of the channels, which preserves squared error. Used for PSNR."""

    mixing: Floats
    """(channels, planes) what one step in each plane adds to each channel,
    as a share of the range."""

    def to_planes(self, pixels: Pixels, layout: Layout) -> Floats:
        """Convert (H, W, channels) pixels to (planes, H, W)."""
        centred = np.subtract(pixels, layout.low + layout.span / 2, dtype=_exact_type(layout))
        unmixing = np.linalg.inv(self.mixing).astype(centred.dtype) / layout.span
        planes = (unmixing @ centred.reshape(-1, layout.channels).T).astype(np.float32, copy=False)
        return np.asarray(planes.reshape(-1, *pixels.shape[:2]))

    def to_channels(self, planes: Floats, layout: Layout, out: Pixels) -> None:
        """Undo `to_planes`. Columns that `out` lacks are dropped."""
        values = (
            self.mixing.astype(_exact_type(layout)) * layout.span @ planes.reshape(len(planes), -1)
        )
        values += layout.low + layout.span / 2
        _store(values.reshape(planes.shape), layout, out)


@dataclass(frozen=True)
class Opponents:
    """Opponent colours, in which equal errors look about alike: lightness, red-green, blue-yellow.

    As in JPEG XL's XYB, light is mixed into three cone responses, which are compressed and then
    subtracted from each other. Here the gamma is a square and the compression is a square root.
    Those are far quicker than XYB's curves, and they cancel for grey.
    """

    cones: Floats
    """(cones, channels) each channel's share in each cone's response. Rows add up to 1."""
    mixing: Floats
    """(cones, planes) what one step of each plane adds to the compressed responses."""
    flare: float
    """The compressed response to black, which keeps the curve's slope finite there."""
    is_linear: bool
    """Whether the channels hold linear light. Otherwise they hold roughly its square root."""

    def to_planes(self, pixels: Pixels, layout: Layout) -> Floats:
        """Convert (H, W, channels) pixels to (planes, H, W)."""
        black, span = self._scale(layout)
        light = np.subtract(pixels, black, dtype=_exact_type(layout)).reshape(-1, layout.channels)
        if not self.is_linear:
            np.square(light, out=light)
        cones = self.cones.astype(light.dtype) / (span if self.is_linear else span**2)
        responses = (cones @ light.T).astype(np.float32, copy=False)
        np.sqrt(responses.clip(0, np.inf, out=responses), out=responses)
        responses -= np.float32(0.5 + self.flare)
        return np.asarray((self._unmixing @ responses).reshape(-1, *pixels.shape[:2]))

    def to_channels(self, planes: Floats, layout: Layout, out: Pixels) -> None:
        """Undo `to_planes`. Columns that `out` lacks are dropped."""
        black, span = self._scale(layout)
        responses = self.mixing @ planes.reshape(len(planes), -1)
        responses += np.float32(0.5 + self.flare)
        np.square(responses.clip(0, np.inf, out=responses), out=responses)
        unmixing = self._from_cones.astype(_exact_type(layout))
        values = unmixing * (span if self.is_linear else span**2) @ responses
        if not self.is_linear:
            np.sqrt(values.clip(0, np.inf, out=values), out=values)
        values += black
        _store(values.reshape(planes.shape), layout, out)

    @cached_property
    def _from_cones(self) -> Floats:
        return np.asarray(np.linalg.inv(self.cones), np.float32)

    @cached_property
    def _unmixing(self) -> Floats:
        return np.asarray(np.linalg.inv(self.mixing), np.float32)

    def _scale(self, layout: Layout) -> tuple[float, float]:
        """The pixel value that stands for no light at all,
        and the distance from there to a light of 1."""
        if not self.is_linear:
            return layout.low - layout.span * self.flare, layout.span
        span = layout.span / (1 + 2 * self.flare)
        return layout.low - span * self.flare**2, span
