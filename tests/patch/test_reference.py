"""The package must decode as docs/patch-format.md says, which `reference` follows."""

import numpy as np
import pytest

import pcacompress
from pcacompress.archive import Header, write_archive
from pcacompress.patch.encoder import header_choice
from pcacompress.samples.layout import Layout
from tests.patch import reference
from tests.patch.building import linear_png, payload_with_step_deltas
from tests.pictures import drawing, noise, photo, sample, screenshot

GREY = sample("camera.png")[100:170, 200:301]


def assert_decoders_agree(archive):
    expected, actual = reference.decode(archive), np.atleast_3d(pcacompress.decode(archive))
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    gaps = np.abs(actual.astype(int) - expected)
    assert gaps.max() <= 1
    if actual.itemsize == 1:  # A whole level is so coarse here that it would hide a wrong filter.
        assert gaps.mean() < 0.002


@pytest.mark.parametrize(
    ("pixels", "settings"),
    [
        pytest.param(photo(70, 101), {"quality": 10}, id="coarse"),
        pytest.param(photo(70, 101), {"quality": 95}, id="fine"),
        pytest.param(photo(70, 101), {"quality": 10, "tune": "psnr"}, id="coarse, for PSNR"),
        pytest.param(photo(70, 101), {"quality": 95, "tune": "psnr"}, id="fine, for PSNR"),
        pytest.param(linear_png(photo(70, 101)), {"quality": 75}, id="linear light"),
        pytest.param(sample("chelsea.png")[100:133], {"quality": 50}, id="many levels"),
        pytest.param(photo(20, 30), {"quality": 75}, id="one block"),
        pytest.param(photo(1, 1), {"quality": 75}, id="one pixel"),
        pytest.param(GREY, {"quality": 75}, id="grey"),
        pytest.param(GREY.astype(np.int16) * 100 - 9000, {"quality": 75}, id="16-bit"),
        pytest.param(
            noise((20, 40), np.uint16), {"psnr": 110, "method": "patch"}, id="large symbols"
        ),
        pytest.param(screenshot(70, 101), {"quality": 75}, id="block copy"),
        pytest.param(
            screenshot(70, 101).astype(np.uint16) * 257, {"quality": 75}, id="16-bit block copy"
        ),
    ],
)
@pytest.mark.usefixtures("no_palette_layer")
def test_one_strip(pixels, settings):
    assert_decoders_agree(pcacompress.encode(pixels, **settings))


@pytest.mark.parametrize("pixels", [photo(150, 70), screenshot(150, 70)], ids=["photo", "screen"])
@pytest.mark.usefixtures("no_palette_layer")
def test_several_strips(monkeypatch, pixels):
    monkeypatch.setattr(header_choice, "STRIP_PIXELS", 8000)
    assert_decoders_agree(pcacompress.encode(pixels, quality=60))


@pytest.mark.parametrize(
    "pixels",
    [drawing(150, 120), drawing(70, 101)[..., 1], screenshot(70, 101)],
    ids=["two groups of rows", "grey", "under block copy"],
)
def test_a_palette_layer(pixels):
    archive = pcacompress.encode(pixels, quality=60)
    assert "palette" in pcacompress.archive_info(archive).parts
    assert_decoders_agree(archive)


def test_a_step_that_varies_by_block():
    pixels = photo(64, 96)
    payload = payload_with_step_deltas(pixels, np.array([-16, 3, 0, 16, -5, 7]))
    assert_decoders_agree(write_archive(Header("patch", Layout.of(pixels)), payload=payload))
