"""The bound and exactness, over types, shapes, extreme values and masks."""

import io
import os
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy._core._multiarray_umath import __cpu_dispatch__

from pcacompress import ArchiveError, OptionError, archive_info, decode, encode
from pcacompress.archive import read_archive, tiling, write_archive
from pcacompress.samples.layout import DTYPES
from pcacompress.settings.bounds import error_bound
from tests.measurements import assert_same_bits, cube, errors, frame, smooth
from tests.pictures import photo, screenshot

sides = st.integers(1, 40)
shapes = (
    st.tuples(sides, sides)
    | st.tuples(sides, sides, st.integers(2, 4))
    | st.tuples(st.integers(1, 12), st.integers(1, 20), st.integers(5, 20))
    | st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(5, 12), st.integers(5, 12))
)


@st.composite
def arrays(draw):
    """A smooth, noisy or wholly random array, at any scale, with its type's worst values."""
    shape, dtype = draw(shapes), draw(st.sampled_from(DTYPES))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    if draw(st.integers(0, 4)) == 0:
        return np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(
            shape
        )
    exponents = (
        (-300, -40, -6, 0, 2, 4, 9, 17, 36, 200) if dtype.kind == "f" else (0, 1, 2, 4, 8, 17)
    )
    scale = 10.0 ** draw(st.sampled_from(exponents))
    values = random.standard_normal(shape).cumsum(0) + draw(st.sampled_from([0, 30, 1e6]))
    array = (values * scale).clip(float(limits.min) * 0.99, float(limits.max) * 0.99).astype(dtype)
    worst = [limits.min, limits.max, 0] + [np.nan, np.inf, -np.inf, -0.0] * (dtype.kind == "f")
    for value in draw(st.lists(st.sampled_from(worst), max_size=3)):
        array[random.random(shape) < draw(st.sampled_from([0.01, 0.3, 1]))] = value
    return array


def assert_within(decoded, array, bound):
    """In exact arithmetic, as float64 cannot tell the largest integers apart."""
    assert (decoded.shape, decoded.dtype) == (array.shape, array.dtype)
    bits = f"u{array.itemsize}"
    changed = np.asarray(decoded).view(bits) != np.asarray(array).view(bits)
    pairs = zip(
        np.asarray(decoded)[changed].tolist(), np.asarray(array)[changed].tolist(), strict=True
    )
    assert all(abs(Fraction(found) - Fraction(needed)) <= bound for found, needed in pairs)


@settings(max_examples=300)
@given(arrays(), st.sampled_from([1e-30, 1e-9, 1e-3, 0.4, 1, 2.5, 77, 1e7, 1e200, "0.5%", "1e-9%"]))
def test_no_sample_is_further_than_the_bound(array, bound):
    archive = encode(array, max_error=bound)
    stated = archive_info(archive).guarantee.bound
    assert isinstance(bound, str) or stated <= bound
    assert_within(decode(archive), array, stated)


@settings(max_examples=200)
@given(arrays())
def test_lossless_gives_every_bit_back(array):
    archive = encode(array, lossless=True)
    assert archive_info(archive).guarantee.lossless
    assert_same_bits(decode(archive), array)


@settings(max_examples=100)
@given(arrays())
def test_the_noise_bound_keeps_what_it_states(array):
    archive = encode(array, max_error="noise")
    assert_within(decode(archive), array, archive_info(archive).guarantee.bound)


@settings(max_examples=120)
@given(
    arrays(),
    st.sampled_from([0, 0.2, 1]),
    st.sampled_from(
        [{}, {"k": 2}, {"quality": 50}, {"max_error": 3}, {"lossless": True}, {"psnr": 20}]
    ),
)
def test_a_masked_array_comes_back_with_its_mask_and_what_is_under_it(array, share, options):
    mask = np.random.default_rng(0).random(array.shape) < share
    decoded = decode(encode(np.ma.MaskedArray(array, mask, fill_value=7), **options))
    assert (np.ma.getmaskarray(decoded) == mask).all()
    assert decoded.fill_value == 7
    special = mask | ~np.isfinite(array)
    assert_same_bits(decoded.data[special], array[special])
    assert np.isfinite(decoded.data[~special]).all()


@pytest.mark.parametrize("options", [{"max_error": 9}, {"lossless": True}, {"max_error": "noise"}])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_many_blocks_and_groups(monkeypatch, dtype, options):
    monkeypatch.setattr(tiling, "_BLOCK_SAMPLES", 9000)
    monkeypatch.setattr(tiling, "BLOCK_BANDS", 16)
    array = cube(dtype=dtype)
    archive = encode(array, **options)
    found = archive_info(archive)
    assert found.details["blocks"] > 10
    assert errors(array, decode(archive)).max() <= found.guarantee.bound
    assert_same_bits(decode(archive, frame=17), decode(archive)[17])


def test_a_share_is_of_the_ordinary_range():
    array = frame(dtype=np.float32)
    expected = np.ptp(np.percentile(array, [1, 99])) / 200
    array[:20, :20], array[50, 50] = -9999, 1e9
    archive = encode(array, max_error="0.5%")
    assert archive_info(archive).guarantee.bound == pytest.approx(expected, rel=0.03)
    assert 0.9 * expected < errors(array, decode(archive)).max() < 1.03 * expected


@pytest.mark.parametrize(
    ("typed", "amount"),
    {"2": 2, "0,5": 0.5, " 1e-3": 1e-3, "±3": 3, ".5 %": 0.005, np.float32(2): 2}.items(),
)
def test_bounds_as_people_type_them(typed, amount):
    assert [found.value for found in error_bound(typed).for_bands(1)] == [amount]


@pytest.mark.parametrize("typed", ["", "-1", "1,500", "inf", "2 mm", True])
def test_bounds_that_are_wrong_or_ambiguous(typed):
    with pytest.raises(OptionError):
        error_bound(typed)


def test_the_decoder_checks_a_lossless_archive():
    array = frame(dtype=np.float32)
    array[3, 3] = np.nan
    archive = read_archive(io.BytesIO(encode(array, lossless=True)), None)
    header = replace(archive.header, special=None)
    with pytest.raises(ArchiveError, match="checksum"):
        decode(write_archive(header, payload=bytes(archive.payload)))


OTHER_MACHINE = """
import sys
from pathlib import Path
import numpy as np
import pcacompress
for path in list(Path(sys.argv[1]).glob("*.npy")):
    np.save(path.with_suffix(".decoded"), pcacompress.decode(path.with_suffix(".npz")))
    path.with_suffix(".there").write_bytes(pcacompress.encode(np.load(path), max_error=3))
"""


@pytest.mark.parametrize("kernel", ["NEHALEM", "SANDYBRIDGE"])
def test_other_blas_kernels_decode_the_same_bits(tmp_path, kernel):
    cases = {
        "frame": (frame((300, 300), dtype=np.float32), {"max_error": 0.5}),
        "cube": (cube(), {"max_error": 12}),
        "wide": (cube(12, dtype=np.float64) * smooth((48, 56)), {"max_error": 1e-6}),
        "exact": (cube(dtype=np.int32), {"lossless": True}),
        "photo": (photo(90, 90), {"lossless": True}),
        "art": (screenshot(), {}),
    }
    for name, (array, options) in cases.items():
        np.save(tmp_path / f"{name}.npy", array)
        (tmp_path / f"{name}.npz").write_bytes(encode(array, **options))
    is_x86 = {"X86_V3", "AVX2"} & set(__cpu_dispatch__)
    plain = {
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
        "OPENBLAS_CORETYPE": kernel if is_x86 else "ARMV8",
    }
    subprocess.run(
        [sys.executable, "-c", OTHER_MACHINE, tmp_path], env=os.environ | plain, check=True
    )
    for name, (array, _) in cases.items():
        assert_same_bits(
            np.load(tmp_path / f"{name}.decoded.npy"), decode(tmp_path / f"{name}.npz")
        )
        assert errors(array, decode(tmp_path / f"{name}.there")).max() <= 3
