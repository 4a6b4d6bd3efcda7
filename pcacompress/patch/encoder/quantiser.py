"""The second half of encoding a strip: quantise its coefficients and write them, plane by plane."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.channel import Channel
from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.header import PayloadHeader
from pcacompress.patch.bitstream.strip import Strip, write_strip
from pcacompress.patch.encoder import costs, trellis
from pcacompress.patch.encoder.costs import RD_LAMBDA
from pcacompress.patch.encoder.projection import Projection
from pcacompress.patch.shapes import (
    CHAIN,
    SUBBAND_EDGES,
    SUBBAND_OF_POSITION,
    SUBBANDS,
    Bytes,
    Floats,
    Indices,
)
from pcacompress.patch.transform.levels import luma_shapes
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.patch.transform.steps import unit_steps
from pcacompress.system.threads import strips

KEEP_BITS, ZERO_BITS = 4.0, 0.05
"""The fewest bits that a kept coefficient, and each zero before it, are likely to cost."""
EMPHASIS = 0.05
"""A perceptual model moves lightness coefficients this many steps away from 0, because texture that
is lost shows more than texture that is exaggerated."""
LUMA_SHARE = 0.8
"""Chroma from luma is used only if it saves this share of its own load, and is over a step."""
_DISCARDED: NDArray[Any] = np.zeros(0)
"""Replaces arrays that are no longer needed, to free them."""


def encode_strip(
    projection: Projection, header: PayloadHeader, *, use_up: bool = False
) -> tuple[bytes, Strip]:
    """Quantise and write a strip. Returns its bytes, and the `Strip` that a reader will get.

    With `use_up`, each plane is removed from the projection as it is coded, which saves memory.
    """
    quantiser = Quantiser(projection, header, use_up)
    return write_strip(quantiser.strip, quantiser.exchange_plane), quantiser.strip


class Quantiser:
    """Fills in `strip` from a projection.

    The header's step may differ a little from the projection's.
    """

    def __init__(self, projection: Projection, header: PayloadHeader, use_up: bool = False) -> None:
        tree = projection.tree
        ratio = projection.header.step / header.step
        planes = len(projection.unquantised)
        self.coefficients = Coefficients(
            tree, projection.step_deltas, header.step_exponent, planes, header.model
        )
        roots = [round(root * ratio) for root in projection.roots]
        self.strip = Strip.of(projection.width, roots, self.coefficients, projection.vectors)
        self._projection, self._ratio, self._use_up = projection, ratio, use_up

    def exchange_plane(self, channel: Channel) -> None:
        """Quantise the next plane, and write it."""
        self.coefficients.exchange(channel, quantise(self.unquantised(), self.coefficients))

    def unquantised(self) -> Floats:
        """The next plane as a flat array, in each unit's own steps."""
        into = self.coefficients
        shrink = self._ratio / unit_steps(into.tree, into.step_deltas, into.plane, into.model)
        shrink = shrink.take(into.tree.owners)[:, None]
        planes = self._projection.unquantised
        values = planes.pop(into.plane) if self._use_up else planes[into.plane].copy()
        values.reshape(-1, CHAIN)[...] *= shrink
        if into.plane:
            _remove_luma(values, *self._luma, into.tree)
        return values

    @cached_property
    def _luma(self) -> tuple[Floats, Indices, Indices]:
        """The first plane's shapes for chroma from luma: their values, units and flat positions."""
        shapes = luma_shapes(self.coefficients.levels[0])
        return shapes.values, shapes.units.astype(np.intp), shapes.places(self._projection.tree)


def _remove_luma(
    unquantised: Floats, shapes: Floats, units: Indices, places: Indices, tree: Tree
) -> None:
    """Apply chroma from luma in place, in each unit where it saves bits.

    The part of the unit that has the first plane's shape is subtracted, and its amount is put in
    position 0.
    """
    count = len(tree.kinds)
    values = unquantised.take(places)
    amounts = np.bincount(units, values * shapes, count).astype(np.float32)
    tried = np.flatnonzero((np.abs(amounts) > 1).take(units))
    units = units.take(tried)
    values = values.take(tried)
    remainder = values - amounts.take(units) * shapes.take(tried)
    saved = np.bincount(units, costs.loads(values) - costs.loads(remainder), count)
    pays = saved > LUMA_SHARE * costs.loads(amounts)
    unquantised[places.take(tried)] = np.where(pays.take(units), remainder, values)
    unquantised[tree.starts[:-1]] = amounts * pays


def _latest_ends(unquantised: Floats, tree: Tree) -> Bytes:
    """A first guess at each unit's end of block, where a rough count of the bits saved is highest.

    It errs on the late side, because the trellis can only move it earlier.
    """
    least = np.float32(np.sqrt(KEEP_BITS * RD_LAMBDA))
    places = np.concatenate(
        [
            part.start + np.flatnonzero(np.abs(unquantised[part]) > least)
            for part in strips(len(unquantised), 1)
        ]
    )
    units = tree.owners.take(places // CHAIN)
    cells = units * (SUBBANDS + 1) + SUBBAND_OF_POSITION.take(places - tree.starts.take(units)) + 1
    gains = np.square(unquantised.take(places)) / RD_LAMBDA - KEEP_BITS
    # Add up in float64. In float32, a large early gain would swallow the later, smaller terms.
    sums = np.bincount(cells, weights=gains, minlength=len(tree.kinds) * (SUBBANDS + 1))
    totals = sums.astype(np.float64, copy=False).reshape(-1, SUBBANDS + 1)
    totals.cumsum(1, out=totals)
    totals -= ZERO_BITS * np.array(SUBBAND_EDGES)
    return np.asarray(totals.argmax(1).astype(np.uint8))


def quantise(values: Floats, into: Coefficients) -> Floats:
    """Quantise the next plane of `into`: set its ends of block, and return its levels.

    `values` is the plane's flat array, which is overwritten. The trellis needs each position's
    context, but that depends on what the trellis chooses. So the contexts are predicted once, from
    plainly rounded levels.
    """
    plane = into.plane
    into.ends[plane] = _latest_ends(values, into.tree)
    chains = trellis.Chains.of(into.ends[plane], into.tree)
    live = values.reshape(-1, CHAIN).take(chains.rows, 0)
    if into.model.perceptual and not plane:
        live += np.float32(EMPHASIS) * live.clip(-1, 1)
    values.reshape(-1, CHAIN)[chains.rows] = np.rint(live)
    # The context model's inputs and hints are large, and only training needs them.
    subbands = [
        replace(subband, inputs=_DISCARDED, hints=_DISCARDED) for subband in into.predict(values)
    ]
    live, into.ends[plane] = trellis.choose(live, chains, subbands, RD_LAMBDA, into.model)
    values.fill(0)  # Using its memory again is quicker than asking the system for more.
    values.reshape(-1, CHAIN)[chains.rows] = live
    return values
