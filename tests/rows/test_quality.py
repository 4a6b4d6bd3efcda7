import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from pcacompress import decode, encode, psnr
from pcacompress.formats.read import read_picture
from pcacompress.rows.analysis import analyse
from pcacompress.settings.options import RowSettings
from tests.pictures import assert_same, noise, photo, sample


def exact(pixels, k, center=True):
    """The float64 rank-k result, by SVD."""
    planes = np.atleast_3d(pixels).transpose(2, 0, 1).astype(float)
    mean = planes.mean(axis=2, keepdims=True) * center
    u, s, vt = np.linalg.svd(planes - mean, full_matrices=False)
    rebuilt = u[..., :k] * s[:, None, :k] @ vt[:, :k] + mean
    return rebuilt.transpose(1, 2, 0).reshape(pixels.shape)


def page():
    image = Image.new("L", (400, 300), 255)
    for line in range(20):
        ImageDraw.Draw(image).text((5, 14 * line), f"{7**line} principal components " * 2, fill=0)
    return np.asarray(image)


def analysis_of(pixels, **settings):
    picture = read_picture(pixels)
    return analyse(picture.colour, picture.layout, RowSettings(**settings))


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("k", [1, 3, 12, 40, 110])
@pytest.mark.parametrize(
    "pixels", [sample("chelsea.png"), page(), noise((200, 330))], ids=["photo", "text", "noise"]
)
def test_within_a_seventh_of_a_decibel_of_the_exact_result(pixels, k, center):
    best = psnr(pixels, np.rint(exact(pixels, k, center)).clip(0, 255))
    assert psnr(pixels, decode(encode(pixels, k, center=center))) > min(best, 50) - 0.15


def test_full_rank_gives_back_a_photo():
    pixels = sample("chelsea.png")
    assert_same(decode(encode(pixels, k=300)), pixels)


def test_float32_precision_stores_the_factors_as_they_are():
    archive = encode(photo(), k=6, precision="float32")
    with np.load(io.BytesIO(archive)) as arrays:
        basis = arrays["U_k"][0]
    assert basis.dtype == np.float32
    np.testing.assert_allclose(basis @ basis.T, np.eye(6), atol=1e-6)
    assert np.abs(decode(archive) - exact(photo(), 6).clip(0, 255)).max() < 0.501


def test_quantising_saves_most_of_the_bytes():
    pixels = sample("rocket.jpg")
    assert len(encode(pixels, k=40, precision="float32")) > 7 * len(encode(pixels, k=40))


def test_decoding_fewer_components_matches_encoding_fewer():
    pixels = photo(100, 120)
    leading = psnr(pixels, decode(encode(pixels, k=40), k=10))
    assert leading == pytest.approx(psnr(pixels, exact(pixels, 10)), abs=0.05)


def test_overshoot_is_clipped_not_wrapped():
    pixels = np.array([[255, 255], [255, 0]], np.uint8)
    assert exact(pixels, 1, center=False)[0, 0] == pytest.approx(298.6, abs=0.1)
    assert decode(encode(pixels, k=1, center=False))[0, 0] == 255


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_flat_picture_is_exact(dtype, center):
    pixels = np.full((70, 90, 3), [200.1, 0, 31.7]).astype(dtype)
    assert_same(decode(encode(pixels, k=1, center=center)), pixels)


@pytest.mark.parametrize("solver", ["auto", "covariance", "gram", "svd", "krylov"])
def test_low_rank_data_is_exact_at_its_own_rank(solver):
    pixels = (noise((300, 3)).astype(int) // 2 @ (noise((3, 320), seed=1) // 2)).astype(np.uint16)
    assert analysis_of(pixels, k=20, solver=solver).factors.k == 3
    for k in 3, 20:
        assert_same(decode(encode(pixels, k, solver=solver)), pixels)


@pytest.mark.parametrize("center", [True, False])
def test_a_narrow_range_far_from_zero_is_as_faithful_as_8_bits(center):
    pixels = sample("camera.png")
    deep = pixels.astype(np.uint16) + 60_000
    best = psnr(deep, np.rint(exact(deep, 30, center)).clip(60_000, 60_255))
    assert psnr(deep, decode(encode(deep, k=30, center=center))) > best - 0.15


@pytest.mark.parametrize("precision", ["quantised", "float32"])
@pytest.mark.parametrize("unit", [1e-90, 1e-9, 1e30, 1e90])
def test_floats_of_any_magnitude(unit, precision):
    pixels = photo().astype(float)
    decoded = decode(encode(pixels * unit, k=10, precision=precision)) / unit
    assert psnr(pixels, decoded) > psnr(pixels, exact(pixels, 10)) - 0.15


@pytest.mark.parametrize("share", [0.5, 0.95, 0.995, 0.9999])
def test_variance_picks_the_smallest_k_over_all_channels(share):
    pixels = sample("chelsea.png")
    planes = pixels.transpose(2, 0, 1) - pixels.mean(axis=1).T[..., None]
    energies = (np.linalg.svd(planes, compute_uv=False) ** 2).sum(axis=0)
    reached = energies.cumsum() / energies.sum()
    analysis = analysis_of(pixels, variance=share)
    assert analysis.factors.k == (reached < share).sum() + 1
    assert analysis.variance_kept == pytest.approx(reached[analysis.factors.k - 1], abs=1e-4)


def test_all_of_the_variance_is_lossless():
    assert_same(decode(encode(photo(), variance=1)), photo())
