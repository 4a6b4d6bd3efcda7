"""Make the parts of a perceptual model that are not learnt: its colours and its frequency steps.

The constants come from a search, on the training pictures, for the smallest files at equal
SSIMULACRA 2 and Butteraugli.
"""

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.models.model import FINE_UNIT
from pcacompress.patch.shapes import SIZES
from pcacompress.patch.transform import lapping
from pcacompress.patch.transform.steps import SHARE_UNIT
from pcacompress.training.fixed_point import Arrays, fixed

RED_GREEN, BLUE_YELLOW = 2.45, 0.58
"""The weight of each difference between cones, relative to a difference in lightness."""
FLARE = 0.05
"""The compressed cone response to black."""
COLOUR_MASKING = 0.46
"""The share of a block's step delta that applies to its colour planes."""
FALLS = (((0.28, 0.274), (0.6, 0.465)), ((0.24, 0.23),), ((0.26, 0.41),))
"""How sensitivity falls with frequency, as (knee, power) pairs for each plane. Each pair divides it
by (1 + (f / knee)^2)^power, where f is 1 at the Nyquist frequency."""
OBLIQUE = 0.8
"""Diagonal patterns are harder to see, as if f^2 were u^2 + v^2 + OBLIQUE u v."""
PATCH_STEPS = {32: 1.0, 16: 0.98, 8: 0.96, 4: 1.0}
"""A factor on all the steps of each patch size."""
DETAIL_STEPS = (1.0, 1.0, 0.82, 0.85, 0.85)
"""The steps of the details of each size."""
COLOUR_DETAILS = 0.8
"""A factor on those for the colour planes."""
TILT_KNEE = 0.25
"""At this frequency, a tilt changes the step half as much as it does at the highest frequencies."""
PLANE_TILTS = (0, 0.5, 0.1)
"""How many octaves a full tilt adds to all the steps of each plane."""

_SPAN = 128
"""The length of the Fourier transform that finds each cosine's power spectrum."""


def tables() -> Arrays:
    planes = [
        [0.5, 0.5, 0],
        RED_GREEN * np.array([1, -1, 0]),
        BLUE_YELLOW * np.array([-0.5, -0.5, 1]),
    ]
    floats = {
        "opponents": np.linalg.inv(np.array(planes)),
        "flare": np.array(FLARE),
        "steps_details": np.outer([1, COLOUR_DETAILS, COLOUR_DETAILS], DETAIL_STEPS),
        "tilts_planes": np.array(PLANE_TILTS),
        **{f"tilts_{size}": _tilts(size) for size in SIZES},
        **{f"steps_{size}": PATCH_STEPS[size] * _frequency_steps(size) for size in SIZES},
    }
    shares = fixed(np.array([1, COLOUR_MASKING, COLOUR_MASKING]), SHARE_UNIT)
    return {"delta_shares": shares} | {k: fixed(v, FINE_UNIT, np.int32) for k, v in floats.items()}


def _tilts(size: int) -> NDArray[np.float64]:
    """(size^2,) how many octaves a full tilt adds to the step of each cosine coordinate."""
    squared = np.square(np.divmod(np.arange(size * size), size)).sum(0) / size**2
    return np.asarray(squared / (squared + TILT_KNEE**2))


def _frequency_steps(size: int) -> NDArray[np.float64]:
    """(planes, size^2) steps at which an error shows equally in each cosine coordinate."""
    line, power = np.linspace(0, 1, _SPAN // 2 + 1), _power_spectra(size)
    squared = line[:, None] ** 2 + line**2 + OBLIQUE * np.outer(line, line)
    seen = (np.prod([(1 + squared / knee**2) ** (-2 * by) for knee, by in own], 0) for own in FALLS)
    return np.array([(power @ weights @ power.T).ravel() ** -0.5 for weights in seen])


def _power_spectra(size: int) -> NDArray[np.float64]:
    """(size, frequencies) each cosine's power spectrum after unlapping, which spreads it out."""
    shapes, unlap = np.zeros((size, _SPAN)), lapping.edge_filter(size, True)
    start, reach = _SPAN // 4, len(unlap) // 2
    shapes[:, start : start + size] = lapping.cosines(size)
    for edge in (start, start + size):
        shapes[:, edge - reach : edge + reach] = shapes[:, edge - reach : edge + reach] @ unlap.T
    power = np.square(np.abs(np.fft.rfft(shapes))) / _SPAN
    power[:, 1:-1] *= 2
    return np.asarray(power)
