"""The package must decode as docs/patch-format.md says, which `reference` follows."""

import numpy as np
import pytest

import pcacompress
from pcacompress.archive import Header, write_archive
from pcacompress.patch import encoder
from pcacompress.patch.bitstream.frame import join_payload
from pcacompress.patch.encoder.plan import plan_strip, write_strip
from pcacompress.patch.models.model import shipped_models
from pcacompress.samples.layout import Layout
from tests.patch import reference
from tests.pictures import noise, photo, sample, screenshot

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
        pytest.param(sample("chelsea.png")[100:133], {"quality": 50}, id="many levels"),
        pytest.param(photo(20, 30), {}, id="one block"),
        pytest.param(photo(1, 1), {}, id="one pixel"),
        pytest.param(GREY, {}, id="grey"),
        pytest.param(GREY.astype(np.int16) * 100 - 9000, {}, id="16-bit"),
        pytest.param(noise((20, 40), np.uint16), {"psnr": 110}, id="large symbols"),
        pytest.param(screenshot(70, 101), {}, id="repeats"),
        pytest.param(screenshot(70, 101).astype(np.uint16) * 257, {}, id="16-bit repeats"),
    ],
)
def test_one_strip(pixels, settings):
    assert_decoders_agree(pcacompress.encode(pixels, **settings))


@pytest.mark.parametrize("pixels", [photo(150, 70), screenshot(150, 70)], ids=["photo", "drawn"])
def test_several_strips(monkeypatch, pixels):
    monkeypatch.setattr(encoder, "STRIP_PIXELS", 8000)
    assert_decoders_agree(pcacompress.encode(pixels, quality=60))


def test_a_step_that_varies_by_block():
    pixels, models = photo(64, 96), shipped_models()
    layout, model = Layout.of(pixels), models.pick(False)
    frame = encoder.choose_frame(pixels, layout, encoder.fineness_of(60, layout))
    offsets = np.array([-16, 3, 0, 16, -5, 7])
    plan = plan_strip(pixels, slice(0, 64), layout, frame, model, offsets)
    payload = join_payload(frame, [write_strip(plan, frame, model)[0]], models)
    assert_decoders_agree(write_archive(Header("patch", layout), payload=payload))
