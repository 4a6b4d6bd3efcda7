import math

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from pcacompress import DataError, psnr, ssim
from pcacompress.metrics.error import distortion
from tests.pictures import noise, sample


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
def test_psnr_agrees_with_scikit_image(dtype):
    first, second = noise((400, 300, 3), dtype), noise((400, 300, 3), dtype, seed=1)
    expected = peak_signal_noise_ratio(first.astype(float), second.astype(float), data_range=99)
    assert psnr(first, second, peak=99) == pytest.approx(expected, abs=1e-5)
    assert distortion(first, second).max_error == np.abs(first.astype(float) - second).max()


@pytest.mark.parametrize("name", ["rocket.jpg", "cell.png"])
def test_ssim_agrees_with_scikit_image(name):
    original = sample(name)
    banded = original // 24 * 24
    lumas = [x @ [0.299, 0.587, 0.114] if x.ndim == 3 else x for x in (original, banded)]
    expected = structural_similarity(
        *lumas, gaussian_weights=True, sigma=1.5, use_sample_covariance=False, data_range=255
    )
    assert ssim(original, banded) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (4, 30, 3), (40, 40)])
def test_equal_pictures(shape):
    assert psnr(noise(shape), noise(shape)) == math.inf
    assert ssim(noise(shape), noise(shape)) == pytest.approx(1)


@pytest.mark.parametrize("metric", [psnr, ssim])
def test_shapes_must_match(metric):
    with pytest.raises(DataError):
        metric(noise((20, 20, 3)), noise((20, 20, 1)))


@pytest.mark.parametrize("metric", [psnr, ssim])
@pytest.mark.parametrize("array", [np.ones((0, 4)), np.eye(4, dtype=bool), np.eye(4) * 1j])
def test_arrays_that_cannot_be_measured(metric, array):
    with pytest.raises(DataError):
        metric(array, array)


@pytest.mark.parametrize("measure", [psnr, ssim])
@pytest.mark.parametrize("peak", [0, -1, math.nan, math.inf])
def test_the_peak_must_be_a_positive_number(measure, peak):
    with pytest.raises(DataError, match="peak must be a positive number"):
        measure(noise((20, 20)), noise((20, 20), seed=1), peak)


@pytest.mark.parametrize("measure", [psnr, ssim])
def test_a_complex_decoded_array_is_refused(measure):
    with pytest.raises(DataError, match="not complex128"):
        measure(np.ones((20, 20)), np.ones((20, 20), complex))


@pytest.mark.parametrize(
    ("start", "dtype", "decoded_type"),
    [(2**60, "i8", "i8"), (-(2**62), "i8", "i8"), (2**64 - 999, "u8", "u8"), (2**60, "i8", "u8")],
)
def test_integers_that_a_float_cannot_hold_are_compared_exactly(start, dtype, decoded_type):
    original = np.arange(400, dtype=dtype).reshape(20, 20) + start
    decoded = (original + 1).astype(decoded_type)
    assert distortion(original, decoded).max_error == 1
    assert psnr(original, decoded, peak=100) == pytest.approx(40)
    assert math.isfinite(psnr(original, decoded))
