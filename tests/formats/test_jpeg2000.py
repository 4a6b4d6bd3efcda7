"""JPEG 2000 files come back with their depths, channels and boxes."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from PIL.ExifTags import IFD, Base

from pcacompress import ImageError, LimitError, decode, decode_file, decode_picture, encode
from pcacompress.formats.boxes import find_box
from pcacompress.formats.read import read_picture
from tests.formats.phones import box
from tests.formats.restoring import (
    everything_in,
    ramp,
    refusals_of_damaged_skeletons,
    refusals_of_damaged_sources,
    round_trip,
)
from tests.pictures import assert_same, noise, photo, saved

pytestmark = pytest.mark.usefixtures("folder")

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 46e5)}
SRGB, GREY, SYCC, CMYK = (box(b"colr", b"\1\0\0", n.to_bytes(4)) for n in (16, 17, 18, 12))
ADOBE_RGB = imagecodecs.cms_profile("adobergb")


def by_gdal(bands, tags=None, photometric="MINISBLACK", **options):
    """A georeferenced file of (H, W, C) samples."""
    height, width, count = bands.shape
    shape = {"height": height, "width": width, "count": count, "dtype": bands.dtype}
    with rasterio.open("gdal.tif", "w", **shape, **PLACE, photometric=photometric) as file:
        file.write(bands.transpose(2, 0, 1))
        file.update_tags(**tags or {})
    rasterio.shutil.copy(
        "gdal.tif", "gdal.jp2", "JP2OpenJPEG", quality=100, reversible=True, **options
    )
    return Path("gdal.jp2").read_bytes()


def as_gdal_reads(name):
    with rasterio.open(name) as file:
        depth = file.tags(1, "IMAGE_STRUCTURE").get("NBITS")
        return file.read().tolist(), file.dtypes, depth, file.crs, file.transform, file.colorinterp


def codestream(pixels, bits=8, comment=b"", **options):
    """A codestream, padded with an encoder's comment so that storing it whole is never smallest."""
    data = imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", planar=False, bitspersample=bits, **options
    )
    texts = [b"Kdu-Layer-Info" + noise((9000,)).tobytes(), *([comment] if comment else [])]
    at = 4 + int.from_bytes(data[4:6])
    comments = (b"\xff\x64" + (len(text) + 4).to_bytes(2) + b"\0\1" + text for text in texts)
    return b"".join([data[:at], *comments, data[at:]])


def jp2(pixels, *header, bits=8, boxes=b"", **options):
    size = box(b"ihdr", struct.pack(">2IH2B2x", *np.atleast_3d(pixels).shape, bits - 1, 7))
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    return (
        start
        + box(b"jp2h", size, *header)
        + box(b"jp2c", codestream(pixels, bits, **options))
        + boxes
    )


def channels(*entries):
    return box(b"cdef", len(entries).to_bytes(2), np.array(entries, ">u2").tobytes())


def camera_box(orientation=1):
    tags = Image.Exif()
    tags[Base.Orientation], tags[Base.Make] = orientation, "Acme"
    tags.get_ifd(IFD.Exif)[Base.BodySerialNumber] = "SN424242"
    tags.get_ifd(IFD.GPSInfo).update({1: "N", 2: (51.0, 30.0, 0.0), 18: "SN424242"})
    return box(b"uuid", b"JpgTiffExif->JP2", tags.tobytes()[6:])


def scene(count, dtype, top):
    """Noise that JPEG 2000 codes badly, so that the archive codes it rather than store the file."""
    return noise((64, 80, count)).astype(dtype) % 3 * np.dtype(dtype).type(top // 2)


@pytest.mark.parametrize(
    ("bands", "options"),
    [
        (scene(1, "u2", 32767), {"nbits": 15}),
        (scene(1, "i2", -2000), {"blockxsize": 32, "blockysize": 32}),
        (scene(2, "u1", 255), {}),
        (scene(3, "u1", 255), {}),
        (scene(3, "u1", 255), {"photometric": "RGB"}),
        (scene(4, "u1", 255), {}),
        (scene(4, "u1", 255), {"photometric": "RGB", "alpha": True, "1bit_alpha": False}),
        (scene(4, "u1", 255), {"alpha": True}),
        (scene(6, "u2", 4095), {"nbits": 12}),
    ],
)
def test_gdal_reads_the_output_as_the_source(bands, options):
    report, _ = round_trip("a.jp2", by_gdal(bands, **options))
    assert (report.method, str(report.guarantee)) == ("bounded", "lossless")
    assert as_gdal_reads(decode_file("a.npz").output) == as_gdal_reads("a.jp2")
    assert_same(decode("a.npz"), bands.squeeze())
    values, types, _, *place, _ = as_gdal_reads("a.jp2")
    tiff = as_gdal_reads(decode_file("a.npz", "a.tif").output)
    assert (tiff[0], tiff[1], *tiff[3:5]) == (values, types, *place)


@pytest.mark.parametrize("when", ["encode", "decode"])
def test_one_band_keeps_its_place(when):
    bands = scene(3, "u1", 255)
    Path("a.npz").write_bytes(encode(by_gdal(bands), frame=2 if when == "encode" else None))
    with rasterio.open(decode_file("a.npz", frame=2 if when == "decode" else None).output) as file:
        assert_same(file.read()[0], bands[..., 2])
        assert (file.crs, file.transform) == tuple(PLACE.values())


def test_gmljp2_alone_makes_a_measurement():
    round_trip("a.jp2", by_gdal(scene(1, "u1", 255), geojp2=False), max_error=1)
    assert as_gdal_reads("back.jp2")[3:5] == tuple(PLACE.values())
    assert "GMLJP2" in " ".join(decode_file("a.npz", "a.tif").notes)


def test_safe_removes_only_the_listed_keys_of_gdal():
    data = by_gdal(scene(1, "u1", 255), {"OBSERVER": "Smith", "GAIN": "2"}, write_metadata=True)
    report, back = round_trip("a.jp2", data, "safe")
    assert b"Smith" in data
    assert b"Smith" not in everything_in("a.npz") + back
    assert "OBSERVER" in report.notes[0]
    with rasterio.open("back.jp2") as file:
        assert file.tags()["GAIN"] == "2"


@pytest.mark.parametrize(
    ("count", "header", "has_alpha", "is_cube"),
    [
        (2, [GREY], False, True),
        (2, [GREY, channels((0, 0, 1), (1, 1, 0))], True, False),
        (3, [GREY], False, True),
        (3, [SRGB], False, False),
        (4, [SRGB], False, True),
        (4, [SRGB, channels((0, 0, 1), (1, 0, 2), (2, 0, 3), (3, 65535, 65535))], False, True),
        (4, [SRGB, channels((0, 0, 1), (1, 0, 2), (2, 0, 3), (3, 1, 0))], True, False),
    ],
)
def test_only_the_header_makes_colours_and_alpha(count, header, has_alpha, is_cube):
    picture = read_picture(jp2(noise((20, 30, count)), *header))
    assert (picture.alpha is not None, picture.layout.cube is not None) == (has_alpha, is_cube)


def test_channels_in_another_order_go_back_to_it():
    stored = ramp((40, 50, 4), "u2", 4095)
    data = jp2(stored, SRGB, channels((0, 1, 0), (1, 0, 1), (2, 0, 2), (3, 0, 3)), bits=12)
    report, back = round_trip("a.jp2", data)
    assert report.method == "bounded"
    assert_same(decode("a.npz"), stored[..., [1, 2, 3, 0]])
    assert_same(imagecodecs.jpeg2k_decode(back[find_box(back, b"jp2c").body :]), stored)


def test_12_bit_colour_keeps_its_values_and_says_so():
    pixels = photo().astype(np.uint16) * 16
    report, back = round_trip("a.jp2", jp2(pixels, SRGB, bits=12, comment=b"plate 7"))
    assert (report.method, Image.open(io.BytesIO(back)).info["comment"]) == ("bounded", b"plate 7")
    assert_same(imagecodecs.jpeg2k_decode(back), pixels)
    assert decode_file("a.npz").output.suffix == ".jp2"
    assert "12 bits" in " ".join(decode_file("a.npz", "a.png").notes)


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 4), ("i1", 8), ("i2", 12), ("u4", 23)])
def test_a_bare_codestream_stays_one(dtype, bits):
    pixels = ramp((40, 50), dtype, 2 ** (bits - 1) - 1) * (-1 if "i" in dtype else 1)
    data = codestream(pixels, bits)
    report, back = round_trip("a.j2k", data)
    assert (report.method, back[:45]) == ("bounded", data[:45])
    assert_same(imagecodecs.jpeg2k_decode(back), pixels)


@pytest.mark.parametrize(("dtype", "bits"), [("u1", 1), ("u4", 24)])
def test_depths_that_cannot_be_coded_again_are_stored(dtype, bits):
    pixels = ramp((40, 50), dtype, 2**bits - 1)
    data = jp2(pixels, GREY, bits=bits)
    report, back = round_trip("a.jp2", data)
    assert (report.method, back) == ("stored", data)
    assert_same(decode("a.npz"), pixels)


def test_lossy_samples_stay_within_the_depth():
    pixels = (noise((60, 70)) > 127) * np.uint8(63)
    back = round_trip("a.jp2", jp2(pixels, GREY, bits=6), quality=30)[1]
    assert decode("a.npz").max() > 63
    assert_same(imagecodecs.jpeg2k_decode(back), decode("a.npz").clip(0, 63))


def test_a_photo_stays_lossy_and_keeps_its_profile():
    data = jp2(photo(), box(b"colr", b"\2\0\0", ADOBE_RGB))
    assert_same(read_picture(data).colour, photo())
    report, back = round_trip("a.jp2", data)
    assert (report.method, report.notes) == ("patch", ())
    assert read_picture(back).metadata.icc == decode_picture("a.npz").metadata.icc == ADOBE_RGB


@pytest.mark.parametrize("method", ["patch", "stored"])
def test_a_photo_loses_its_position_and_serial_number(method):
    boxes = camera_box() + box(b"xml ", b"<a>SN424242</a>") + b"SN424242"
    pixels = noise((200, 200, 3))
    data = jp2(photo(), SRGB, boxes=boxes, comment=b"serial=SN424242")
    if method == "stored":
        small = saved(pixels, "JPEG2000", quality_layers=[60], comment="serial=SN424242")
        data = small + boxes
    report, back = round_trip("a.jp2", data)
    assert report.method == method
    assert b"SN424242" not in everything_in("a.npz") + back
    assert b"Acme" in back
    assert "GPS" in " ".join(report.notes)
    assert_same(imagecodecs.jpeg2k_decode(back), decode("a.npz"))
    assert round_trip("a.jp2", data, lossless=True)[1].endswith(boxes)


def test_exif_turns_a_photo():
    assert_same(read_picture(jp2(photo(), SRGB, boxes=camera_box(3))).colour, photo()[::-1, ::-1])


@pytest.mark.parametrize("options", [{"irreversible": True}, {"quality_layers": [20]}])
def test_an_exact_archive_of_a_lossy_file_is_the_file(options):
    data = saved(noise((100, 100, 3)), "JPEG2000", **options)
    report, back = round_trip("a.jp2", data, lossless=True)
    assert (report.method, back) == ("stored", data)


def palette_file(colours, indices, boxes=b""):
    table = box(b"pclr", len(colours).to_bytes(2), b"\3\7\7\7", colours.tobytes())
    columns = box(b"cmap", *(bytes([0, 0, 1, column]) for column in range(3)))
    return jp2(indices, SRGB, table, columns, boxes=boxes)


def test_a_palette_is_applied_unless_it_colours_a_map():
    colours, indices = noise((4, 3))[[0, 0, 1, 2]], noise((30, 40)) % 4
    data = palette_file(colours, indices)
    assert round_trip("a.jp2", data)[1] == data
    assert_same(decode("a.npz"), colours[indices])
    place = by_gdal(scene(1, "u1", 255))
    start, end = find_box(place, b"uuid").start, find_box(place, b"uuid").end
    back = round_trip("a.jp2", palette_file(colours, indices, place[start:end]), max_error=2)[1]
    assert_same(decode("a.npz"), indices)
    assert_same(imagecodecs.jpeg2k_decode(back), colours[indices])


def converted_files():
    smooth = ramp((64, 80, 3), "u1", 250)
    ycc = np.asarray(Image.fromarray(smooth).convert("YCbCr"))
    inks = np.dstack([255 - smooth, np.zeros((64, 80), np.uint8)])
    opaque = np.dstack([smooth, np.full((64, 80), 255, np.uint8)])
    yield smooth, jp2(ycc, SYCC)
    yield smooth, jp2(inks, CMYK)
    yield smooth, jp2(inks * np.uint16(256), CMYK, bits=16)
    yield smooth, by_gdal(smooth, photometric="RGB", ycbcr420=True)
    yield opaque, by_gdal(opaque, photometric="RGB", alpha=True, **{"1bit_alpha": True})


def test_converted_colours_look_right_and_are_stored_when_exact():
    for expected, data in converted_files():
        report, back = round_trip("a.jp2", data, lossless=True)
        assert (report.method, back) == ("stored", data)
        assert np.abs(decode("a.npz").astype(int) - expected).max() < 6
        assert read_picture(data).notes


def test_a_second_codestream_is_not_dropped():
    second = box(b"jp2c", codestream(photo()[::-1]))
    assert round_trip("a.jp2", jp2(photo(), SRGB, boxes=second))[1].endswith(second)


def test_a_new_file_marks_its_alpha():
    pixels = noise((20, 30, 4))
    Path("a.npz").write_bytes(encode(pixels, lossless=True))
    output = decode_file("a.npz", "a.jp2").output
    assert_same(np.asarray(Image.open(output)), pixels)
    assert_same(read_picture(output).alpha, pixels[..., 3])


def test_claimed_sizes_are_checked_first():
    data = codestream(ramp((40, 50), "u1"))
    huge = struct.pack(">2I", 10**6, 10**6)
    with pytest.raises(ImageError, match="1 of its 500,000,000 tiles"):
        encode(data[:8] + huge + data[16:])
    with pytest.raises(LimitError):
        encode(data[:8] + huge + data[16:24] + huge + data[32:])


def test_damage_is_refused_or_harmless():
    data = jp2(ramp((24, 20, 3), "u2", 4095), SRGB, bits=12, comment=b"plate 7")
    assert refusals_of_damaged_sources(data, within=140) > 10
    assert refusals_of_damaged_skeletons(data) > 10
    assert refusals_of_damaged_sources(by_gdal(ramp((24, 20, 2), "u1")), within=3000) > 10


def test_a_comment_that_starts_like_an_encoders_is_still_the_users():
    data = saved(noise((200, 200, 3)), "JPEG2000", quality_layers=[60], comment="Created by Ada")
    assert b"by Ada" in data
    assert b"by Ada" not in round_trip("a.jp2", data, "none")[1]


@pytest.mark.parametrize("options", [{}, {"photometric": "RGB", "ycbcr420": True}], ids=str)
@pytest.mark.parametrize(
    ("policy", "tags"),
    [
        (None, {"EXIF_GPSLatitude": "(51) (29) (4711)", "EXIF_BodySerialNumber": "SN4242"}),
        ("safe", {"EXIF_BodySerialNumber": "SN4242"}),
        ("safe", {"OBSERVER": "Smith"}),
        ("none", {"NOTE": "second try"}),
    ],
)
def test_gdals_box_follows_the_policy(policy, tags, options):
    data = by_gdal(scene(3, "u1", 255), tags, write_metadata=True, **options)
    back = round_trip("a.jp2", data, policy)[1]
    for text in tags.values():
        assert text.encode() in data
        assert text.encode() not in everything_in("a.npz") + back
