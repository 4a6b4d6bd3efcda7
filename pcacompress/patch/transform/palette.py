"""The palette layer, which holds a drawing as areas of flat colour. Patches code what is left.

Each pixel has an index into a few colours, which gives hard edges. To restore their antialiasing, a
small network looks at the shape of an edge and sorts each pixel along it into a *class*. The
class's *cover* says how much of the colour beyond the edge is blended into the pixel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcacompress.patch.models.network import Network
from pcacompress.patch.shapes import Bytes, Floats, Indices
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import strips

MOST_COLOURS = 32
REACH = 3
"""The network sees a window that reaches this many pixels from its centre."""
STRAIGHT = 16
"""The class of edges that run along a row or a column. The network picks among the lower ones."""
CLASS_WIDTH = 16
"""The network's output is divided by this to give a class."""
COVER_UNIT = 128

SIDE = 2 * REACH + 1
_WINDOW = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1)
_ADJACENT = np.argsort(np.square(_WINDOW).sum(0), kind="stable")[1:9]
"""Places in the window: above, left, right, below, and then the corners."""


@dataclass(frozen=True)
class EdgePixels:
    """A batch of n edge pixels, which are those that touch a pixel of another colour."""

    places: Indices
    """Their flat positions in the picture, in reading order."""
    alike: Floats
    """(n, SIDE^2) the window around each: 1 where the index equals the pixel's own, and else 0."""
    own: Bytes
    """The pixel's own index."""
    beyond: Bytes
    """The index of the first adjacent pixel that differs."""

    def classes(self, network: Network) -> Indices:
        """(n,) each pixel's class, from 0 to STRAIGHT."""
        classes = (network(self.alike)[:, 0].astype(np.intp) // CLASS_WIDTH).clip(0, STRAIGHT - 1)
        classes[self.are_straight()] = STRAIGHT
        return classes

    def are_straight(self) -> Indices:
        """The numbers of the pixels whose window has all its rows alike, or all its columns."""
        squares = self.alike.reshape(-1, SIDE, SIDE)
        sums = np.einsum("nrc->nr", squares), np.einsum("nrc->nc", squares)
        return np.flatnonzero(~(sums[0] % SIDE).any(1) | ~(sums[1] % SIDE).any(1))


def edges(indices: Bytes) -> Iterator[EdgePixels]:
    """Yield all the edge pixels of an (H, W) index map, in batches."""
    padded = np.pad(indices, REACH, "edge")
    height, width = indices.shape
    touches = np.zeros(indices.shape, np.bool_)
    for top, left in REACH + _WINDOW.T[_ADJACENT]:
        touches |= padded[top : top + height, left : left + width] != indices
    places = np.flatnonzero(touches)
    around = np.array([padded.shape[1], 1]) @ (_WINDOW + REACH)
    for part in strips(len(places), SIDE**2):
        batch = places[part]
        windows = padded.take((batch + batch // width * 2 * REACH)[:, None] + around)
        own_indices = indices.take(batch)
        alike = windows == own_indices[:, None]
        beyond = windows[np.arange(len(batch)), _ADJACENT[alike[:, _ADJACENT].argmin(1)]]
        yield EdgePixels(batch, alike.astype(np.float32), own_indices, beyond)


@dataclass(frozen=True)
class ClassifiedEdges:
    """`EdgePixels` with each pixel's class in place of its window, which makes it small to keep."""

    places: Indices
    own: Bytes
    beyond: Bytes
    classes: Indices


def classified_edges(indices: Bytes, network: Network) -> Iterator[ClassifiedEdges]:
    """Run the network on all the edge pixels of an (H, W) index map, in batches."""
    for batch in edges(indices):
        yield ClassifiedEdges(batch.places, batch.own, batch.beyond, batch.classes(network))


@dataclass(frozen=True)
class PaletteLayer:
    """Flat colours for a whole 8-bit picture."""

    colours: Bytes
    """(n, channels) the palette."""
    indices: Bytes
    """(H, W) each pixel's index in the palette."""
    covers: Bytes
    """For each class of edge pixel, the share of the colour beyond the edge, in 1 / COVER_UNIT."""

    def flat_colours(self) -> Bytes:
        """The (H, W, channels) pixels with hard edges."""
        return self.colours.take(self.indices, 0)

    def paint(self, classified: Iterable[ClassifiedEdges]) -> Bytes:
        """The (H, W, channels) pixels with blended edges, given the map's `classified_edges`."""
        pixels = self.flat_colours()
        wide = self.colours.astype(np.int32)
        for batch in classified:
            own_colours = wide[batch.own]
            covers = self.covers[batch.classes, None]
            moved = (covers * (wide[batch.beyond] - own_colours) + COVER_UNIT // 2) // COVER_UNIT
            pixels.reshape(-1, wide.shape[1])[batch.places] = own_colours + moved
        return pixels


def residual_layout(layout: Layout) -> Layout:
    """The layout of the *residual*, which is the picture minus its palette layer.

    Its percentile range is that of an 8-bit picture, so that a quality gives the same step.
    """
    return replace(
        layout, dtype=np.dtype(np.int16), low=-255.0, percentile_range=(0.0, 255.0), cube=None
    )


def add_residual(painted: Bytes, residual: Pixels) -> Pixels:
    """Add the residual to the painted palette layer, as uint8. `residual` is overwritten."""
    residual += painted
    return residual.clip(0, 255, out=residual).astype(np.uint8)
