"""Choosing a block's plan by the bytes that it would take, tried out on a sample of its pixels."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from pcacompress.bounded.bitstream.syntax import mixing
from pcacompress.bounded.encoder.regression import (
    regress,
    strength_exponents,
    weight_bits,
    weight_step,
)
from pcacompress.bounded.encoder.streams import entropy
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.bounded.prediction.stages import COMPONENT_STEP, Plan, Slab
from pcacompress.pca.estimator import PCA

TRIAL_PIXELS = 850
STEP_AS_NOISE = 0.3
"""A band's error need not fall much below this share of its step, nor below its own noise."""
SPACING = 3.5
"""A component's step, in units of that error."""
REACH, PIXELS_PER_WEIGHT = 16, 400
_CLEARLY = 0.995
_EASED = 0.3
"""Contexts save this share of a weak component's bits, as it is strong only in a few places."""
_UNSEEN_BITS = 0.1
"""A trial sees too few of the rare samples that stray out of their step. So where bands take few
bits a sample, up to this many more are expected."""
_LADDER_SHARES = (0.2, 0.8, 2.5), (0.6, 0.25, 0)
"""At these bits a sample, a ladder gets this share of the components that would do alone."""
_COUNTS = 1, 2, 3, 4, 6, 8, 11, 14, 18, 22, 27, 33, 40, 50, 64


@dataclass(frozen=True)
class Choice:
    plan: Plan
    projection: Numbers
    """(components, bands), from the bands to the components' whole numbers."""


def choose_plan(innovations: Numbers, steps: Numbers, area: int) -> Choice:
    """From the (bands, places) innovations of planes of `area` samples, and their steps."""
    bands, count = innovations.shape
    if bands == 1:
        return Choice(Plan(), np.zeros((0, 1)))
    covariance = innovations @ innovations.T / count
    covariance += np.diag(1e-9 * covariance.diagonal() + 1e-3)
    tolerated = np.sqrt(_own_noise(covariance, count) + np.square(STEP_AS_NOISE * steps))
    # The rows of a square root have the samples' components, and are far fewer.
    rows = np.linalg.cholesky(covariance).T / tolerated
    axes = PCA(min(_COUNTS[-1], bands), center=False, solver="covariance").fit(rows).components_
    trial, projection = (
        innovations[:, :: -(-count // TRIAL_PIXELS) | 1].copy(),
        axes / tolerated * (COMPONENT_STEP / SPACING),
    )
    flat, _, alone = min(
        _flat_sizes(trial, projection, axes.T * tolerated[:, None], steps, area), key=itemgetter(1)
    )
    rate = alone / (bands * area)
    reach = min(max(area // PIXELS_PER_WEIGHT, 2), REACH, bands)
    # Components help a ladder only where so much is rounded away that bands are poor guides.
    few = int(flat.components * np.interp(rate, *_LADDER_SHARES))
    # A ladder codes the bands in stages, each halving the gaps between those decoded.
    ladder = Plan(few, (bands - 1).bit_length(), reach)
    size = _ladder_size(ladder, trial, projection[: ladder.components], steps, area)
    plan = ladder if size < _CLEARLY * alone else flat
    return Choice(plan, projection[: plan.components])


def _own_noise(covariance: Numbers, count: int) -> Numbers:
    """(bands,) the variance that the other bands do not explain, judged from `count` samples."""
    if count < 2 * len(covariance):
        return np.asarray(covariance.diagonal())
    return np.asarray(count / (count - len(covariance)) / np.linalg.inv(covariance).diagonal())


def _quantised(values: Numbers, steps: Numbers | int) -> tuple[Numbers, float]:
    """Planes' innovations as they would be decoded, and their bits for each pixel."""
    symbols = np.rint(values / steps)
    return symbols * steps, float(entropy(np.abs(symbols).mean(1)).sum())


def _flat_sizes(
    trial: Numbers, projection: Numbers, shapes: Numbers, steps: Numbers, area: int
) -> Iterator[tuple[Plan, float, float]]:
    """For rising numbers of components and one stage of bands, the bits to expect and the bits
    that the trial took, until they have turned."""
    left, steps = trial / steps[:, None], steps[:, None]
    shapes = shapes / steps * (SPACING / COMPONENT_STEP)
    spent, eased, least, done = 0.0, 0.0, np.inf, 0
    for count in (0, *(count for count in _COUNTS if count <= len(projection))):
        components, bits = _quantised(projection[done:count] @ trial, COMPONENT_STEP)
        left -= shapes[:, done:count] @ components
        noise = np.vecdot(left, left)[:, None] / left.shape[1] + 1 / 16
        weights = shapes[:, done:count] * components.std(1) / weight_step(noise, area)
        eased += _EASED * min(bits, count - done) * area
        spent, done = spent + bits * area + weight_bits(np.rint(weights)), count
        rate = _quantised(left, 1)[1] / len(left)
        seen = spent + rate * len(left) * area
        total = seen - eased + _UNSEEN_BITS * rate / (rate + _UNSEEN_BITS) * len(left) * area
        yield Plan(count), total, seen
        if total > 1.02 * (least := min(least, total)) and count > 2:
            return


def _ladder_size(
    plan: Plan, trial: Numbers, projection: Numbers, steps: Numbers, area: int
) -> float:
    components, bits = _quantised(projection @ trial, COMPONENT_STEP)
    known, total = np.vstack([components, trial]), bits * area
    exponents = np.tile(strength_exponents(known), (2, 1))
    for (slab,) in plan.stages((len(trial), 1, 1))[bool(plan.components) :]:
        total += _stage_size(slab, known, exponents, steps[slab.planes - plan.components], area)
    return total


def _stage_size(slab: Slab, known: Numbers, exponents: Numbers, steps: Numbers, area: int) -> float:
    """Also replaces the slab's planes in `known` with what would be decoded."""
    wanted, count = known[slab.planes], slab.references.shape[1]
    weights, exponents[0, slab.planes] = regress(
        wanted, known, slab.references, exponents[1], steps, area
    )
    matrix = np.zeros((len(wanted), len(known)))
    np.put_along_axis(matrix, slab.references, mixing(weights, slab, exponents), 1)
    used = matrix.any(0)
    base = matrix[:, used] @ known[used]
    # Weights fit the sample that they came from a little better than they will the rest.
    overfit = (1 - min(count / known.shape[1], 0.9)) ** 0.5
    left, bits = _quantised((wanted - base) / overfit, steps[:, None])
    known[slab.planes] = base + left * overfit
    return bits * area + weight_bits(weights)
