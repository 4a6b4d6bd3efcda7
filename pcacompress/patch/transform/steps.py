"""How the quantiser's step varies by block, plane and frequency, relative to the picture's step."""

import numpy as np

from pcacompress.patch.models.model import DETAIL_SIZES, Model
from pcacompress.patch.shapes import BLOCK, WIDEST_MEAN, Floats, Indices
from pcacompress.patch.transform.quadtree import Tree

DELTAS_PER_OCTAVE = 4
"""A block's *step delta* is like a video codec's delta QP. This many double the step."""
LARGEST_DELTA = 16
DETAIL_STEP = 0.8125
"""Details get a finer step than patches, unless the model has its own steps for them."""
SHARE_UNIT = 16
"""The fixed-point unit of the share of a step delta that applies to each plane."""
TILT_UNIT, STEEPEST = 32, 64
"""A picture's *tilt*, from 0 to STEEPEST, coarsens the steps of high frequencies and of colours."""


def step_factors(step_deltas: Indices) -> Floats:
    """Each block's step, as a multiple of the picture's."""
    return np.exp2(step_deltas / DELTAS_PER_OCTAVE).astype(np.float32)


def unit_steps(tree: Tree, step_deltas: Indices, plane: int, model: Model) -> Floats:
    """(units,) each unit's step in one plane, as a multiple of the picture's."""
    factors = step_factors(step_deltas)
    details = np.full(len(DETAIL_SIZES), DETAIL_STEP, np.float32)
    if model.perceptual:
        factors **= model.floats("delta_shares", SHARE_UNIT)[plane]
        details = model.floats("steps_details")[plane]
    steps = factors[tree.blocks]
    for size, units in tree.cut_units.items():
        if size > BLOCK:
            steps[units] = max(size / WIDEST_MEAN, 1)
        steps[units] *= details[model.detail_kind(size) - model.first_kind(0)]
    return steps


def frequency_steps(size: int, plane: int, tilt: int, model: Model) -> Floats:
    """(size^2,) the step of each cosine coordinate, as a multiple of its unit's step."""
    if not model.perceptual:
        return np.ones(size * size, np.float32)
    octaves = model.floats(f"tilts_{size}") * np.float32(tilt / TILT_UNIT)
    return np.asarray(model.floats(f"steps_{size}")[plane] * np.exp2(octaves))
