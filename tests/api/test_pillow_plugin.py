import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, UnidentifiedImageError

from pcacompress import decode, encode, register_pillow
from tests.pictures import assert_same, noise, photo, saved

register_pillow()


@pytest.mark.parametrize("options", [{}, {"quality": 70}, {"k": 4}, {"max_size": "1kB"}])
def test_save_and_open_are_encode_and_decode(folder, options):
    with Image.open("photo.png") as image:
        image.save("photo.npz", **options)
    assert Path("photo.npz").read_bytes() == encode(photo(), **options)
    with Image.open("photo.npz") as image:
        assert (image.format, image.mode, image.size) == ("PCACOMPRESS", "RGB", (64, 48))
        assert_same(np.asarray(image), decode("photo.npz"))


@pytest.mark.parametrize(
    ("bands", "dtype", "mode"),
    [
        (1, "u1", "L"),
        (2, "u1", "LA"),
        (4, "u1", "RGBA"),
        (1, "u2", "I;16"),
        (1, "i2", "I"),
        (1, "f4", "F"),
    ],
)
def test_modes(bands, dtype, mode):
    pixels = noise((5, 7, bands), dtype)
    image = Image.open(io.BytesIO(encode(pixels, k=5)))
    assert image.mode == mode
    np.testing.assert_array_equal(np.atleast_3d(image), pixels)


def test_metadata_passes_both_ways():
    exif = Image.Exif()
    exif[271] = "Maker"
    archive = saved(photo(), "PCACOMPRESS", exif=exif, dpi=(300, 300), icc_profile=b"profile")
    image = Image.open(io.BytesIO(saved(Image.open(io.BytesIO(archive)), "PCACOMPRESS")))
    assert (image.info["dpi"], image.info["icc_profile"]) == ((300, 300), b"profile")
    assert image.getexif()[271] == "Maker"


def test_imageio_reads_the_picture_through_pillow(folder):
    imageio = pytest.importorskip("imageio.v3")
    Path("photo.npz").write_bytes(encode(photo()))
    assert_same(imageio.imread("photo.npz", plugin="pillow"), decode("photo.npz"))


def test_what_pillow_cannot_take(folder):
    np.savez("foreign.npz", numbers=[1])
    with pytest.raises(UnidentifiedImageError):
        Image.open("foreign.npz")
    with pytest.raises(OSError, match="damaged"):
        Image.open(io.BytesIO(encode(photo())[:-30]))
    with pytest.raises(OSError, match="a cube of 3 bands"):
        Image.open(io.BytesIO(encode(noise((3, 8, 9)))))
    with pytest.raises(OSError, match="no mode for 3 x uint16"):
        Image.open(io.BytesIO(encode(noise((4, 4, 3), np.uint16))))
