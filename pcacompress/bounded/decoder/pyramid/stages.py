"""Hierarchical band prediction in codec 0: the order of the planes, and what each is predicted
from.

The planes are the principal components, if there are any, and then the bands. They are decoded in
*stages*. A band is predicted from all the components and from the nearest bands of earlier stages.
Each stage is cut into *batches*, which threads can decode side by side.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.threads import strips

Indices = NDArray[np.intp]

_BATCH_SAMPLES = 1 << 20
_SMOOTH_GUIDE_UNDER = 8


@dataclass(frozen=True)
class Batch:
    """Planes that are coded together. Components are numbered first, then bands."""

    planes: Indices
    references: Indices
    """(planes, n) the earlier planes that each is predicted from."""


def stages_of(
    shape: tuple[int, ...], components: int, depth: int, reach: int
) -> tuple[list[Batch], list[range]]:
    """The batches, and for each stage the range of its batches.

    The first stage of bands holds one band in every 2^depth, and each later stage halves the gaps.
    A band is predicted from up to `reach` other bands.
    """
    count, height, width = shape
    first, bands = np.arange(components), components + np.arange(count)
    by_stage = [(first, np.zeros((components, 0), np.intp))]
    for level in range(depth, -1, -1):
        members = bands[:: 1 << level]
        members, done = (members, members[:0]) if level == depth else (members[1::2], members[::2])
        nearest = np.abs(members[:, None] - done).argsort(1, kind="stable")[:, :reach]
        by_stage.append((members, np.hstack([np.tile(first, (len(members), 1)), done[nearest]])))
    batches, stages = list[Batch](), []
    for members, references in by_stage:
        if pieces := min(math.ceil(len(members) * height * width / _BATCH_SAMPLES), len(members)):
            stages.append(range(len(batches), len(batches) + pieces))
            batches += map(
                Batch, np.array_split(members, pieces), np.array_split(references, pieces)
            )
    return batches, stages


def mixed(weights: Numbers, batch: Batch, exponents: Numbers, decoded: Numbers) -> Numbers:
    """(planes, height, width) the weighted sums of decoded planes, rounded.

    The weights are whole numbers times powers of two, small enough for every sum to be exact in
    float64. The order in which BLAS adds then makes no difference.
    """
    shifts = exponents[0, batch.planes, None] - exponents[1, batch.references]
    real = np.ldexp(weights.astype(np.float64), shifts.astype(np.int32))
    used, columns = np.unique(batch.references, return_inverse=True)
    matrix = np.zeros((len(weights), len(used)))
    np.put_along_axis(matrix, columns.reshape(batch.references.shape), real, 1)
    sources, out = decoded.reshape(len(decoded), -1), np.empty_like(decoded[: len(weights)])
    for part in strips(sources.shape[1], len(used) + len(weights), 1 << 17):
        sums = matrix @ sources[used, part].astype(np.float64)
        out.reshape(len(out), -1)[:, part] = np.rint(sums, out=sums)
    return out


def guide_from(totals: Numbers, count: int) -> Numbers:
    """A map of how hard each place has been to predict, with a mean of about 1.

    `totals` is the (height, width) sum of the symbols' magnitudes over `count` planes.
    """
    if 0 < count < _SMOOTH_GUIDE_UNDER:
        padded = np.pad(totals, 1, "edge")
        across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        totals = across[:-2] + across[1:-1] + across[2:]
    return np.asarray(totals * np.float32(totals.size / (totals.sum(dtype=np.float64) + 1)))
