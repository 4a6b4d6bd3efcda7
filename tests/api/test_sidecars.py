"""A file and its sidecars stay true to each other, whatever is overwritten."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from pcacompress import EncodeSettings, FileError, decode_file, encode_file
from tests.measurements import frame

WORLD = "10\n0\n0\n-10\n5000\n7000\n"


@pytest.fixture(autouse=True)
def mapped(folder):
    tifffile.imwrite("map.tif", frame((60, 80)))
    Path("map.tfw").write_text(WORLD)
    encode_file("map.tif", settings=EncodeSettings(max_error=3))


def test_decode_spares_the_sidecar_of_the_original():
    with pytest.raises(FileError, match=r"map\.tif is the original"):
        decode_file("map.npz", "map.tiff", crop=(10, 10, 20, 20), force=True)
    assert Path("map.tfw").read_text() == WORLD
    assert not Path("map.tiff").exists()


def test_encode_spares_the_sidecar_of_its_source():
    with pytest.raises(FileError, match=r"belongs with map\.tif"):
        encode_file("map.tif", "map.tfw", force=True)
    assert Path("map.tfw").read_text() == WORLD


def test_no_stale_world_file_is_left_beside_a_new_picture():
    decode_file("map.npz")
    with pytest.raises(FileError, match=r"map\.decoded\.tfw belongs with the old"):
        decode_file("map.npz", max_side=16, force=True)
    Path("map.decoded.tif").unlink()
    assert any(
        "not from this archive" in note for note in decode_file("map.npz", max_side=16).notes
    )


def test_an_exact_copy_that_decode_made_can_be_replaced():
    encode_file("map.tif", force=True)
    decode_file("map.npz")
    decode_file("map.npz", crop=(10, 10, 20, 20), force=True)
    assert np.array_equal(tifffile.imread("map.decoded.tif"), frame((60, 80))[10:30, 10:30])
