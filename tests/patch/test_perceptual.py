"""The perceptual tuning: when it is used, and what it promises."""

import io
import struct

import numpy as np
import pytest
from PIL import ImageCms

import pcacompress
from pcacompress.errors import ArchiveError
from pcacompress.metrics.error import psnr
from pcacompress.metrics.ssimulacra import ssimulacra2
from pcacompress.patch import decoder, encoder
from pcacompress.patch.bitstream.header import PayloadHeader
from pcacompress.patch.encoder import header_choice
from pcacompress.patch.encoder.cells import Cells
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.masking import Masking
from pcacompress.patch.encoder.preparation import prepare_picture
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Layout
from tests.patch.building import PERCEPTUAL, linear_png
from tests.pictures import assert_same, noise, photo, sample, saved, screenshot

PHOTOS = ["chelsea.png", "camera.png"]
WIDE = struct.pack(">8I", 31270, 32900, 70800, 29200, 17000, 79700, 13100, 4600)


def tune_of(pixels, **options):
    archive = pcacompress.encode(pixels, **options)
    return pcacompress.archive_info(io.BytesIO(archive)).details["tune"]


def round_trip(pixels, quality=75, light=None):
    layout = Layout.of(pixels)
    payload = encoder.encode(pixels, layout, quality, light=light or Light()).payload
    return len(payload), decoder.decode(payload, layout)


def test_it_is_the_default_for_8_bit_photos_alone():
    pixels = photo(48, 65)
    assert tune_of(pixels) == tune_of(pixels[..., 0], max_size=900) == "perceptual"
    assert tune_of(pixels, tune="psnr") == tune_of(pixels, psnr=35) == "psnr"
    assert tune_of(photo(64, 64)) == "psnr"
    assert tune_of(pixels * np.uint16(257), quality=75) == "psnr"
    assert tune_of(pixels * np.uint16(257), quality=75, tune="perceptual") == "perceptual"
    assert tune_of(screenshot(), quality=75, tune="perceptual") == "psnr"


@pytest.mark.parametrize("name", PHOTOS)
def test_each_tuning_wins_its_own_measure_at_equal_size(name):
    pixels = np.atleast_3d(sample(name))
    seen, measured = (
        np.atleast_3d(pcacompress.decode(pcacompress.encode(pixels, max_size=14_000, tune=tune)))
        for tune in ("perceptual", "psnr")
    )
    assert ssimulacra2(pixels, seen) > ssimulacra2(pixels, measured) + 1.5
    assert psnr(pixels, measured) > psnr(pixels, seen)


@pytest.mark.parametrize("name", PHOTOS)
def test_quality_steers_ssimulacra(name):
    pixels = np.atleast_3d(sample(name))
    sizes, decoded = zip(*(round_trip(pixels, q) for q in (1, 25, 50, 75, 90, 100)), strict=True)
    scores = [ssimulacra2(pixels, picture) for picture in decoded]
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(scores) > 0).all()
    assert 76 < scores[3] < 84
    assert scores[-1] > 92
    assert psnr(pixels, decoded[-1]) > 40


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("background", [0, 255])
@pytest.mark.parametrize("quality", [25, 75])
def test_flat_black_and_white_stay_exact(background, quality, channels):
    pixels = np.full((330, 410, channels), background, np.uint8)
    pixels[70:270, 90:290] = photo(200, 200)[..., :channels]
    layout = Layout.of(pixels)
    payload = encoder.encode(pixels, layout, quality, light=Light()).payload
    assert payload[:4] == PERCEPTUAL.name[:4]
    decoded = decoder.decode(payload, layout)
    decoded[22:318, 42:338] = background
    assert (decoded == background).all()


def test_a_busy_block_gets_a_coarser_step():
    pixels = np.hstack([100 + noise((64, 64, 3)) // 64, noise((64, 64, 3))])
    header = prepare_picture(photo(), Layout.of(photo()), Light())[0].header
    deltas = Masking.of(Cells.of(pixels, Layout.of(pixels), header))
    assert (deltas.rounded()[:, 0] + 2 <= deltas.rounded()[:, -1]).all()


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_opponent_colours_come_back(dtype, is_linear):
    pixels = noise((30, 40, 3), dtype)
    layout = Layout.of(pixels)
    colours = PayloadHeader(PERCEPTUAL, 5000, Light().cones(3), 32, 0, is_linear).colour_space
    colours.to_channels(colours.to_planes(pixels, layout), layout, back := np.empty_like(pixels))
    np.testing.assert_allclose(back, pixels, atol=1e-4 * layout.span)


def test_linear_light_keeps_its_shadows():
    shown = sample("chelsea.png")[:200, :300] // 2 + 20
    linear = np.rint(255 * (shown / 255) ** 2.2).astype(np.uint8)

    def score(file):
        decoded = pcacompress.decode(pcacompress.encode(file, max_size=4000))
        pair = (np.rint(255 * (p / 255) ** (1 / 2.2)).astype(np.uint8) for p in (linear, decoded))
        return ssimulacra2(*pair)

    assert score(linear_png(linear)) > score(saved(linear, "PNG"))


def test_what_a_picture_says_of_its_colours():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    usual = Light().cones(3)
    for metadata in (
        Metadata(icc=srgb),
        Metadata(icc=b"not a profile"),
        Metadata(png_colour={"cHRM": bytes(32)}),
        Metadata(png_colour={"cHRM": WIDE, "sRGB": b"\0"}),
        Metadata(png_colour={"gAMA": struct.pack(">I", 45455), "cICP": b""}),
    ):
        assert np.abs(Light.of(metadata).cones(3) - usual).max() <= 1
        assert not Light.of(metadata).is_linear
    stated, coded = (
        Light.of(Metadata(png_colour=chunks)) for chunks in ({"cHRM": WIDE}, {"cICP": b"\t\b\0\1"})
    )
    assert_same(stated.cones(3), coded.cones(3))
    assert (stated.cones(3).sum(1) == 100).all()
    assert np.linalg.det(stated.cones(3)) > 1.5 * np.linalg.det(usual)
    assert coded.is_linear


def test_a_coarser_step_has_a_steeper_tilt_and_a_size_search_keeps_its_first_one():
    pixels = sample("chelsea.png")[:200, :300]
    (prepared,) = prepare_picture(pixels, Layout.of(pixels), Light())
    tilts = [prepared.at_quality(quality).tilt for quality in (10, 50, 95)]
    assert tilts[0] > tilts[1] > tilts[2] == 0
    plain = pcacompress.encode(pixels, quality=40)
    sought = pcacompress.encode(pixels, max_size=len(plain))
    scores = [ssimulacra2(pixels, pcacompress.decode(archive)) for archive in (plain, sought)]
    assert scores[1] > scores[0] - 2


def test_colours_without_an_inverse_are_refused():
    payload = bytearray(encoder.encode(photo(), Layout.of(photo()), 75, light=Light()).payload)
    payload[8:11] = payload[11:14]
    with pytest.raises(ArchiveError, match="damaged"):
        decoder.decode(bytes(payload), Layout.of(photo()))


@pytest.mark.parametrize("pixels", [photo(150, 70), screenshot(150, 70)], ids=["photo", "screen"])
def test_kept_levels_give_what_decoding_does(monkeypatch, pixels):
    monkeypatch.setattr(header_choice, "STRIP_PIXELS", 8000)
    coded = encoder.encode(pixels, Layout.of(pixels), 75, light=Light())
    payload, kept = coded.payload, coded.decoded
    assert_same(kept(), decoder.decode(payload, Layout.of(pixels)))
