"""Single blocks: their guarantees, their parts, and what they cost."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacompress import ArchiveError, archive_info, decode, encode
from pcacompress.bounded import encoder
from pcacompress.bounded.bitstream.libraries import PCODEC
from pcacompress.bounded.decoder import block_components, decode_block, describe_block
from pcacompress.bounded.encoder import block, libraries
from pcacompress.bounded.encoder.block import BlockSettings, encode_block
from pcacompress.bounded.encoder.least_squares import sum_products
from pcacompress.bounded.prediction.model import LEFT_TAPS, TAP_COUNT
from pcacompress.formats.read import read_picture
from tests.bounded.blocks import SAMPLES, block_of, head, syntax_of, without_libraries
from tests.measurements import assert_same_bits, cube, errors, frame, smooth
from tests.pictures import screenshot


def coded(samples, bound, **options):
    """The block, and what it decodes to."""
    samples = np.ascontiguousarray(samples)
    data = encode_block(samples, BlockSettings(np.zeros(len(samples)) + bound, **options))
    return data, decode_block(data, samples.shape, samples.dtype)


def assert_kept(samples, demands, decoded):
    counted = np.ones(samples.shape, bool) if demands.free is None else ~demands.free
    assert (errors(samples, decoded) <= demands.bounds[:, None, None])[counted].all()
    if counted.any():
        assert samples[counted].min() <= decoded.min() <= decoded.max() <= samples[counted].max()
    if demands.is_reserved:
        assert (decoded == samples)[demands.is_reserved(decoded)].all()


@pytest.mark.parametrize("name", SAMPLES)
def test_each_kind_of_block_keeps_its_bounds(name):
    samples, demands, data = block_of(name)
    assert_kept(samples, demands, decode_block(data, samples.shape, samples.dtype))


@settings(max_examples=150)
@given(
    st.tuples(st.sampled_from([1, 2, 5, 34, 70]), st.integers(1, 70), st.integers(1, 70)),
    st.sampled_from([np.int16, np.float32]),
    st.sampled_from([0, 0.3, 4, 60, 900]),
    st.sampled_from([0, 3, 200]),
    st.sampled_from(["none", "specks", "blobs", "all"]),
    st.booleans(),
)
def test_fields_of_any_shape_keep_their_bounds(shape, dtype, bound, sigma, special, dithered):
    """From smooth to noisy, so that the wavelet, components, stencils and masks are all met."""
    random = np.random.default_rng(sum(shape))
    field = random.standard_normal(shape).cumsum(0).cumsum(1).cumsum(2)
    samples = (2000 * field / (abs(field).max() + 1) + random.normal(0, sigma, shape)).astype(dtype)
    free = {"specks": random.random(shape) < 0.02, "blobs": field > 0, "all": field < np.inf}
    bounds = bound * random.choice([1, 3], len(samples))
    bounds = bounds if dtype == np.float32 else np.floor(bounds)
    demands = BlockSettings(bounds, free.get(special), dithered=dithered)
    with without_libraries():
        data = encode_block(samples, demands)
    decoded = decode_block(data, shape, samples.dtype)
    assert_kept(samples, demands, decoded)
    first = int(random.integers(len(samples)))
    some = range(first, int(random.integers(first, len(samples))) + 1)
    assert_same_bits(decode_block(data, shape, samples.dtype, some), decoded[some])


def test_a_fault_in_the_arithmetic_cannot_break_the_bound(monkeypatch):
    """The encoder checks what the decoder will make, and lists the samples that stray."""
    honest, samples = block.encode_scanned, frame()[None]

    def faulty(planes, centres, dithered):
        planes.flat[::16] += 50
        return honest(planes, centres, dithered)

    monkeypatch.setattr(block, "encode_scanned", faulty)
    assert errors(samples, coded(samples, 4)[1]).max() == 4


@pytest.mark.parametrize("name", ["frame", "components", "table"])
def test_wrong_samples_fail_the_checksum(name):
    """The lowest sample that the grid allows is changed, which no other check can notice."""
    samples, _, data = block_of(name)
    if name == "table":
        data = data[:1] + bytes(4) + data[5:]
    else:
        data = data[:6] + np.median(samples).astype("<u2").tobytes() + data[8:]
    with pytest.raises(ArchiveError, match="checksum"):
        decode_block(data, samples.shape, samples.dtype)


def spoilt(data, streams):
    for stream in map(bytes, streams):
        data = data.replace(stream, bytes(len(stream)))
    return data


def test_a_band_needs_only_the_scores_and_its_own_chain():
    samples, _, data = block_of("components")
    _, first, *others = syntax_of(data, samples).streams
    expected, shape = decode_block(data, samples.shape, samples.dtype), samples.shape
    found = decode_block(spoilt(data, others), shape, samples.dtype, range(5, 7))
    assert_same_bits(found, expected[5:7])
    found = decode_block(spoilt(data, [first]), shape, samples.dtype, range(69, 70))
    assert_same_bits(found, expected[69:])


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("size", [(40, 44), (60, 20)])
def test_components_need_no_residuals(dtype, size):
    samples = cube(70, size, dtype=dtype)
    data = coded(samples, 20)[0]
    data, count = spoilt(data, syntax_of(data, samples).streams[1:]), 4
    assert describe_block(data, samples.shape, samples.dtype)[1] >= count
    left = []
    for k in 1, count:
        mean, spectra, scores = block_components(data, samples.shape, samples.dtype, k)
        assert (spectra.shape, scores.shape) == ((k, 70), (k, *size))
        left.append(np.std(mean[:, None, None] + np.tensordot(spectra.T, scores, 1) - samples))
    assert left[1] < 10 < 100 < left[0]  # The noise is 8.


def test_an_exact_block_has_no_components():
    samples, _, data = block_of("colours")
    assert block_components(data, samples.shape, samples.dtype, 3) is None


def test_dithering_leaves_the_mode_and_the_median_where_they_were():
    sky = np.random.default_rng(0).normal(512.6, 18, (300, 300)).round().astype(np.uint16)
    plain, dithered = (
        decode_block(b"".join(parts[-1:]), (1, 300, 300), sky.dtype)
        for parts in (
            encoder.encode(read_picture(sky), np.array([9.0]), dithered=d) for d in (0, 1)
        )
    )
    assert np.bincount(plain.ravel()).max() > 3 * np.bincount(sky.ravel()).max()
    assert np.bincount(dithered.ravel()).max() < 1.1 * np.bincount(sky.ravel()).max()
    assert abs(np.median(dithered) - np.median(sky)) <= 1
    assert errors(sky[None], dithered).max() == 9


@pytest.mark.parametrize("bound", [0, 3])
def test_special_values_and_a_background_cost_little_more_than_nothing(bound):
    samples, inside = cube(12, (90, 90)), head((3, 90, 90))[[1] * 12]
    outside = {"free": ~inside} if bound else {}
    share = len(coded(samples * inside, bound, **outside)[0]) / len(coded(samples, bound)[0])
    assert share < 1.2 * inside.mean()


def test_bands_that_were_rounded_to_different_grids_cost_no_more_than_their_counts():
    counts = np.rint(25 * smooth((4, 120, 120), width=4))
    values = counts * np.reshape([0.031, 0.047, 0.11, 0.013], (4, 1, 1))
    assert (
        len(coded(values.astype("f4"), 0)[0]) < 1.05 * len(coded(counts.astype("i2"), 0)[0]) + 1500
    )


def test_the_wavelet_is_chosen_for_a_smooth_field_at_a_loose_bound():
    field = smooth((200, 200)).astype(np.float32)
    assert archive_info(encode(field, max_error=0.1)).details["components"] == 1
    assert "components" not in archive_info(encode(field, max_error=1e-4)).details
    assert errors(field, decode(encode(field, max_error=0.1))).max() <= 0.1


def test_slow_libraries_see_no_noise_and_only_a_crop_of_what_they_cannot_shrink(monkeypatch):
    honest, seen = libraries.in_library, []

    def watched(number, samples):
        seen.extend([] if number == PCODEC else [samples.size])
        return honest(number, samples)

    monkeypatch.setattr(libraries, "in_library", watched)
    coded(cube(12, (100, 100)), 0)
    coded(np.random.default_rng(0).integers(0, 10, (20, 150, 150), np.uint8), 0, is_drawing=True)
    assert not seen
    measured = cube(30, (150, 150))
    coded(measured, 0, is_drawing=True)
    assert 0 < max(seen) < measured.size / 5


@pytest.mark.parametrize(("sigma", "has_left_taps"), [(2, True), (900, False)])
def test_left_taps_are_kept_only_where_they_save_enough(sigma, has_left_taps):
    samples = frame((400, 400), sigma, np.float32)[None]
    (stencil,) = syntax_of(coded(samples, sigma / 10)[0], samples).weights.stencils
    assert stencil[LEFT_TAPS:TAP_COUNT].any()
    assert stencil[:LEFT_TAPS].any() == has_left_taps


def test_a_library_takes_a_screenshot():
    assert (
        archive_info(encode(screenshot(300, 400), lossless=True)).details["codec"] != "prediction"
    )


@pytest.mark.parametrize("count", [1, 2, 5, 8, 67])
def test_sums_of_products_are_a_matrix_product(count):
    rows = np.random.default_rng(count).normal(size=(count + 1, 2080)).astype(np.float32)
    matrix = np.full((count, count), np.nan)
    sum_products(rows, count, matrix)
    np.testing.assert_allclose(matrix, rows[:count] @ rows[:count].T, rtol=1e-4, atol=1e-3)
