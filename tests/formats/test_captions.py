"""What people wrote about a photo, and what decides its colours."""

import io
import re
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

from pcacompress import ReadSettings, decode_file, encode
from pcacompress.formats.metadata import xmp
from pcacompress.formats.metadata.policy import is_from_camera
from pcacompress.formats.png.chunks import png_chunk
from pcacompress.formats.read import read_picture
from pcacompress.picture.metadata import Metadata
from tests.formats.phones import box, iptc_segment, keywords, packet
from tests.formats.test_metadata import PROFILE, round_trip
from tests.pictures import photo, saved


def texts(data):
    found = xmp.read(Image.open(io.BytesIO(data)).info["xmp"])
    return {name: [text for _, text in values] for name, values in found.items()}


def described(**tags):
    exif = Image.Exif()
    exif.update({Base[name]: value for name, value in tags.items()})
    return saved(photo(), "JPEG", exif=exif)


def catalogued():
    exif = Image.Exif()
    exif.update({Base.Artist: "Photographer", Base.Rating: 4})
    exif[Base.XPKeywords] = "été\0".encode("utf-16-le")
    exif[IFD.Exif] = {Base.UserComment: b"ASCII\0\0\0SECRET", Base.ImageHistory: "SECRET"}
    attributes = 'xmp:Rating="5" exif:GPSLatitude="SECRET" maker:Note="SECRET"'
    elements = keywords("beach &amp; 海", "geo:lat=48.85 SECRET") + "<!-- SECRET -->"
    records = iptc_segment((25, b"dog"), (120, "café".encode("latin-1")), (90, b"SECRET"))
    options = {"xmp": packet(attributes, elements), "extra": records, "comment": "SECRET"}
    return saved(photo(), "JPEG", exif=exif, **options)


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".png", ".webp", ".avif"])
def test_the_default_keeps_captions_in_every_format_and_nothing_private(tmp_path, suffix):
    data = round_trip(tmp_path, catalogued(), suffix)
    image, found = Image.open(io.BytesIO(data)), texts(data)
    assert b"SECRET" not in data
    exif = image.getexif()
    assert (exif[Base.Artist], exif[Base.Rating]) == ("Photographer", 4)
    assert exif[Base.XPKeywords].decode("utf-16-le") == "été\0"
    if suffix in (".jpg", ".tif"):
        assert IptcImagePlugin.getiptcinfo(image) == {(2, 25): b"dog", (2, 120): b"caf\xe9"}
        assert found == {"xmp:Rating": ["5"], "dc:subject": ["beach & 海"]}
    else:
        assert found["dc:subject"] == ["beach & 海", "dog"]
        assert (found["xmp:Rating"], found["dc:description"]) == (["5"], ["café"])


def test_what_is_left_out_is_named_and_all_keeps_it(tmp_path):
    notes = " ".join(read_picture(catalogued()).notes)
    for kind in "user comment", "image history", "locations", "other XMP fields", "free text":
        assert kind in notes
    assert "IPTC" in read_picture(catalogued(), ReadSettings(metadata="none")).notes[-1]
    whole = round_trip(tmp_path, catalogued(), ".jpg", metadata="all")
    assert whole.count(b"SECRET") == catalogued().count(b"SECRET")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Day 2: the harbour, 10/06/2020", True),
        ("E = mc2 on a blackboard", True),
        ("E=mc2 and F=ma", True),
        ("x=1, y=2", True),
        ("work=play and home=away", True),
        ("<3 our home/garden, from a serial novel", True),
        ("Model=Flatbed V600; Lamp power=2", False),
        ("gain=2 offset=10", False),
        ("Operator: Ann", False),
        ("BodySerialNumber 12345", False),
        ("(c) studio@example.org https://example.org/terms?a=1&b=2", True),
        ("Scanned from C:\\scans\\1.tif", False),
        ("Model=X100|Lamp=2", False),
        ("Scanner: X\nLamp: 2\nMode: film", False),
        ("Flatbed SN:12345", False),
        ("48.85840, 2.29450", False),
        ("© Jane Doe/janedoe.com", True),
        ("Jane Doe/AP/Reuters.co.uk", True),
        ("Mum\\Dad at home", True),
        ("Photo: Ann\nPlace: Rome\nWith: Bob\nYear: 2020", True),
        ("SN 1987A and SN 2023ixf at S/N 25", True),
        ("Route N 12.500 to E 6", True),
        ("from scans/ann.tif", False),
        ("photos\\ann\\rome", False),
        ("48°51'29\"N 2°17'40\"E", False),
        ("N48 51.502 E2 17.669", False),
        ("48 51.502N, 2 17.669E", False),
        ("S/N 0123456789", False),
        ("SN 0123456789", False),
    ],
)
def test_a_description_is_kept_if_a_person_wrote_it(text, kept):
    picture = read_picture(described(ImageDescription=text.encode()))
    assert (text.encode() in (picture.metadata.exif or b""), not picture.notes) == (kept, kept)


def test_png_text_and_hdr_chunks(tmp_path):
    info, light = PngImagePlugin.PngInfo(), struct.pack(">2I", 10**7, 10**6)
    info.add_itxt("Title", "海", zip=True)
    info.add_text("Keywords", "sea, sand")
    info.add_text("parameters", "a prompt")
    source = saved(photo(), "PNG", pnginfo=info)
    source = (
        source[:33] + png_chunk(b"cLLI", light) + png_chunk(b"mDCV", bytes(range(24))) + source[33:]
    )
    for policy, more in ("safe", {}), ("all", {"parameters": "a prompt"}):
        (folder := tmp_path / policy).mkdir()
        data = round_trip(folder, source, ".png", metadata=policy)
        assert Image.open(io.BytesIO(data)).text == {"Title": "海", "Keywords": "sea, sand", **more}
        assert b"cLLI" + light in data and b"mDCV" + bytes(range(24)) in data
    found = texts(round_trip(tmp_path, source, ".jpg"))
    assert found == {"dc:title": ["海"], "dc:subject": ["sea", "sand"]}


def test_xmp_too_long_for_a_segment_goes_into_a_jpeg_and_out(tmp_path):
    long = packet('xmp:Rating="3"', f"<maker:Edits>{'x' * 150_000}</maker:Edits>")
    data = round_trip(tmp_path, saved(photo(), "WEBP", xmp=long), ".jpg", metadata="all")
    assert texts(data)["xmp:Rating"] == ["3"]
    again = read_picture(data, ReadSettings(metadata="all")).metadata.xmp
    assert xmp.read(again)[":Edits"] == [("", "x" * 150_000)]
    assert b"HasExtendedXMP" not in again


def test_xmp_with_entities_is_not_expanded():
    bomb = b'<!DOCTYPE x [<!ENTITY a "aaaa">]>' + packet(elements=keywords("&a;"))
    picture = read_picture(saved(photo(), "JPEG", xmp=bomb))
    assert (picture.metadata.xmp, picture.notes) == (None, ("its XMP is damaged and was left out",))


@pytest.mark.parametrize("policy", ["safe", "all", "none"])
@pytest.mark.parametrize("space", [0xFFFF, 1])
def test_adobe_rgb_that_only_exif_marks_gets_a_profile(policy, space):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: space, IFD.Interop: {1: "R03"}}
    icc = read_picture(
        saved(photo(), "JPEG", exif=exif), ReadSettings(metadata=policy)
    ).metadata.icc
    if space == 1:
        assert icc is None
    else:
        green = ImageCms.ImageCmsProfile(io.BytesIO(icc)).profile.green_colorant[0]
        assert green == pytest.approx((0.2053, 0.6257, 0.0609), abs=1e-3)


def test_the_profiles_of_jpeg_2000_and_bmp(tmp_path):
    data = saved(photo(), "JPEG2000")
    start, size = (at := data.index(b"jp2h") - 4), int.from_bytes(data[at : at + 4])
    header = box(b"jp2h", data[start + 8 : start + 30], box(b"colr", b"\2\0\0", PROFILE))
    assert read_picture(data[:start] + header + data[start + size :]).metadata.icc == PROFILE
    info = struct.pack("<I2i2H40x4s52x2I4x", 124, 1, 1, 1, 24, b"DEBM", 128, len(PROFILE))
    bmp = b"BM" + struct.pack("<I4xI", 0, 138) + info + b"\1\2\3\0" + PROFILE
    again = read_picture(round_trip(tmp_path, bmp, ".jp2"))
    assert (again.metadata.icc, again.colour.tolist()) == (PROFILE, [[[3, 2, 1]]])
    report = decode_file(tmp_path / "a.npz", format="source")
    assert (report.output.suffix, "BMP would not" in report.notes[0]) == (".png", True)


@pytest.mark.parametrize("suffix", [".webp", ".avif"])
def test_a_grey_profile_becomes_one_that_fits_rgb(tmp_path, suffix):
    grey = imagecodecs.cms_profile("gray", gamma=1.0)
    source = saved(np.full((16, 16), 55, np.uint8), "PNG", icc_profile=grey)
    image = Image.open(io.BytesIO(round_trip(tmp_path, source, suffix)))
    profile = io.BytesIO(image.info["icc_profile"])
    shown = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"))
    assert shown.getpixel((3, 3)) == pytest.approx((128,) * 3, abs=2)  # linear 55 in sRGB


def png_with(**texts):
    info = PngImagePlugin.PngInfo()
    for key, text in texts.items():
        info.add_text(key, text)
    return saved(photo(), "PNG", pnginfo=info)


DATED = {
    "main directory": described(DateTimeOriginal="2020:01:02 03:04:05"),
    "named zone": described(DateTime="2020-01-02T03:04:05GMT+2"),
    "XMP": saved(photo(), "JPEG", xmp=packet('exif:DateTimeDigitized="2020-01-02T03:04:05"')),
    "Latin-1 XMP": saved(
        photo(), "JPEG", xmp=packet('xmp:CreateDate="2020-01-02T03:04:05" xmp:Label="#"')
    ).replace(b'"#"', b'"\xe9"'),
    "UTF-16 XMP": saved(
        photo(),
        "JPEG",
        xmp=packet('xmp:CreateDate="2020-01-02T03:04:05"').decode().encode("utf-16-be"),
    ),
    "IPTC": saved(photo(), "JPEG", extra=iptc_segment((55, b"20200102"), (60, b"030405+0100"))),
    "PNG text": png_with(**{"Creation Time": "Thu, 02 Jan 2020 03:04:05 +0000"}),
    "ImageMagick": png_with(**{"exif:DateTimeOriginal": "2020:01:02 03:04:05"}),
}


@pytest.mark.parametrize("place", DATED)
def test_the_capture_date_reaches_a_format_that_has_only_exif_and_xmp(tmp_path, place):
    assert re.search(rb"2020.01.02.03:04:05", round_trip(tmp_path, DATED[place], ".webp"))


def test_a_damaged_tag_does_not_cost_the_date():
    data = described(Make="A long name", DateTime="2020:01:02 03:04:05")
    entry = struct.pack(">HHI", Base.Make, 2, 12)
    picture = read_picture(data.replace(entry, struct.pack(">HHI", Base.Make, 99, 12)))
    assert b"2020:01:02" in picture.metadata.exif
    assert "damaged EXIF tags" in picture.notes[0]


def exif_of(main=(), camera=(), position=()):
    tags = Image.Exif()
    tags.update({**dict(main), IFD.Exif: dict(camera), IFD.GPSInfo: dict(position)})
    return tags.tobytes()[6:]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"exif": exif_of({Base.ImageDescription: "gain=2", Base.Software: "Scope"})}, False),
        ({"xmp": packet('xmp:CreatorTool="Scope"'), "text": {"Exposure": "2 s"}}, False),
        ({"exif": exif_of(position={2: (1.0, 2.0, 3.0)})}, True),
        ({"exif": exif_of(camera={Base.BodySerialNumber: "12"})}, True),
        ({"exif": exif_of(camera={Base.MakerNote: b"anything"})}, True),
        ({"exif": b"damaged"}, True),
        ({"xmp": packet('maker:SerialNumber="12"')}, True),
        ({"xmp": packet('maker:Latitude="48.8"').decode().encode("utf-16-le")}, True),
        ({"text": {"exif:GPSLatitude": "48/1, 51/1, 0/1"}}, True),
        ({"text": {"Serial Number": "12"}}, True),
    ],
)
def test_only_a_position_or_a_serial_number_marks_a_camera(fields, expected):
    assert is_from_camera(Metadata(**fields)) == expected


def lost_in_webp(folder, data):
    """The XMP of the WebP that the data becomes, and whether a note says that anything is lost."""
    (folder / "a.npz").write_bytes(encode(data, k=48))
    report = decode_file(folder / "a.npz", folder / "a.webp")
    return texts(report.output.read_bytes()), "left out of the WebP" in " ".join(report.notes)


@pytest.mark.parametrize(("headline", "is_lost"), [(b"Storm", True), (b"Calm s", False)])
def test_iptc_that_the_xmp_contradicts_is_named_as_lost(tmp_path, headline, is_lost):
    own = packet('xmlns:ps="http://ns.adobe.com/photoshop/1.0/" ps:Headline="Calm sea"')
    data = saved(photo(), "JPEG", xmp=own, extra=iptc_segment((105, headline)))
    assert lost_in_webp(tmp_path, data) == ({"photoshop:Headline": ["Calm sea"]}, is_lost)


@pytest.mark.parametrize(("artist", "is_lost"), [("Bob", True), ("Ann", False)])
def test_two_texts_that_differ_cannot_share_an_xmp_property(tmp_path, artist, is_lost):
    data = png_with(Author="Ann", Artist=artist)
    assert lost_in_webp(tmp_path, data) == ({"dc:creator": ["Ann"]}, is_lost)


def test_keywords_from_iptc_and_from_text_are_combined(tmp_path):
    records = b"\x1c\x02\x19\0\3dog"
    data = png_with(Keywords="sea", **{"Raw profile type iptc": f"\niptc\n8\n{records.hex()}\n"})
    assert lost_in_webp(tmp_path, data) == ({"dc:subject": ["dog", "sea"]}, False)
