"""From a plan to its levels and ends of block, plane by plane, and on to the strip's bytes."""

from functools import cached_property

import numpy as np

from pcacompress.patch.bitstream.channel import Channel
from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.bitstream.strip import Strip, write_strip
from pcacompress.patch.encoder import costs, trellis
from pcacompress.patch.encoder.costs import LAMBDA
from pcacompress.patch.encoder.plan import Plan
from pcacompress.patch.shapes import BAND_OF_POSITION, BANDS, CHAIN, EDGES, Bytes, Floats, Indices
from pcacompress.patch.transform.chroma_from_luma import luma_shapes
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.patch.transform.steps import unit_steps

KEEP_BITS, ZERO_BITS = 4.0, 0.05
"""The least that a kept coefficient, and a zero on the way to it, are likely to cost."""
LUMA_SHARE = 0.8
"""Chroma from luma must save this share of its own load, and be over a step."""


def encode_plan(plan: Plan, frame: Frame) -> tuple[bytes, Strip]:
    """The strip's bytes, and what a reader will find in them."""
    quantiser = Quantiser(plan, frame)
    return write_strip(quantiser.strip, quantiser.exchange_plane), quantiser.strip


class Quantiser:
    """Fills in `strip` from a plan, at a frame whose step may differ a little from the plan's."""

    def __init__(self, plan: Plan, frame: Frame) -> None:
        tree, ratio, planes = plan.tree, plan.frame.step / frame.step, len(plan.unquantised)
        self.coefficients = Coefficients(tree, plan.step_deltas, frame.step_exponent, planes, frame.model)
        roots = [round(root * ratio) for root in plan.roots]
        self.strip = Strip.of(plan.width, roots, self.coefficients, plan.vectors)
        self._plan, self._ratio = plan, ratio
        self._scaled = np.empty_like(plan.unquantised[0]).reshape(-1, CHAIN)

    def exchange_plane(self, channel: Channel) -> None:
        """Quantise the next plane, and write it."""
        self.coefficients.exchange(channel, quantise(self.unquantised(), self.coefficients))

    def unquantised(self) -> Floats:
        """The next plane as a flat array, in each unit's own steps. A later call overwrites it."""
        into = self.coefficients
        unscaled = self._plan.unquantised[into.plane].reshape(-1, CHAIN)
        shrink = self._ratio / unit_steps(into.tree, into.step_deltas, into.plane, into.model)
        shrink = shrink.take(into.tree.owners)[:, None]
        values: Floats = np.multiply(unscaled, shrink, out=self._scaled).ravel()
        if into.plane:
            _remove_luma(values, *self._luma, into.tree)
        return values

    @cached_property
    def _luma(self) -> tuple[Floats, Indices, Indices]:
        shapes = luma_shapes(self.coefficients.levels[0])
        return shapes.values, shapes.units.astype(np.intp), shapes.places(self._plan.tree)


def _remove_luma(
    unquantised: Floats, shapes: Floats, units: Indices, places: Indices, tree: Tree
) -> None:
    """Move into position 0 the part of each unit that has the first plane's shape, if that pays."""
    count, values = len(tree.kinds), unquantised.take(places)
    amounts = np.bincount(units, values * shapes, count).astype(np.float32)
    tried = np.flatnonzero((np.abs(amounts) > 1).take(units))
    units, values = units.take(tried), values.take(tried)
    left = values - amounts.take(units) * shapes.take(tried)
    saved = np.bincount(units, costs.loads(values) - costs.loads(left), count)
    pays = saved > LUMA_SHARE * costs.loads(amounts)
    unquantised[places.take(tried)] = np.where(pays.take(units), left, values)
    unquantised[tree.starts[:-1]] = amounts * pays


def _latest_ends(unquantised: Floats, tree: Tree) -> Bytes:
    """Ends of block that err on the late side: where a rough count of the gain peaks."""
    least = np.float32(np.sqrt(KEEP_BITS * LAMBDA))
    places = np.flatnonzero((unquantised > least) | (unquantised < -least))
    units = tree.owners.take(places // CHAIN)
    cells = units * (BANDS + 1) + BAND_OF_POSITION.take(places - tree.starts.take(units)) + 1
    gains = np.square(unquantised.take(places)) / LAMBDA - KEEP_BITS
    sums = np.bincount(cells, gains, len(tree.kinds) * (BANDS + 1)).reshape(-1, BANDS + 1)
    return np.asarray((sums.cumsum(1) - ZERO_BITS * np.array(EDGES)).argmax(1).astype(np.uint8))


def quantise(values: Floats, into: Coefficients) -> Floats:
    """Set the ends of block of the next plane of `into`, and turn its flat array of values into
    levels, in place. What lies past an end of block means nothing.

    The trellis needs each position's context, which depends on what the trellis chooses. So the
    contexts are predicted once from plainly rounded levels.
    """
    plane, levels = into.plane, values.reshape(-1, CHAIN)
    into.ends[plane] = _latest_ends(values, into.tree)
    chains = trellis.Chains.of(into.ends[plane], into.tree)
    live = levels.take(chains.rows, 0)
    levels[chains.rows] = np.rint(live)
    levels[chains.rows], into.ends[plane] = trellis.choose(
        live, chains, into.predict(values), LAMBDA, into.model
    )
    return values
