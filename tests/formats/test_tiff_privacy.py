"""A camera's position and serial numbers stay out of a TIFF's archive, on any of its pages."""

import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from pcacompress import decode
from pcacompress.formats.tiff.scrub import scrub_tiff
from tests.formats.phones import packet
from tests.formats.restoring import everything_in, ramp, round_trip
from tests.formats.stacks import tiff
from tests.pictures import assert_same, photo, saved

DATE = "2020:01:02 03:04:05"
LATITUDE = struct.pack("<4I", 51, 1, 29, 1)
SECRETS = (LATITUDE, b"BODY-4711", b"SN-4712", b"51,29.5N")
FEI_TAG = 34682


def camera_tags(**more):
    tags = {}
    tags.update({Base.Make: "Maker", Base.ImageDescription: "A harbour"})
    tags[Base.XMLPacket] = packet('exif:GPSLatitude="51,29.5N" xmp:Rating="4"')
    tags[Base.CameraSerialNumber] = "SN-4712"
    tags[IFD.Exif] = {Base.DateTimeOriginal: DATE, Base.BodySerialNumber: "BODY-4711"}
    tags[IFD.GPSInfo] = {GPS.GPSLatitude: (51.0, 29.0, 30.0), GPS.GPSLatitudeRef: "N"}
    tags.update({int(code): value for code, value in more.items()})
    return tags


def pages(*pairs):
    """An uncompressed file from each page's pixels and tags."""
    data, link = bytearray(b"II*\0\0\0\0\0"), 4
    for pixels, tags in pairs:
        height, width, samples = np.atleast_3d(pixels).shape
        directory = TiffImagePlugin.ImageFileDirectory_v2()
        directory.update({256: width, 257: height, 258: (8 * pixels.itemsize,) * samples})
        directory.update({262: 2 if samples > 1 else 1, 277: samples, 278: height, **tags})
        directory.update({273: 0, 279: pixels.nbytes})  # Pillow adds the offset of its own end
        data += bytes(len(data) % 2)
        struct.pack_into("<I", data, link, len(data))
        link = len(data) + 2 + 12 * len(directory)
        data += directory.tobytes(len(data)) + pixels.tobytes()
    return bytes(data)


def found_in(data):
    return [secret for secret in SECRETS if secret in data]


DEEP = ramp((48, 64), np.uint16, 5000)
FILES = {
    "photo": lambda: pages((photo(), camera_tags())),
    "tiny": lambda: pages((photo(2, 2), camera_tags())),
    "deep": lambda: pages((DEEP, camera_tags())),
    "second page": lambda: pages((DEEP, {}), (DEEP, camera_tags())),
    "unlike page": lambda: pages((DEEP, {}), (photo(), camera_tags())),
    "preview": lambda: pages((DEEP, {}), (photo(12, 16), camera_tags(**{"254": 1}))),
    "bare serial number": lambda: pages((DEEP, {Base.CameraSerialNumber: "SN-4712"})),
}


@pytest.mark.parametrize("kind", FILES)
def test_by_default_position_and_serials_reach_neither_archive_nor_output(folder, kind):
    data = FILES[kind]()
    assert found_in(data)
    report, back = round_trip("a.tif", data)
    assert not found_in(back)
    assert kind == "unlike page" or not found_in(everything_in("a.npz"))
    assert "serial numbers" in " ".join(report.notes)
    assert str(report.guarantee) != "lossless"
    assert (DATE.encode() in back) == (DATE.encode() in data)
    assert round_trip("a.tif", data, lossless=True)[1] == data


def test_a_photo_keeps_its_caption_and_loses_tags_that_we_do_not_know(folder):
    report, back = round_trip("a.tif", pages((photo(), camera_tags(**{"40000": "unknown"}))))
    assert b"unknown" not in back
    assert "other programs' tags" in " ".join(report.notes)
    with tifffile.TiffFile(io.BytesIO(back)) as file:
        page = file.pages.first
        assert (page.description, page.tags["Make"].value) == ("A harbour", "Maker")
        assert page.tags["ExifTag"].value == {"DateTimeOriginal": DATE}
        assert b"Rating" in page.tags["XMP"].value


def test_a_measurement_from_a_camera_keeps_its_description_and_its_vendors_tag(folder):
    own = {str(FEI_TAG): "[Scan]\r\nPixelWidth=2e-9", "270": "saved in /home/lab/run 3"}
    data = pages((photo(), camera_tags(**own)))
    back = round_trip("a.tif", data)[1]
    assert not found_in(back)
    assert all(text.encode() in back for text in own.values())
    assert_same(tifffile.imread(io.BytesIO(back)), photo())
    report, back = round_trip("a.tif", data, "safe")
    assert b"PixelWidth" not in back + everything_in("a.npz")
    assert "other programs' tags" in " ".join(report.notes)


def test_old_tags_that_an_editor_left_behind_are_erased(folder):
    data = tiff(photo()) + b"the old directory: BODY-4711"
    assert not found_in(round_trip("a.tif", data)[1])
    assert not found_in(scrub_tiff(data, "safe")[0])


def test_a_photos_preview_is_made_again(folder):
    uncropped = np.frombuffer(b"BODY-4711" * 64, np.uint8).reshape(12, 16, 3)
    back = round_trip("a.tif", pages((photo(), {}), (uncropped, {254: 1})))[1]
    assert not found_in(back + everything_in("a.npz"))
    assert tifffile.imread(io.BytesIO(back), key=1).shape == (12, 16, 3)


def test_the_scrubber_leaves_the_pixels_and_a_clean_file_alone():
    clean = tiff(photo(), compression="jpeg", description="A harbour", metadata=None)
    assert scrub_tiff(clean, "safe") == (clean, [])
    assert b"harbour" not in scrub_tiff(clean, "none")[0]
    scrubbed, notes = scrub_tiff(FILES["photo"](), "safe")
    assert not found_in(scrubbed)
    assert "GPS position" in notes[0]
    assert_same(np.asarray(Image.open(io.BytesIO(scrubbed))), photo())


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize("pixels", [DEEP, DEEP[:2, :2], photo()], ids=["deep", "tiny", "photo"])
def test_a_position_is_removed_in_either_byte_order_and_from_bigtiff(folder, order, is_big, pixels):
    word, count = ("Q", "Q") if is_big else ("I", "H")
    placeholder = (IFD.GPSInfo + 1, word, 1, 0, True)  # tifffile writes no GPS directory
    data = bytearray(tiff(pixels, byteorder=order, bigtiff=is_big, extratags=[placeholder]))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        entry = file.pages.first.tags[IFD.GPSInfo + 1].offset
    latitude, start = struct.pack(f"{order}6I", 51, 1, 29, 1, 30, 1), len(data)
    data += latitude + struct.pack(f"{order}{count}HH3{word}", 1, GPS.GPSLatitude, 5, 3, start, 0)
    kind = 16 if is_big else 4
    struct.pack_into(f"{order}HH2{word}", data, entry, IFD.GPSInfo, kind, 1, start + len(latitude))
    report, back = round_trip("a.tif", bytes(data))
    assert latitude not in back + everything_in("a.npz")
    assert "GPS position" in " ".join(report.notes)


def test_a_jpeg_photo_has_a_note_on_its_compression_and_no_other(folder):
    data = saved(photo(96, 128), "TIFF", compression="jpeg", quality=98)
    report, back = round_trip("a.tif", data, quality=50)
    assert report.notes == ("a decoded TIFF will have deflate in place of its JPEG compression",)
    assert_same(np.asarray(Image.open(io.BytesIO(back))), decode("a.npz"))
