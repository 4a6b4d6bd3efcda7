"""The palette layer: a drawing as areas of flat colour, under whatever the patches add to it.

Each pixel has an index into a few colours, which gives hard edges. A small network then judges,
from the shape of an edge, how much of each pixel along it the colour beyond would cover.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcacompress.patch.models.network import Network
from pcacompress.patch.shapes import Bytes, Floats, Indices
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import strips

MOST_COLOURS = 32
REACH = 3
"""The network sees this far around a pixel."""
STRAIGHT = 16
"""The classes below this are the network's; this one is for edges along a row or a column."""
CLASS_WIDTH = 16
"""Of the network's output."""
COVER_UNIT = 128

SIDE = 2 * REACH + 1
_WINDOW = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1)
_ADJACENT = np.argsort(np.square(_WINDOW).sum(0), kind="stable")[1:9]
"""Places in the window: above, left, right, below, and then the corners."""


@dataclass(frozen=True)
class Edges:
    """Some of the pixels that touch another colour."""

    places: Indices
    """In reading order, as flat positions."""
    alike: Floats
    """(n, SIDE^2) 1 where the window around it has the pixel's own index, and else 0."""
    own: Bytes
    beyond: Bytes
    """The index of the first adjacent pixel that differs."""

    def classes(self, network: Network) -> Indices:
        """(n,) from 0 to STRAIGHT."""
        found = (network(self.alike)[:, 0].astype(np.intp) // CLASS_WIDTH).clip(0, STRAIGHT - 1)
        found[self.are_straight()] = STRAIGHT
        return found

    def are_straight(self) -> Indices:
        """Which windows have all their rows alike, or all their columns."""
        squares = self.alike.reshape(-1, SIDE, SIDE)
        sums = np.einsum("nrc->nr", squares), np.einsum("nrc->nc", squares)
        return np.flatnonzero(~(sums[0] % SIDE).any(1) | ~(sums[1] % SIDE).any(1))


def edges(indices: Bytes) -> Iterator[Edges]:
    """All the edges of an (H, W) index map, a piece at a time."""
    padded, (height, width) = np.pad(indices, REACH, "edge"), indices.shape
    touches = np.zeros(indices.shape, np.bool_)
    for top, left in REACH + _WINDOW.T[_ADJACENT]:
        touches |= padded[top : top + height, left : left + width] != indices
    places, around = np.flatnonzero(touches), np.array([padded.shape[1], 1]) @ (_WINDOW + REACH)
    for part in strips(len(places), SIDE**2):
        found = places[part]
        windows = padded.take((found + found // width * 2 * REACH)[:, None] + around)
        own = indices.take(found)
        alike = windows == own[:, None]
        beyond = windows[np.arange(len(found)), _ADJACENT[alike[:, _ADJACENT].argmin(1)]]
        yield Edges(found, alike.astype(np.float32), own, beyond)


@dataclass(frozen=True)
class PaletteLayer:
    """Flat colours for a whole 8-bit picture."""

    colours: Bytes
    """(n, channels)"""
    indices: Bytes
    """(H, W)"""
    covers: Bytes
    """For each class of edge pixel, the share that the colour beyond takes, in 1 / COVER_UNIT."""

    def flat_colours(self) -> Bytes:
        """(H, W, channels) with hard edges."""
        return self.colours.take(self.indices, 0)

    def paint(self, network: Network) -> Bytes:
        """(H, W, channels)"""
        pixels, wide = self.flat_colours(), self.colours.astype(np.int32)
        for found in edges(self.indices):
            own, covers = wide[found.own], self.covers[found.classes(network), None]
            moved = (covers * (wide[found.beyond] - own) + COVER_UNIT // 2) // COVER_UNIT
            pixels.reshape(-1, wide.shape[1])[found.places] = own + moved
        return pixels


def residual_layout(layout: Layout) -> Layout:
    """Of the picture less its layer. Quality still goes by the picture's own range."""
    return replace(
        layout, dtype=np.dtype(np.int16), low=-255.0, percentile_range=(0.0, 255.0), cube=None
    )


def over(painted: Bytes, residual: Pixels) -> Pixels:
    """The picture from its two layers. `residual` is used up."""
    residual += painted
    return residual.clip(0, 255, out=residual).astype(np.uint8)
