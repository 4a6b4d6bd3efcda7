"""Archives that keep a photo's own compressed data, with the metadata policy still applied."""

import base64
import hashlib
import io
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base

from pcacompress import PCACompressError, ReadSettings, archive_info, decode_file, encode
from pcacompress.formats.heif.items import read_items
from pcacompress.formats.jpeg.segments import EXTENDED_XMP, XMP
from pcacompress.formats.metadata import exif, xmp
from pcacompress.formats.png.chunks import block_chunk, png_chunk
from pcacompress.formats.read import read_picture
from pcacompress.settings.formats import identify, load
from tests.formats.phones import (
    PLACE,
    apple_note,
    box,
    clip,
    iptc_segment,
    keywords,
    lossy,
    motion_photo,
    packet,
    samsung_trailer,
    segment,
)
from tests.formats.test_captions import described
from tests.formats.test_metadata import PROFILE, camera_exif, round_trip
from tests.formats.test_motion import second_picture
from tests.pictures import assert_same, noise, photo, saved

ALL = ReadSettings(metadata="all")
PRIVATE_XMP = packet(
    'xmp:Rating="5" exif:GPSLatitude="SECRET" maker:Serial="SECRET"',
    keywords("beach", "geo:lat=48.85 SECRET") + "<!-- SECRET -->SECRET",
)


def scrub(data, policy="safe"):
    return load(identify(data[:512]).scrubber)(data, policy)


def stored(folder, data, **options):
    """Encode a file that must be stored whole, and return the file that decoding gives back."""
    (folder / "a.npz").write_bytes(encode(data, **options))
    assert archive_info(folder / "a.npz").method == "stored"
    return decode_file(folder / "a.npz", format="source").output.read_bytes()


def located(kind):
    tags = camera_exif()
    tags[IFD.Exif] = {**tags[IFD.Exif], Base.MakerNote: apple_note()}
    options = {"exif": tags.tobytes(), "xmp": PRIVATE_XMP, "icc_profile": PROFILE}
    if kind == "PNG":
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", PRIVATE_XMP.decode())
    return lossy(photo(), kind, **options)


each_kind = pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])


@each_kind
@pytest.mark.parametrize("policy", ["safe", "none"])
def test_private_tags_go_and_the_picture_looks_the_same(kind, policy):
    source = located(kind)
    data, notes = scrub(source, policy)
    before, after = read_picture(source, ALL), read_picture(data, ALL)
    assert b"SECRET" not in data
    assert "GPS position was dropped" in notes[0]
    assert_same(after.colour, before.colour)
    assert (after.metadata.icc, after.notes) == (PROFILE, ())
    assert not exif.has_position(after.metadata.exif)
    for harmless in b"2020:01:02 03:04:05", b"PAIRING-ID", b"beach", b"Maker":
        assert (harmless in data) == (policy == "safe")
    assert scrub(data, policy) == (data, [])


@each_kind
def test_a_file_with_nothing_to_remove_is_the_same_bytes(kind):
    tags = Image.Exif()
    tags.update({Base.Orientation: 3, Base.ImageDescription: "E=mc2 and F=ma"})
    tags[IFD.Exif] = {Base.ExposureTime: 0.5, Base.ExifVersion: b"0232", IFD.Interop: {1: "R98"}}
    source = lossy(photo(), kind, exif=tags.tobytes(), xmp=packet('xmp:Rating="4"', keywords("a")))
    assert scrub(source) == (source, [])


@pytest.mark.parametrize("policy", ["safe", "none"])
def test_an_orientation_in_xmp_and_adobe_rgb_in_exif_survive(policy):
    tags = Image.Exif()
    tags[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}, Base.MakerNote: b"SECRET"}
    source = saved(photo(), "JPEG", exif=tags, xmp=packet('tiff:Orientation="6" maker:A="SECRET"'))
    before, after = read_picture(source), read_picture(scrub(source, policy)[0])
    assert after.colour.shape == (64, 48, 3)
    assert after.metadata.icc == before.metadata.icc is not None


def inserted(data, before, extra):
    at = data.rindex(before)
    return data[:at] + extra + data[at:]


def in_mdat(data, extra):
    at = data.rindex(b"mdat") - 4
    return data[:at] + box(b"mdat", data[at + 8 :], extra)


def webp_with(chunk):
    body = saved(photo(), "WEBP", icc_profile=PROFILE)[8:] + chunk
    return b"RIFF" + struct.pack("<I", len(body)) + body


JPEG, PNG = saved(photo(), "JPEG", progressive=True), saved(photo(), "PNG")
AVIF = saved(photo(), "AVIF")
HIDING_PLACES = {
    "comment": saved(photo(), "JPEG", comment="SECRET"),
    "maker's segment": saved(photo(), "JPEG", extra=segment(0xE1, b"FLIR\0SECRET")),
    "JFXX thumbnail": saved(photo(), "JPEG", extra=segment(0xE0, b"JFXX\0\x10SECRET")),
    "IPTC": saved(photo(), "JPEG", extra=iptc_segment((25, b"dog"), (90, b"SECRET"))),
    "after the EXIF tags": saved(photo(), "JPEG", exif=Image.Exif().tobytes() + b"SECRET"),
    "after a text's end": described(Make="Maker\0SECRET"),
    "damaged EXIF": saved(photo(), "JPEG", exif=b"Exif\0\0SECRET"),
    "damaged XMP": saved(photo(), "JPEG", xmp=b"<SECRET"),
    "between segments": inserted(JPEG, b"\xff\xc2", b"SECRET"),
    "between scans": inserted(JPEG, b"\xff\xda", segment(0xE1, XMP + PRIVATE_XMP)),
    "JPEG trailer": JPEG + b"SECRET",
    "preview": JPEG + saved(photo(8, 8), "JPEG", exif=camera_exif()),
    "cut preview": JPEG + saved(photo(8, 8), "JPEG", exif=camera_exif())[:-9],
    "clip's free space": JPEG + clip() + box(b"free", b"SECRET"),
    "PNG chunk": inserted(PNG, b"\0\0\0\0IEND", png_chunk(b"prVt", b"SECRET")),
    "PNG text": inserted(PNG, b"\0\0\0\0IEND", png_chunk(b"tEXt", b"exif:GPSLatitude\0SECRET")),
    "PNG trailer": PNG + b"SECRET",
    "WebP chunk": webp_with(b"prvt\6\0\0\0SECRET"),
    "WebP trailer": saved(photo(), "WEBP") + b"SECRET",
    "HEIF box": AVIF + box(b"uuid", bytes(16), b"SECRET"),
    "HEIF free space": AVIF + box(b"free", b"SECRET"),
    "HEIF unused data": in_mdat(AVIF, b"SECRET"),
    "HEIF trailer": AVIF + b"SECRET",
    "HEIF clip": AVIF + box(b"mpvd", clip().replace(PLACE[:6], b"SECRET")),
    "Samsung's HEIF": AVIF + box(b"sefd", samsung_trailer(MCC_Data=b"SECRET")),
}


@pytest.mark.parametrize("place", HIDING_PLACES)
@pytest.mark.parametrize("policy", ["safe", "none"])
def test_nothing_can_hide(place, policy):
    source = HIDING_PLACES[place]
    data, notes = scrub(source, policy)
    assert b"SECRET" in source and b"SECRET" not in data
    assert notes
    assert_same(read_picture(data).colour, read_picture(source).colour)


def test_exif_that_imagemagick_wrote_as_deflated_hexadecimal():
    text = block_chunk("Raw profile type exif", camera_exif().tobytes())[8:-4].partition(b"\0")
    chunk = png_chunk(b"zTXt", text[0] + b"\0\0" + zlib.compress(text[2]))
    source = inserted(PNG, b"\0\0\0\0IEND", chunk)
    assert b"SECRET" in read_picture(source, ALL).metadata.exif
    picture = read_picture(scrub(source)[0], ALL)
    assert b"SECRET" not in picture.metadata.exif and b"Maker" in picture.metadata.exif
    assert picture.colour.shape == (64, 48, 3)


def test_a_jpeg_with_no_end_marker_is_never_stored_under_a_policy():
    source = JPEG[:-2] + b"SECRET"
    assert scrub(source) is None
    assert archive_info(encode(source, lossless=True, metadata="safe")).method != "stored"


def test_the_gain_map_and_the_clip_still_work(tmp_path):
    whole = round_trip(tmp_path, motion_photo(photo(), exif=camera_exif(1)), ".jpg", metadata="all")
    data, _ = scrub(whole)
    assert b"SECRET" not in data and PLACE not in data
    assert b'GainMapMax="2"' in second_picture(data).info["xmp"]
    packet = Image.open(io.BytesIO(data)).info["xmp"]
    assert f'Item:Length="{len(clip())}"'.encode() in packet
    film = data[-int(xmp.read(packet)["GCamera:MicroVideoOffset"][0][1]) :]
    assert film.startswith(clip()[:20]) and clip()[60:340] in film
    assert b"PAIRING-ID" in film and b"2020-01-02T03:04:05+0100" in film
    bare = read_picture(scrub(whole, "none")[0], ALL)
    assert (bare.metadata.gain_map, bare.metadata.clip, bare.notes) == (None, None, ())


def test_ultra_hdr_decodes_as_before():
    light = np.ones((48, 64, 4), np.float16)
    light[..., :3] = np.linspace(0.1, 4, 64)[:, None]
    plain = imagecodecs.ultrahdr_encode(light)
    data, notes = scrub(plain[:2] + segment(0xE1, camera_exif(1).tobytes()) + plain[2:])
    assert notes and b"SECRET" not in data
    assert_same(imagecodecs.ultrahdr_decode(data), imagecodecs.ultrahdr_decode(plain))


def test_by_default_a_stereo_partner_is_kept_without_its_position(tmp_path):
    stream, views = io.BytesIO(), [Image.fromarray(view) for view in (photo(), photo()[:, ::-1])]
    views[0].save(stream, "MPO", save_all=True, append_images=views[1:], exif=camera_exif(1))
    data = stored(tmp_path, stream.getvalue())
    assert b"SECRET" not in data
    before, after = Image.open(stream), Image.open(io.BytesIO(data))
    before.seek(1)
    after.seek(1)
    assert_same(np.asarray(after), np.asarray(before))


def test_by_default_a_depth_map_in_extended_xmp_is_kept(tmp_path):
    depth, partner = saved(noise((9, 9)), "PNG"), saved(photo(), "JPEG", exif=camera_exif())
    files = [base64.b64encode(data).decode() for data in (depth, partner)]
    more = packet('GDepth:Data="{}" GImage:Data="{}" exif:GPSLatitude="SECRET"'.format(*files))
    name = hashlib.md5(more).hexdigest().upper()
    head = EXTENDED_XMP + name.encode() + len(more).to_bytes(4)
    pieces = [head + at.to_bytes(4) + more[at : at + 999] for at in range(0, len(more), 999)]
    extra = b"".join(segment(0xE1, piece) for piece in reversed(pieces))
    first = packet(f'xmpNote:HasExtendedXMP="{name}" GDepth:Near="0.5"')
    data = stored(tmp_path, saved(photo(), "JPEG", xmp=first, extra=extra, quality=100))
    found = xmp.read(read_picture(data, ALL).metadata.xmp)
    kept = [base64.b64decode(text) for _, text in found[":Data"]]
    assert (kept[0], found[":Near"]) == (depth, [("", "0.5")])
    assert b"SECRET" not in data + kept[1]
    assert_same(read_picture(kept[1]).colour, read_picture(partner).colour)
    image = Image.open(io.BytesIO(data))
    bodies = sorted(body for _, body in image.applist if body.startswith(EXTENDED_XMP))
    name = hashlib.md5(b"".join(body[len(head) + 4 :] for body in bodies)).hexdigest().upper()
    assert all(name.encode() in block for block in [*bodies, image.info["xmp"]])


def test_by_default_samsungs_depth_map_is_kept(tmp_path):
    blocks = {"Image_UTC_Data": b"1577934245000", "DualShot_DepthMap_1": noise((40, 40)).tobytes()}
    photo_data = saved(photo(), "JPEG", quality=100)
    data = stored(tmp_path, photo_data + samsung_trailer(**blocks, MCC_Data=b"262"))
    assert data == photo_data + samsung_trailer(**blocks, MCC_Data=bytes(3))


def as_depth_map(data):
    """A file whose alpha plane is relabelled, since no library of ours writes a depth map."""
    return data.replace(b"auxiliary:alpha", b"auxiliary:depth").replace(b"auxid:1", b"auxid:2")


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_by_default_a_heif_keeps_its_depth_map(tmp_path, kind):
    pixels = np.dstack([photo(), noise((48, 64))])
    source = as_depth_map(lossy(pixels, kind, exif=camera_exif(1).tobytes(), quality=95))
    assert "depth map" in read_picture(source).notes[-1]
    data = stored(tmp_path, source)
    assert b"SECRET" not in data
    pictures = [item for item in read_items(source).by_number.values() if item.type != b"Exif"]
    assert len(pictures) == 2
    assert all(item.content(data) == item.content(source) for item in pictures)
    assert archive_info(encode(source, metadata="none")).method != "stored"


def test_by_default_an_iso_gain_map_is_kept(tmp_path):
    source = saved(photo(), "AVIF", xmp=b"the numbers of a gain map", quality=100)
    source = source.replace(b"mime", b"tmap")
    assert "gain map" in read_picture(source).notes[-1]
    assert stored(tmp_path, source) == source


def test_a_preview_is_no_reason_to_store_a_photo():
    source = saved(photo(96, 128), "JPEG", quality=100) + saved(photo(24, 32), "JPEG")
    assert archive_info(encode(source)).method == "patch"


def test_the_summary_of_a_stored_photo_says_what_went(run):
    Path("a.jpg").write_bytes(motion_photo(photo()))
    assert "says where it was taken" in run("encode", "a.jpg", "--lossless")
    summary = run("encode", "a.jpg", "--lossless", "--metadata", "safe", "--force")
    assert "GPS position was dropped" in summary
    assert "lossless" not in summary and "says where" not in summary


SOURCES = {
    **{kind: located(kind) for kind in ("PNG", "WEBP", "AVIF", "HEIF")},
    "JPEG": motion_photo(photo(16, 16), exif=camera_exif(), extra=iptc_segment((25, b"dog")))
    + samsung_trailer(DepthMap=b"1234"),
    "GIF": saved(photo(8, 8), "GIF", comment="a comment"),
    "BMP": saved(np.dstack([photo(4, 4), noise((4, 4))]), "BMP"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, about damaged EXIF
@pytest.mark.parametrize("kind", SOURCES)
def test_a_damaged_file_gives_an_archive_or_a_clear_error(kind):
    random, source = np.random.default_rng(0), SOURCES[kind]
    for trial in range(40):
        data = np.frombuffer(source, np.uint8).copy()
        places = random.integers(0, min(len(data), 700) if trial % 2 else len(data), 3)
        data[places] = random.integers(0, 256, 3)
        data = data[: random.integers(len(data))] if trial % 8 == 0 else data
        with suppress(PCACompressError):
            archive = encode(data.tobytes(), lossless=True, metadata="safe", max_pixels=10_000)
            assert archive_info(archive).method in ("stored", "bounded")
