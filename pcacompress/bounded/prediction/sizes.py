"""Record how large the symbols have been, in running means that serve as context features."""

from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.workspace import (
    ABOVE,
    COUNT,
    FAR,
    GUIDE,
    LEVEL,
    MARGIN,
    NEAR,
    OWN_SUM,
    PLANE_SUM,
    RECENT,
    RECENT_SUM,
    SIZES,
    SIZES_OF_3,
    SMOOTH,
    SMOOTH_SUM,
    SUMS,
    SYMBOLS,
    Workspace,
    row_start,
)
from pcacompress.system.compiler import inlined
from pcacompress.system.lanes import (
    LANES,
    Lanes,
    broadcast,
    load,
    neighbour_sums,
    store,
    total,
    where,
)

_FLOOR = 2.0**-20
"""Added to every size, so that no running mean decays into the slow denormal numbers."""
_NEAR_ROWS, _FAR_ROWS, _GUIDE_PLANES = 2, 6, 12
"""Each running mean forgets at a rate of one in this many rows or planes."""
_REMEMBERED, _CARRIED_OVER = 512, 8
"""The recent sums give the past the weight of at most this many samples, and the plane before of
this many."""


@inlined
def record_row(work: Workspace, y: int, is_first: bool, is_last: bool) -> None:
    """Update the features with a row's symbols. Masked symbols, and those outside the row, count as
    being of the usual size."""
    planes, lines, width, row = work.planes, work.lines, work.width, row_start(work, 0, y)
    usual = load(lines, (LEVEL, MARGIN))
    own_sum = recent_sum = smooth_sum = broadcast(0, lines)
    size, after = usual, _sizes_at(work, 0, usual)
    for x in range(0, width, LANES):
        column, before, size = MARGIN + x, size, after
        after = _sizes_at(work, x + LANES, usual) if x + LANES < width else usual
        pairs = neighbour_sums(before, size, after)
        three = size + pairs[0]
        five = three + pairs[1]
        nine = five + pairs[2] + pairs[3]
        store(lines, (ABOVE, column), (three + size) * 0.25)
        _approach(lines, (NEAR, column), five * 0.2, 1 / min(y + 1, _NEAR_ROWS))
        _approach(lines, (FAR, column), nine * (1 / 9), 1 / min(y + 1, _FAR_ROWS))
        own_sum += where(width - x, size, 0)
        if not is_last:
            store(planes, row + SIZES * work.size + x, size)
            store(planes, row + SIZES_OF_3 * work.size + x, three)
        if not is_first:
            recent_sum += where(width - x, load(planes, row + RECENT * work.size + x), 0)
            smooth_sum += where(width - x, load(planes, row + SMOOTH * work.size + x), 0)
    sums, row_sum = work.learnt, total(own_sum)
    kept = min((_REMEMBERED if y else _CARRIED_OVER) / sums[SUMS, COUNT], 1)
    sums[SUMS, PLANE_SUM] += row_sum
    sums[SUMS, COUNT] = sums[SUMS, COUNT] * kept + width
    sums[SUMS, OWN_SUM] = sums[SUMS, OWN_SUM] * kept + row_sum
    sums[SUMS, RECENT_SUM] = sums[SUMS, RECENT_SUM] * kept + total(recent_sum)
    sums[SUMS, SMOOTH_SUM] = sums[SUMS, SMOOTH_SUM] * kept + total(smooth_sum)


@inlined
def record_plane(work: Workspace, earlier: int) -> None:
    """Record, for the next plane, where this plane's symbols were large compared with their
    mean."""
    planes, sums = work.planes, work.learnt
    mean = sums[SUMS, PLANE_SUM] / (work.height * work.width)
    scale, rate = 1 / (mean + 0.125), 1 / min(earlier + 1, _GUIDE_PLANES)
    for y in range(work.height):
        up = row_start(work, SIZES_OF_3, max(y - 1, 0))
        down = row_start(work, SIZES_OF_3, min(y + 1, work.height - 1))
        for x in range(0, work.width, LANES):
            at = row_start(work, 0, y) + x
            recent = load(planes, up + x) + load(planes, at + SIZES_OF_3 * work.size)
            recent = (recent + load(planes, down + x)) * (scale / 9)
            size = load(planes, at + SIZES * work.size) * scale
            store(planes, at + RECENT * work.size, recent)
            _approach(planes, at + SMOOTH * work.size, recent, rate)
            _approach(planes, at + GUIDE * work.size, size, rate)
    own_sum = mean * sums[SUMS, COUNT]
    sums[SUMS, OWN_SUM], sums[SUMS, RECENT_SUM], sums[SUMS, PLANE_SUM] = own_sum, own_sum * scale, 0
    sums[SUMS, SMOOTH_SUM] = sums[SUMS, SMOOTH_SUM] * (1 - rate) + own_sum * scale * rate


@inlined
def _sizes_at(work: Workspace, x: int, usual: Lanes) -> Lanes:
    size = abs(load(work.lines, (SYMBOLS, MARGIN + x))) + _FLOOR
    return where(load(work.contexts, x), size, usual)


@inlined
def _approach(array: Numbers, index: int | tuple[int, int], values: Lanes, rate: float) -> None:
    """One step of a running mean."""
    store(array, index, load(array, index) * (1 - rate) + values * rate)
