"""Fitting the encoder's few constants to what the finished models do with the pictures."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pcacompress.metrics.ssimulacra import ssimulacra2
from pcacompress.patch.bitstream.frame import EXPONENT_UNIT
from pcacompress.patch.encoder import look
from pcacompress.patch.encoder.costs import LAMBDA
from pcacompress.patch.encoder.rate_model import Constants, Sample
from pcacompress.patch.encoder.screen_content import Detector, Shares
from pcacompress.patch.models.model import CONSTANT_UNIT, FINE_UNIT, Model
from pcacompress.patch.shapes import Floats
from pcacompress.system.threads import map_threads
from pcacompress.training.corpus import Crop
from pcacompress.training.fixed_point import Arrays, fixed

ROUGH_DETECTOR = Detector(0.5, 1, 0.5, 1)
"""A rule of thumb, which sorts the training pictures before there are models to judge by."""
ROUGH_RATE_MODEL = Constants(0.5, 0.25, 0.25, 0.25, 50)

FAULT_PER_OCTAVE = 0.7
"""Halving the step takes about this much off log2(100 - SSIMULACRA 2)."""

_TRIALS = 1500
_RIDGE = 0.2


def fit_rate_model(crops: list[Crop], model: Model) -> Arrays:
    """The constants that best give the crops' sizes and errors, in squared log ratios."""

    def measured(crop: Crop) -> tuple[Sample, int, int, float]:
        sample = Sample.of(crop.pixels, crop.layout, crop.stepless_frame(model))
        return sample, crop.step_exponent, *crop.coded(model)

    # An exact crop has no PSNR to predict.
    found = [row for row in map_threads(measured, crops) if row[-1] > 0]

    def misfit(values: Sequence[float]) -> float:
        total = 0.0
        for sample, step_exponent, size, error in found:
            (log_bytes,), (psnr,) = sample.predict(np.array([step_exponent]), Constants(*values))
            total += (log_bytes - np.log(size)) ** 2 + (psnr / 10 * np.log(10) + np.log(error)) ** 2
        return total

    return {"rate_model": _minimise(misfit, ROUGH_RATE_MODEL)}


def fit_look(crops: list[Crop], model: Model) -> Arrays:
    """The regression that says how many octaves finer than usual a crop needs its step."""

    def measured(crop: Crop) -> tuple[float, float, Floats]:
        octaves = crop.step_exponent / EXPONENT_UNIT
        score = ssimulacra2(crop.pixels, crop.round_trip(model)[1])
        return octaves, score, look.features(crop.masking(model), octaves)

    octaves, scores, features = map(np.array, zip(*map_threads(measured, crops), strict=True))
    # A crop can be too small to score, or exact.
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
    """The thresholds that send each crop to the model under which it costs the least."""

    def loss_as_screen(crop: Crop) -> float:
        """As a share of the file, with the error counted in bits as the quantiser counts it."""
        sizes, errors = np.transpose([crop.coded(model) for model in (photo, screen)])
        bits = 8 * sizes + errors * crop.pixels.size / crop.frame(photo).step ** 2 / LAMBDA
        return float((bits[1] - bits[0]) / (8 * sizes.mean()))

    shares = [Shares.of(crop.pixels, crop.layout.percentile_span) for crop in crops]
    return best_detector(shares, map_threads(loss_as_screen, crops))


def best_detector(shares: list[Shares], losses: list[float]) -> Arrays:
    """From what each picture loses, or gains if negative, by being taken for screen content."""

    def total(values: Sequence[float]) -> float:
        return float(np.dot(list(map(Detector(*values).accepts, shares)), losses))

    return {"detector": _minimise(total, ROUGH_DETECTOR)}


def _minimise(
    cost: Callable[[Sequence[float]], float], start: Sequence[float]
) -> NDArray[np.int32]:
    """Positive fixed-point constants, by a seeded random search in ever finer steps.

    The detector's cost is a staircase on which two thresholds must often move together, so
    neither a gradient nor a search along one constant at a time would do.
    """
    best, least, random = np.array(start, np.float64), cost(start), np.random.default_rng(0)
    for spread in np.geomspace(1, 0.01, _TRIALS):
        tried = best * np.exp(spread * random.standard_normal(len(best)))
        tried = np.maximum(tried, 1 / CONSTANT_UNIT)
        if (found := cost(tried.tolist())) < least:
            best, least = tried, found
    return fixed(best, CONSTANT_UNIT, np.int32)
