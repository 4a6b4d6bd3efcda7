"""What is exact with no option, and the bound that the noise sets when that is asked for."""

import json
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import label

from pcacompress import archive_info, decode, encode
from pcacompress.api.methods import encode_picture
from pcacompress.formats.read import read_picture
from pcacompress.settings.options import EncodeSettings
from tests.measurements import assert_same_bits, cube, errors, frame, smooth
from tests.pictures import noise, photo, sample, saved


def normal(shape, seed=5):
    return np.random.default_rng(seed).standard_normal(shape)


def within_noise(array):
    return decode(encode(array, max_error="noise"))


def bound_of(array):
    archive = encode(array, max_error="noise")
    bound = archive_info(archive).guarantee.bound
    assert np.nanmax(errors(array, decode(archive))) <= bound
    return bound


@pytest.mark.parametrize("array", [frame(), frame(dtype=np.float32), cube(), photo()])
def test_the_bounded_method_with_no_amount_is_exact(array):
    archive = encode(array, method="bounded")
    assert archive_info(archive).guarantee.lossless
    assert_same_bits(decode(archive), array)


@pytest.mark.parametrize(("dtype", "is_kept"), [(np.uint8, False), (np.uint16, True)])
def test_only_an_8_bit_drawing_loses_the_colour_under_alpha_0(dtype, is_kept):
    array = noise((120, 160, 4), dtype)
    array[:, :80, :3], array[..., 3] = 40 * regions(5, dtype)[:, :80, None], 0
    array[:, :80, 3] = np.iinfo(dtype).max
    source = imagecodecs.png_encode(array)
    found = decode(encode(source, method="bounded"))
    assert_same_bits(found[:, :80], array[:, :80])
    assert (found == array).all() == is_kept
    assert_same_bits(decode(encode(source, lossless=True)), array)
    measurement = replace(read_picture(source), is_measurement=True)
    assert_same_bits(decode(encode_picture(measurement, EncodeSettings()).data), array)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_the_noise_bound_leaves_no_comb_in_the_histogram(dtype):
    sky = (500.3 + 20 * normal((300, 300))).astype(dtype)
    before, after = (np.percentile(a, [10, 30, 50, 70, 90]) for a in (sky, within_noise(sky)))
    assert bound_of(sky) > 5
    assert np.abs(after - before).max() <= 1.5


def test_labels_have_no_noise():
    labels = noise((90, 90), np.uint16) % 100
    assert_same_bits(within_noise(labels), labels)


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(300, 400), (40, 50), (1, 3000), (700, 6)])
def test_the_bound_is_a_little_under_half_of_the_noise(shape, dtype):
    assert 0.3 * 40 < bound_of(frame(shape, 40, dtype)) <= 0.5 * 40


def test_the_quiet_part_sets_the_bound():
    array = frame((300, 400), 60, np.float32)
    array[100:160, 200:260] = 500 + 3 * normal((60, 60))
    assert 1 < bound_of(array) <= 1.5


@pytest.mark.parametrize("value", [0, 65535, 3000])
def test_padding_and_saturation_are_kept_and_leave_the_bound_alone(value):
    array = frame((200, 200))
    clean = bound_of(array)
    array[:70, :90] = value
    assert bound_of(array) == pytest.approx(clean, abs=1)
    assert (within_noise(array)[:70, :90] == value).all()


@pytest.mark.parametrize(
    "array",
    [
        pytest.param(np.sin(np.arange(200) / 9)[:, None] * np.cos(np.arange(200) / 7), id="waves"),
        pytest.param(np.add.outer(np.arange(99), 300 * np.arange(99)).astype("u2"), id="ramp"),
        pytest.param(smooth((99, 99)).astype("f4"), id="smooth"),
        pytest.param(
            np.hstack([frame(), (3000 + 400 * smooth((96, 60))).astype("u2")]), id="partly"
        ),
        pytest.param(noise((5, 6), np.float32), id="tiny"),
    ],
)
def test_a_picture_without_measurable_noise_is_exact(array):
    assert_same_bits(within_noise(array), array)


def test_single_photons_survive_beside_a_bright_source():
    rates = np.full((300, 300), 0.002)
    rates[100:200, 100:200] = 3000 + 1000 * smooth((100, 100)).clip(-2)
    counts = np.random.default_rng(0).poisson(rates).astype(np.uint16)
    assert_same_bits(within_noise(counts)[:90], counts[:90])


def test_each_band_is_held_to_its_own_noise():
    sigmas = np.geomspace(0.5, 40, 40)[np.random.default_rng(0).permutation(40)]
    array = cube(size=(80, 80), sigma=sigmas, dtype=np.float32)
    worst = errors(array, within_noise(array)).max((1, 2)) / sigmas
    assert worst.max() <= 0.5
    assert np.median(worst) > 0.25


@pytest.mark.parametrize(
    ("dtype", "sky"),
    [(np.uint16, 25), (np.uint16, 100), (np.uint16, 900), (np.float32, 100), (np.float64, 77.7)],
)
def test_photometry_of_faint_stars_has_no_bias_and_little_more_scatter(dtype, sky):
    side, count, random = 16, 45, np.random.default_rng(0)
    distance = np.hypot(*(np.indices((side, side)) - 8.0))
    star = np.exp(-(distance**2) / 4.5)
    flux = 25 * sky**0.5  # five times the noise in the aperture
    image = random.poisson(sky + np.tile(flux * star / star.sum(), (count, count))).astype(dtype)
    if sky % 1:  # a flat field has left no whole numbers
        image = image * random.normal(1, 0.01, image.shape)

    def fluxes(pixels):
        cells = pixels.reshape(count, side, count, side).swapaxes(1, 2).reshape(-1, side, side)
        background = cells[:, distance > 6].mean(1, dtype=float)
        return (cells[:, distance <= 3] - background[:, None]).sum(1)

    before, after = fluxes(image), fluxes(within_noise(image))
    change = after - before
    assert abs(change.mean()) <= 3 * change.std() / count
    assert after.std() <= 1.05 * before.std()
    assert change.any()


def textured(shape):
    """Bands that share a texture far stronger than their noise, whose sigma is 20."""
    return (5000 + 300 * normal(shape[1:], 1) + 20 * normal(shape)).astype(np.float32)


def test_texture_is_not_taken_for_noise():
    copied, with_nan = textured((6, 64, 64)), textured((6, 64, 64))
    copied[1], with_nan[normal(with_nan.shape, 2) > 1.6] = copied[0], np.nan
    for array in copied, with_nan, textured((3, 64, 64)).transpose(1, 2, 0):
        assert 4 < bound_of(array) <= 10


def test_dark_parts_set_the_bound_whatever_their_shape():
    blobs = np.where(smooth((256, 256), width=5) > -0.7, 20_000, 100)
    for rates in blobs, np.tile([[900, 100], [500, 900]], (99, 99)) * np.geomspace(1, 60, 198):
        assert 0 < bound_of(np.random.default_rng(0).poisson(rates).astype(np.uint16)) <= 5


def test_faint_spots_on_a_ground_of_zero_survive():
    array = np.zeros((200, 200), np.uint16)
    array[:, 130:] = frame((200, 70), 60)
    for top in range(10, 190, 30):
        array[top : top + 3, 40:43] = 3 + noise((3, 3), seed=top) % 9
    assert_same_bits(within_noise(array)[:, :100], array[:, :100])


def test_a_bright_spot_does_not_flatten_a_dark_8_bit_frame():
    array = (12 + 3 * normal((256, 256))).clip(0).astype(np.uint8)
    array[:16, :16] = 255
    for options in {}, {"quality": 75}:
        assert errors(array, decode(encode(array, **options)))[20:].mean() < 0.3


def test_a_no_data_corner_does_not_make_a_palette():
    array = (1000 + 30 * normal((128, 128))).astype(np.int16)
    array[:20, :20] = -9999
    assert bound_of(array) > 8


def test_the_summary_measures_what_decode_returns(run):
    array = 30 * normal((128, 128))
    array[:, :48] = 0
    np.save("padded.npy", array)
    record = json.loads(run("encode", "padded.npy", "--max-error", "noise", "--json"))
    assert record["max_error"] == errors(array, decode("padded.npz")).max() <= record["error_bound"]


def test_class_numbers_and_booleans_come_back(run):
    image = Image.fromarray(regions(20, np.uint8))
    image.putpalette(noise(768).tobytes())
    image.save("classes.png", transparency=3)
    np.save("flags.npy", regions(9, np.uint8).reshape(5, 24, 160) > 4)
    run("encode", "classes.png", "flags.npy", "-o", "archives/", "-j", 1)
    run("decode", "archives", "-o", "back/", "--format", "source", "-j", 1)
    with Image.open("back/classes.png") as found:
        assert_same_bits(np.asarray(found), np.asarray(image))
        assert_same_bits(np.asarray(found.convert("RGBA")), decode("archives/classes.npz"))
    for found in np.load("back/flags.npy"), decode("archives/flags.npz"):
        assert_same_bits(found, np.load("flags.npy"))


def regions(count, dtype):
    """A label mask."""
    rows, columns = np.indices((120, 160))
    centres = np.random.default_rng(0).random((count, 2, 1, 1)) * [[[120]], [[160]]]
    return np.hypot(rows - centres[:, 0], columns - centres[:, 1]).argmin(0).astype(dtype)


@pytest.mark.parametrize(
    "array",
    [
        pytest.param(regions(5, np.uint8), id="five classes"),
        pytest.param(regions(200, np.uint8), id="instances"),
        pytest.param(regions(400, np.int64) * 1000, id="deep instances"),
        pytest.param(regions(30, np.float32), id="float labels"),
        pytest.param(noise((400, 3))[regions(400, int)], id="coloured labels"),
        pytest.param(noise((90, 90), np.uint16) % 100, id="classified pixel by pixel"),
        pytest.param(label(noise((150, 150)) < 77)[0], id="specks"),
        pytest.param(label(noise((12, 60, 60)) < 50)[0], id="specks in a volume"),
        pytest.param(noise((90, 90), np.uint16) % 1024, id="flags"),
        pytest.param(sample("camera.png")[:200, :200] // 6, id="classes in order"),
        pytest.param((sample("camera.png") > 100).astype(np.uint8) * 255, id="bilevel"),
        pytest.param(noise((40, 3))[noise((64, 64)) % 40], id="pixel art"),
        pytest.param(photo().repeat(3, 0).repeat(3, 1), id="enlarged pixel art"),
    ],
)
def test_names_come_back_exactly_in_no_more_room_than_png(array):
    archive = encode(array)
    assert_same_bits(decode(archive), array)
    assert encode(array, tune="psnr") == archive
    if array.dtype == np.uint8:
        assert len(archive) < len(saved(array, "PNG", optimize=True)) + 200


@pytest.mark.parametrize("file_format", ["PNG", "GIF"])
def test_a_dithered_palette_picture_is_exact_and_no_larger(file_format):
    image = Image.fromarray(sample("chelsea.png")).convert("P")
    data = saved(image, file_format, optimize=True)
    archive = encode(data)
    assert_same_bits(decode(archive), np.asarray(image.convert("RGB")))
    assert len(archive) < len(data)


@pytest.mark.parametrize("name", ["camera.png", "cell.png", "chelsea.png", "rocket.jpg"])
def test_photos_stay_photos_even_when_dark(name):
    assert archive_info(encode(sample(name))).method == "patch"
    # A small JPEG's own data is kept if the patch codec cannot beat it, so this one is large.
    dark = saved(sample(name) // 16, "JPEG", quality=100)
    assert archive_info(encode(dark)).method == "patch"


def test_no_archive_is_both_lossy_and_larger_than_a_lossless_source():
    tiled = np.tile(noise((24, 24, 3)), (8, 8, 1))
    data = saved(tiled, "PNG")
    assert len(encode(tiled, quality=75)) > len(data)
    assert_same_bits(decode(encode(data)), tiled)


def test_the_summary_and_info_state_the_guarantee(run):
    tifffile.imwrite("frame.tif", frame())
    summary = run("encode", "frame.tif", "--max-error", "noise")
    bound = json.loads(run("info", "frame.npz", "--json"))["error_bound"]
    assert f"every sample within {bound:g}, at most half of the noise" in summary
    assert "every sample within 3\n" in run("encode", "frame.tif", "--max-error", "3.5", "-f")
    assert "bound    lossless" in run("encode", "frame.tif", "--lossless", "-f")
    assert "codec" in run("info", "frame.npz", "--verbose")
    assert "not both" in run("encode", "frame.tif", "--lossless", "-q", 50, code=2)
