"""Which arrays of an HDF5 or a NetCDF file count as data, so that a plain bound changes them."""

import h5py
import numpy as np
import pytest
import xarray as xr

from tests.formats.hierarchies import field, round_trip

pytestmark = pytest.mark.usefixtures("folder")

PLANE = (70, 80)


def integers(count, dtype, shape=PLANE):
    return np.random.default_rng(0).integers(0, count, shape).astype(dtype)


def changed_in_hdf5(arrays, **storage):
    with h5py.File("in.h5", "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **storage)
    with h5py.File(round_trip("in.h5", max_error=2)) as file:
        return {name for name in arrays if not np.array_equal(file[name], arrays[name])}


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}, {"compression": "lzf"}])
def test_masks_and_geometry_stay_exact_beside_data(storage):
    late = np.zeros((600, 500), "u2")
    late[500:, 400:] = integers(999, "u2", (100, 100))
    data = {"radiance": field(), "adu": integers(999, "u2"), "dark_corner": late}
    others = {
        "bad_pixels": integers(999, "i4"),
        "SCL": integers(999, "u2"),
        "scene": integers(12, "i4", (300, 300)),
        "bytes": integers(200, "u1"),
        "rot": field((3, 3)),
        "track": field((5000, 3)),
    }
    assert changed_in_hdf5(data | others, **storage) == data.keys()


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"a": integers(200, "u1"), "b": integers(12, "u1"), "rot": field((3, 3))}, {"a"}),
        ({"series": field((900, 5, 5)), "scene": integers(12, "u1")}, {"series"}),
        ({"data": integers(12, "u2"), "flat": field(PLANE)}, {"data", "flat"}),
        ({"alone": integers(12, "u1")}, {"alone"}),
    ],
)
def test_some_array_is_data_even_if_none_looks_like_it(arrays, expected):
    assert changed_in_hdf5(arrays) == expected


def changed_in_netcdf(units):
    arrays = {
        name: (("y", "x"), field(PLANE), {"units": unit} if unit else {})
        for name, unit in units.items()
    }
    xr.Dataset(arrays).to_netcdf("in.nc")
    after = xr.load_dataset(round_trip("in.nc", max_error="1%"))
    return {name for name in units if not np.array_equal(after[name], field(PLANE))}


def test_z_is_data_only_if_it_is_alone_or_its_units_are_not_a_length():
    assert changed_in_netcdf({"z": ""}) == {"z"}
    assert changed_in_netcdf({"z": "m", "heat": "K"}) == {"heat"}
    assert changed_in_netcdf({"z": "m**2 s**-2", "heat": "K"}) == {"z", "heat"}


def test_the_component_of_a_vector_is_data():
    units = {"wind_x": "m s-1", "wind_y": "m/s", "pos_x": "m", "wind_x_error": "m s-1"}
    assert changed_in_netcdf(units) == {"wind_x", "wind_y"}
