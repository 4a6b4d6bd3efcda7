"""Fit the encoder's few constants to the finished models.

They are those of the rate model, the quality offset and the screen content detector.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pcacompress.metrics.ssimulacra import ssimulacra2
from pcacompress.patch.bitstream.header import EXPONENT_UNIT
from pcacompress.patch.encoder.costs import RD_LAMBDA
from pcacompress.patch.encoder.header_choice import JumpShares, ScreenDetector
from pcacompress.patch.encoder.quality import offset_features
from pcacompress.patch.encoder.rate_model import EnergyHistogram, RateConstants
from pcacompress.patch.models.model import CONSTANT_UNIT, FINE_UNIT, Model
from pcacompress.patch.shapes import Floats
from pcacompress.system.threads import map_threads
from pcacompress.training.corpus import Crop
from pcacompress.training.fixed_point import Arrays, fixed

ROUGH_DETECTOR = ScreenDetector(0.5, 1, 0.5, 1)
"""A rule of thumb that sorts the training pictures before there are models to compare."""
ROUGH_RATE_MODEL = RateConstants(0.5, 0.25, 0.25, 0.25, 50)
"""Where the fit of the rate model starts."""

FAULT_PER_OCTAVE = 0.7
"""A crop's *fault* is log2(100 - SSIMULACRA 2). Halving the step lowers it by about this much."""

_RANDOM_GUESSES = 1500
"""How many sets of constants the random search tries."""
_RIDGE = 0.2
"""The ridge penalty in the quality offset's regression."""


def fit_rate_model(crops: list[Crop], model: Model) -> Arrays:
    """Fit the rate model to the crops' real sizes and errors,
    by least squares on their logarithms."""

    def measured(crop: Crop) -> tuple[EnergyHistogram, int, int, float]:
        sample = EnergyHistogram.of(crop.pixels, crop.layout, crop.stepless_header(model))
        return sample, crop.step_exponent, *crop.coded(model)

    # An exact crop has no PSNR to predict.
    found = [row for row in map_threads(measured, crops) if row[-1] > 0]

    def misfit(values: Sequence[float]) -> float:
        total = 0.0
        for sample, step_exponent, size, error in found:
            (log_bytes,), (psnr,) = sample.predict(
                np.array([step_exponent]), RateConstants(*values)
            )
            total += (log_bytes - np.log(size)) ** 2 + (psnr / 10 * np.log(10) + np.log(error)) ** 2
        return total

    return {"rate_model": _minimise(misfit, ROUGH_RATE_MODEL)}


def fit_quality_offset(crops: list[Crop], model: Model) -> Arrays:
    """Fit the regression that says how many octaves finer than usual a crop's step should be."""

    def measured(crop: Crop) -> tuple[float, float, Floats]:
        octaves = crop.step_exponent / EXPONENT_UNIT
        score = ssimulacra2(crop.pixels, crop.round_trip(model)[1])
        return octaves, score, offset_features(crop.masking(model), octaves)

    octaves, scores, features = map(np.array, zip(*map_threads(measured, crops), strict=True))
    # A crop that is too small to score gives NaN, and an exact one gives 100.
    faults = np.log2(100 - np.nan_to_num(scores, nan=80).clip(max=99))
    usual = np.linalg.lstsq(np.vander(octaves, 3), faults)[0]
    wanted = (faults - np.polyval(usual, octaves)) / FAULT_PER_OCTAVE
    weights = np.ones(len(crops))
    for _ in range(6):  # Reweighted, so that a few odd crops do not pull the rest off.
        weighted = features.T * weights
        fitted = np.linalg.solve(
            weighted @ features + _RIDGE * np.eye(len(weighted)), weighted @ wanted
        )
        weights = 1 / np.hypot(1, (features @ fitted - wanted) / 0.15)
    return {"look": fixed(fitted, FINE_UNIT, np.int32)}


def fit_detector(crops: list[Crop], photo: Model, screen: Model) -> Arrays:
    """Fit the detector's thresholds so that each crop goes to the model that costs it the least."""

    def loss_as_screen(crop: Crop) -> float:
        """The extra cost of the screen model, as a share of the file. Error is counted in bits."""
        sizes, errors = np.transpose([crop.coded(model) for model in (photo, screen)])
        bits = 8 * sizes + errors * crop.pixels.size / crop.header(photo).step ** 2 / RD_LAMBDA
        return float((bits[1] - bits[0]) / (8 * sizes.mean()))

    shares = [JumpShares.of(crop.pixels, crop.layout.percentile_span) for crop in crops]
    return best_detector(shares, map_threads(loss_as_screen, crops))


def best_detector(shares: list[JumpShares], losses: list[float]) -> Arrays:
    """Fit the detector, given what each picture loses if it is taken for screen content.

    A picture that gains by it has a negative loss.
    """

    def total(values: Sequence[float]) -> float:
        return float(np.dot(list(map(ScreenDetector(*values).accepts, shares)), losses))

    return {"detector": _minimise(total, ROUGH_DETECTOR)}


def _minimise(
    cost: Callable[[Sequence[float]], float], start: Sequence[float]
) -> NDArray[np.int32]:
    """Find positive fixed-point constants of low cost, by a seeded random search that narrows.

    The detector's cost is a staircase on which two thresholds must often move together. So neither
    a gradient nor a search along one constant at a time would work.
    """
    best, least, random = np.array(start, np.float64), cost(start), np.random.default_rng(0)
    for spread in np.geomspace(1, 0.01, _RANDOM_GUESSES):
        tried = best * np.exp(spread * random.standard_normal(len(best)))
        tried = np.maximum(tried, 1 / CONSTANT_UNIT)
        if (found := cost(tried.tolist())) < least:
            best, least = tried, found
    return fixed(best, CONSTANT_UNIT, np.int32)
