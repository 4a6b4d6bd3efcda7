"""No-data and outliers come back exactly, and set no scale, under every method."""

import io

import numpy as np
import pytest
import tifffile
from imagecodecs import png_encode

from pcacompress import (
    SweepSettings,
    archive_info,
    compare_with,
    decode,
    encode,
    psnr,
    ssim,
    sweep_ranks,
)
from pcacompress.samples.ranges import survey
from tests.measurements import assert_same_bits, errors, frame
from tests.pictures import noise, photo, sample

each_way = pytest.mark.parametrize(
    "options",
    [
        {"max_error": "noise"},
        {"quality": 75},
        {"psnr": 35},
        {"k": 12},
        {"variance": 0.99},
        {"max_error": "1%"},
    ],
    ids=str,
)
CORNER, HOT, SPOT = np.s_[:30, :40], np.s_[50, 60], np.s_[40:48, 60:68]
FLAWS = [
    (np.uint16, HOT, 65535),
    (np.uint16, SPOT, 60000),
    (np.uint16, CORNER, 0),
    (np.int16, CORNER, -9999),
    (np.int64, HOT, 2**62),
    (np.float32, CORNER, np.nan),
    (np.float32, CORNER, np.finfo(np.float32).min),
    (np.float32, HOT, np.inf),
    (np.float64, SPOT, 1e300),
]


@each_way
@pytest.mark.parametrize(("dtype", "place", "value"), FLAWS)
def test_the_rest_is_coded_as_if_they_were_not_there(dtype, place, value, options):
    clean = frame(dtype=dtype)
    flawed, rest = clean.copy(), np.ones(clean.shape, bool)
    flawed[place], rest[place] = value, False
    plain, archive = encode(clean, **options), encode(flawed, **options)
    decoded = decode(archive)
    assert_same_bits(decoded[~rest], flawed[~rest])
    before, after = errors(clean, decode(plain))[rest], errors(flawed, decoded)[rest]
    assert np.square(after).mean() < 1.3 * np.square(before).mean()
    assert len(archive) < 1.12 * len(plain) + 60


@each_way
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_no_other_sample_becomes_the_no_data_value(dtype, options):
    array = (sample("camera.png")[100:200, 200:300] // 2 + noise((100, 100)) % 8).astype(dtype)
    array[array == 20], array[CORNER] = 21, 20
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, extratags=[(42113, "s", 0, "20", True)])
    assert ((decode(encode(stream.getvalue(), **options)) == 20) == (array == 20)).all()


@pytest.mark.parametrize("options", [{}, {"k": 10}, {"psnr": 38}], ids=str)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(251)])
def test_colour_under_alpha_0_costs_nothing_and_does_not_bleed(scale, options):
    if scale.dtype != np.uint8:  # With no option, deeper data is exact, hidden colour included.
        options = options or {"quality": 75}
    shown = np.hypot(*(np.indices((96, 128)) - 48)) < 40
    colour, dtype = photo(96, 128) * scale + noise((96, 128, 3)) % scale, scale.dtype
    alpha = (shown * np.iinfo(dtype).max).astype(dtype)
    black, static = (
        np.dstack([np.where(shown[..., None], colour, under), alpha])
        for under in (dtype.type(0), noise(colour.shape, dtype))
    )
    first, second = (encode(bytes(png_encode(one)), **options) for one in (black, static))
    assert len(second) <= len(first) + 20 < len(encode(colour, **options)) + 450
    assert errors(decode(first), decode(second))[shown].mean() <= scale
    assert_same_bits(decode(encode(static, lossless=True)), static)
    assert errors(static, decode(encode(static, max_error=2))).max() <= 2


@pytest.mark.parametrize("flag", [1, 40])
def test_the_last_channel_of_a_deep_array_hides_nothing(flag):
    pair = np.dstack([frame(dtype=np.float32), (frame(seed=3) > 3000) * np.float32(flag)])
    assert errors(pair, decode(encode(pair))).max() <= 10


def test_a_dark_picture_is_judged_by_the_range_that_it_uses():
    bright = sample("chelsea.png")
    dark = bright // 5
    dark[9, 9] = 255
    assert archive_info(encode(dark)).layout.percentile_span < 45
    error_of = {p.max(): errors(p, decode(encode(p))).mean() for p in (dark, bright)}
    assert error_of[255] < 0.3 * error_of[bright.max()]


def test_the_metrics_go_by_the_percentile_range():
    clean = frame(dtype=np.float32)
    noisy = clean + np.random.default_rng(9).normal(0, 10, clean.shape).astype(np.float32)
    expected = 20 * np.log10(np.ptp(np.percentile(clean, [1, 99])) / 10), ssim(clean, noisy)
    assert (psnr(clean / 1e4, noisy / 1e4), ssim(clean / 1e4, noisy / 1e4)) == pytest.approx(
        expected, abs=0.1
    )
    for array in clean, noisy:
        array[HOT], array[:10, :10], array[-10:, -10:] = 1e9, np.nan, -9999
    assert psnr(clean, noisy) == pytest.approx(expected[0], abs=0.2)
    assert ssim(clean, noisy) == pytest.approx(expected[1], abs=0.002)
    assert compare_with(clean, noisy).entries[0].psnr == psnr(clean, noisy)
    noisy[HOT] = 0
    assert psnr(clean, noisy) < 0
    noisy[0, 0] = 0
    assert psnr(clean, noisy) == -np.inf


def test_ssim_keeps_its_digits_under_a_large_offset():
    first, second = (1e9 + frame(dtype=np.float64, sigma=sigma) / 400 for sigma in (0, 60))
    assert ssim(first, second) == pytest.approx(ssim(first - 1e9 + 99, second - 1e9 + 99), abs=1e-4)


def test_a_sheet_shows_the_picture_and_its_hot_pixel():
    array = frame(dtype=np.float32)
    array[HOT], array[:9, :9] = 1e9, np.nan
    tile = sweep_ranks(array, SweepSettings(count=2, max_k=20)).points[-1].preview[..., 0]
    assert (int(tile[HOT]), int(tile[0, 0])) == pytest.approx((255, 0), abs=2)
    assert tile.std() > 40


def span_of(pixels):
    return survey(np.atleast_3d(pixels))[0].percentile_span


@pytest.mark.parametrize(("ground", "ink"), [(235, 20), (128, 20), (10, 250)])
def test_an_8_bit_range_widens_gradually_with_the_share_of_ink(ground, ink):
    pixels = (ground - 4 + noise((100, 100)) % 9).ravel()
    counts = np.unique(np.geomspace(1, 3000, 60).astype(int))
    spans = [
        span_of(np.where(np.arange(pixels.size) < count, np.uint8(ink), pixels).reshape(100, 100))
        for count in (0, *counts)
    ]
    assert (spans[0], spans[-1]) == (8, 255)
    assert np.abs(np.diff(np.log2(spans))).max() < 1.7


def test_an_8_bit_range_widens_gradually_with_contrast():
    grey = sample("camera.png")[::4, ::4]
    spans = [span_of((grey * gain).astype(np.uint8)) for gain in np.geomspace(0.1, 1, 60)]
    assert spans[0] < 30
    assert spans[-1] == 255
    assert np.abs(np.diff(np.log2(spans))).max() < 0.4


def test_a_percentage_of_an_8_bit_measurement_goes_by_its_own_range():
    array = 100 + noise((64, 64)) % 41
    assert errors(array, decode(encode(array, max_error="5%"))).max() in (1, 2)
