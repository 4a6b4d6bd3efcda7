"""From a plan to its levels and ends of block, plane by plane, and on to the strip's bytes."""

from functools import cached_property

import numpy as np

from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.bitstream.strip import Strip, write_strip
from pcacompress.patch.encoder import costs, trellis
from pcacompress.patch.encoder.costs import LAMBDA
from pcacompress.patch.encoder.plan import Plan
from pcacompress.patch.shapes import BAND_OF_POSITION, BANDS, CHAIN, EDGES, Bytes, Floats
from pcacompress.patch.transform.chroma_from_luma import LumaShapes, add_luma, luma_shapes
from pcacompress.patch.transform.quadtree import Tree
from pcacompress.patch.transform.steps import unit_steps

KEEP_BITS, ZERO_BITS = 4.0, 0.05
"""The least that a kept coefficient, and a zero on the way to it, are likely to cost."""
LUMA_SHARE = 0.8
"""Chroma from luma must save this share of its own load, and be over a step."""


def encode_plan(plan: Plan, frame: Frame) -> tuple[bytes, Strip]:
    """The strip's bytes, and what a reader will find in them."""
    quantiser = Quantiser(plan, frame)
    return write_strip(quantiser.strip, quantiser.fill_plane), quantiser.strip


class Quantiser:
    """Fills in `strip` from a plan, at a frame whose step may differ a little from the plan's."""

    def __init__(self, plan: Plan, frame: Frame) -> None:
        tree, ratio, planes = plan.tree, plan.frame.step / frame.step, len(plan.unquantised)
        blank = Coefficients(tree, plan.step_deltas, frame.step_exponent, planes, frame.model)
        roots = [round(root * ratio) for root in plan.roots]
        self.strip = Strip(plan.width, roots, blank, plan.vectors)
        self._plan, self._ratio = plan, ratio
        self._scaled = np.empty_like(plan.unquantised[0]).reshape(-1, CHAIN)

    def fill_plane(self) -> Floats:
        """Quantise the plane that the strip's coefficients will exchange next.

        Returns the flat array that its levels stand for, which the next call overwrites.
        """
        into = self.strip.coefficients
        unscaled = self._plan.unquantised[into.plane].reshape(-1, CHAIN)
        shrink = self._ratio / unit_steps(into.tree, into.step_deltas, into.plane, into.model)
        shrink = shrink.take(into.tree.owners)[:, None]
        unquantised: Floats = np.multiply(unscaled, shrink, out=self._scaled).ravel()
        if into.plane:
            _remove_luma(unquantised, self._luma, into.tree)
        quantise(unquantised, into)
        return unquantised

    @cached_property
    def _luma(self) -> LumaShapes:
        return luma_shapes(self.strip.coefficients.levels[0], self._plan.tree)


def _remove_luma(unquantised: Floats, luma: LumaShapes, tree: Tree) -> None:
    """Move into position 0 the part of each unit that has the first plane's shape, if that pays."""
    count, values = len(tree.kinds), unquantised.take(luma.places)
    amounts = np.bincount(luma.units, values * luma.values, count).astype(np.float32)
    left = values - amounts.take(luma.units) * luma.values
    saved = np.bincount(luma.units, costs.loads(values) - costs.loads(left), count)
    amounts *= (saved > LUMA_SHARE * costs.loads(amounts)) & (np.abs(amounts) > 1)
    add_luma(unquantised, luma, -amounts)
    unquantised[tree.starts[:-1]] = amounts


def _latest_ends(unquantised: Floats, tree: Tree) -> Bytes:
    """Ends of block that err on the late side: where a rough count of the gain peaks."""
    least = np.float32(np.sqrt(KEEP_BITS * LAMBDA))
    places = np.flatnonzero((unquantised > least) | (unquantised < -least))
    units = tree.owners.take(places // CHAIN)
    cells = units * (BANDS + 1) + BAND_OF_POSITION.take(places - tree.starts.take(units)) + 1
    gains = np.square(unquantised.take(places)) / LAMBDA - KEEP_BITS
    sums = np.bincount(cells, gains, len(tree.kinds) * (BANDS + 1)).reshape(-1, BANDS + 1)
    return np.asarray((sums.cumsum(1) - ZERO_BITS * np.array(EDGES)).argmax(1).astype(np.uint8))


def quantise(unquantised: Floats, into: Coefficients) -> None:
    """Fill in the next plane of `into` from a flat array, in each unit's own steps.

    The trellis needs each position's context, which depends on what the trellis chooses. So the
    contexts are predicted once from plainly rounded levels.
    """
    plane = into.plane
    into.ends[plane] = _latest_ends(unquantised, into.tree)
    chains = trellis.Chains.of(into.ends[plane], into.tree)
    values = unquantised.reshape(-1, CHAIN)[chains.rows]
    levels = into.levels[plane].reshape(-1, CHAIN)
    levels[chains.rows] = np.rint(values)
    levels[chains.rows], into.ends[plane] = trellis.choose(
        values, chains, into.predict(), LAMBDA, into.model
    )
    if not plane:  # Its position 0 is never written, so the reader will take it for zero.
        into.levels[0, into.tree.starts[:-1]] = 0
