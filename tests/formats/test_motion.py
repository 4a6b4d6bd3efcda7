"""Gain maps and motion clips."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from pcacompress import ReadSettings, archive_info, decode_file, encode
from pcacompress.formats.jpeg.gain_map import APPLE_KIND
from pcacompress.formats.metadata import exif, xmp
from pcacompress.formats.read import read_picture
from tests.formats.phones import PLACE, apple_note, box, clip, lossy, motion_photo, packet
from tests.formats.test_metadata import camera_exif, round_trip
from tests.pictures import photo, saved


def second_picture(data):
    image = Image.open(io.BytesIO(data))
    (_, entry), start = image._getmp()[0xB002], image.info["mpoffset"]
    return Image.open(io.BytesIO(data[start + entry["DataOffset"] :][: entry["Size"]]))


@pytest.mark.parametrize("policy", ["safe", "all"])
def test_a_jpeg_gets_both_back_where_its_xmp_says(tmp_path, policy):
    data = round_trip(tmp_path, motion_photo(photo()), ".jpg", metadata=policy)
    fields = xmp.read(Image.open(io.BytesIO(data)).info["xmp"])
    assert fields["GCamera:MotionPhotoPresentationTimestampUs"] == [("", "1234")]
    assert fields["xmp:Rating"] == [("", "4")]
    ((_, offset),) = fields["GCamera:MicroVideoOffset"]
    film = data[-int(offset) :]
    assert (len(film), film[:20], film[60:340]) == (len(clip()), clip()[:20], clip()[60:340])
    assert data.count(PLACE) == (3 if policy == "all" else 0)
    assert b'GainMapMax="2"' in second_picture(data).info["xmp"]


def test_ultra_hdr_still_shows_its_highlights(tmp_path):
    light = np.ones((48, 64, 4), np.float16)
    light[..., :3] = np.linspace(0.1, 4, 64)[:, None]
    source = imagecodecs.ultrahdr_encode(light)
    before, after = map(imagecodecs.ultrahdr_decode, (source, round_trip(tmp_path, source, ".jpg")))
    assert after[..., :3].max() > 3
    np.testing.assert_allclose(after, before, rtol=0.1, atol=0.02)


def test_the_map_turns_with_the_photo_and_loses_its_own_exif(tmp_path):
    source = motion_photo(photo(), {"exif": camera_exif()}, exif=camera_exif(6))
    data = round_trip(tmp_path, source, ".jpg")
    turned = np.asarray(second_picture(data))
    assert turned.shape == (16, 12)
    assert turned[0].max() < 10 < 245 < turned[-1].min()
    assert b"SECRET" not in data


@pytest.mark.parametrize("policy", ["safe", "all"])
def test_other_formats_get_them_as_files_and_no_pointers(folder, policy):
    Path("a.npz").write_bytes(encode(motion_photo(photo()), metadata=policy))
    assert {"HDR gain map", "motion clip"} <= set(archive_info("a.npz").metadata)
    assert len(decode_file("a.npz", "a.png").notes) == 2
    assert Path("a.png.motion.mp4").stat().st_size == len(clip())
    with Image.open("a.png.gainmap.jpg") as image, Image.open("a.png") as main:
        assert image.size == (16, 12)
        assert xmp.read(main.info["xmp"]).keys() == {"xmp:Rating"}


def test_none_leaves_them_out_and_says_so():
    picture = read_picture(motion_photo(photo()), ReadSettings(metadata="none"))
    assert (picture.metadata.clip, picture.metadata.gain_map) == (None, None)
    assert "HDR gain map, motion clip" in picture.notes[-1]


@pytest.mark.parametrize(
    ("trailer", "named"),
    [
        (saved(photo(8, 8), "JPEG"), None),
        (saved(photo(8, 8), "JPEG", xmp=packet('maker:Kind="depth"')), "depth map"),
        (saved(photo(), "JPEG"), "second picture"),
        (b"a maker's data" * 20, "data after the picture"),
    ],
    ids=["preview", "depth", "stereo", "unknown"],
)
def test_other_trailers_are_named(trailer, named):
    notes = read_picture(saved(photo(), "JPEG") + trailer).notes
    assert [named in note for note in notes] == [True] * bool(named)


def test_a_heic_gives_its_clip_its_map_and_the_maps_strength(monkeypatch):
    """pillow-heif cannot write an auxiliary image, so one is put into what it opens."""
    open_heif = pillow_heif.open_heif

    def with_map(*args, **kwargs):
        frames = open_heif(*args, **kwargs)
        frames[0].info["aux"] = {APPLE_KIND: [7]}
        frames[0].get_aux_image = {7: np.full((6, 8), 99, np.uint8)}.get
        return frames

    monkeypatch.setattr(pillow_heif, "open_heif", with_map)
    tags = Image.Exif()
    tags[IFD.Exif] = {Base.MakerNote: apple_note()}
    data = lossy(photo(), "HEIF", exif=tags.tobytes()) + box(b"mpvd", clip())
    metadata = read_picture(data).metadata
    assert len(metadata.clip.data) == len(clip())
    assert np.all(np.asarray(Image.open(io.BytesIO(metadata.gain_map))) == 99)
    note = exif.parse(metadata.exif).get_ifd(IFD.Exif)[Base.MakerNote]
    assert b"PAIRING-ID" in note and struct.pack(">2i", 3, 2) in note and b"SECRET" not in note
