from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcacompress
from pcacompress.archive import read_archive
from pcacompress.errors import ArchiveError
from pcacompress.patch import decoder
from pcacompress.patch.decoder import reduced
from pcacompress.patch.decoder.survey import survey
from pcacompress.picture.reducing import averaged, reduced_size
from pcacompress.system.files import open_source
from tests.pictures import assert_same, drawing, sample

HERE = Path(__file__).parent
FROZEN = sorted(path for path in (HERE / "frozen").glob("*.npz") if "decoded" not in path.name)


def opened(source):
    with open_source(source) as stream:
        archive = read_archive(stream, None)
        return bytes(archive.payload), archive.header.layout


def coded(pixels, **options):
    return opened(pcacompress.encode(pixels, quality=75, **options))


def error_at(payload, layout, divisor):
    """The root mean square difference from a resized full decode, as a share of the range."""
    longest = max(layout.height, layout.width)
    size = reduced_size(layout.height, layout.width, max(longest // divisor, 1))
    found = decoder.decode(payload, layout, size=size)
    assert (found.shape, found.dtype) == ((*size, layout.channels), layout.dtype)
    difference = found.astype(float) - averaged(decoder.decode(payload, layout), size)
    return np.sqrt(np.mean(np.square(difference / layout.span)))


@pytest.mark.parametrize("divisor", [4, 5, 8, 20])
@pytest.mark.parametrize(
    "pixels",
    [
        sample("chelsea.png"),
        sample("chelsea.png").swapaxes(0, 1)[:297, :203],
        sample("camera.png")[:300, 100:401],
        sample("chelsea.png").astype(np.uint16) * 200,
        sample("camera.png")[:256, 100:356] * np.float32(1e-3) - 7,
    ],
    ids=["photo", "portrait", "grey", "deep", "float"],
)
def test_a_photo_looks_like_its_full_decode_resized(pixels, divisor):
    assert error_at(*coded(pixels), divisor) < (0.04 if divisor == 8 else 0.02)


@pytest.mark.parametrize("scale", [4, 8])
def test_each_pixel_is_about_the_mean_of_its_square(scale):
    payload, layout = coded(sample("chelsea.png")[:296, :448])
    means = decoder.decode(payload, layout).reshape(296 // scale, scale, -1, scale, 3).mean((1, 3))
    assert np.abs(decoder.decode(payload, layout, size=means.shape[:2]) - means).mean() < 1.5


@pytest.mark.parametrize("scale", [4, 8])
def test_a_slope_shows_no_steps_between_patches(scale):
    down, across = np.indices((128, 192))
    payload, layout = coded((100 * down + 230 * across).astype(np.uint16))
    found = decoder.decode(payload, layout, size=(128 // scale, 192 // scale))[..., 0]
    means = decoder.decode(payload, layout).reshape(128 // scale, scale, -1, scale).mean((1, 3))
    assert np.abs(found - means).max() < 0.15 * 230 * scale


def test_block_copies_are_pasted(monkeypatch):
    with Image.open(HERE / "screen.png") as image:
        payload, layout = coded(np.tile(np.asarray(image.convert("RGB"))[:221, :253], (2, 2, 1)))
    assert error_at(payload, layout, 8) < 0.025
    monkeypatch.setattr(reduced, "paste_means", lambda *_: None)
    assert error_at(payload, layout, 8) > 0.04


def test_a_drawing_keeps_its_palette_layer():
    payload, layout = coded(drawing())
    assert "palette" in survey(payload, layout).parts
    assert error_at(payload, layout, 8) < 0.01


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_released_archives_can_be_reduced(path):
    assert error_at(*opened(path), 8) < 0.08


def test_the_full_size_pixels_are_never_made(monkeypatch):
    payload, layout = coded(sample("chelsea.png"))
    monkeypatch.delattr(decoder, "rebuild")
    assert decoder.decode(payload, layout, size=(75, 113)).shape == (75, 113, 3)


def test_a_size_over_a_quarter_gets_the_full_decode():
    payload, layout = coded(sample("chelsea.png"))
    assert_same(decoder.decode(payload, layout, size=(76, 114)), decoder.decode(payload, layout))


def test_damage_is_still_found():
    payload, layout = coded(sample("chelsea.png"))
    with pytest.raises(ArchiveError):
        decoder.decode(payload[:-20], layout, size=(10, 15))
