import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacompress import OptionError, TargetError, archive_info, decode, encode, psnr
from pcacompress.settings.sizes import size_cap
from tests.formats.phones import clip
from tests.pictures import (
    SAMPLES,
    assert_same,
    noise,
    noisy_picture,
    photo,
    sample,
    saved,
    shown_psnr,
)

each_method = pytest.mark.parametrize("method", ["patch", "rows"])
shapes = st.tuples(st.integers(1, 30), st.integers(1, 30), st.integers(1, 4))
pictures = st.builds(noisy_picture, shapes, st.sampled_from([np.uint8, np.int16, np.float32]))
methods = st.sampled_from(["patch", "rows"])


@pytest.mark.parametrize(
    ("typed", "size"),
    {
        "200kB": 200_000,
        "200k": 200_000,
        "200 KB": 200_000,
        "1.5MB": 1_500_000,
        "1,5 MB": 1_500_000,
        "2MiB": 2 << 20,
        "4.1kB": 4100,
        "150000": 150_000,
        "150,000 bytes": 150_000,
        "1,500 kB": 1_500_000,
        "25%": 250,
        "12.5 %": 125,
        900: 900,
        2e5: 200_000,
    }.items(),
)
def test_sizes_as_people_type_them(typed, size):
    assert size_cap(typed).bytes_for(1000) == size


@pytest.mark.parametrize("typed", ["", "big", "0", -5, "0.25", "200.000", "1,500MB", "5 px", 0.5])
def test_sizes_that_are_wrong_or_ambiguous(typed):
    with pytest.raises(OptionError):
        size_cap(typed)


@pytest.mark.parametrize(("method", "slack"), [("patch", 0.03), ("rows", 0.1)])
@pytest.mark.parametrize("most", [4400, 5600, 30_000])
def test_a_size_is_met_closely(method, slack, most):
    assert (
        1 - slack <= len(encode(SAMPLES / "chelsea.png", max_size=most, method=method)) / most <= 1
    )


@pytest.mark.parametrize(("method", "slack"), [("patch", 0.1), ("rows", 0.2)])
@pytest.mark.parametrize("least", [28, 38, 52])
def test_a_psnr_is_met_closely(method, slack, least):
    pixels = sample("chelsea.png")
    assert 0 <= psnr(pixels, decode(encode(pixels, psnr=least, method=method))) - least <= slack


@settings(max_examples=40)
@given(pictures, methods, st.integers(1, 5000))
def test_a_cap_holds_or_the_nearest_size_does(pixels, method, most):
    try:
        assert len(encode(pixels, max_size=most, method=method)) <= most
    except TargetError as error:
        assert f"{error.nearest:,} bytes" in str(error)
        assert most < len(encode(pixels, max_size=error.nearest, method=method)) <= error.nearest


@settings(max_examples=40)
@given(pictures, methods, st.integers(5, 90))
def test_a_floor_holds(pixels, method, least):
    assert shown_psnr(pixels, decode(encode(pixels, psnr=least, method=method))) >= least


@each_method
@pytest.mark.parametrize("name", ["camera.png", "chelsea.png"])
def test_an_unreachable_size_names_one_that_works(method, name):
    with pytest.raises(TargetError, match="smallest") as caught:
        encode(SAMPLES / name, max_size=200, method=method)
    nearest = caught.value.nearest
    assert len(encode(SAMPLES / name, max_size=nearest, method=method)) <= nearest


@each_method
def test_an_unreachable_psnr_names_one_that_works(method):
    pixels = np.random.default_rng(0).random((20, 20))
    with pytest.raises(TargetError, match="highest") as caught:
        encode(pixels, psnr=900, method=method)
    nearest = pickle.loads(pickle.dumps(caught.value)).nearest
    decoded = decode(encode(pixels, psnr=nearest, method=method))
    assert psnr(pixels, decoded) >= nearest > 60


@each_method
def test_the_cap_counts_metadata_and_a_share_is_of_the_source(method):
    data = saved(photo(), "PNG", icc_profile=noise(2000).tobytes())
    data += bytes(9000 - len(data))  # so that the share is the same under any zlib
    assert len(encode(data, max_size="55%", method=method)) <= 0.55 * len(data)
    with pytest.raises(TargetError, match="metadata"):
        encode(data, max_size=2000, method=method)


@each_method
def test_room_to_spare_gives_the_exact_pixels(method):
    assert_same(decode(encode(photo(), max_size="1GB", method=method)), photo())


def test_a_generous_source_keeps_the_default_and_a_clip_does_not_pay_for_it():
    generous = saved(sample("chelsea.png"), "JPEG", quality=95)
    assert encode(generous) == encode(generous, quality=75)
    assert archive_info(encode(generous + clip(200_000))).quality == 75
