"""Find faint strokes, such as pale text, and limit the step there so that they stay readable.

Squared error and SSIMULACRA 2 both count the loss of a faint word as slight, but a reader does not.
So wherever strokes stand out from a plain background, the step is held to a share of their
contrast.

The picture is examined in 8x8 *squares*. Under dark ink, the brightest value in a square is the
background's, and under light ink the darkest is. The background's *roughness* is how much that
value changes from square to square. In noise and texture both values are rough, so those are not
taken for strokes. Contrast and roughness are in octaves: the log2 of 255ths of the whole range.
"""

from functools import reduce

import numpy as np

from pcacompress.patch.encoder.cells import Cells, edged, halved, pooled, smoothed
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, CELL, Floats
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE, SHARE_UNIT
from pcacompress.system.threads import map_threads

# These constants come from a search for the fewest missed words in generated pages and screens, at
# the least cost in bytes on the training photos and on blank noise.
THRESHOLD, ROUGHNESS_POWER = 3.2, 1.24
"""A stroke stands out once its contrast is THRESHOLD + ROUGHNESS_POWER * the roughness."""
NEAR_SHARE, NEAR_MARGIN = 0.2, 0.8
"""Roughness is NEAR_SHARE of a narrow average, and the rest a wide one, which is steadier. Beside a
photo the wide average would be too high, so it may exceed the narrow one by at most NEAR_MARGIN."""
GROUP_BONUS, FULL_GROUP = 0.6, 0.6
"""Words come in groups, so the threshold falls near other faint strokes. It falls by the whole of
GROUP_BONUS where a share FULL_GROUP of the blocks around have them."""
COLOUR_MARGIN = 0.8
"""A stroke that differs only in colour must stand out by this much more."""
ROW_MARGIN = 0.5
"""Strokes in a single row of squares, which may be just an edge,
must stand out by this much more."""
COLOUR_OUTWEIGHS = 4
"""Where colour has this many times the contrast of lightness, a stroke is read by its colour."""
FADE = 8
"""Below the threshold, the limit on the step rises this many octaves for each octave of contrast
that a stroke lacks."""
FAINTEST, FAINT = 2, 32
"""In 255ths. A contrast below FAINTEST may be mere rounding, and one above FAINT needs no help."""
ROUNDING = 0.25
"""The roughness of a flat background, in 255ths."""
STEPS_IN_A_STROKE = {True: (7, 4, 4), False: (4, 4, 4)}
"""How many steps a stroke's contrast must span, by whether the model is perceptual and by plane. A
perceptual model's step is that of its lowest frequencies, and small print gets about twice that."""

_SQUARES = BLOCK // CELL // 2
"""The number of squares along the side of a block."""
_NONE = np.float32(1e4)
"""A contrast so high that it stands for no stroke."""


def delta_limits(cells: Cells, step: float, model: Model) -> Floats:
    """(block rows, block columns) the largest step deltas that keep the faint strokes, unrounded.

    `step` is the picture's, in 255ths of the whole range.
    """
    shares = model.floats("delta_shares", SHARE_UNIT) if model.perceptual else np.ones(3)
    planes = range(len(cells.highs))
    spans = map_threads(
        lambda index: (
            _around(cells.highs[index], np.maximum) - _around(cells.lows[index], np.minimum)
        ),
        planes,
    )
    outweighing = reduce(np.maximum, spans) / COLOUR_OUTWEIGHS

    def limits(plane: int) -> Floats:
        highs = cells.highs[plane]
        lows = cells.lows[plane]
        strongest = reduce(np.maximum, spans[: plane + 1], outweighing)
        threshold = _threshold(highs, lows) + (COLOUR_MARGIN if plane else 0)
        contrasts = _faintest_strokes(_contrasts(highs - lows, spans[plane], strongest), threshold)
        octaves = contrasts - np.log2(step * STEPS_IN_A_STROKE[model.perceptual][plane])
        return np.asarray(DELTAS_PER_OCTAVE * octaves / shares[plane], np.float32)

    return np.asarray(np.min(map_threads(limits, planes), 0))


def easing(octaves_finer: float) -> float:
    """What to add to the limits when the step is finer than the one that they were found for.

    The limits rise either way. At a higher quality faint strokes need less help, and at a lower
    one, where `octaves_finer` is negative, a small file matters more.
    """
    return DELTAS_PER_OCTAVE * max(octaves_finer / 2, -octaves_finer)


def _around(grid: Floats, extreme: np.ufunc) -> Floats:
    """The minimum or the maximum of each 3x3."""
    grid = edged(grid)
    grid = extreme(extreme(grid[:-2], grid[2:]), grid[1:-1])
    return np.asarray(extreme(extreme(grid[:, :-2], grid[:, 2:]), grid[:, 1:-1]))


def _contrasts(cell_ranges: Floats, spans: Floats, strongest: Floats) -> Floats:
    """The contrast of each square's faintest stroke.

    `cell_ranges` is the range of values inside each cell, and `spans` the range in the 3x3 cells
    around it. `strongest` is the largest such span in this plane or another. A cell whose range is
    at most half of that holds only the fringe or the tint of a stronger stroke, and is ignored.
    """
    is_fringe = (2 * cell_ranges <= strongest) | (cell_ranges < FAINTEST)
    strokes = np.asarray(spans + _NONE * is_fringe, np.float32)
    return np.asarray(np.log2(halved(strokes, np.minimum)))


def _threshold(highs: Floats, lows: Floats) -> Floats:
    """For each square, the contrast at which dark or light strokes stand out."""
    roughness = np.minimum(
        _roughness(halved(highs, np.maximum)), _roughness(halved(lows, np.minimum))
    )
    return np.asarray(THRESHOLD + ROUGHNESS_POWER * roughness)


def _roughness(background: Floats) -> Floats:
    """Each square's roughness. It is averaged in octaves, so that a few edges count for little."""
    down = background[1:, :-1] - background[:-1, :-1]
    across = background[:-1, 1:] - background[:-1, :-1]
    both = np.log2((np.abs(down) + ROUNDING) * (np.abs(across) + ROUNDING))
    per_square = edged(np.asarray(both / 2, np.float32))[1:, 1:]
    near, wide = smoothed(per_square, 2), _for_squares(smoothed(pooled(per_square, _SQUARES), 6))
    return np.asarray(NEAR_SHARE * near + (1 - NEAR_SHARE) * np.minimum(wide, near + NEAR_MARGIN))


def _faintest_strokes(contrasts: Floats, threshold: Floats) -> Floats:
    """For each block, the contrast that its step must preserve."""
    lacking = threshold - contrasts
    shortfall = np.maximum(lacking, contrasts - np.float32(np.log2(FAINT)))
    has_strokes = _block_minima(_in_corners(shortfall)) < 0
    in_group = np.minimum(smoothed(has_strokes.astype(np.float32), 6) / FULL_GROUP, 1)
    lacking -= GROUP_BONUS * _for_squares(in_group)
    corners = _in_corners(contrasts + FADE * np.maximum(lacking, 0))
    rows = _in_rows(contrasts + FADE * np.maximum(lacking + ROW_MARGIN, 0))
    return _block_minima(np.minimum(corners, rows))


def _in_corners(squares: Floats) -> Floats:
    """Keep low values only where three squares that form an L all have them.

    Letters extend both across and down, whereas specks and straight edges do not.
    """
    padded = edged(squares)
    upright = np.minimum(padded[:-2, 1:-1], padded[2:, 1:-1])
    level = np.minimum(padded[1:-1, :-2], padded[1:-1, 2:])
    corners = np.maximum(squares, np.maximum(upright, level))
    return np.maximum(squares, _around(corners, np.minimum))


def _in_rows(squares: Floats) -> Floats:
    """Keep low values only where three squares side by side have them."""
    for extreme in (np.maximum, np.minimum):
        padded = edged(squares)[1:-1]
        squares = extreme(extreme(padded[:, :-2], padded[:, 2:]), squares)
    return squares


def _block_minima(squares: Floats) -> Floats:
    return halved(halved(squares, np.minimum), np.minimum)


def _for_squares(blocks: Floats) -> Floats:
    """Repeat each block's value for all its squares."""
    return blocks.repeat(_SQUARES, 1).repeat(_SQUARES, 0)
