import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacompress import OptionError, ZarrCodec
from tests.bounded.test_guarantees import arrays, assert_within
from tests.measurements import assert_same_bits, cube, errors
from tests.test_docs import run_python_blocks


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


def through_xarray(path, array, fill_value, **options):
    """The samples as xarray reads them back, with NaN for those that are missing."""
    encoding = {"serializer": ZarrCodec(**options), "compressors": None, "chunks": (6, 24, 56)}
    encoding |= {"_FillValue": array.dtype.type(fill_value)}
    dataset = xr.Dataset({"v": (("t", "y", "x"), array)})
    dataset.to_zarr(path, encoding={"v": encoding}, consolidated=False)
    return xr.open_zarr(path, consolidated=False, chunks=None).v.values


@pytest.mark.parametrize("write_once", [False, True])
@pytest.mark.parametrize("missing", [np.s_[:0], np.s_[2, 5, 5], np.s_[:, 20:30]], ids=str)
@pytest.mark.parametrize(
    ("dtype", "fill_value", "place"),
    [
        ("i2", -9999, "amid"),
        ("i2", 0, "amid"),
        ("f4", -9999, "amid"),
        ("f4", -999.9, "amid"),
        ("f8", -1, "amid"),
        ("u2", 4321, "just below"),
        ("f4", 4321, "just below"),
        ("i4", -1234567, "far below"),
    ],
)
def test_xarray_finds_the_same_samples_missing(
    tmp_path, dtype, fill_value, place, missing, write_once
):
    values = (cube(6, dtype=float) - 4000) / 10
    if place != "amid":
        values += (1 if place == "just below" else 1e6) - values.min()
    array = (values + fill_value).astype(dtype)
    array[array == array.dtype.type(fill_value)] += 1
    array[missing] = fill_value
    is_missing = array == array.dtype.type(fill_value)
    found = through_xarray(tmp_path, array, fill_value, max_error=10, write_once=write_once)
    assert (np.isnan(found) == is_missing).all()
    assert 5 < np.abs(found - array)[~is_missing].max() <= 10


@pytest.mark.parametrize("write_once", [False, True])
@pytest.mark.parametrize("fill_value", [4004, 4010])
def test_no_sample_becomes_the_fill_value(tmp_path, fill_value, write_once):
    array = cube(6)
    found = stored(tmp_path, array, (6, 30, 30), fill_value, max_error=3, write_once=write_once)
    assert ((found[...] == fill_value) == (array == fill_value)).all()


@pytest.mark.parametrize("write_once", [False, True])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_saving_again_through_xarray_adds_no_error(tmp_path, dtype, write_once):
    array = cube(6, dtype=dtype)
    array[3, 3, 3] = -9999
    through_xarray(tmp_path / "0", array, -9999, max_error=10, write_once=write_once)
    for save in 1, 2, 3:
        dataset = xr.open_zarr(tmp_path / str(save - 1), consolidated=False, chunks=None)
        dataset.v.encoding["chunks"] = 2 * save, 48 - 7 * save, 56
        dataset.to_zarr(tmp_path / str(save), consolidated=False)
    found = zarr.open_array(tmp_path / "3" / "v")
    assert found.serializer.max_error == 10
    assert 9 < errors(array, found[...]).max() <= 10
    assert found[3, 3, 3] == -9999


def test_a_write_once_store_that_is_opened_again_adds_no_error(tmp_path):
    array = cube(6, dtype=np.float32)
    before = stored(tmp_path, array, array.shape, max_error=10, write_once=True)[...]
    store = zarr.open_array(tmp_path, mode="r+")
    store.attrs["edited"] = True  # which writes its metadata again
    store[0] = before[0] = array[1]
    zarr.open_array(tmp_path, mode="r+")[2] = before[2] = array[3]
    assert_same_bits(store[...], before)


@settings(max_examples=80)
@given(arrays(), st.sampled_from([1e-30, 1e-3, 0.4, 1, 2.5, 77, 1e7, 1e200]), st.booleans())
def test_any_array_keeps_the_bound_when_it_is_copied_in_other_chunks(array, bound, write_once):
    memory = {}
    stored(memory, array, array.shape, 1, max_error=bound, write_once=write_once)
    first = zarr.open_array(memory)
    second = zarr.create_array(
        {}, shape=array.shape, dtype=array.dtype, serializer=first.serializer, fill_value=1,
        chunks=(len(array) // 2 + 1, *array.shape[1:]), config={"write_empty_chunks": True},
    )  # fmt: skip
    second[...] = first[...]
    is_finite = np.isfinite(array)
    assert_within(second[...][is_finite], array[is_finite], bound)
    np.testing.assert_array_equal(second[...][~is_finite], array[~is_finite])


def test_a_reader_needs_only_the_package_installed(tmp_path):
    stored(tmp_path, cube(), (40, 48, 28))
    script = "import sys, zarr; print(zarr.open_array(sys.argv[1])[...].sum())"
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path])) == cube().sum()


def test_what_it_cannot_do_is_refused_at_once(tmp_path):
    for bound in "1%", "noise", [1, 2]:
        with pytest.raises(OptionError, match="units"):
            ZarrCodec(max_error=bound)
    with pytest.raises(OptionError, match="complex"):
        zarr.create_array(tmp_path, shape=(4, 4), dtype=complex, serializer=ZarrCodec())


def test_the_examples_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original = run_python_blocks("docs/zarr.md")["cube"]
    for path in "cube.zarr", "dataset.zarr/radiance":
        assert 19 < errors(original, zarr.open_array(path)[...]).max() <= 20
