"""A bound holds whether or not a reader applies GDAL's or ENVI's scale."""

import numpy as np
import pytest
import rasterio

from pcacompress import EncodeSettings, decode, decode_file, encode_file
from pcacompress.archive import chunks
from tests.formats.maps import PLACE

pytestmark = pytest.mark.usefixtures("folder")

STORED = np.random.default_rng(0).normal(2000, 300, (3, 40, 50)).astype(np.int16)
SOURCES = {
    "in.tif": {"driver": "GTiff"},
    "beside.tif": {"driver": "GTiff", "profile": "baseline"},
    "in.img": {"driver": "ENVI"},
}


def scaled(name, scales, offsets=(0, 0, 0)):
    size = {"width": 50, "height": 40, "count": 3, "dtype": "int16"}
    with rasterio.open(name, "w", **size, **PLACE, **SOURCES[name]) as out:
        out.write(STORED)
        out.scales, out.offsets = scales, offsets
    return name


def stored_error(name, **options):
    report = encode_file(name, "a.npz", EncodeSettings(**options))
    with rasterio.open(decode_file("a.npz").output) as back:
        assert np.array_equal(back.read(2), decode("a.npz", frame=1))
        return report, np.abs(back.read() - STORED.astype(float))


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_large_scale_tightens_the_bound(name, in_chunks, monkeypatch, tmp_path):
    if in_chunks:
        monkeypatch.setattr(chunks, "CHUNKED_FROM", 1000)
    scaled(name, [1, -10, 2])
    if name == "in.img":  # so that the header alone has the scales
        (tmp_path / "in.img.aux.xml").unlink(missing_ok=True)
    report, error = stored_error(name, max_error=50)
    assert error.max() == 5
    assert any("stored units" in note and "10 times" in note for note in report.notes)


def test_a_small_scale_does_not_loosen_it():
    report, error = stored_error(scaled("in.tif", [0.01] * 3), max_error=5)
    assert error.max() == 5
    assert not any("stored units" in note for note in report.notes)


def test_a_relative_bound_holds_after_an_offset():
    _, error = stored_error(scaled("in.tif", [2] * 3, [-1200] * 3), relative_error="2%")
    assert error.any()
    assert (2 * error <= 0.02 * np.abs(2.0 * STORED - 1200)).all()
    assert (error <= 0.02 * STORED).all()
