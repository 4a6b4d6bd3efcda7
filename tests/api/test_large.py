"""Arrays that are larger than memory. `small_chunks` makes small ones take the same path."""

import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path
from unittest import mock

import dask.array as da
import h5py
import numpy as np
import pytest
import tifffile
import zarr

import pcacompress
from pcacompress import (
    ArchiveError,
    EncodeSettings,
    FileError,
    LimitError,
    archive_info,
    decode,
    decode_file,
    encode,
    encode_file,
)
from pcacompress.archive import Header, write_archive
from pcacompress.archive.chunks import ChunkGrid
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Layout
from pcacompress.system.threads import single_thread
from tests.measurements import cube, errors, frame, small_chunks
from tests.pictures import ROOT, assert_same


def write_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file.create_dataset("cube", data=array, chunks=(1, *array.shape[1:]), compression="gzip")


def through_archive(path, array):
    Path(f"{path}.npz").write_bytes(encode(array, band_axis=0))
    decode_file(f"{path}.npz", path)


WRITERS = {
    "a.npy": lambda path, array: np.save(path, array.astype(">u2", order="F")),
    "a.tif": lambda path, array: tifffile.imwrite(path, array, photometric="minisblack"),
    "deflated.tif": lambda path, array: tifffile.imwrite(
        path, array, photometric="minisblack", compression="zlib", rowsperstrip=64
    ),
    "a.h5": write_hdf5,
    "a.nc": through_archive,
    "a.fits": through_archive,
    "a.img": through_archive,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_is_never_in_memory(folder, name):
    """Buffers of a fixed size aside: twice the array takes hardly more memory."""
    array, peaks = cube(96, (400, 400)), []
    with single_thread():
        for part in array[:, :50, :50], array[:48], array:  # the first run is for the imports
            for old in Path().glob(f"{Path(name).stem}.*"):
                old.unlink()
            WRITERS[name](name, part)
            tracemalloc.start()
            try:
                with (
                    small_chunks(100_000),
                    mock.patch("pcacompress.formats.array_io.BLOCK_SAMPLES", 100_000),
                ):
                    report = encode_file(name, "x.npz", EncodeSettings(max_error=9), force=True)
                    output = decode_file("x.npz", force=True).output
                peaks.append(tracemalloc.get_traced_memory()[1])
            finally:
                tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.15 * array.nbytes
    assert (output.suffix, report.max_error) == (Path(name).suffix, 9)
    assert errors(array, decode(encode(output))).max() == 9


@pytest.mark.parametrize(
    "wrap", [lambda a: da.from_array(a, (5, 30, 40)), lambda a: zarr.array(a, chunks=(1, 50, 60))]
)
def test_arrays_of_dask_and_zarr(wrap):
    array = cube(20, (50, 60))
    with small_chunks():
        archive = encode(wrap(array))
        assert archive == encode(array)
    assert_same(decode(archive), array)


def test_a_percentage_and_a_common_value_are_of_the_whole_array():
    array = cube(6, (90, 100), dtype=np.float32) * np.linspace(0.01, 1, 100, dtype=np.float32) - 30
    array[:, :, 80:], array[2, 5, 5] = 0, 0
    with small_chunks():
        archive = encode(array, max_error="1%", band_axis=0)
    found, whole = archive_info(archive), archive_info(encode(array, max_error="1%", band_axis=0))
    assert found.guarantee.bound == pytest.approx(whole.guarantee.bound, rel=0.05)
    assert errors(array, decode(archive))[:, :, :10].max() > 0.9 * found.guarantee.bound
    assert_same(decode(archive) == 0, array == 0)
    assert sum(found.parts.values()) == len(archive)


def test_a_bound_for_each_band_follows_it_into_any_chunk():
    array, bounds = cube(600, (12, 12), sigma=30), np.arange(600) // 100
    with small_chunks():
        archive = encode(array, max_error=bounds)
    assert_same(errors(array, decode(archive)).max((1, 2)), bounds.astype(float))


@pytest.mark.parametrize("chunked", [False, True])
def test_a_window_and_a_frame(chunked):
    film = np.stack([cube(3, (40, 50)).transpose(1, 2, 0) + number for number in range(4)])
    with small_chunks(2000 if chunked else 10**8):
        archive = encode(film)
        assert_same(decode(archive, crop=(7, 3, 40, 30)), film[:, 3:33, 7:47])
    assert_same(decode(archive, frame=2), film[2])
    assert_same(decode(archive, frame=3, crop=(49, 0, 1, 40)), film[3, :, 49:])
    for crop in (49, 0, 2, 40), (0, 0, 0, 5), (1, 2), (-1, 0, 5, 5), (0, 0, None, 5), "auto":
        with pytest.raises(pcacompress.OptionError, match="crop"):
            decode(archive, crop=crop)


def test_a_zip_of_over_4_gb_needs_the_64_bit_fields():
    array = cube(20, (50, 60))
    with small_chunks(), mock.patch("zipfile.ZIP64_LIMIT", 20_000):
        archive = encode(array)
    assert b"PK\6\6" in archive
    assert_same(decode(archive), array)


def claim(shape):
    cube = Cube(shape, "QYX")
    layout = Layout(*cube.planes_shape, np.dtype(np.uint8), cube=cube)
    return write_archive(Header("bounded", layout, chunk=ChunkGrid.of(shape, "QYX").chunk))


def test_a_small_file_that_claims_to_be_huge():
    with pytest.raises(LimitError, match="--max-pixels"):
        pcacompress.open(claim((200, 10**5, 10**5)))
    with pytest.raises(ArchiveError, match="chunks are missing"):
        decode(claim((200, 3000, 3000)))


def test_a_chunk_in_the_wrong_place_is_damage(tmp_path):
    with small_chunks():
        (tmp_path / "a.npz").write_bytes(encode(frame((101, 150))))
    with (
        zipfile.ZipFile(tmp_path / "a.npz") as old,
        zipfile.ZipFile(tmp_path / "b.npz", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(old.namelist()[-2] if name == "h-0.npy" else name))
    with pytest.raises(ArchiveError, match="chunk 0 does not fit"):
        decode(tmp_path / "b.npz")


def test_a_full_disk_is_one_line(folder):
    with small_chunks():
        Path("a.npz").write_bytes(encode(cube(20, (50, 60))))
        with (
            mock.patch("shutil.disk_usage", return_value=mock.Mock(free=9)),
            pytest.raises(FileError, match="no room"),
        ):
            decode_file("a.npz")
    assert sorted(path.name for path in folder.iterdir()) == ["a.npz", "photo.png"]


def test_an_ndvi_on_a_local_dask_cluster(tmp_path):
    array = cube(8, (60, 70))
    with small_chunks(10_000):
        (tmp_path / "a.npz").write_bytes(encode(array))
    script = [sys.executable, ROOT / "examples" / "ndvi.py"]
    subprocess.run([*script, "a.npz", "2", "6", "ndvi.npy"], cwd=tmp_path, check=True)
    red, infrared = array[[2, 6]].astype(np.float32)
    assert_same(np.load(tmp_path / "ndvi.npy"), (infrared - red) / (infrared + red))
