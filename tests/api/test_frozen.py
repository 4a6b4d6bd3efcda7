"""Archives that hold a whole source file, are in chunks, or are of some other rare kind.

Every release must go on reading them, so never regenerate them.
"""

import gzip
import hashlib
from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits
from PIL import Image

import pcacompress
from pcacompress import archive_info, decode, decode_file, decode_picture
from tests.measurements import errors
from tests.pictures import assert_same

FROZEN = Path(__file__).with_name("frozen")
needs_hdf5_2 = pytest.mark.skipif(
    h5py.version.hdf5_version_tuple < (2,),
    reason="the source was written in HDF5 2's layout, so older libraries cannot check the result",
)


def ramp():
    band, y, x = np.indices((6, 40, 50))
    return (band * 100 + y * 7 + x * x // 5).astype(np.int16)


def rough_ramp():
    return ramp() + (np.arange(12000) ** 3 % 1009 % 61).astype(np.int16).reshape(6, 40, 50)


def complex_ramp():
    return (ramp()[0] + 1j * ramp()[1]).astype(np.complex64)


def restored(name):
    return decode_file(FROZEN / f"{name}.npz", "./", format="source").output


@pytest.mark.parametrize(
    ("name", "array", "expected"),
    [
        ("tiff", None, ramp()),
        ("envi", None, ramp()),
        ("netcdf3", "wind", ramp()[::-1] * 2),
        ("hdf5", "g/heat", ramp()),
        ("netcdf4", "wind", ramp()[::-1] * 2),
        ("fits", "ERR", ramp()[0] * 3),
        ("fits", "PRIMARY", (ramp() / 2 + 100).astype(np.float32)),
        ("chunks", None, ramp()),
        ("chunks-boolean", None, ramp() % 7 == 0),
        ("chunks-complex", None, np.stack([complex_ramp()] * 6)),
        ("complex", None, complex_ramp()),
        ("one-frame", None, ramp()[2]),
        ("stored-band-axis", None, np.arange(24, dtype=np.uint16).reshape(2, 3, 4)),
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
        ("stored-jpeg-xl", "39989527a35f3c61"),
        ("stored-alpha", "3298f4ae5c201f13"),
        ("stored-band-axis", "1b444c49ecbe6e78"),
        ("pnm", "40d48780fe7cac68"),
        ("tiff-imagej", "7b36ca18cd68a81d"),
        ("tiff-ome", "c20df2ec6aa26013"),
        ("tiff-shaped", "ba0a0ce6824d0319"),
        ("tiff-display", "8328c69d4b41b37f"),
    ],
)
def test_files_that_come_back_byte_for_byte(folder, name, digest):
    assert hashlib.sha256(restored(name).read_bytes()).hexdigest().startswith(digest)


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


def test_a_bound_for_each_band():
    found = errors(rough_ramp(), decode(FROZEN / "band-bounds.npz")).max((1, 2))
    assert found.tolist() == [0, 1, 2, 3, 4, 5]
    guarantee = archive_info(FROZEN / "band-bounds.npz").guarantee
    assert (guarantee.tightest, guarantee.bound, guarantee.from_noise) == (0, 5, False)


def test_a_recorded_list_of_bounds():
    picture = pcacompress.decode_picture(FROZEN / "bound-list.npz")
    assert picture.metadata.band_bounds == "5;4;3;2;1;0"
    assert errors(rough_ramp(), picture.to_array()).max((1, 2)).tolist() == [5, 4, 3, 2, 1, 0]


def test_a_drawing_without_its_hidden_colour():
    expected = np.zeros((40, 50, 4), np.uint8)
    expected[10:30, 10:40], expected[15:20, 15:30] = (200, 0, 0, 255), (0, 0, 200, 255)
    found = decode(FROZEN / "visible-only.npz")
    assert_same(np.where(found[..., 3:], found, 0), expected)
    assert archive_info(FROZEN / "visible-only.npz").guarantee.visible_only


def test_chunks_with_no_data():
    source = ramp().astype(np.float32)
    source[:, :5, :7] = np.nan
    found = decode(FROZEN / "chunks-nodata.npz")
    assert_same(np.isnan(found), np.isnan(source))
    assert np.nanmax(errors(source, found)) <= 0.5


def test_two_arrays_in_chunks_in_a_zip_with_64_bit_fields():
    archive = FROZEN / "chunks-of-two-arrays.npz"
    assert b"PK\6\6" in archive.read_bytes()
    assert errors(rough_ramp(), decode(archive, array="g/heat")).max() == 9
    assert np.abs(decode(archive, array="wind") - rough_ramp()[::-1] * 2).max() == 9


@needs_hdf5_2
def test_the_hdf5_file_of_those_two_arrays(folder):
    with h5py.File(restored("chunks-of-two-arrays")) as file:
        assert errors(rough_ramp(), file["g/heat"][()]).max() == 9
        assert np.abs(file["wind"][()] - rough_ramp()[::-1] * 2).max() == 9


@needs_hdf5_2
def test_an_hdf5_file_with_filtered_chunks(folder):
    with h5py.File(restored("hdf5")) as file:
        heat = file["g/heat"]
        assert (heat.chunks, heat.compression, heat.fletcher32) == ((2, 16, 32), "gzip", True)
        assert_same(heat[()], ramp())
        assert_same(file["wind"][()], (ramp()[::-1] * 2).astype(">i2"))
        assert file.attrs["title"] == "ramps"


def test_a_tile_compressed_fits_file(folder):
    with fits.open(restored("fits-tiled")) as units:
        assert isinstance(units["SCI"], fits.CompImageHDU)
        assert units["SCI"].header["OBSERVER"] == "A. Person"
        assert np.array_equal(units["SCI"].data, ramp())
    assert archive_info(FROZEN / "fits-tiled.npz").private_keys == ("OBSERVER",)


def test_a_gzipped_file(folder):
    output = restored("nifti-gzipped")
    assert output.name == "nifti-gzipped.nii.gz"
    assert gzip.decompress(output.read_bytes())[352:] == ramp().astype("<i2").tobytes("F")


def test_a_jpeg_2000_file(folder):
    found = imagecodecs.jpeg2k_decode(restored("jpeg2000").read_bytes())
    assert_same(found, ramp().astype(np.uint16).transpose(1, 2, 0))


def test_a_tiled_tiff_whose_overview_is_made_again(folder):
    with tifffile.TiffFile(restored("tiff-overviews")) as file:
        full, overview = (page.asarray().transpose(2, 0, 1) for page in file.pages)
        assert (file.pages[0].tile, file.pages[0].predictor) == ((16, 16), 2)
    assert errors(ramp(), full).max() <= 1
    assert_same(overview, full[:, ::2, ::2])


@pytest.mark.parametrize(
    ("name", "key", "text"),
    [
        ("tiff-overviews", "gdal", "DESCRIPTION"),
        ("tiff-imagej", "imagej", "2.5"),
        ("tiff-imagej", "resolution", "[4, 1]"),
        ("tiff-ome", "ome", 'PhysicalSizeX="0.5"'),
        ("tiff-shaped", "shaped", "'exposure': 3"),
        ("tiff-display", "display", "'photometric': 0"),
    ],
)
def test_the_headers_of_a_tiff(name, key, text):
    assert text in str(decode_picture(FROZEN / f"{name}.npz").metadata.science[key])


def test_a_stored_photo_with_its_facts_its_suffix_and_a_sidecar(folder):
    info = archive_info(FROZEN / "stored-jpeg-xl.npz")
    assert (info.taken, info.camera) == ("2020-01-02T03:04:05", "Maker Model 7")
    assert (info.keywords, info.caption) == (("red", "green"), "A ramp")
    assert restored("stored-jpeg-xl").name == "stored-jpeg-xl.JPE"
    assert Path("stored-jpeg-xl.jgw").read_text() == "10\n0\n0\n-10\n500\n700\n"


def test_how_a_stored_file_was_read():
    assert archive_info(FROZEN / "stored-alpha.npz").has_alpha
    assert decode(FROZEN / "stored-band-axis.npz", frame=1).tolist() == [
        [4, 5, 6, 7],
        [16, 17, 18, 19],
    ]


def test_an_archive_of_one_frame_has_no_digest_of_its_source():
    origin = decode_picture(FROZEN / "one-frame.npz").metadata.origin
    assert (origin.format, origin.digest) == ("TIFF", b"")


def test_the_other_segments_and_the_coding_of_a_jpeg():
    metadata = decode_picture(FROZEN / "jpeg-segments.npz").metadata
    assert metadata.jpeg_segments == b"\xff\xe7\0\x0cmaker data"
    assert metadata.coding == bytes([80, 2])


def test_the_other_chunks_of_a_png():
    metadata = decode_picture(FROZEN / "png-chunks.npz").metadata
    assert metadata.png_colour["mDCV"] == bytes(range(24))
    assert metadata.png_colour["cLLI"] == bytes(range(8))
    assert metadata.png_chunks[:-4] == b"\0\0\0\x07prVtprivate"


def test_the_palette_of_a_png(folder):
    with Image.open(restored("png-palette")) as image:
        assert image.getpalette() == [0, 0, 0, 255, 0, 0, 0, 255, 0, 9, 9, 200]
        assert np.array_equal(image, np.indices((120, 160)).sum(0) // 9 % 4)


def test_a_zarr_store():
    found = zarr.open_array(FROZEN / "bands-last.zarr", mode="r")[...]
    assert errors(ramp().transpose(1, 2, 0), found).max() == 2
