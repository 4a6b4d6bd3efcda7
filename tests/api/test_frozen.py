"""Archives that hold a whole source file, or are in chunks. Never regenerate them."""

import hashlib
from pathlib import Path

import h5py
import numpy as np
import pytest

import pcacompress
from pcacompress import decode, decode_file
from tests.pictures import assert_same

FROZEN = Path(__file__).with_name("frozen")


def ramp():
    band, y, x = np.indices((6, 40, 50))
    return (band * 100 + y * 7 + x * x // 5).astype(np.int16)


@pytest.mark.parametrize(
    ("name", "array", "expected"),
    [
        ("tiff", None, ramp()),
        ("envi", None, ramp()),
        ("netcdf3", "wind", ramp()[::-1] * 2),
        ("netcdf4", "wind", ramp()[::-1] * 2),
        ("fits", "ERR", ramp()[0] * 3),
        ("fits", "PRIMARY", (ramp() / 2 + 100).astype(np.float32)),
        ("chunks", None, ramp()),
        ("complex", None, (ramp()[0] + 1j * ramp()[1]).astype(np.complex64)),
    ],
)
def test_the_arrays(name, array, expected):
    assert_same(decode(FROZEN / f"{name}.npz", array=array), expected)


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("netcdf3", "d46c692bc0b792d0"),
        ("fits", "3a7cf40f97062e8c"),
        ("nifti", "d04a0cfc1fef90a1"),
        ("envi", "19cc770b2f46b359"),
        ("stored", "46218cd78916ac6d"),
    ],
)
def test_files_that_come_back_byte_for_byte(folder, name, digest):
    output = decode_file(FROZEN / f"{name}.npz", "./", format="source").output
    assert hashlib.sha256(output.read_bytes()).hexdigest().startswith(digest)


def test_a_tiff_with_its_world_file(folder):
    decode_file(FROZEN / "tiff.npz", "map.tif")
    assert Path("map.tfw").read_text().split() == ["10", "0", "0", "-10", "500", "700"]
    assert_same(decode(pcacompress.encode("map.tif")), ramp())


def test_a_netcdf_4_file(folder):
    decode_file(FROZEN / "netcdf4.npz", "weather.nc")
    with h5py.File("weather.nc") as file:
        assert_same(file["heat"][()], ramp())
        assert_same(file["x"][()], np.arange(50.0))


def test_a_slice_of_chunks():
    with pcacompress.open(FROZEN / "chunks.npz") as cube:
        assert cube.chunks != cube.shape
        assert_same(cube[:, 30, 5:45], ramp()[:, 30, 5:45])


def test_a_relative_bound():
    source = np.exp(ramp() / 200)
    assert 0.001 < np.abs(decode(FROZEN / "relative.npz") / source - 1).max() < 0.010001
