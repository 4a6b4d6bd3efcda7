import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import pcacompress
from pcacompress import decode, encode, psnr
from pcacompress.samples.layout import DTYPES
from tests.pictures import assert_same, noise, noisy_picture, photo, screenshot, shown_psnr

sides = st.integers(1, 24)
shapes = st.tuples(sides, sides) | st.tuples(sides, sides, st.integers(2, 4))
solvers = st.sampled_from(["auto", "covariance", "gram", "svd", "krylov"])
pictures = st.builds(noisy_picture, shapes, st.sampled_from(DTYPES), st.integers(0, 99))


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


@settings(max_examples=60)
@given(pictures, st.sampled_from([1, 40, 75, 100]))
def test_any_quality_keeps_shape_type_and_alpha(pixels, quality):
    decoded = decode(encode(pixels, quality=quality))
    assert (decoded.shape, decoded.dtype) == (pixels.shape, pixels.dtype)
    if pixels.shape[2:] in ((2,), (4,)):
        assert_same(decoded[..., -1], pixels[..., -1])
    if quality == 100:
        assert shown_psnr(pixels, decoded) > 48


@settings(max_examples=25)
@given(
    st.sampled_from([photo, screenshot]), st.integers(1, 150), st.integers(1, 150), st.booleans()
)
def test_photos_and_drawings_of_any_size_survive_the_default(make, height, width, grey):
    pixels = make(height, width)[..., 0] if grey else make(height, width)
    assert psnr(pixels, decode(encode(pixels))) > 30  # what the step gives on pure noise


def test_the_default_is_the_patch_codec_at_75():
    assert encode(photo()) == encode(photo(), quality=75, method="patch")
    assert (
        len(encode(photo(), quality=30)) < len(encode(photo())) < len(encode(photo(), quality=95))
    )
    assert encode(photo(), method="rows") == encode(photo(), variance=0.95)
    assert encode(photo(), center=False) == encode(photo(), variance=0.95, center=False)


@pytest.mark.parametrize(("options", "foreign"), [({"k": 2}, "patch"), ({}, "rows.analysis")])
def test_decoding_loads_no_encoder(folder, options, foreign):
    (folder / "a.npz").write_bytes(encode(photo(), **options))
    script = "import sys, pcacompress; pcacompress.decode('a.npz'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "pcacompress.api.decoding" in loaded
    encoders = foreign, "patch.encoder", "bounded.encoder", "rows.quantise"
    assert not loaded & {f"pcacompress.{name}" for name in encoders}


def test_every_kind_of_source_gives_the_same_archive(folder):
    data = (folder / "photo.png").read_bytes()
    files = ["photo.png", folder / "photo.png", data, io.BytesIO(data)]  # which it records
    assert len({encode(source, k=5) for source in files}) == 1
    with Image.open("photo.png") as opened:
        assert encode(opened, k=5) == encode(photo(), k=5)
    assert_same(decode(encode(data, k=5)), decode(encode(photo(), k=5)))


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
        (np.zeros((2, 2), "U3"), "integers"),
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
        lambda: encode(photo(), quality=0),
        lambda: encode(photo(), quality=float("nan")),
        lambda: encode(photo(), quality=50, k=2),
        lambda: encode(photo(), quality=50, method="rows"),
        lambda: encode(photo(), quality=50, solver="svd"),
        lambda: encode(photo(), k=2, method="patch"),
        lambda: encode(photo(), method="dct"),
        lambda: encode(photo(), psnr=30, max_size=900),
        lambda: encode(photo(), max_error=-1),
        lambda: encode(photo(), max_error="tight"),
        lambda: encode(photo(), max_error=np.nan),
        lambda: encode(photo(), max_error=1, lossless=True),
        lambda: encode(photo(), max_error=1, method="rows"),
        lambda: encode(photo(), lossless=True, solver="svd"),
        lambda: encode(photo(), method="bands"),
        lambda: encode(noise((5, 9, 9)), method="rows"),
        lambda: decode(encode(photo(), lossless=True), k=1),
        lambda: encode(photo(), psnr=-1),
        lambda: encode(photo(), psnr=np.inf),
        lambda: encode(photo(), max_size="25%"),
        lambda: decode(encode(photo()), k=2),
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
