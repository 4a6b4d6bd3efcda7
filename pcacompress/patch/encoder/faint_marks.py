"""Faint marks, such as pale text: finding them, and the step deltas that keep them readable.

Squared error and SSIMULACRA 2 both count the loss of a faint word as slight, but a reader does not.
So wherever marks stand out from a plain ground, the step is held to a share of their contrast.

Ink lies on one side of its ground. Under dark ink the brightest value in each 8x8 square is the
ground's, and under light ink the darkest. The ground's *roughness* is how much that value changes
from square to square. Noise and texture are rough on both sides, so they do not pass for marks.
Contrast and roughness are in octaves: the log2 of 255ths of the whole range.
"""

from functools import reduce

import numpy as np

from pcacompress.patch.encoder.cells import Cells, edged, halved, pooled, smoothed
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, CELL, Floats
from pcacompress.patch.transform.steps import DELTAS_PER_OCTAVE, SHARE_UNIT
from pcacompress.system.threads import map_threads

# These come from a search for the fewest missed words in made pages and screens, at the least cost
# to the training photos and to blank noise.
THRESHOLD, ROUGHNESS_POWER = 3.2, 1.24
"""A mark stands out once its contrast is THRESHOLD + ROUGHNESS_POWER * the ground's roughness."""
NEAR_SHARE, NEAR_DOUBT = 0.2, 0.8
"""Roughness is mostly a wide average, which is steadier. Beside a photo that would be too high, so
the near average takes over where it is lower by NEAR_DOUBT."""
COMPANY, FULL_COMPANY = 0.6, 0.6
"""Words come in groups: the threshold falls by up to COMPANY, which it reaches where FULL_COMPANY
of the blocks around have faint marks."""
COLOUR_MARGIN = 0.8
"""Colour alone must stand out by this much more."""
ROW_MARGIN = 0.5
"""So must marks in a single row of squares, which may be a mere edge."""
COLOUR_OUTWEIGHS = 4
"""Where colour has this many times the contrast of lightness, the mark is read by its colour."""
FADE = 8
"""Below the threshold, a mark's step grows by this many octaves for each octave that it lacks."""
FAINTEST, FAINT = 2, 32
"""In 255ths. Less contrast than the first may be rounding, and more than the second is safe."""
ROUNDING = 0.25
"""The roughness of a flat ground, in 255ths."""
STEPS_IN_A_MARK = {True: (7, 4, 4), False: (4, 4, 4)}
"""By whether the model is perceptual, and by plane. A perceptual model's step is that of its
lowest frequencies, and the strokes of small print get about twice that."""

_SQUARES = BLOCK // CELL // 2
_NONE = np.float32(1e4)


def delta_limits(cells: Cells, step: float, model: Model) -> Floats:
    """(block rows, block columns) the largest step deltas that keep the faint marks, unrounded.

    `step` is the picture's, in 255ths of the whole range.
    """
    shares = model.floats("delta_shares", SHARE_UNIT) if model.perceptual else np.ones(3)
    planes = range(len(cells.highs))
    spans = map_threads(
        lambda at: _around(cells.highs[at], np.maximum) - _around(cells.lows[at], np.minimum),
        planes,
    )
    outweighing = reduce(np.maximum, spans) / COLOUR_OUTWEIGHS

    def limits(plane: int) -> Floats:
        highs, lows = cells.highs[plane], cells.lows[plane]
        strongest = reduce(np.maximum, spans[: plane + 1], outweighing)
        threshold = _threshold(highs, lows) + (COLOUR_MARGIN if plane else 0)
        contrasts = _faintest_marks(_contrasts(highs - lows, spans[plane], strongest), threshold)
        octaves = contrasts - np.log2(step * STEPS_IN_A_MARK[model.perceptual][plane])
        return np.asarray(DELTAS_PER_OCTAVE * octaves / shares[plane], np.float32)

    return np.asarray(np.min(map_threads(limits, planes), 0))


def easing(octaves_finer: float) -> float:
    """What to add to the limits, at a step that is so much finer than the one they were found for.

    At a higher quality, faint marks need less help. At a lower one, a small file counts for more.
    """
    return DELTAS_PER_OCTAVE * max(octaves_finer / 2, -octaves_finer)


def _around(grid: Floats, extreme: np.ufunc) -> Floats:
    """The extreme of each 3x3."""
    grid = edged(grid)
    grid = extreme(extreme(grid[:-2], grid[2:]), grid[1:-1])
    return np.asarray(extreme(extreme(grid[:, :-2], grid[:, 2:]), grid[:, 1:-1]))


def _contrasts(own: Floats, spans: Floats, strongest: Floats) -> Floats:
    """For each square, that of its faintest mark, from the range inside each cell and around it.

    A cell that holds little of the `strongest` range around it, in this plane or another,
    has only the fringe or the tint of a stronger mark.
    """
    is_fringe = (2 * own <= strongest) | (own < FAINTEST)
    marks = np.asarray(spans + _NONE * is_fringe, np.float32)
    return np.asarray(np.log2(halved(marks, np.minimum)))


def _threshold(highs: Floats, lows: Floats) -> Floats:
    """For each square, the contrast at which dark or light marks stand out."""
    roughness = np.minimum(
        _roughness(halved(highs, np.maximum)), _roughness(halved(lows, np.minimum))
    )
    return np.asarray(THRESHOLD + ROUGHNESS_POWER * roughness)


def _roughness(ground: Floats) -> Floats:
    """It is averaged in octaves, so that a few edges in the ground count for little."""
    down, across = ground[1:, :-1] - ground[:-1, :-1], ground[:-1, 1:] - ground[:-1, :-1]
    both = np.log2((np.abs(down) + ROUNDING) * (np.abs(across) + ROUNDING))
    own = edged(np.asarray(both / 2, np.float32))[1:, 1:]
    near, wide = smoothed(own, 2), _for_squares(smoothed(pooled(own, _SQUARES), 6))
    return np.asarray(NEAR_SHARE * near + (1 - NEAR_SHARE) * np.minimum(wide, near + NEAR_DOUBT))


def _faintest_marks(contrasts: Floats, threshold: Floats) -> Floats:
    """For each block, the contrast that its step must keep."""
    lacking = threshold - contrasts
    unmarked = np.maximum(lacking, contrasts - np.float32(np.log2(FAINT)))
    is_marked = _block_minima(_in_corners(unmarked)) < 0
    company = np.minimum(smoothed(is_marked.astype(np.float32), 6) / FULL_COMPANY, 1)
    lacking -= COMPANY * _for_squares(company)
    corners = _in_corners(contrasts + FADE * np.maximum(lacking, 0))
    rows = _in_rows(contrasts + FADE * np.maximum(lacking + ROW_MARGIN, 0))
    return _block_minima(np.minimum(corners, rows))


def _in_corners(squares: Floats) -> Floats:
    """Keep low values only where three squares in an L have them.

    Letters reach both ways, as specks and straight edges do not.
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
    return blocks.repeat(_SQUARES, 1).repeat(_SQUARES, 0)
