import io
import re
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from pcacompress import ReadSettings, decode_file, decode_picture, encode, psnr
from pcacompress.formats.metadata import header_keys as keys
from pcacompress.formats.read import read_picture
from tests.pictures import assert_same, noise, photo, saved

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x tiff:Orientation="6" exif:GPSLatitude="SECRET"/>'


def camera_exif(orientation=6):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Make: "Maker", Base.HostComputer: "SECRET"})
    exif[Base.Copyright] = "© 写真".encode()
    exif[0xC62F] = "SECRET"  # DNG's serial number
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2020:01:02 03:04:05",
        Base.BodySerialNumber: "SECRET",
        Base.LensSerialNumber: "SECRET",
        Base.CameraOwnerName: "SECRET",
        Base.MakerNote: b"SECRET",
    }
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (1.0, 2.0, 3.0), GPS.GPSMapDatum: "SECRET"}
    return exif


def located(file_format="JPEG"):
    options = {"icc_profile": PROFILE, "dpi": (300, 150), "xmp": XMP}
    return saved(photo(), file_format, exif=camera_exif().tobytes(), **options)


def round_trip(folder, data, suffix, **options):
    (folder / "a.npz").write_bytes(encode(data, k=48, **options))
    return decode_file(folder / "a.npz", folder / f"a{suffix}").output.read_bytes()


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "JPEG", "WEBP"])
@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_orientation_is_applied_once(file_format, orientation, mode):
    image = Image.fromarray(photo(16, 24)).convert(mode)
    image = image.convert("RGB") if file_format == "JPEG" else image
    data = saved(image, file_format, exif=camera_exif(orientation).tobytes())
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    loaded = Image.open(io.BytesIO(data))
    loaded.load()
    for source in data, loaded, upright:
        assert_same(read_picture(source).colour, np.asarray(upright.convert("RGB")))


def test_orientation_of_avif_and_16_bit_png():
    avif = saved(photo(), "AVIF", exif=camera_exif(), quality=95)
    assert psnr(np.rot90(photo(), -1), read_picture(avif).colour) > 35
    pixels = noise((5, 8), np.uint16)
    data = saved(pixels, "PNG", exif=camera_exif())
    assert_same(read_picture(data).to_array(), np.rot90(pixels, -1))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_the_default_keeps_camera_and_colour_but_nothing_private(tmp_path, file_format, suffix):
    data = round_trip(tmp_path, located(file_format), suffix)
    image = Image.open(io.BytesIO(data))
    exif = image.getexif()
    assert b"SECRET" not in data
    assert IFD.GPSInfo not in exif
    assert (image.size, exif.get(Base.Orientation, 1)) == ((48, 64), 1)
    assert exif[Base.Make] == "Maker"
    assert "© 写真".encode() in data or file_format == "TIFF"  # Pillow wrote that one as "??"
    assert exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
    assert image.info["icc_profile"] == PROFILE
    if file_format != "WEBP" and suffix in (".png", ".jpg", ".tif"):
        assert image.info["dpi"] == pytest.approx((150, 300), abs=0.02)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_all_keeps_everything_but_the_turn(tmp_path, suffix):
    data = round_trip(tmp_path, located(), suffix, metadata="all")
    exif = Image.open(io.BytesIO(data)).getexif()
    assert exif.get(Base.Orientation, 1) == 1
    assert exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (1, 2, 3)
    assert exif.get_ifd(IFD.Exif)[Base.MakerNote] == b"SECRET"
    assert XMP.replace(b"6", b"1") in data


def test_none_still_keeps_colours_right():
    metadata = decode_picture(encode(located(), k=1, metadata="none")).metadata
    assert (metadata.exif, metadata.xmp, metadata.icc) == (None, None, PROFILE)


@pytest.mark.parametrize(("policy", "noted"), [("safe", True), ("none", True), ("all", False)])
def test_a_dropped_position_is_noted(policy, noted):
    for data in saved(photo(), "JPEG", exif=camera_exif()), saved(photo(), "JPEG", xmp=XMP):
        notes = read_picture(data, ReadSettings(metadata=policy)).notes
        assert any("position" in note for note in notes) == noted


def with_thumbnail():
    main = struct.pack("<HHHI4sI", 1, Base.Make, 2, 4, b"Mak\0", 26)
    thumbnail = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, 9, 0) + b"THUMBNAIL"
    return saved(photo(), "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + main + thumbnail)


def test_the_thumbnail_is_left_out():
    exif = read_picture(with_thumbnail()).metadata.exif
    assert b"Mak" in exif
    assert b"THUMBNAIL" not in exif


@pytest.mark.parametrize("options", [{"lossless": True}, {"k": 8, "metadata": "all"}])
def test_a_crop_lacks_the_thumbnail_of_the_whole_picture(tmp_path, options):
    (archive := tmp_path / "a.npz").write_bytes(encode(with_thumbnail(), **options))
    assert b"THUMBNAIL" in decode_file(archive, tmp_path / "whole.jpg").output.read_bytes()
    part = decode_file(archive, tmp_path / "part.jpg", crop=(0, 0, 8, 8)).output.read_bytes()
    tags = Image.open(io.BytesIO(part)).getexif()
    assert b"THUMBNAIL" not in part
    assert (tags[Base.Make], tags.get_ifd(IFD.IFD1)) == ("Mak", {})


def test_damaged_exif_does_not_cost_the_picture():
    picture = read_picture(saved(photo(), "PNG", exif=b"Exif\0\0not exif at all"))
    assert_same(picture.colour, photo())
    assert picture.notes == ("its EXIF is damaged and was left out",)


def test_png_colour_chunks_survive(tmp_path):
    chunks = {
        b"gAMA": (35000).to_bytes(4),
        b"cHRM": (31270).to_bytes(4) * 8,
        b"cICP": b"\x0c\x0d\0\1",
    }
    info = PngImagePlugin.PngInfo()
    for name, body in chunks.items():
        info.add(name, body)
    data = round_trip(tmp_path, saved(photo(), "PNG", pnginfo=info), ".png", metadata="none")
    assert all(name + body in data for name, body in chunks.items())


def test_a_wide_gamut_avif_keeps_its_colour_space():
    data = imagecodecs.avif_encode(photo(), level=90, primaries=9, transfer=16)
    assert read_picture(data).metadata.png_colour == {"cICP": bytes([9, 16, 0, 1])}


def cmyk_profile(lightness):
    """A minimal CMYK profile that prints cyan as a grey, and every other full ink as black."""
    ramp, identity = bytes(range(256)), (np.eye(3) * 65536).astype(">i4").tobytes()
    grid = b"".join(bytes([{0: 255, 8: lightness}.get(inks, 0), 128, 128]) for inks in range(16))
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + grid + ramp * 3
    header = (
        struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + bytes(12) + b"acsp"
    )
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("file_format", ["JPEG", "TIFF"])
def test_cmyk_comes_back_rgb_through_its_profile(file_format):
    image = Image.fromarray(photo()).convert("CMYK")
    assert psnr(photo(), read_picture(saved(image, file_format)).colour) > 33
    picture = read_picture(
        saved(
            Image.new("CMYK", (8, 8), (255, 0, 0, 0)),
            file_format,
            icc_profile=cmyk_profile(lightness=128),
        )
    )
    assert np.abs(picture.colour.astype(int) - 119).max() <= 2  # L* = 50 in sRGB
    assert picture.metadata.icc is None


def test_the_manual_lists_the_keys_that_safe_removes():
    page = (Path(__file__).parents[2] / "docs" / "metadata.md").read_text(encoding="utf-8")
    listed = re.findall(r"`([A-Z_-]+)`", page.partition("## Scientific headers")[2])
    assert listed == [*keys.PEOPLE_KEYS, *keys.POSITION_KEYS, *keys.DEVICE_KEYS]
