"""The order of a block's planes, and how each is predicted from those before it.

The planes are the principal components, if there are any, and then the bands. They go in *stages*:
a band leans on all the components and on the nearest bands of earlier stages. A stage is cut into
*slabs*, which can be coded side by side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.bounded.prediction.pyramid import Planes
from pcacompress.system.threads import map_threads, strips

Indices = NDArray[np.intp]

COMPONENT_STEP = 7
SLAB_SAMPLES = 1 << 20
LARGEST_GUIDE = 4095
_SMOOTH_GUIDE_UNDER = 8


@dataclass(frozen=True)
class Slab:
    """Planes that are coded together. Components are numbered first, then bands."""

    number: int
    planes: Indices
    references: Indices
    """(planes, n) the earlier planes that each is predicted from."""


@dataclass(frozen=True)
class Plan:
    """With a `depth` of d, the first stage of bands is every 2^d-th, and each later one halves
    the gaps. A band leans on up to `reach` others."""

    components: int = 0
    depth: int = 0
    reach: int = 0

    def stages(self, shape: tuple[int, ...]) -> list[list[Slab]]:
        """For (bands, height, width)."""
        count, height, width = shape
        components, bands = np.arange(self.components), self.components + np.arange(count)
        found = [(components, np.zeros((self.components, 0), np.intp))] if self.components else []
        for depth in range(self.depth, -1, -1):
            own = bands[:: 1 << depth]
            own, done = (own, own[:0]) if depth == self.depth else (own[1::2], own[::2])
            nearest = np.abs(own[:, None] - done).argsort(1, kind="stable")[:, : self.reach]
            found.append((own, np.hstack([np.tile(components, (len(own), 1)), done[nearest]])))
        stages: list[list[Slab]] = []
        for own, references in found:
            if len(own):
                first, pieces = sum(map(len, stages)), -(-len(own) * height * width // SLAB_SAMPLES)
                parts = np.array_split(np.arange(len(own)), min(pieces, len(own)))
                stages.append([Slab(n, own[p], references[p]) for n, p in enumerate(parts, first)])
        return stages


def plane_steps(plan: Plan, steps: Numbers, wide: bool) -> Numbers:
    """(planes, 1, 1) from the bands' steps, in the float type to work in."""
    every = np.r_[[COMPONENT_STEP] * plan.components, steps]
    return np.asarray(every, np.float64 if wide else np.float32).reshape(-1, 1, 1)


def mixed(weights: Numbers, references: Indices, decoded: Numbers) -> Numbers:
    """(planes, height, width) the weighted sums of decoded planes, rounded.

    The weights are whole numbers times powers of two, small enough for every sum to be exact in
    float64. The order in which BLAS adds then makes no difference.
    """
    used, columns = np.unique(references, return_inverse=True)
    matrix = np.zeros((len(weights), len(used)))
    np.put_along_axis(matrix, columns.reshape(references.shape), weights, 1)
    sources, out = decoded.reshape(len(decoded), -1), np.empty_like(decoded[: len(weights)])
    for part in strips(sources.shape[1], len(used) + len(weights), 1 << 17):
        sums = matrix @ sources[used, part].astype(np.float64)
        out.reshape(len(out), -1)[:, part] = np.rint(sums, out=sums)
    return out


def run_stages(
    stages: list[list[Slab]], code: Callable[[Slab, Numbers | None, bool], Planes]
) -> None:
    """Call `code` with each slab, the guide, and whether its errors are needed."""
    totals: Numbers | None = None
    count = 0

    def errors_of(guide: Numbers | None, wanted: bool, slab: Slab) -> Numbers | None:
        with np.errstate(all="ignore"):  # only damaged data overflows, and its checksum fails
            errors = code(slab, guide, wanted).errors
        return None if errors is None else errors.clip(0, LARGEST_GUIDE, out=errors).sum(0)

    for stage in stages:
        guide = None if totals is None else _guide(totals, count)
        for errors in map_threads(partial(errors_of, guide, stage is not stages[-1]), stage):
            totals = errors if totals is None or errors is None else totals + errors
        count += sum(len(slab.planes) for slab in stage)


def _guide(totals: Numbers, count: int) -> Numbers:
    """From the (height, width) sums of `count` planes' magnitudes, which are whole numbers."""
    if count < _SMOOTH_GUIDE_UNDER:
        padded = np.pad(totals, 1, "edge")
        across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        totals = across[:-2] + across[1:-1] + across[2:]
    return np.asarray(totals * np.float32(totals.size / (totals.sum(dtype=np.float64) + 1)))
