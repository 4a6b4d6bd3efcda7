"""Predict the value of each sample in a row, from the planes before and from the rows above."""

import numpy as np

from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.model import (
    ACTIVE,
    ACTIVE_BIAS,
    BASE,
    BIAS,
    KNEE,
    LEFT_TAPS,
    MEAN_PLANES,
    NEAR_TAPS,
    OWN,
    REACH_OF_TAPS,
    TAP_COUNT,
    TAPS,
    TOP,
)
from pcacompress.bounded.prediction.workspace import (
    ACTIVITY,
    BASES,
    BRIGHTNESS,
    LEFT_WEIGHTS,
    MARGIN,
    MEAN,
    PARTIAL,
    TARGETS,
    Workspace,
    row_start,
)
from pcacompress.system.compiler import inlined
from pcacompress.system.instructions import prefetch
from pcacompress.system.lanes import (
    LANES,
    Lanes,
    broadcast,
    load,
    maximum,
    minimum,
    rint,
    store,
    where,
)

_AHEAD = 2048
"""How many samples ahead to prefetch. The processor does not foresee these reads by itself."""


@inlined
def mix_bases(
    work: Workspace, numbers: Numbers, start: int, weights: Numbers, earlier: int, largest: float
) -> None:
    """Compute the base of the plane at `start`, which has this many `earlier` planes in its
    chain."""
    planes, width, area = work.planes, work.width, work.height * work.width
    count = 0
    for back in range(1, min(len(weights), earlier + 1)):
        if weights[back]:
            work.offsets[count], work.weights[0, count] = start - back * area, weights[back]
            count += 1
    for y in range(work.height):
        row, means = row_start(work, BASES, y), row_start(work, MEAN, y)
        for x in range(0, width, LANES):
            base = load(planes, means + x) * weights[0]
            for other in range(count):
                base += load(numbers, work.offsets[other] + y * width + x) * work.weights[0, other]
            base = minimum(maximum(rint(base), -largest), largest)
            store(planes, row + x, where(width - x, base, 0))
        _fill_margins(work, row, y)


@inlined
def _fill_margins(work: Workspace, row: int, y: int) -> None:
    """Repeat the ends of a finished row, and the whole row if it is the first or the last."""
    planes, width = work.planes, work.width
    first, last = planes[np.uint64(row)], planes[np.uint64(row + width - 1)]
    for distance in range(REACH_OF_TAPS):
        planes[np.uint64(row - 1 - distance)], planes[np.uint64(row + width + distance)] = (
            first,
            last,
        )
    for other in range(
        -REACH_OF_TAPS if y == 0 else 1, REACH_OF_TAPS if y == work.height - 1 else 0
    ):
        for x in range(-REACH_OF_TAPS, width + REACH_OF_TAPS, LANES):
            at = row + other * work.pitch + x
            store(
                planes,
                at,
                where(width + REACH_OF_TAPS - x, load(planes, row + x), load(planes, at)),
            )


@inlined
def has_left_taps(stencil: Numbers) -> bool:
    """Whether the stencil reads the sample's own row, so that each sample must wait for those
    before it. In the top row, its weight at TOP does so too."""
    has_any = False
    for tap in range(LEFT_TAPS):
        has_any |= (stencil[tap] != 0) | (stencil[ACTIVE + tap] != 0)
    return bool(has_any)


@inlined
def start_plane(work: Workspace, stencil: Numbers, present: int, is_first: bool) -> tuple[int, int]:
    """Clear the rows above the plane, and list the taps that have a weight, except for the left
    ones.

    `present` is the workspace's plane for these residuals. Return the number of near taps, and of
    all taps.
    """
    for at in range(0, row_start(work, 0, 0), LANES):
        store(work.planes, present * work.size + at, 0)
    near = count = 0
    for tap in range(LEFT_TAPS, TAP_COUNT):
        source, active = TAPS[tap, 0], stencil[ACTIVE + min(tap, NEAR_TAPS - 1)]
        has_weight = stencil[tap] != 0 or (tap < NEAR_TAPS and active != 0)
        if has_weight and (source == OWN or not is_first):
            plane = present if source == OWN else BASES if source == BASE else 1 - present
            work.offsets[count] = plane * work.size + TAPS[tap, 1] * work.pitch + TAPS[tap, 2]
            work.weights[0, count], work.weights[1, count] = stencil[tap], active
            count += 1
            near += int(tap < NEAR_TAPS)
    return near, count


@inlined
def activity_below(residuals: Numbers, up: int, pitch: int) -> Lanes:
    """The *activity* for the lanes below those at `up`: how uneven the residuals above them are."""
    above = load(residuals, up)
    across = abs(above - load(residuals, up - 1)) + abs(above - load(residuals, up + 1))
    return across + abs(above - load(residuals, up - pitch))


@inlined
def predict_row(
    work: Workspace,
    y: int,
    present: int,
    has_base: bool,
    stencil: Numbers,
    taps: tuple[int, int],
    step: float,
    is_serial: bool,
) -> None:
    """Sum all but the left taps into the line PARTIAL, and for a serial row, work out the left
    taps' weights for each sample."""
    planes, lines, pitch, row = work.planes, work.lines, work.pitch, row_start(work, 0, y)
    # Read once, here: the compiler cannot know that the stores below leave the stencil alone.
    left = stencil[0] if y else stencil[TOP], stencil[1], stencil[2]
    left_active = stencil[ACTIVE], stencil[ACTIVE + 1], stencil[ACTIVE + 2]
    bias, active_bias, knee = stencil[BIAS] * step, stencil[ACTIVE_BIAS] * step, stencil[KNEE]
    for x in range(0, work.width, LANES):
        up, column = row + present * work.size - pitch + x, MARGIN + x
        above = load(planes, up)
        brightness = above + load(planes, row + BASES * work.size + x) if has_base else above
        activity = activity_below(planes, up, pitch) * (1 / step)
        store(lines, (ACTIVITY, column), activity)
        store(lines, (BRIGHTNESS, column), maximum(brightness, 0) * (1 / step))
        fixed = broadcast(bias, planes)
        active = broadcast(active_bias, planes)
        for tap in range(taps[0]):
            neighbour = load(planes, row + x + work.offsets[tap])
            fixed += neighbour * work.weights[0, tap]
            active += neighbour * work.weights[1, tap]
        for tap in range(max(taps[0], 0), taps[1]):
            fixed += load(planes, row + x + work.offsets[tap]) * work.weights[0, tap]
        share = activity / (activity + knee)
        store(lines, (PARTIAL, column), fixed + active * share)
        if is_serial:
            for tap in range(LEFT_TAPS):
                store(lines, (LEFT_WEIGHTS + tap, column), share * left_active[tap] + left[tap])


@inlined
def hold_masked(work: Workspace, y: int, present: int, mask: Numbers, start: int) -> None:
    """Predict masked samples as the mean of their left and upper neighbours. No symbol corrects
    them, so a stencil could diverge."""
    lines, up = work.lines, row_start(work, present, y - 1)
    for x in range(0, work.width, LANES):
        masked, half = load(mask, start + x), load(work.planes, up + x) * 0.5
        store(lines, (PARTIAL, MARGIN + x), where(masked, half, load(lines, (PARTIAL, MARGIN + x))))
        for tap in range(LEFT_TAPS):
            at = LEFT_WEIGHTS + tap, MARGIN + x
            store(lines, at, where(masked, 0.0 if tap else 0.5, load(lines, at)))


@inlined
def dither_row(work: Workspace, start: int, step: float) -> None:
    """Add whole numbers that are spread evenly over the step, from a hash of each place."""
    for x in range(work.width):
        bits = (start + x) * 0x1E3779B1 & 0xFFFFFFFF
        bits = (bits ^ bits >> 15) * 0x05EBCA6B & 0xFFFFFFFF
        bits = (bits ^ bits >> 13) * 0x42B2AE35 & 0xFFFFFFFF
        work.lines[PARTIAL, MARGIN + x] += np.floor((bits >> 8) * 2.0**-24 * step) - (step - 1) / 2


@inlined
def load_targets(work: Workspace, y: int, has_base: bool, numbers: Numbers, start: int) -> None:
    """Put the true residuals of the row at `start` in the line TARGETS. Only the encoder has
    them."""
    for x in range(0, work.width, LANES):
        targets = load(numbers, start + x)
        if has_base:
            targets -= load(work.planes, row_start(work, BASES, y) + x)
        store(work.lines, (TARGETS, MARGIN + x), targets)


@inlined
def keep_row(
    work: Workspace, y: int, present: int, earlier: int, is_last: bool, numbers: Numbers, start: int
) -> None:
    """Store a decoded row of residuals: as numbers at `start`, and in the planes that later taps
    read."""
    planes, width, row = work.planes, work.width, row_start(work, present, y)
    for x in range(0, width, LANES):
        prefetch(numbers, start + x + _AHEAD)
        values = where(width - x, load(work.lines, (PARTIAL, MARGIN + x)), 0)
        store(planes, row + x, values)
        if earlier:
            values += load(planes, row_start(work, BASES, y) + x)
        store(numbers, start + x, where(width - x, values, load(numbers, start + x)))
        if not is_last:
            at = row_start(work, MEAN, y) + x
            mean = load(planes, at) if earlier else values
            store(planes, at, mean + (values - mean) * (1 / min(earlier + 1, MEAN_PLANES)))
    _fill_margins(work, row, y)
