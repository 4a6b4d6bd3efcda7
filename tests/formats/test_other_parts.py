"""What lies outside a file's main picture and main tags: hidden positions, sidecars and names."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base

from pcacompress import (
    EncodeSettings,
    OptionError,
    ReadSettings,
    archive_info,
    decode_file,
    decode_picture,
    encode,
    encode_file,
)
from pcacompress.formats.metadata import signature_search
from pcacompress.formats.metadata.policy import camera_blocks
from pcacompress.formats.png.chunks import block_chunk, png_chunk
from tests.formats.phones import motion_photo, packet, segment
from tests.pictures import photo, saved

WORLD = b"1\n0\n0\n-1\n5\n6\n"
LOSSLESS = EncodeSettings(lossless=True)
DEEP = photo(64, 64)[..., 0].astype(np.uint16) * 200


def tags(orientation=1, private=False):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Make: "Maker"})
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2020:01:02 03:04:05"}
    if private:
        exif[IFD.GPSInfo] = {2: (48.0, 51.0, 29.0), 18: "SECRET"}
    return exif.tobytes()


PRIVATE = tags(private=True)
RESOURCE = b"8BIM\4\x22\0\0" + struct.pack(">I", len(PRIVATE) - 6) + PRIVATE[6:]
JPEG, PLACED = saved(photo(), "JPEG"), saved(photo(), "JPEG", exif=PRIVATE)


def stereo(second=b""):
    left = Image.fromarray(photo())
    data = saved(left, "MPO", save_all=True, append_images=[left.rotate(180)])
    at = data.rindex(b"\xff\xd8\xff") + 2
    return data[:at] + second + data[at:]


def deep_png(chunk=b""):
    data = imagecodecs.png_encode(DEEP)
    return data[:33] + chunk + data[33:]


def tiff(*pages, pixels=DEEP):
    """Each page is a list of tags."""
    with tifffile.TiffWriter(stream := io.BytesIO()) as writer:
        for page in pages:
            writer.write(pixels, metadata=None, extratags=page)
    return stream.getvalue()


def bytes_tag(code, value):
    return code, 1, len(value), value, True


def second_page_with_gps():
    from PIL.TiffImagePlugin import AppendingTiffWriter

    with AppendingTiffWriter(stream := io.BytesIO()) as writer:
        Image.fromarray(DEEP).save(writer, "TIFF")
        writer.newFrame()
        Image.fromarray(DEEP).save(writer, "TIFF", exif=PRIVATE)
    return stream.getvalue()


HIDDEN = {
    "stereo partner.jpg": stereo(segment(0xE1, PRIVATE)),
    "appended picture.jpg": JPEG + PLACED,
    "second EXIF segment.jpg": saved(photo(), "JPEG", exif=tags(), extra=segment(0xE1, PRIVATE)),
    "trailer.png": deep_png() + PLACED,
    "old chunk.png": deep_png(png_chunk(b"exIf", PRIVATE[6:])),
    "ImageMagick's resources.png": deep_png(block_chunk("Raw profile type 8bim", RESOURCE)),
    "Photoshop's resources.tif": tiff([bytes_tag(34377, RESOURCE)]),
    "unknown tag.tif": tiff([bytes_tag(65000, PRIVATE)]),
    "XMP of page 2.tif": tiff([], [bytes_tag(700, packet('exif:GPSLatitude="SECRET"'))]),
    "EXIF of page 2.tif": second_page_with_gps(),
    "trailer.gif": saved(photo(), "GIF") + PLACED,
    "trailer.bmp": saved(photo(), "BMP") + PLACED,
    "trailer.pgm": saved(DEEP, "PPM") + PLACED,
}


def on_map(folder, name, data):
    (folder / name).write_bytes(data)
    (folder / name).with_suffix(".wld").write_bytes(WORLD)
    return folder / name


def restored(report, **options):
    return decode_file(report.output, f"{report.output.parent}/out/", format="source", **options)


def has_secret(data):
    return b"SECRET" in data or b"SECRET".hex().encode() in data.replace(b"\n", b"")


@pytest.mark.parametrize("name", HIDDEN)
def test_a_measurement_loses_a_cameras_position_wherever_it_lies(tmp_path, name):
    report = encode_file(on_map(tmp_path, name, HIDDEN[name]))
    assert has_secret(HIDDEN[name])
    assert not has_secret(restored(report).output.read_bytes())
    assert report.guarantee.exact and not report.guarantee.lossless
    assert "GPS position" not in archive_info(report.output).metadata


@pytest.mark.parametrize("name", HIDDEN)
def test_lossless_keeps_such_a_position_and_says_so(tmp_path, name):
    (tmp_path / name).write_bytes(HIDDEN[name])
    report = encode_file(tmp_path / name, settings=LOSSLESS)
    assert has_secret(restored(report).output.read_bytes())
    assert any("says where it was taken" in note for note in report.notes)
    assert "GPS position" in archive_info(report.output).metadata


def test_a_position_that_went_with_its_part_is_not_listed():
    assert (
        "GPS position"
        not in archive_info(encode(JPEG + PLACED, quality=50, metadata="all")).metadata
    )


def test_a_measurement_keeps_other_parts_that_name_no_camera(tmp_path):
    data = deep_png() + saved(photo(), "JPEG", exif=tags())
    assert restored(encode_file(on_map(tmp_path, "a.png", data))).output.read_bytes() == data


def test_the_search_passes_over_chance_matches_and_crosses_pieces(monkeypatch):
    chance = b"II*\0\x08\0\0\0MM\0*" * 5000 + b"II*\0"
    assert not camera_blocks(signature_search.blocks_in_file(io.BytesIO(chance)))
    monkeypatch.setattr(signature_search, "_PIECE_BYTES", 100)
    assert camera_blocks(signature_search.blocks_in_file(io.BytesIO(bytes(192) + PRIVATE)))


@pytest.mark.parametrize("policy", [None, "safe", "none"])
@pytest.mark.parametrize(("kind", "quality"), [("PNG", None), ("JPEG", 75)])
def test_a_picture_on_a_map_is_not_turned_and_keeps_its_tag(tmp_path, kind, quality, policy):
    pixels = photo(48, 80)
    source = on_map(tmp_path, f"a.{kind}", saved(pixels, kind, exif=tags(6), compress_level=0))
    report = encode_file(
        source, None, EncodeSettings(quality=quality), ReadSettings(metadata=policy)
    )
    output = restored(report).output
    with Image.open(output) as image:
        exif = image.getexif()
        assert (image.size, exif[Base.Orientation]) == ((80, 48), 6)
        assert (Base.DateTimeOriginal in exif.get_ifd(IFD.Exif)) == (policy != "none")
    assert output.with_suffix(".wld").read_bytes() == WORLD
    decoded = decode_picture(report.output).colour
    assert np.abs(decoded.astype(int) - pixels).mean() <= (8 if quality else 0)


def test_a_turned_tiff_comes_back_with_every_tag(tmp_path):
    data = tiff([(274, 3, 1, 6, True), (297, 3, 2, (3, 9), True)], pixels=photo(96, 128))
    (tmp_path / "a.tif").write_bytes(data)
    report = encode_file(tmp_path / "a.tif", settings=LOSSLESS)
    assert report.guarantee.lossless and restored(report).output.read_bytes() == data
    assert not archive_info(encode(data, max_error=0)).guarantee.lossless


def test_a_gif_comes_back_with_its_comment(tmp_path):
    (tmp_path / "a.gif").write_bytes(data := saved(photo(96, 128), "GIF", comment=b"a comment"))
    assert restored(encode_file(tmp_path / "a.gif", settings=LOSSLESS)).output.read_bytes() == data


@pytest.mark.parametrize(
    ("data", "is_whole"),
    [
        (JPEG, True),
        (tiff([]), True),
        (saved(photo(), "JPEG", extra=segment(0xE1, b"FLIR\0temperatures")), False),
        (stereo(), False),
        (tiff([bytes_tag(65000, b"a vendor's tag")]), False),
    ],
    ids=["JPEG", "TIFF", "thermal", "stereo", "vendor's tag"],
)
def test_a_pillow_image_is_lossless_only_if_no_part_is_left_out(data, is_whole):
    guarantee = archive_info(encode(Image.open(io.BytesIO(data)), lossless=True)).guarantee
    assert (guarantee.exact, guarantee.lossless) == (True, is_whole)


@pytest.mark.parametrize(
    ("name", "expected"),
    [(name, name) for name in ("a.mpo", "a.insp", "a.THM", "a.jpeg", "a.JPG")]
    + [("a.sh", "a.jpg"), ("a.png", "a.jpg")],
)
def test_a_stored_file_gets_its_own_suffix_back_if_that_suits_it(tmp_path, name, expected):
    (tmp_path / name).write_bytes(stereo())
    output = restored(encode_file(tmp_path / name, settings=LOSSLESS)).output
    assert (output.name, output.read_bytes()) == (expected, stereo())


def test_with_source_a_quality_applies_only_to_formats_that_have_one(tmp_path):
    for name, data in {"a.jpg": JPEG, "b.png": deep_png(), "c.tif": tiff([], [])}.items():
        (tmp_path / name).write_bytes(data)
        encoded = encode_file(tmp_path / name, settings=LOSSLESS)
        report = restored(encoded, quality=60)
        assert report.output.name == name
        assert ("quality 60" if name == "a.jpg" else "quality was not used") in report.notes[-1]
    assert report.output.read_bytes() == data
    with pytest.raises(OptionError, match="no quality"):
        decode_file(encoded.output, format="tif", quality=60)


@pytest.mark.parametrize("options", [{"max_side": 16}, {"crop": (0, 0, 8, 8)}], ids=str)
@pytest.mark.parametrize(
    "settings", [LOSSLESS, EncodeSettings(quality=50)], ids=["stored", "coded"]
)
def test_a_smaller_picture_names_the_clip_that_it_lacks(tmp_path, settings, options):
    (tmp_path / "a.jpg").write_bytes(motion_photo(photo()))
    notes = restored(encode_file(tmp_path / "a.jpg", settings=settings), **options).notes
    assert any("not true at this size" in note and "motion clip" in note for note in notes)


def test_a_stored_file_that_is_small_enough_is_not_coded_again(tmp_path):
    report = encode_file(on_map(tmp_path, "a.jpg", JPEG))
    output = restored(report, max_side=max(photo().shape)).output
    assert (output.read_bytes(), output.with_suffix(".wld").read_bytes()) == (JPEG, WORLD)
