import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from pcacompress import archive_info, encode
from tests.pictures import noise, photo, saved


@pytest.mark.parametrize(
    ("options", "facts"),
    [({"k": 7}, ("rows", 7, None)), ({"quality": 62.5}, ("patch", None, 62.5))],
)
def test_the_parts_add_up_to_the_file(options, facts):
    pixels = np.dstack([photo(), noise((48, 64))])
    archive = encode(saved(pixels, "PNG", icc_profile=noise(500).tobytes()), **options)
    found = archive_info(archive)
    assert (found.method, found.k, found.quality) == facts
    assert (found.layout.shape, found.has_alpha) == ((48, 64, 3), True)
    assert found.metadata == ("colour profile",)
    assert sum(found.parts.values()) == found.size == len(archive)
    assert found.parts["metadata"] == pytest.approx(500, abs=20)
    assert found.parts["alpha"] == pytest.approx(48 * 64, abs=30)
    assert 150 < found.parts["container"] < 900


def test_a_position_is_pointed_out():
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (1.0, 2.0, 3.0)
    data = saved(photo(), "JPEG", exif=exif)
    assert "GPS position" in archive_info(encode(data, metadata="all")).metadata
    assert "GPS position" not in archive_info(encode(data)).metadata


def test_the_command(run):
    assert "quality  60, patch method" in run("encode", "photo.png", "-q", 60)
    assert "patch, quality 60" in run("info", "photo.npz")
    record = json.loads(run("info", "photo.npz", "--json"))
    assert (record["width"], record["bytes"]) == (64, Path("photo.npz").stat().st_size)
    assert "row PCA archives" in run("decode", "photo.npz", "-k", 2, code=2)
