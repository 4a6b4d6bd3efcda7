import io
import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

import pcacompress
from pcacompress.formats.metadata.profiles import adobe_rgb
from tests.pictures import SAMPLES, assert_same, photo, saved
from tests.view.albums import SERIAL, camera_jpeg, cube, put, several_arrays

METHODS = {"patch": {"quality": 75}, "rows": {"k": 9}, "stored": {"lossless": True}}


@pytest.mark.parametrize("method", METHODS)
def test_a_photo_has_a_thumbnail_and_its_very_pixels(serve, album, method):
    path, client = put(album, "a", SAMPLES / "rocket.jpg", **METHODS[method]), serve()
    assert pcacompress.archive_info(path).method == method
    assert_same(client.pixels("picture", "a"), pcacompress.decode(path))
    assert client.image("picture", "a", side=500).size == (500, 334)
    small = pcacompress.decode(path, max_side=400)
    assert np.abs(client.pixels("thumbnail", "a") - small.astype(int)).mean() < 5


@pytest.mark.parametrize("method", METHODS)
def test_the_details_of_a_photo(serve, album, method):
    put(album, "a", camera_jpeg(), **METHODS[method])
    details = serve().json("details", "a")
    assert (details["taken"], details["camera"]) == ("2020-01-02T03:04:05", "Example One")
    assert (details["width"], details["height"], details["frames"]) == (64, 48, 0)
    assert details["guarantee"].startswith("lossless" if method == "stored" else "lossy")


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_jpeg_has_no_position_and_no_serial_number(serve, album, method):
    source = camera_jpeg(icc_profile=adobe_rgb(), comment=SERIAL)
    path = put(album, "a", source, metadata="all", **METHODS[method])
    pcacompress.decode_file(path, album / "whole.jpg")
    assert SERIAL.encode() in (album / "whole.jpg").read_bytes()
    data = serve().get("jpeg", "a").body
    image = Image.open(io.BytesIO(data))
    assert SERIAL.encode() not in data
    assert b"GPS" not in data
    assert IFD.GPSInfo not in image.getexif()
    assert image.getexif().get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
    assert (image.format, image.size, image.info["icc_profile"]) == ("JPEG", (64, 48), adobe_rgb())


@pytest.mark.parametrize("query", [{}, {"side": 20}])
def test_the_profile_goes_to_the_browser(serve, album, query):
    put(album, "a", saved(photo(), "PNG", icc_profile=adobe_rgb()))
    assert serve().image("picture", "a", **query).info["icc_profile"] == adobe_rgb()


def test_a_gamma_goes_to_the_browser_and_is_applied_to_a_saved_jpeg(serve, album):
    chunks = PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    put(album, "a", saved(np.full((40, 40, 3), 128, np.uint8), "PNG", pnginfo=chunks))
    client = serve()
    assert client.image("picture", "a", side=20).info["gamma"] == 1
    assert client.pixels("jpeg", "a").mean() == pytest.approx(187, abs=2)


def test_alpha_is_shown_and_is_saved_on_white(serve, album):
    alpha = np.repeat([0, 255], 32).astype(np.uint8) * np.ones((48, 1), np.uint8)
    put(album, "a", np.dstack([photo(), alpha]))
    client = serve()
    assert_same(client.pixels("picture", "a")[..., 3], alpha)
    assert client.pixels("jpeg", "a")[:, :16].min() > 250


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32", "complex64"])
def test_a_deep_picture_is_stretched_whatever_its_hot_pixels(serve, album, dtype):
    values = np.tile(np.arange(1000, 1200), (30, 1)).astype(dtype)
    values[0, 0] = 60_000
    put(album, "a", values)
    response = serve().get("picture", "a")
    assert json.loads(response.headers["Stretch"]) == pytest.approx([1000, 1200], abs=4)
    shades = np.asarray(Image.open(io.BytesIO(response.body)))
    assert shades[1, [0, 100, 199]] == pytest.approx([0, 128, 255], abs=3)


def test_a_deep_photo_keeps_its_tones(serve, album):
    put(album, "a", photo().astype(np.uint16) * 257)
    assert_same(serve().pixels("picture", "a"), photo())


def test_no_data_is_transparent(serve, album):
    values = photo()[..., 0].astype(np.float32)
    values[:10] = np.nan
    put(album, "some", values)
    put(album, "all", np.full_like(values, np.nan))
    client = serve()
    assert_same(client.pixels("picture", "some")[..., 1] == 0, np.isnan(values))
    assert not client.pixels("picture", "all")[..., 1].any()


def test_labels_can_be_told_apart(serve, album):
    put(album, "a", np.arange(4, dtype=np.uint8).repeat(100).reshape(20, 20))
    assert np.diff(np.unique(serve().pixels("picture", "a"))).min() > 50


def test_thin_lines_of_an_exact_picture_are_averaged(serve, album):
    put(album, "a", np.tile([True, False], (100, 600)))
    assert np.abs(serve().pixels("thumbnail", "a") - 127.5).max() < 50


def test_a_measurement_is_shown_as_its_tiff_says(serve, album, tmp_path):
    ramp = np.tile(np.arange(200, dtype=np.uint16), (20, 1))
    colormap = np.zeros((3, 65536), np.uint16)
    colormap[0, :256] = np.arange(256) * 257
    tifffile.imwrite(tmp_path / "a.tif", ramp.astype(np.float32), photometric="miniswhite")
    nodata = [(42113, "s", 0, "255")]
    tifffile.imwrite(tmp_path / "b.tif", ramp, colormap=colormap, extratags=nodata)
    put(album, "inverted", tmp_path / "a.tif")
    put(album, "mapped", tmp_path / "b.tif")
    client = serve()
    assert client.pixels("picture", "inverted")[0, [0, -1]].tolist() == [255, 0]
    assert client.pixels("picture", "mapped")[0, 150].tolist() == [150, 0, 0]


@pytest.mark.parametrize("options", [{}, {"max_error": 1}, {"quality": 95}])
def test_each_band_of_a_cube(serve, album, options):
    put(album, "a", cube(), **options)
    client = serve()
    assert client.json("details", "a")["frames"] == 7
    assert client.pixels("thumbnail", "a").mean(0).argmax() == 3
    assert [client.pixels("picture", "a", frame=n).mean(0).argmax() for n in (0, 6)] == [0, 6]
    client.get("picture", "a", frame=7, status=422)


def test_each_of_several_arrays(serve, album, tmp_path):
    put(album, "a", several_arrays(tmp_path / "a.fits"))
    client = serve()
    assert [array["name"] for array in client.json("details", "a")["arrays"]] == ["SCI", "ERR"]
    assert client.image("thumbnail", "a").size == (30, 20)
    assert client.image("picture", "a", array=1).size == (12, 10)
    assert client.json("details", "a", array=1)["frames"] == 0
