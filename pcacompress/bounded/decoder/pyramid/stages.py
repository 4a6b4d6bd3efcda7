"""The order of a block's planes, and how each is predicted from those before it.

The planes are the principal components, if there are any, and then the bands. They go in *stages*:
a band refers to all the components and to the nearest bands of earlier stages. A stage is cut into
*slabs*, which can be decoded side by side.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pcacompress.bounded.prediction import Numbers
from pcacompress.system.threads import strips

Indices = NDArray[np.intp]

_SLAB_SAMPLES = 1 << 20
_SMOOTH_GUIDE_UNDER = 8


@dataclass(frozen=True)
class Slab:
    """Planes that are coded together. Components are numbered first, then bands."""

    planes: Indices
    references: Indices
    """(planes, n) the earlier planes that each is predicted from."""


def plan_stages(
    shape: tuple[int, ...], components: int, depth: int, reach: int
) -> tuple[list[Slab], list[range]]:
    """The slabs, and the numbers of those in each stage. The first stage of bands is every
    2^depth-th, and each later one halves the gaps. A band refers to up to `reach` others."""
    count, height, width = shape
    first, bands = np.arange(components), components + np.arange(count)
    found = [(first, np.zeros((components, 0), np.intp))]
    for level in range(depth, -1, -1):
        own = bands[:: 1 << level]
        own, done = (own, own[:0]) if level == depth else (own[1::2], own[::2])
        nearest = np.abs(own[:, None] - done).argsort(1, kind="stable")[:, :reach]
        found.append((own, np.hstack([np.tile(first, (len(own), 1)), done[nearest]])))
    slabs, stages = list[Slab](), []
    for own, references in found:
        if pieces := min(-(-len(own) * height * width // _SLAB_SAMPLES), len(own)):
            stages.append(range(len(slabs), len(slabs) + pieces))
            slabs += map(Slab, np.array_split(own, pieces), np.array_split(references, pieces))
    return slabs, stages


def mixed(weights: Numbers, slab: Slab, exponents: Numbers, decoded: Numbers) -> Numbers:
    """(planes, height, width) the weighted sums of decoded planes, rounded.

    The weights are whole numbers times powers of two, small enough for every sum to be exact in
    float64. The order in which BLAS adds then makes no difference.
    """
    shifts = exponents[0, slab.planes, None] - exponents[1, slab.references]
    real = np.ldexp(weights.astype(np.float64), shifts.astype(np.int32))
    used, columns = np.unique(slab.references, return_inverse=True)
    matrix = np.zeros((len(weights), len(used)))
    np.put_along_axis(matrix, columns.reshape(slab.references.shape), real, 1)
    sources, out = decoded.reshape(len(decoded), -1), np.empty_like(decoded[: len(weights)])
    for part in strips(sources.shape[1], len(used) + len(weights), 1 << 17):
        sums = matrix @ sources[used, part].astype(np.float64)
        out.reshape(len(out), -1)[:, part] = np.rint(sums, out=sums)
    return out


def guide_from(totals: Numbers, count: int) -> Numbers:
    """How hard each place has been, from the (height, width) sums of `count` planes' magnitudes."""
    if 0 < count < _SMOOTH_GUIDE_UNDER:
        padded = np.pad(totals, 1, "edge")
        across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        totals = across[:-2] + across[1:-1] + across[2:]
    return np.asarray(totals * np.float32(totals.size / (totals.sum(dtype=np.float64) + 1)))
