import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import pcacompress
from pcacompress import decode, encode
from pcacompress.layout import DTYPES
from tests.pictures import assert_same, noise, photo, saved

sides = st.integers(1, 24)
shapes = st.tuples(sides, sides) | st.tuples(sides, sides, st.integers(2, 4))
solvers = st.sampled_from(["auto", "covariance", "gram", "svd", "krylov"])
pictures = st.builds(noise, shapes, st.sampled_from(DTYPES), st.integers(0, 99))


@settings(max_examples=200)
@given(pictures, solvers, st.booleans())
def test_full_rank_is_exact(pixels, solver, center):
    decoded = decode(encode(pixels, 24, solver=solver, center=center))
    if pixels.dtype == np.float64:  # the arithmetic has no more digits than the pixels
        np.testing.assert_allclose(decoded, pixels, rtol=0, atol=1e-12, strict=True)
    else:
        assert_same(decoded, pixels)


@settings(max_examples=200)
@given(pictures, st.integers(1, 8), solvers, st.sampled_from(["quantised", "float32"]))
def test_any_rank_keeps_shape_type_and_alpha(pixels, k, solver, precision):
    decoded = decode(encode(pixels, k, solver=solver, precision=precision))
    assert (decoded.shape, decoded.dtype) == (pixels.shape, pixels.dtype)
    if pixels.shape[2:] in ((2,), (4,)):
        assert_same(decoded[..., -1], pixels[..., -1])


def test_every_kind_of_source_gives_the_same_archive(folder):
    data = saved(photo(), "PNG")
    with Image.open("photo.png") as opened:
        sources = ["photo.png", folder / "photo.png", data, io.BytesIO(data), opened, photo()]
        assert len({encode(source, k=5) for source in sources}) == 1


def test_decode_takes_bytes_paths_and_files(folder):
    archive = encode(photo(), k=5)
    (folder / "a.npz").write_bytes(archive)
    for source in "a.npz", folder / "a.npz", io.BytesIO(archive), bytearray(archive):
        assert_same(decode(source), decode(archive))


def test_odd_arrays():
    pixels = noise((9, 7, 3), np.uint16)
    assert_same(decode(encode(pixels.astype(">u2")[::-1, ::2], k=9)), pixels[::-1, ::2])
    assert_same(decode(encode(pixels[..., :1], k=9)), pixels[..., 0])
    assert_same(decode(encode(np.eye(4, dtype=bool), k=4)), np.eye(4, dtype=np.uint8) * 255)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((0, 5)), "shape"),
        (np.zeros((3, 9, 9)), "shape"),
        (np.zeros((2, 2), complex), "complex"),
        (np.array([[np.nan, 1]]), "NaN"),
        (np.array([[np.inf, 1]]), "infinite"),
        (np.array([[2**40, 1]]), "32 bits"),
        (np.array([[1e200, 1]]), "beyond"),
    ],
)
def test_unusable_arrays(pixels, cause):
    with pytest.raises(pcacompress.ImageError, match=cause):
        encode(pixels, k=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: encode(photo(), k=0),
        lambda: encode(photo(), k=2, variance=0.5),
        lambda: encode(photo(), k=2, precision="int4"),
        lambda: encode(photo(), k=2, metadata="some"),
        lambda: encode(None, k=2),
        lambda: decode(encode(photo(), k=2), k=-1),
    ],
)
def test_bad_options(call):
    with pytest.raises(pcacompress.OptionError):
        call()


def test_every_public_name_loads():
    assert all(getattr(pcacompress, name).__name__ == name for name in pcacompress.__all__)
    assert not hasattr(pcacompress, "encdoe")


def test_the_package_leaves_pillows_limit_alone():
    script = (
        "from PIL import Image; before = Image.MAX_IMAGE_PIXELS; from pcacompress import *;"
        "encode(Image.new('L', (4, 4)), k=1); print(Image.MAX_IMAGE_PIXELS == before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"
