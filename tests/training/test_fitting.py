"""The parts of training that need no PyTorch."""

import numpy as np
import pytest

from pcacompress.patch.encoder.header_choice import JumpShares, ScreenDetector
from pcacompress.patch.encoder.rate_model import EnergyHistogram, RateConstants
from pcacompress.patch.models.model import CONSTANT_UNIT, Model
from pcacompress.training import constants, fixed_point, mixture
from pcacompress.training.corpus import Crop
from tests.patch.building import PHOTO, SCREEN
from tests.pictures import photo, screenshot


def test_a_mixture_finds_the_shapes_that_patches_are_made_of():
    random = np.random.default_rng(0)
    shapes = np.linalg.qr(random.standard_normal((15, 2)))[0].T
    spectra = random.normal(0, 0.1, (4000, 16))
    spectra[:, 1:] += random.normal(0, 9, (4000, 1)) * shapes[random.integers(2, size=4000)]
    arrays = {**SCREEN.arrays, **mixture.cosine_basis(4)}
    bases = Model(mixture.grow(spectra.astype(np.float32), 4, 2, arrays)).bases[4]
    matches = [
        shapes[:, order[1:] - 1] @ rotation[:, 0]
        for order, rotation in zip(bases.order, bases.rotations, strict=True)
    ]
    assert np.abs(matches).max(0).min() > 0.98


def test_an_exact_layer_is_shrunk_rather_than_overflow():
    arrays = fixed_point.exact_layer(
        "layer", np.full((64, 2), [0.01, 50], np.float32), np.zeros(2, np.float32), 1023
    )
    assert 1023 * arrays["layer_weights"].astype(int).sum(0).max() < 2**24
    assert (arrays["layer_weights"][:, 0] == 3).all()


def test_the_fitted_rate_model_predicts_a_step_that_it_has_not_seen():
    pixels = photo(192, 192)
    crops = [Crop(pixels, step_exponent) for step_exponent in (2500, 3500, 5500, 6500)]
    fitted = RateConstants(*constants.fit_rate_model(crops, PHOTO)["rate_model"] / CONSTANT_UNIT)
    unseen = Crop(pixels, 4500)
    size, error = unseen.coded(PHOTO)
    energies = EnergyHistogram.of(pixels, unseen.layout, unseen.header(PHOTO))
    (log_bytes,), (decibels,) = energies.predict(np.array([4500.0]), fitted)
    assert np.exp(log_bytes) == pytest.approx(size, rel=0.1)
    assert decibels == pytest.approx(-10 * np.log10(error), abs=0.3)


def test_the_detector_moves_to_where_the_screen_model_wins():
    random = np.random.default_rng(0)
    shares = [JumpShares(flat, flat, 0.01, 0.2) for flat in random.random(200)]
    wins = [share.flat > 0.8 for share in shares]
    found = constants.best_detector(shares, [-0.1 if win else 0.1 for win in wins])
    detector = ScreenDetector(*found["detector"] / CONSTANT_UNIT)
    assert np.mean([detector.accepts(share) for share in shares] == np.array(wins)) > 0.98


def test_the_detector_is_fitted_to_which_model_codes_better():
    crops = [Crop(pixels, 4300) for pixels in (photo(96, 128), screenshot(96, 128))]

    def choices(*models):
        detector = ScreenDetector(
            *constants.fit_detector(crops, *models)["detector"] / CONSTANT_UNIT
        )
        return [detector.accepts(JumpShares.of(crop.pixels, 255)) for crop in crops]

    assert choices(PHOTO, SCREEN) == [False, True]
    assert choices(SCREEN, PHOTO) != [False, True]
