import io
import pickle
import random
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from astropy.io import fits

from pcacompress import (
    LimitError,
    OptionError,
    PCACompressError,
    ReadSettings,
    decode,
    decode_file,
    decode_picture,
    encode,
)
from pcacompress.api import labelled_archive, lazy_array
from pcacompress.api.stored import store
from pcacompress.api.xarray_backend import PCACompressBackend
from pcacompress.formats.read import open_contents, read_picture
from tests.formats.hierarchies import field, netCDF4, weather
from tests.measurements import small_chunks
from tests.pictures import photo

pytestmark = pytest.mark.usefixtures("folder")

CUBE = field()
FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"]


def archived(source, **options):
    Path("a.npz").write_bytes(encode(source, **options))
    return "a.npz"


def opened(archive, **options):
    return xr.open_dataset(archive, engine=PCACompressBackend, **options)


def assert_same(archive, source, **options):
    with opened(archive, **options) as found, xr.open_dataset(source, **options) as expected:
        xr.testing.assert_identical(found, expected)
        for name, variable in expected.variables.items():
            assert found[name].dtype == variable.dtype or variable.dtype.kind == "U"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"decode_cf": False},
        {"mask_and_scale": False, "decode_times": False},
        {"decode_coords": "all", "drop_variables": ["sea", "x"]},
    ],
)
@pytest.mark.parametrize("format", FORMATS)
def test_a_netcdf_file_opens_as_its_source_does(format, options):
    with netCDF4.Dataset(weather("in.nc", format), "a") as file:
        packed = file.createVariable("packed", "i2", ("time", "y", "x"), fill_value=-1)
        packed[:] = (field((6, 41, 51)) * 600).astype("u2").view("i2")
        packed.setncatts({"_Unsigned": "true", "scale_factor": np.float32(0.5)})
    assert_same(archived("in.nc"), "in.nc", **options)


@pytest.mark.parametrize("format", FORMATS)
def test_a_stored_archive_opens_as_its_source_does(format):
    with open_contents(weather("in.nc", format), ReadSettings()) as contents:
        archive = store(contents, contents.stored_file(), ReadSettings(), is_exact=True).data
    assert_same(archive, "in.nc")


def odd_netcdf():
    with netCDF4.Dataset(weather("in.nc", compression="zlib"), "a") as file:
        file.createDimension("station", 2)
        names = np.array([list("abc"), list("de ")], "S1")
        file.createVariable("station", "S1", ("station", "letters"))[:] = names
        file.createVariable("y", "f4", ("two",))[:] = [1, 2]
        file.createVariable("short", "f4", ("time", "y", "x"))[:2] = field((2, 41, 51))
        file.createVariable("unwritten", "i4", ("two",), fill_value=7)
        file.createVariable("rounded", "f4", ("two",), least_significant_digit=1)[:] = [0.33, 2]
        file.createVariable("word", str, ())[...] = "größer"
        file.setncattr("texts", ["a", "bc"])
        group = file.createGroup("model/run")
        group.note = ""
        group.createVariable("air", "f4", ("time", "y", "x"))[:] = field((6, 41, 51))
        group.createVariable("names", str, ("two",))[:] = np.array(["a", "bé"], object)
        kind = group.createEnumType("u1", "kind", {"land": 0, "sea": 1})
        group.createVariable("kinds", kind, ("two",), fill_value=0)[:] = [1, 0]
    return "in.nc"


@pytest.mark.parametrize("group", [None, "model", "/model/run"])
def test_groups_strings_and_unusual_variables(group):
    assert_same(archived(odd_netcdf()), "in.nc", group=group)


def test_a_tree_of_groups():
    with netCDF4.Dataset(weather("in.nc"), "a") as file:
        file.createVariable("model/run/air", "f4", ("time", "y", "x"))[:] = field((6, 41, 51))
    with (
        xr.open_datatree(archived("in.nc"), engine=PCACompressBackend) as found,
        xr.open_datatree("in.nc") as expected,
    ):
        xr.testing.assert_identical(found, expected)
    with pytest.raises(OptionError, match="no group 'runs': the archive holds /, /model"):
        opened("a.npz", group="runs")


@pytest.mark.parametrize("group", [None, "inner"])
def test_plain_hdf5_opens_as_the_netcdf_library_shows_it(group):
    with h5py.File("in.h5", "w") as file:
        file["cube"], file["square"], file["line"] = CUBE, field((70, 70, 1)), np.arange(40)
        file["inner/picture"], file["inner/words"] = field((80, 80), "u2"), ["a", "b"]
    assert_same(archived("in.h5"), "in.h5", group=group)


def test_nothing_is_read_from_other_files():
    with h5py.File("other.h5", "w") as file:
        file["secret"] = CUBE
    with h5py.File("in.h5", "w") as file:
        file["cube"], file["link"] = CUBE, h5py.ExternalLink("other.h5", "/")
        file.create_dataset("outside", data=CUBE, external="other.raw")
        file.create_dataset("huge", (10**7, 10**7), "f4", chunks=(8, 8))
    with opened(archived("in.h5")) as found:
        assert set(found) == {"cube", "huge"}
        with pytest.raises(LimitError):
            found.huge[0, 0].load()


def test_only_the_chunks_that_are_touched_are_decoded(monkeypatch):
    with small_chunks():
        archived(weather("in.nc"), max_error={"sea": 0.5})
    calls, read_chunk = [], lazy_array.read_chunk
    monkeypatch.setattr(
        lazy_array, "read_chunk", lambda *own: calls.append(own) or read_chunk(*own)
    )
    with opened("a.npz") as found:
        assert not calls
        assert found.sea[2, 3, 4] == decode("a.npz", array="sea")[2, 3, 4]
        assert len(calls) == 1
        assert found.sea.attrs["pcacompress_guarantee"] == "every sample within 0.5"
        key = {"time": 3, "y": slice(None, None, -3), "x": [40, 2, 2]}
        xr.testing.assert_identical(found.air.isel(key), xr.load_dataset("in.nc").air.isel(key))


@pytest.mark.parametrize("form", [str, lambda path: io.BytesIO(path.read_bytes())])
def test_dask_and_pickling(form):
    with small_chunks():
        archive = Path(archived(weather("in.nc")))
    with opened(form(archive), chunks={}) as found:
        assert found.air.data.chunksize == lazy_array.open(archive, array="air").chunks
        assert found.air.data.npartitions > 1
        copy = pickle.loads(pickle.dumps(found))
    xr.testing.assert_identical(copy.compute(), xr.load_dataset("in.nc"))


def test_one_array_opens_as_its_own_netcdf_file_does():
    archived(weather("in.nc"), array="air")
    assert_same("a.npz", decode_file("a.npz").output)


def labelled():
    coordinates = {
        "time": pd.date_range("2020-01-01", periods=6, freq="90min"),
        "lat": ("lat", np.linspace(-5, 5, 40), {"units": "degrees_north"}),
        "model": ("time", list("abcdéf")),
        "lead": ("time", pd.to_timedelta(np.arange(6), "h")),
        "is_land": (("lat", "lon"), CUBE[0] > 60),
        "height": 2.0,
    }
    attributes = {"units": "K", "runs": 3, "range": [1.5, 2], "tags": ["a", "b"]}
    return xr.DataArray(CUBE, coordinates, ("time", "lat", "lon"), "air", attributes)


@pytest.mark.parametrize("name", ["air", None, "time"])
def test_a_data_array_comes_back_with_its_labels(name):
    array = labelled().rename(name)
    with xr.open_dataarray(archived(array), engine=PCACompressBackend) as found:
        xr.testing.assert_identical(found, array)
    xr.testing.assert_identical(xr.load_dataarray(decode_file("a.npz", "a.nc").output), array)


def test_one_frame_of_a_data_array():
    with opened(archived(labelled(), frame=2)) as found:
        xr.testing.assert_identical(found.air, labelled().isel(time=2))


def test_labels_that_cannot_be_kept_are_named():
    array = labelled().assign_attrs(settings={"a": 1}).assign_coords(phase=1j)
    notes = read_picture(array).notes
    assert notes == ("left out: the coordinate phase, the attribute settings",)
    assert not decode_picture(encode(array)).metadata.science["cf"]["attributes"].get("settings")


def test_a_photo_a_cube_and_a_masked_array():
    with opened(archived(photo())) as found:
        assert found.data.dims == ("y", "x", "band")
        assert found.data.attrs["pcacompress_guarantee"].startswith("no bound")
        assert np.array_equal(found.data, decode("a.npz"))
    with opened(archived(np.ma.masked_greater(CUBE.astype("i2"), 70))) as found:
        assert found.data.dims == ("band", "y", "x")
        assert np.array_equal(found.data.isnull(), CUBE.astype("i2") > 70)


@pytest.mark.parametrize("pixel_is", ["Area", "Point"])
def test_a_geotiff_has_its_coordinates(pixel_is):
    transform, values = rasterio.Affine(30, 0, 5e5, 0, -20, 4e6), CUBE.astype("i2")
    place = {"crs": "EPSG:32633", "transform": transform, "nodata": 60}
    with rasterio.open("in.tif", "w", "GTiff", 50, 40, 6, dtype="int16", **place) as file:
        file.write(values)
        file.update_tags(AREA_OR_POINT=pixel_is, sensor="ours", scale_factor="2")
        file.update_tags(2, colour="red")
    with opened(archived("in.tif")) as found:
        (array,) = found.data_vars.values()
        assert (array.x[7], array.y[3]) == rasterio.transform.xy(transform, 3, 7)
        assert (array.crs, array.sensor, array.attrs["colour"][1]) == ("EPSG:32633", "ours", "red")
        expected = np.where(values == 60, np.nan, values)
        assert np.array_equal(array.transpose("band", ...), expected, equal_nan=True)


def test_an_envi_cube_has_its_wavelengths():
    CUBE.tofile("in.img")
    Path("in.hdr").write_text(
        "ENVI\nsamples = 50\nlines = 40\nbands = 6\ndata type = 4\ninterleave = bsq\n"
        "byte order = 0\nwavelength units = nm\nwavelength = {400, 450, 500, 550, 600, 650}\n"
        "map info = {UTM, 1, 1, 1000, 9000, 30, 20, 33, North}\n"
    )
    with opened(archived("in.img")) as found:
        (array,) = found.data_vars.values()
        assert array.sel(band=500, x=1045, y=8990) == CUBE[2, 0, 1]
        assert array.band.units == "nm"


def test_a_fits_file_has_its_images_and_cards():
    primary = fits.PrimaryHDU(header=fits.Header({"OBJECT": "Barnard's", "EXPTIME": 2.5}))
    science = fits.ImageHDU(CUBE[0].copy(), name="SCI")
    science.scale("int16", bscale=0.5, bzero=10)
    fits.HDUList([primary, science, fits.ImageHDU(CUBE[1, :30], name="CUT")]).writeto("in.fits")
    with opened(archived("in.fits")) as found:
        assert np.array_equal(found.SCI, fits.getdata("in.fits", "SCI"))
        assert (found.SCI.OBJECT, found.SCI.EXPTIME) == ("Barnard's", 2.5)
        assert found.CUT.dims == ("y_1", "x")


def test_nifti_has_x_first():
    nibabel.save(nibabel.Nifti1Image(field((20, 30, 4, 3)), np.eye(4)), "in.nii")
    with opened(archived("in.nii")) as found:
        assert found.sizes == {"x": 20, "y": 30, "z": 4, "time": 3}


def test_only_our_archives_are_guessed():
    np.savez("other.npz", CUBE)
    with small_chunks():
        ours = Path(archived(CUBE))
    guess, stream = PCACompressBackend().guess_can_open, io.BytesIO(ours.read_bytes())
    assert all(map(guess, [ours, str(ours), ours.read_bytes(), stream]))
    assert stream.tell() == 0
    assert not any(map(guess, ["other.npz", "photo.png", "absent.npz", ".", b"", 3]))


def test_a_damaged_skeleton_gives_an_error_or_a_dataset(monkeypatch):
    chance, unpack_file = random.Random(0), labelled_archive.unpack_file

    def changed(*arguments):
        data = bytearray(unpack_file(*arguments))
        data[chance.randrange(min(len(data), 3000))] ^= 1 << chance.randrange(8)
        return bytes(data)

    monkeypatch.setattr(labelled_archive, "unpack_file", changed)
    for format in "NETCDF3_CLASSIC", "NETCDF4":
        archive, refused = archived(weather("in.nc", format)), 0
        for _ in range(30):
            try:
                with opened(archive, decode_cf=False) as found:
                    found.load()
            except PCACompressError:
                refused += 1
        assert refused


def test_the_entry_point_loads_little():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    name = project["project"]["entry-points"]["xarray.backends"]["pcacompress"]
    assert resolve_name(name) is PCACompressBackend
    code = f"import sys, {name.partition(':')[0]}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pcacompress.archive", "h5py", "numba", "PIL"}.isdisjoint(loaded)
