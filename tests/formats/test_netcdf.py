"""NetCDF files come back with their attributes, coordinates and missing data."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray as xr

from pcacompress import ImageError, decode, decode_file, decode_picture, encode
from tests.formats.hierarchies import field, netCDF4, round_trip, weather

pytestmark = pytest.mark.usefixtures("folder")

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]
BOTH = ["NETCDF3_CLASSIC", "NETCDF4"]


def single(values, format="NETCDF4", dimensions=("time", "y", "x"), fill=None, **attributes):
    """Write a file that has one variable, `v`."""
    with netCDF4.Dataset("in.nc", "w", format=format) as file:
        for axis, name in enumerate(dimensions):
            file.createDimension(name, values.shape[axis] if axis else None)
        variable = file.createVariable("v", values.dtype, dimensions, fill_value=fill)
        variable[:] = values
        variable.setncatts(attributes)
    return Path("in.nc")


def masked(path):
    """The variable `v` as the NetCDF library reads it, with its missing samples masked."""
    with netCDF4.Dataset(path) as file:
        return file["v"][:]


@pytest.mark.parametrize("format", [*CLASSIC, "NETCDF4", "NETCDF4_CLASSIC"])
def test_an_exact_round_trip_is_byte_for_byte(format):
    source = Path(weather("in.nc", format))
    assert round_trip(source).read_bytes() == source.read_bytes()
    assert np.array_equal(decode("a.npz", array="sea"), xr.load_dataset(source).sea)


@pytest.mark.parametrize("compression", ["zlib", "szip", "zstd", "bzip2", "blosc_lz4"])
def test_compressed_variables_come_back(compression):
    with netCDF4.Dataset("probe.nc", "w") as probe:
        has_filter = getattr(probe, f"has_{compression.split('_')[0]}_filter", lambda: True)()
    if not has_filter:
        pytest.skip("this build of netCDF4 lacks the filter")
    storage = {"chunksizes": (4, 32, 32), "fletcher32": compression == "zlib"}
    source = weather("in.nc", compression=compression, **storage)
    before = xr.load_dataset(source)
    after = xr.load_dataset(round_trip(source, max_error={"air": 0.5}))
    assert 0 < abs(after.air - before.air).max() <= 0.5
    xr.testing.assert_identical(after.drop_vars("air"), before.drop_vars("air"))
    assert after.air.encoding | {"source": ""} == before.air.encoding | {"source": ""}


@pytest.mark.parametrize("format", BOTH)
def test_a_bound_changes_only_the_data(format):
    source = weather("in.nc", format)
    before, after = xr.load_dataset(source), xr.load_dataset(round_trip(source, max_error=2))
    for name in "air", "sea":
        assert 0 < abs(after[name] - before[name]).max() <= 2
        assert after[name].isnull().equals(before[name].isnull())
    xr.testing.assert_identical(after.drop_vars(["air", "sea"]), before.drop_vars(["air", "sea"]))


def test_groups_strings_and_compound_types():
    with netCDF4.Dataset(weather("in.nc"), "a") as file:
        group = file.createGroup("model")
        group.createVariable("air", "f4", ("time", "y", "x"), zlib=True)[:] = field((6, 41, 51))
        group.createVariable("names", str, ("two",))[:] = np.array(["a", "bé"], object)
        pair = group.createCompoundType(np.dtype([("a", "i4"), ("b", "f4")]), "pair")
        group.createVariable("pairs", pair, ("two",))[:] = np.ones(2, pair.dtype)
        group.author = "Ada"
    for metadata in None, "safe":
        with netCDF4.Dataset(round_trip("in.nc", {"metadata": metadata}), "a") as file:
            group = file["model"]
            assert group.ncattrs() == ([] if metadata else ["author"])
            assert group["names"][:].tolist() == ["a", "bé"]
            assert group["pairs"][:].tolist() == [(1, 1), (1, 1)]
            assert group["air"].dimensions == ("time", "y", "x")
            group["air"][6] = 1
    assert np.array_equal(decode("a.npz", array="model/air"), field((6, 41, 51)))


@pytest.mark.parametrize(
    "bound", [{"max_error": 3}, {"max_error": "noise"}, {"relative_error": "5%"}]
)
@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i2", {"fill": 60, "missing_value": np.array([55, 70], "i2")}),
        ("i2", {"valid_range": np.array([50, 70], "i2")}),
        ("f4", {"valid_min": np.float32(50), "valid_max": np.float32(70)}),
        ("f4", {}),
    ],
)
@pytest.mark.parametrize("format", BOTH)
def test_missing_samples_stay_and_no_other_goes_missing(format, dtype, attributes, bound):
    values = field(dtype=dtype)
    if not attributes:
        values[2, 3, 4] = netCDF4.default_fillvals[dtype]
    source = single(values, format, **attributes)
    before, after = masked(source), masked(round_trip(source, **bound))
    assert before.mask.any()
    assert np.array_equal(after.mask, before.mask)
    assert np.array_equal(after.data[before.mask], values[before.mask])
    assert "max_error" not in bound or bound["max_error"] == "noise" or (after != before).any()


def test_the_default_fill_value_among_real_samples():
    values = (field(dtype="f8") / 4 - 32778).clip(-32768).astype("i2")
    source = single(values, "NETCDF3_CLASSIC")
    before, after = masked(source), masked(round_trip(source, max_error=3))
    assert before.mask.any()
    assert np.array_equal(after.mask, before.mask)


@pytest.mark.parametrize("float_type", [np.float32, np.float64])
@pytest.mark.parametrize("unsigned", [False, True])
def test_a_bound_on_packed_integers_is_in_physical_units(float_type, unsigned):
    values = (field(dtype="f8") * (600 if unsigned else 300)).astype("u2").view("i2")
    values[0, :3] = -1
    attributes = {"scale_factor": float_type(0.01), "add_offset": float_type(200)}
    source = single(
        values, "NETCDF3_CLASSIC", fill=-1, _Unsigned=str(unsigned).lower(), **attributes
    )
    before = xr.load_dataset(source).v
    np.testing.assert_array_equal(decode(encode(source)), before, strict=True)
    after = xr.load_dataset(round_trip(source, max_error=0.5)).v
    assert 0.25 < abs(after - before).max() <= 0.5
    assert after.isnull().equals(before.isnull())


@pytest.mark.parametrize("format", BOTH)
def test_named_axes_decide_the_bands(format):
    source = single(field((30, 5, 30)), format, ("lat", "lon", "wavelength"))
    assert decode_picture(encode(source)).layout.cube.axes == "YXC"
    assert np.array_equal(decode(encode(source, frame=7)), field((30, 5, 30))[..., 7])


def test_a_single_record_variable_has_no_padding():
    source = single(field((6, 41, 51), "i1"), "NETCDF3_CLASSIC")
    assert round_trip(source).read_bytes() == source.read_bytes()
    assert np.array_equal(decode("a.npz"), masked(source))


@pytest.mark.parametrize("format", [*CLASSIC, "NETCDF4"])
def test_metadata_policies_remove_the_values(format):
    source = weather("in.nc", format)
    expected = xr.load_dataset(source)
    del expected.attrs["creator_name"], expected.sea.attrs["contact"]
    decoded = round_trip(source, {"metadata": "safe"})
    xr.testing.assert_identical(xr.load_dataset(decoded), expected)
    assert b"Ada" not in decoded.read_bytes()
    assert b"ada@" not in decoded.read_bytes()

    del expected.attrs["title"], expected.air.attrs["comment"]
    decoded = round_trip(source, {"metadata": "none"})
    xr.testing.assert_identical(xr.load_dataset(decoded), expected)
    assert b"Wetter" not in decoded.read_bytes()


def test_a_file_that_is_cut_short_is_refused():
    data = Path(weather("in.nc", "NETCDF3_CLASSIC")).read_bytes()
    with pytest.raises(ImageError, match="runs past its end"):
        encode(data[:-100])


def test_netcdf_4_without_a_name_decodes_to_either_suffix():
    data = Path(weather("in.nc")).read_bytes()
    Path("a.npz").write_bytes(encode(data))
    assert decode_file("a.npz", "out.nc").output.read_bytes() == data


def alone(source, name):
    """One variable with its coordinates, its projection and the file's attributes."""
    whole = xr.load_dataset(source)
    return (
        whole[[name, "span", "crs"]] if name == "air" else whole[[name, "span"]].drop_vars("north")
    )


@pytest.mark.parametrize("name", ["air", "sea"])
@pytest.mark.parametrize("picked_by", ["encode", "decode"])
@pytest.mark.parametrize("format", BOTH)
def test_one_array_keeps_its_attributes_and_coordinates(format, picked_by, name, run):
    source, picks = weather("in.nc", format), {picked_by: ["--array", name]}
    said = run("encode", source, "-o", "a.npz", *picks.get("encode", []))
    said += run("decode", "a.npz", *picks.get("decode", []))
    assert "its other variables" in said
    xr.testing.assert_identical(xr.load_dataset("a.decoded.nc"), alone(source, name))


@pytest.mark.parametrize("picked_by", ["encode", "decode"])
def test_one_frame_knows_its_time(picked_by, run):
    source, picks = weather("in.nc"), {picked_by: ["--array", "air", "--frame", 4]}
    run("encode", source, "-o", "a.npz", *picks.get("encode", []))
    run("decode", "a.npz", *picks.get("decode", []))
    xr.testing.assert_identical(xr.load_dataset("a.decoded.nc"), alone(source, "air").isel(time=4))


def test_a_crop_cuts_the_coordinates_and_moves_the_map(run):
    with netCDF4.Dataset(weather("in.nc"), "a") as file:
        file["crs"].GeoTransform, file.geospatial_lat_min = "100 2 0 500 0 -3", 4.0
    expected = alone("in.nc", "air").isel(x=slice(7, 27), y=slice(10, 40))
    expected.crs.attrs["GeoTransform"] = "114.0 2.0 0.0 470.0 0.0 -3.0"
    del expected.attrs["geospatial_lat_min"]
    run("encode", "in.nc", "-o", "a.npz")
    run("decode", "a.npz", "--array", "air", "--crop", "7,10,20,30", "-o", "out.nc")
    xr.testing.assert_identical(xr.load_dataset("out.nc"), expected)


def test_one_packed_array_is_written_in_physical_units():
    values = (field() * 100).astype("i2")
    packing = {"scale_factor": -0.5, "valid_max": np.int16(8000)}
    source = single(values, fill=values[0, 0, 0], **packing)
    Path("a.npz").write_bytes(encode(source, frame=0))
    before, after = masked(source)[0], masked(decode_file("a.npz").output)
    assert np.array_equal(after.filled(np.nan), before.filled(np.nan), equal_nan=True)


def test_another_format_says_what_it_lacks(run):
    run("encode", weather("in.nc"), "-o", "a.npz")
    assert "attributes and coordinates" in run("decode", "a.npz", "--array", "air", "-o", "b.npy")


def test_any_cube_can_be_decoded_to_netcdf():
    values = field(dtype="i2")
    tifffile.imwrite("in.tif", values, metadata={"axes": "TYX"}, extratags=[(42113, "s", 0, "60")])
    Path("a.npz").write_bytes(encode("in.tif"))
    decoded = xr.load_dataarray(decode_file("a.npz", "out.nc").output)
    expected = xr.DataArray(values, dims=("time", "y", "x"), name="data")
    xr.testing.assert_identical(decoded, expected.where(values != 60))
