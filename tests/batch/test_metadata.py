"""A folder run neither loses metadata nor leaks it without saying so."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from pcacompress import EncodeSettings, ReadSettings, archive_info, compare_many
from tests.batch.test_batch import files
from tests.batch.test_library import command
from tests.batch.test_no_loss import mirror, picture, put
from tests.pictures import noise, photo, saved

pytestmark = pytest.mark.usefixtures("folder")

ALL, SAFE = ReadSettings(metadata="all"), ReadSettings(metadata="safe")
TOO_FINE = EncodeSettings(quality=100)  # its archive is larger than a JPEG of low quality


def camera_tags(position=True, serial=False):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = "Maker"
    if position:
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (12, 34, 56)})
    if serial:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.BodySerialNumber] = "SERIAL-77"
    return exif


def jpeg(quality=95, **tags):
    return saved(noise((64, 64, 3)), "JPEG", exif=camera_tags(**tags), quality=quality)


@pytest.mark.parametrize("tags", [{}, {"position": False, "serial": True}])
@pytest.mark.parametrize("settings", [EncodeSettings(quality=30), EncodeSettings(lossless=True)])
def test_an_archive_that_left_metadata_out_is_out_of_date_for_all(tags, settings):
    put("in/a.jpg", jpeg(**tags))
    put("in/plain.jpg", jpeg(position=False))
    mirror(settings, SAFE)
    totals = mirror(EncodeSettings(), ALL, skip_existing=True)
    assert "lacks metadata that --metadata all keeps" in totals.failures[0].reason
    assert totals.failures[0].source.name == "a.jpg"
    assert mirror(settings, ALL, skip_existing=True, force=True).written >= 1
    assert mirror(settings, ALL, skip_existing=True).skipped == 2


def test_compare_counts_what_the_archives_lack_and_its_advice_works():
    put("in/a.jpg", jpeg())
    put("in/b.jpg", jpeg())
    put("in/plain.jpg", jpeg(position=False))
    mirror()
    printed = command("compare", "in", "out", "-j1").stdout
    assert f"GPS position: 2 files (such as {Path('in/a.jpg')})" in printed
    assert "--metadata all --skip-existing --force" in printed
    lines = command("compare", "in", "out", "-j1", "--json").stdout.splitlines()
    assert [bool(json.loads(line)["left_out"]) for line in lines] == [True, True, False]
    mirror(reading=ALL, skip_existing=True, force=True)
    assert compare_many("in", "out", jobs=1).left_out == {}


def test_compare_names_what_only_a_lossless_archive_keeps():
    put("in/a.png", saved(np.dstack([noise((48, 64, 3)), np.eye(48, 64, dtype="u1") * 255]), "PNG"))
    mirror()
    assert "hidden colour" in command("compare", "in", "out", "-j1").stdout
    mirror(EncodeSettings(lossless=True), ALL, skip_existing=True, force=True)
    assert compare_many("in", "out", jobs=1).left_out == {}


def test_a_private_picture_gets_the_larger_archive_and_no_copy():
    put("in/a.jpg", jpeg(20))
    put("in/plain.jpg", jpeg(20, position=False))
    assert not mirror(TOO_FINE, SAFE, copy_others=True).failures
    assert files("out") == ["a.npz", "plain.jpg"]
    assert not archive_info("out/a.npz").has_position
    assert mirror(TOO_FINE, SAFE, copy_others=True, skip_existing=True).skipped == 2


def test_an_earlier_copy_with_a_position_is_pointed_out_and_kept():
    put("in/a.jpg", jpeg(20))
    mirror(TOO_FINE, copy_others=True)
    for _ in range(2):
        (failure,) = mirror(TOO_FINE, SAFE, copy_others=True, skip_existing=True).failures
        assert "GPS position" in failure.reason
        assert "remove that copy" in failure.reason
    assert files("out") == ["a.jpg", "a.npz"]


def test_a_private_picture_that_can_only_be_copied_fails_and_other_copies_are_named():
    frames = {"save_all": True, "append_images": [Image.fromarray(photo()[::-1])]}
    put("in/moving.png", saved(photo(), "PNG", exif=camera_tags(), **frames))
    put("in/.hidden/a.jpg", jpeg())
    put("in/clip.mov", b"video")
    result = command("encode", "in", "-o", "out", "-j1", "--copy-others", "--metadata=safe", code=1)
    assert result.stderr.count("it was not copied") == 2
    assert "clip.mov: copied unchanged, with any GPS position" in result.stdout
    assert files("out") == ["clip.mov"]


def test_info_on_a_folder_points_out_positions():
    put("in/a.jpg", jpeg())
    put("in/b.bmp", picture())
    mirror(reading=ALL)
    lines = command("info", "out").stdout.splitlines()
    assert ["GPS position" in line for line in lines] == [True, False, False]
