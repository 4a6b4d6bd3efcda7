"""Bounds for each band, relative bounds, common values, and bounds that gain nothing."""

import struct
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacompress import ArchiveError, OptionError, archive_info, decode, encode
from pcacompress.archive.guarantee import Guarantee
from pcacompress.bounded.encoder.bounds import resolve_bounds
from pcacompress.formats.read import read_picture
from pcacompress.settings.bounds import error_bound, relative_bound
from pcacompress.settings.options import EncodeSettings
from tests.bounded.test_guarantees import arrays, assert_within
from tests.measurements import assert_same_bits, cube, errors, frame, smooth
from tests.pictures import photo
from tests.test_docs import run_python_blocks


def normal(shape):
    return np.random.default_rng(3).standard_normal(shape)


def rain(shape=(6, 60, 90)):
    return np.square((smooth(shape) + 0.1 * normal(shape)).clip(0)).astype(np.float32)


def with_some(array, value, share):
    return np.where(np.random.default_rng(1).random(array.shape) < share, value, array)


@pytest.mark.parametrize(
    ("array", "value", "bound"),
    [
        pytest.param(rain(), 0, 0.05, id="rain"),
        pytest.param(rain(), 0, "noise", id="rain within its noise"),
        pytest.param(rain().round(1), 0, 0.25, id="rain in tenths"),
        pytest.param((100 - 20 * rain()).clip(None, 100), 100, 1, id="saturation"),
        pytest.param((300 * rain()).astype(np.int16), 0, 9, id="outside a head"),
        pytest.param(with_some(normal((99, 99)), 0, 0.004), 0, 0.3, id="a few amid floats"),
        pytest.param(with_some((30 * normal((99, 99))).astype("i2"), 7, 0.2), 7, 4, id="amid ints"),
        pytest.param(with_some(with_some(rain(), 0, 0.5), -9999, 0.3), 0, 1, id="beside no data"),
        pytest.param(with_some(with_some(frame(dtype="i2"), -1, 0.05), -2, 0.01), -2, 3, id="pair"),
    ],
)
def test_a_common_value_stays_and_no_other_sample_becomes_it(array, value, bound):
    archive = encode(array, max_error=bound)
    found = decode(archive)
    assert ((found == value) == (array == value)).all()
    assert errors(array, found).max() <= archive_info(archive).guarantee.bound
    assert bound == "noise" or (found != array).any()


def special_values_of(array, bound=2):
    return resolve_bounds(read_picture(array), EncodeSettings(max_error=bound)).picture.special


def test_a_value_is_kept_only_in_the_bands_where_it_stands_out():
    array = np.rint(6 * normal((5, 90, 90))).astype(np.int16)
    array[3, :40] = 0
    special = special_values_of(array)
    assert (special.sentinels, special.band_sentinels) == ((), {3: (0,)})
    assert ((decode(encode(array, max_error=2))[3] == 0) == (array[3] == 0)).all()


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(100 + 0.5 * normal((20, 90, 90)), id="narrow Gaussian"),
        pytest.param(100 + 40 * normal((300, 20, 20)), id="many bands"),
        pytest.param(np.random.default_rng(0).poisson(0.3, (200, 200)), id="Poisson"),
        pytest.param(np.random.default_rng(0).laplace(0, 0.7, (200, 200)), id="Laplace"),
        pytest.param(np.rint(9 * normal((200, 200))) * 4.3, id="rescaled"),
        pytest.param(np.rint(9 * normal((200, 200))) * 5 + 0.3 * smooth((200, 200)), id="comb"),
    ],
)
def test_an_ordinary_histogram_has_no_common_value(values):
    assert not special_values_of(np.rint(values).astype(np.int16)).only_sentinels()


@pytest.mark.parametrize(
    ("array", "bound"),
    [
        pytest.param((cube(6, (60, 60)) * 0.0123 + 1.7).astype("f4"), 1e-4, id="unpacked"),
        pytest.param(frame() // 16 * 16, 2, id="shifted bits"),
        pytest.param(np.add.outer(np.arange(99), 300 * np.arange(99)).astype("u2"), 1, id="ramp"),
        pytest.param(frame((9, 9)), 1, id="tiny"),
    ],
)
def test_a_bound_costs_no_more_than_lossless(array, bound):
    assert len(encode(array, max_error=bound)) <= len(encode(array, lossless=True))


@pytest.mark.parametrize("array", [frame(), frame(dtype=np.float32), cube(), rain()])
def test_exact_coding_is_not_tried_where_it_has_no_chance(array):
    assert (
        resolve_bounds(read_picture(array), EncodeSettings(max_error="1%")).least_exact_size
        == np.inf
    )


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("bounds", [[0, 2, 9, 0], np.array([0, 2, 9, 0]), "0,2,9,0"], ids=type)
def test_each_band_has_its_own_bound(dtype, bounds):
    array = cube(4, sigma=30, dtype=dtype)
    archive = encode(array, max_error=bounds, band_axis=0)
    found = decode(archive)
    assert errors(array, found).max((1, 2)) == pytest.approx([0, 2, 9, 0], rel=0.02)
    assert_same_bits(found[::3], array[::3])
    assert str(archive_info(archive).guarantee) == (
        "every sample within 9; each band within its own bound (tightest: 0)"
    )


@settings(max_examples=100)
@given(arrays(), st.data())
def test_no_sample_is_further_than_the_bound_of_its_band(array, data):
    array = array.reshape(-1, *array.shape[-2:])
    amounts = st.sampled_from([0, 1e-9, 0.4, 2.5, 1e7])
    bounds = data.draw(st.lists(amounts, min_size=len(array), max_size=len(array)))
    found = decode(encode(array, max_error=bounds, band_axis=0))
    for band, bound in enumerate(bounds):
        assert_within(found[band], array[band], bound)
        assert bound or found[band].tobytes() == array[band].tobytes()


def test_a_percentage_in_a_list_is_of_that_bands_own_range():
    array = cube(3, dtype=np.float32) * np.float32([1e-9, 1, 1e5])[:, None, None]
    ranges = np.ptp(np.percentile(array, [1, 99], (1, 2)), 0)
    found = decode(encode(array, max_error="1%, 1%, 2%", band_axis=0))
    assert errors(array, found).max((1, 2)) / ranges == pytest.approx([0.01, 0.01, 0.02], rel=0.05)


def test_a_colour_picture_takes_a_bound_for_each_channel():
    array = np.dstack([photo(), photo()[..., 0]])
    for bounds in [0, 3, 5], [0, 3, 5, 0]:
        assert errors(array, decode(encode(array, max_error=bounds))).max((0, 1)).tolist() == [
            0, 3, 5, 0,
        ]  # fmt: skip


@pytest.mark.parametrize(
    ("typed", "values"),
    {
        "0,2,2,0.5%": [0, 2, 2, 0.005],
        "0, 5": [0, 5],
        "[0,5]": [0, 5],
        "(1, 500)": [1, 500],
        "0,5; 2": [0.5, 2],
        "\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH COMMA}2.5": [1, 2.5],
        "0,5": [0.5, 0.5, 0.5],
    }.items(),
)
def test_lists_as_people_type_them(typed, values):
    assert [amount.value for amount in error_bound(typed).for_bands(len(values))] == values


@pytest.mark.parametrize(
    ("bounds", "cause"),
    [
        ("0,5", r"ambiguous, because there are 2 bands; write 0.5 .* or \[0,5\]"),
        ("0,5, 1,5", "ambiguous"),
        ("1,2,3", "there are 2 bands, but the list of error bounds has 3"),
        ([1], "there are 2 bands"),
        ("1,,2", "is not a band's error bound"),
        ([1, "noise"], "is not a band's error bound"),
        (np.ones((2, 2)), "is not a band's error bound"),
        ([1, -1], "0 or more"),
        ([], "is not an error bound"),
    ],
)
def test_a_wrong_list_is_refused_with_its_cause(bounds, cause):
    with pytest.raises(OptionError, match=cause):
        encode(cube(2), max_error=bounds, band_axis=0)


def test_a_bound_prints_as_it_could_be_typed():
    typed = ["0.5", "7%", "noise", "0, 2, 0.5%"]
    assert [str(error_bound(text)) for text in typed] == typed


def test_only_an_amount_in_the_datas_units_is_absolute():
    assert all(error_bound(value).is_absolute for value in (2, "0,2,1%"))
    assert not any(error_bound(value).is_absolute for value in (0, "1%", " Noise", "0, 1%"))


def assert_within_share(found, array, share):
    assert (found.shape, found.dtype) == (array.shape, array.dtype)
    changed = found.view(f"u{array.itemsize}") != array.view(f"u{array.itemsize}")
    for after, before in zip(found[changed].tolist(), array[changed].tolist(), strict=True):
        assert abs(Fraction(after) - Fraction(before)) < Fraction(share) * abs(Fraction(before))


@settings(max_examples=200)
@given(arrays(), st.sampled_from([1e-20, 1e-7, 1e-3, 0.01, 0.29, 0.999]))
def test_no_sample_is_further_than_its_share(array, share):
    archive = encode(array, relative_error=share)
    found, guarantee = decode(archive), archive_info(archive).guarantee
    assert_within_share(found, array, share)
    assert_within(found, array, guarantee.bound)
    assert guarantee.relative == share or guarantee.exact


@pytest.mark.parametrize(
    "array",
    [
        pytest.param((np.exp(9 * smooth((99, 99))) * normal((99, 99))).astype("f4"), id="wide"),
        pytest.param((900 * normal((99, 99))).astype(np.int16), id="integers"),
        pytest.param(280 + 9 * smooth((3, 99, 99)), id="kelvins"),
        pytest.param(rain(), id="rain"),
    ],
)
def test_a_relative_bound_is_used_and_stated(array):
    archive = encode(array, relative_error="1%")
    found = decode(archive)
    assert_within_share(found, array, 0.01)
    assert (errors(array, found) > 0.008 * np.abs(array)).any()
    assert str(archive_info(archive).guarantee) == "every sample within 1% of its own value"
    assert len(archive) < len(encode(array, lossless=True))


def test_a_tight_relative_bound_rounds_floats_to_fewer_bits():
    array = normal((99, 99))
    found = decode(encode(array, relative_error=1e-7))
    assert 0.5e-7 < np.abs(found / array - 1).max() < 1e-7


def test_a_relative_bound_keeps_common_values():
    array = 100 - 20 * rain()
    assert ((decode(encode(array, relative_error="5%")) == 100) == (array == 100)).all()


def test_relative_bounds_as_people_type_them():
    assert [relative_bound(typed) for typed in ("1%", "1 %", "0,01", 0.01)] == [0.01] * 4
    for typed, cause in (5, "write 5%"), ("100%", "under 100%"), ("noise", "such as 1%"):
        with pytest.raises(OptionError, match=cause):
            relative_bound(typed)


@pytest.mark.parametrize(
    ("numbers", "text"),
    {
        (4,): "lossless",
        (0,): "every sample exact",
        (2,): "every visible sample exact",
        (0, 3, 3): "every sample within 3",
        (1, 9, 9): "every sample within 9, at most half of the noise",
        (1, 9, 2): "every sample within 9; each band within half of its noise (tightest: 2)",
        (0, 9, 2): "every sample within 9; each band within its own bound (tightest: 2)",
        (0, 9, 9, 0.07): "every sample within 7% of its own value",
    }.items(),
)
def test_the_header_field_reads_as_its_kind_of_guarantee(numbers, text):
    field = struct.pack(f"<B{len(numbers) - 1}d", *numbers)
    assert (str(Guarantee.unpack(field)), Guarantee.unpack(field).pack()) == (text, field)


@pytest.mark.parametrize("numbers", [(9, 9, 1), (9, 9, np.nan), (9, 9, -0.1), (0, 0, 0.1)])
def test_an_impossible_share_is_damage(numbers):
    with pytest.raises(ArchiveError, match="impossible"):
        Guarantee.unpack(struct.pack("<B3d", 0, *numbers))


def test_the_example_in_the_docs_runs():
    names = run_python_blocks("docs/bounds.md")
    assert (names["back"] != names["rain"]).any()
