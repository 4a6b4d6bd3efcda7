"""From a plan to its levels and ends of block, plane by plane, and on to the strip's bytes."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
from pcacompress.system.threads import strips

KEEP_BITS, ZERO_BITS = 4.0, 0.05
"""The least that a kept coefficient, and a zero on the way to it, are likely to cost."""
EMPHASIS = 0.05
"""Texture that is lost shows more than texture that is overdone, so under a perceptual model
lightness is aimed this many steps further from 0."""
LUMA_SHARE = 0.8
"""Chroma from luma must save this share of its own load, and be over a step."""
_UNSEEN: NDArray[Any] = np.zeros(0)


def encode_plan(plan: Plan, frame: Frame, *, use_up: bool = False) -> tuple[bytes, Strip]:
    """The strip's bytes, and what a reader will find in them.

    With `use_up`, each plane leaves the plan as it is coded, which saves memory.
    """
    quantiser = Quantiser(plan, frame, use_up)
    return write_strip(quantiser.strip, quantiser.exchange_plane), quantiser.strip


class Quantiser:
    """Fills in `strip` from a plan, at a frame whose step may differ a little from the plan's."""

    def __init__(self, plan: Plan, frame: Frame, use_up: bool = False) -> None:
        tree, ratio, planes = plan.tree, plan.frame.step / frame.step, len(plan.unquantised)
        self.coefficients = Coefficients(
            tree, plan.step_deltas, frame.step_exponent, planes, frame.model
        )
        roots = [round(root * ratio) for root in plan.roots]
        self.strip = Strip.of(plan.width, roots, self.coefficients, plan.vectors)
        self._plan, self._ratio, self._use_up = plan, ratio, use_up

    def exchange_plane(self, channel: Channel) -> None:
        """Quantise the next plane, and write it."""
        self.coefficients.exchange(channel, quantise(self.unquantised(), self.coefficients))

    def unquantised(self) -> Floats:
        """The next plane as a flat array, in each unit's own steps."""
        into = self.coefficients
        shrink = self._ratio / unit_steps(into.tree, into.step_deltas, into.plane, into.model)
        shrink = shrink.take(into.tree.owners)[:, None]
        planes = self._plan.unquantised
        values = planes.pop(into.plane) if self._use_up else planes[into.plane].copy()
        values.reshape(-1, CHAIN)[...] *= shrink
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
    places = np.concatenate(
        [
            part.start + np.flatnonzero(np.abs(unquantised[part]) > least)
            for part in strips(len(unquantised), 1)
        ]
    )
    units = tree.owners.take(places // CHAIN)
    cells = units * (BANDS + 1) + BAND_OF_POSITION.take(places - tree.starts.take(units)) + 1
    gains = np.square(unquantised.take(places)) / LAMBDA - KEEP_BITS
    # In float64, or a large early gain would swallow the later ones and the cost of the zeros.
    sums = np.bincount(cells, gains, len(tree.kinds) * (BANDS + 1)).astype(np.float64, copy=False)
    totals = sums.reshape(-1, BANDS + 1)
    totals.cumsum(1, out=totals)
    totals -= ZERO_BITS * np.array(EDGES)
    return np.asarray(totals.argmax(1).astype(np.uint8))


def quantise(values: Floats, into: Coefficients) -> Floats:
    """Set the ends of block of the next plane of `into`, and return its levels, from a flat array
    of values that is used up.

    The trellis needs each position's context, which depends on what the trellis chooses. So the
    contexts are predicted once from plainly rounded levels.
    """
    plane = into.plane
    into.ends[plane] = _latest_ends(values, into.tree)
    chains = trellis.Chains.of(into.ends[plane], into.tree)
    live = values.reshape(-1, CHAIN).take(chains.rows, 0)
    if into.model.perceptual and not plane:
        live += np.float32(EMPHASIS) * live.clip(-1, 1)
    values.reshape(-1, CHAIN)[chains.rows] = np.rint(live)
    # Only training needs what the context model saw, and that is large.
    bands = [replace(band, inputs=_UNSEEN, hints=_UNSEEN) for band in into.predict(values)]
    live, into.ends[plane] = trellis.choose(live, chains, bands, LAMBDA, into.model)
    values.fill(0)  # Using its memory again is quicker than asking the system for more.
    values.reshape(-1, CHAIN)[chains.rows] = live
    return values
