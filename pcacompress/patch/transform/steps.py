"""How the quantiser's step varies over a strip, as multiples of the picture's step."""

import numpy as np

from pcacompress.patch.shapes import BLOCK, WIDEST_MEAN, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree

DELTAS_PER_OCTAVE = 4
LARGEST_DELTA = 16
DETAIL_STEP = 0.8125
"""Details get a finer step than patches."""


def step_factors(step_deltas: Indices) -> Floats:
    """Each block's step from its step delta, which is like a video codec's delta QP."""
    return np.exp2(step_deltas / DELTAS_PER_OCTAVE).astype(np.float32)


def unit_steps(tree: Tree, step_deltas: Indices) -> Floats:
    """(units,) each unit's step, as a multiple of the picture's."""
    steps = step_factors(step_deltas)[tree.blocks]
    for size, units in tree.cut_units.items():
        if size > BLOCK:
            steps[units] = max(size / WIDEST_MEAN, 1)
        steps[units] *= DETAIL_STEP
    return steps
