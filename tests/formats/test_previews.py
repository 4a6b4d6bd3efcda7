"""A cropped picture holds no preview of what was cut away, even with all its metadata."""

import base64
import io
from pathlib import Path

import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from pcacompress import decode_file, encode
from pcacompress.formats.png.chunks import png_chunk
from tests.formats.phones import motion_photo, packet, segment
from tests.pictures import photo, saved

pytestmark = pytest.mark.usefixtures("folder")

PREVIEW = saved(photo(24, 32), "JPEG")
AS_TEXT = base64.b64encode(PREVIEW).decode()
PNG_AS_TEXT = base64.b64encode(saved(photo(8, 8), "PNG")).decode()
THUMBNAILS = (
    '<xmp:Thumbnails><rdf:Alt><rdf:li rdf:parseType="Resource">'
    f"<maker:image>{AS_TEXT}</maker:image></rdf:li></rdf:Alt></xmp:Thumbnails>"
)


def maker_note():
    tags = Image.Exif()
    tags[IFD.Exif] = {Base.MakerNote: b"before" + PREVIEW + b"KEPT"}
    return tags.tobytes()


def jpeg(**options):
    return saved(photo(96, 128), "JPEG", quality=100, **options)


def png_with_preview():
    data = saved(photo(96, 128), "PNG", compress_level=0)
    return data[:-12] + png_chunk(b"prVw", PREVIEW + b"KEPT") + data[-12:]


# Each source, and the bytes of the picture inside it.
SOURCES = {
    "maker note": (jpeg(exif=maker_note()), PREVIEW[-60:]),
    "XMP thumbnail": (jpeg(xmp=packet('xmp:Label="KEPT"', THUMBNAILS)), AS_TEXT[-60:].encode()),
    "second picture and depth map": (
        jpeg(xmp=packet(f'xmp:Label="KEPT" GImage:Data="{AS_TEXT}" GDepth:Data="{PNG_AS_TEXT}"')),
        PNG_AS_TEXT[-60:].encode(),
    ),
    "maker's segments": (
        jpeg(comment="KEPT", extra=segment(0xE3, PREVIEW[:99]) + segment(0xE3, PREVIEW[99:])),
        PREVIEW[-60:],
    ),
    "PNG chunk": (png_with_preview(), PREVIEW[-60:]),
}


@pytest.mark.parametrize("options", [{"lossless": True}, {"metadata": "all"}], ids=str)
@pytest.mark.parametrize("kind", SOURCES)
def test_a_crop_has_no_preview(kind, options):
    source, preview = SOURCES[kind]
    suffix = ".png" if kind == "PNG chunk" else ".jpg"
    Path("a.npz").write_bytes(encode(source, **options))
    assert preview in decode_file("a.npz", "whole" + suffix).output.read_bytes()
    report = decode_file("a.npz", "part" + suffix, crop=(8, 8, 32, 32))
    part = report.output.read_bytes()
    assert preview not in part
    assert AS_TEXT[-60:].encode() not in part
    assert b"KEPT" in part
    lost = "a maker's own segments" if kind == "maker's segments" else "previews"
    assert lost in " ".join(report.notes)
    Image.open(io.BytesIO(part)).verify()


def test_a_crop_has_no_gain_map_and_no_clip():
    Path("a.npz").write_bytes(encode(motion_photo(photo()), lossless=True))
    report = decode_file("a.npz", "part.jpg", crop=(8, 8, 16, 16))
    part = report.output.read_bytes()
    assert (part.count(b"\xff\xd8\xff"), part.count(b"ftyp")) == (1, 0)
    assert "HDR gain map, motion clip" in " ".join(report.notes)
