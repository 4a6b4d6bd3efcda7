import subprocess
import sys

import numpy as np
import pytest
import zarr

from pcacompress import OptionError, ZarrCodec
from tests.measurements import assert_same_bits, cube, errors


def stored(path, array, chunks, fill_value=0, **options):
    store = zarr.create_array(
        path, shape=array.shape, dtype=array.dtype, chunks=chunks, fill_value=fill_value,
        serializer=ZarrCodec(**options), compressors=None,
    )  # fmt: skip
    store[...] = array
    return store


@pytest.mark.parametrize("write_once", [False, True])
@pytest.mark.parametrize("dtype", ["u2", ">i4", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        ((40, 48, 56), (40, 30, 30)),
        ((4, 10, 48, 56), (3, 10, 48, 56)),
        ((1920, 56), (999, 56)),
        ((107520,), (60000,)),
    ],
)
def test_chunks_keep_the_bound(tmp_path, shape, chunks, dtype, write_once):
    array = cube(dtype=dtype).reshape(shape)
    store = stored(tmp_path, array, chunks, max_error=10, write_once=write_once)
    assert 9 < np.abs(zarr.open_array(tmp_path)[...] - array.astype(float)).max() <= 10
    assert store.nbytes_stored() < array.size * 0.9


def test_without_a_bound_every_bit_comes_back(tmp_path):
    array = cube(dtype=np.float32).transpose(1, 2, 0)
    array[0, 0] = np.nan
    assert_same_bits(stored(tmp_path, array, (32, 32, 40), band_axis=2)[...], array)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_writing_a_chunk_piece_by_piece_adds_no_error(tmp_path, dtype):
    array = cube(12, dtype=dtype)
    store = stored(tmp_path, np.zeros_like(array), array.shape, max_error=10)
    for band, plane in enumerate(array):
        store[band] = plane
    assert errors(array, store[...]).max() <= 10


@pytest.mark.parametrize("write_once", [False, True])
def test_the_fill_value_and_no_data_are_exact(tmp_path, write_once):
    array = cube(dtype=np.float32)
    array[:, :9], array[:, -9:], array[5, 20, 20] = 4001, -9999, np.nan
    found = stored(tmp_path, array, array.shape, 4001, max_error=10, write_once=write_once)[...]
    special = np.isin(array, [4001, -9999]) | np.isnan(array)
    assert_same_bits(found[special], array[special])


def test_a_reader_needs_only_the_package_installed(tmp_path):
    stored(tmp_path, cube(), (40, 48, 28))
    script = "import sys, zarr; print(zarr.open_array(sys.argv[1])[...].sum())"
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path])) == cube().sum()


def test_what_it_cannot_do_is_refused_at_once(tmp_path):
    with pytest.raises(OptionError, match="units"):
        ZarrCodec(max_error="1%")
    with pytest.raises(OptionError, match="complex"):
        zarr.create_array(tmp_path, shape=(4, 4), dtype=complex, serializer=ZarrCodec())
