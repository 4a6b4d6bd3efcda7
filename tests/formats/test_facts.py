"""The date, camera, keywords and caption that `info` gives."""

import json
from base64 import b85encode
from pathlib import Path

import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from pcacompress import archive_info, encode
from tests.formats.phones import iptc_segment, keywords, packet
from tests.formats.test_captions import DATED, described
from tests.pictures import noise, photo, saved


def holiday(**options):
    tags = Image.Exif()
    tags.update({Base.Make: "Apple", Base.Model: "iPhone 13", Base.DateTime: "2024:01:01 00:00:00"})
    tags[IFD.Exif] = {
        Base.DateTimeOriginal: "2020:01:02 03:04:05",
        Base.OffsetTimeOriginal: "+01:00",
    }
    records = iptc_segment((25, b"dog"), (120, "café".encode()))
    xmp = packet(elements=keywords("beach"))
    return saved(photo(192, 256), "JPEG", exif=tags, xmp=xmp, extra=records, **options)


def facts(archive):
    found = archive_info(archive)
    return found.taken, found.camera, found.keywords, found.caption


@pytest.mark.parametrize("options", [{"k": 2}, {"lossless": True}], ids=["coded", "stored"])
def test_an_archive_gives_its_facts_unless_no_metadata_was_wanted(options):
    expected = "2020-01-02T03:04:05+01:00", "Apple iPhone 13", ("beach", "dog"), "café"
    assert facts(archive := encode(holiday(), **options)) == expected
    assert "text" not in archive_info(archive).metadata
    assert facts(encode(holiday(), metadata="none", **options)) == (None, None, (), None)


@pytest.mark.parametrize("place", DATED)
def test_the_date_is_found_wherever_it_is(place):
    assert archive_info(encode(DATED[place], k=1)).taken.startswith("2020-01-02T03:04:05")


def test_a_maker_is_named_once_and_an_unset_clock_gives_no_date():
    source = described(Make="NIKON CORPORATION", Model="NIKON D70", DateTime="0000:00:00 00:00:00")
    assert facts(encode(source, k=1))[:2] == (None, "NIKON D70")


def test_a_long_caption_is_dropped_from_the_facts_of_an_incompressible_file():
    tags = Image.Exif()
    tags.update({Base.Model: "X1", Base.ImageDescription: b85encode(noise((1500,)).tobytes())})
    source = saved(noise((32, 32, 3)), "WEBP", exif=tags)
    archive = encode(source, lossless=True)
    assert len(archive) <= len(source) + 400
    assert archive_info(archive).camera == "X1"


def test_info_prints_the_date_and_the_camera_as_plain_text(run):
    Path("a.npz").write_bytes(encode(holiday(), k=1))
    assert "taken    2020-01-02 03:04:05+01:00\n  camera   Apple iPhone 13" in run("info", "a.npz")
    assert json.loads(run("info", "a.npz", "--json"))["keywords"] == ["beach", "dog"]
    Path("b.npz").write_bytes(encode(described(Model="X\x1b]0;title\a\nY"), k=1))
    assert "\x1b" not in run("info", "b.npz") and "\nY" not in run("info", "b.npz")
