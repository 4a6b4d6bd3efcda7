"""Files of several arrays, and the options that pick among them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import xarray as xr

from pcacompress import (
    ArchiveError,
    OptionError,
    PCACompressError,
    ReadSettings,
    archive_info,
    decode,
    decode_file,
    encode,
)
from pcacompress.api.stored import store
from pcacompress.archive import read_archive, write_archive
from pcacompress.formats.read import open_contents
from pcacompress.picture.packing import pack_file
from tests.measurements import cube, errors, frame
from tests.pictures import assert_same, noise

AXES = "time", "lat", "lon"
HEAT, WIND = (
    cube(6, (40, 50), dtype=np.float32) / 14,
    cube(6, (40, 50), dtype=np.float32)[::-1] / 400,
)
FLAGS = noise((6, 40, 50), np.int16) % 1000


@pytest.fixture
def weather(folder):
    variables = {
        "qc_flag": (AXES, FLAGS),
        "heat": (AXES, HEAT, {"units": "K"}),
        "wind": (AXES, WIND, {"units": "m/s"}),
    }
    xr.Dataset(variables, {"lat": np.arange(40.0)}).to_netcdf("weather.nc")
    return "weather.nc"


def worst(archive):
    sources = {"heat": HEAT, "wind": WIND, "qc_flag": FLAGS}
    return [errors(one, decode(archive, array=name)).max() for name, one in sources.items()]


def test_info_lists_them_and_the_parts_add_up(run, weather):
    run("encode", weather, "--max-error", "heat=0.5")
    lines = [line.strip() for line in run("info", "weather.npz").splitlines() if "array " in line]
    assert len(lines) == 3
    assert lines[0].startswith("array    heat: 6x40x50, float32, in K")
    assert lines[2].endswith("every sample exact")
    record = json.loads(run("info", "weather.npz", "--array", "wind", "--json"))
    assert (record["error_bound"], record["lossless"]) == (0, False)
    assert sum(record["parts"].values()) == record["bytes"]
    assert min(record["parts"].values()) > 0


def test_only_an_archive_whose_arrays_are_all_exact_is_lossless(weather):
    assert archive_info(encode(weather)).guarantee.lossless
    assert not archive_info(encode(weather, max_error={"wind": 0.1})).guarantee.lossless


def test_named_bounds_leave_the_other_arrays_exact(run, weather):
    run("encode", weather, "--max-error", "heat=0.5", "--max-error", "WIND = 0.01")
    assert worst("weather.npz") == [pytest.approx(0.5, 0.1), pytest.approx(0.01, 0.1), 0]
    assert worst(encode(weather, max_error="qc_flag=2")) == [0, 0, 2]
    assert "only one bound" in run("encode", weather, *["--max-error", "heat=1"] * 2, code=2)


def test_a_bound_without_a_name_is_for_data_in_one_unit(run, weather):
    heat, wind, flags = worst(encode(weather, max_error="1%"))
    assert (heat > 10 * wind > 0, flags) == (True, 0)
    assert worst(encode(weather, relative_error="1%"))[2] == 0
    assert "--max-error heat=" in run("encode", weather, "--max-error", "0.5", code=2)
    assert worst(encode(weather, max_error={None: 0.5, "wind": 0}))[1:] == [0, 0]


@pytest.mark.parametrize("command", ["encode -k 2", "spectrum", "components", "sweep --grid 1x2"])
def test_a_command_for_one_array_asks_which(run, weather, command):
    name, *options = command.split()
    assert "(heat, qc_flag, wind); pick one with --array" in run(name, weather, *options, code=1)
    assert "no array 'rain'" in run(name, weather, *options, "--array", "rain", code=2)
    run(name, weather, *options, "--array", "wind")


def test_one_array_goes_in_or_comes_out_alone(run, weather):
    run("encode", weather)
    assert "--array" in run("decode", "weather.npz", "-o", "all.npy", code=1)
    run("decode", "weather.npz", "--array", "wind", "--frame", 2, "-o", "wind.npy")
    assert_same(np.load("wind.npy"), WIND[2])
    alone = encode(weather, array="wind")
    assert_same(decode(alone), WIND)
    assert_same(decode(alone, array="wind"), WIND)
    assert_same(decode(encode(weather, array="wind", frame=2)), WIND[2])
    with pytest.raises(OptionError, match="no array 'heat'"):
        decode(alone, array="heat")


def test_a_cap_counts_the_other_arrays(folder):
    xr.Dataset({"heat": (AXES, HEAT), "mask": (AXES, FLAGS)}).to_netcdf("one.nc")
    archive = encode("one.nc", max_size=24_000)
    assert 21_000 < len(archive) <= 24_000
    assert_same(decode(archive, array="mask"), FLAGS)


@pytest.mark.parametrize(
    ("dims", "axes"),
    [
        (("band", "y", "x"), "CYX"),
        (("latitude", "longitude", "time"), "YXT"),
        (("row", "wavelength", "col"), "YCX"),
        (("a", "b", "level"), "YXZ"),
        (("time", "a", "b"), "TYX"),
    ],
)
def test_named_axes_decide_which_holds_the_bands(dims, axes):
    array = noise((12, 12, 3), np.int16)
    archive = encode(xr.DataArray(array, dims=dims))
    assert archive_info(archive).layout.axes == axes
    assert_same(decode(archive), array)


def test_a_complex_bound_is_on_the_distance():
    array = (frame(dtype=np.float32) + 1j * frame(dtype=np.float32, seed=5)).astype(np.complex64)
    archive = encode(array, max_error=4)
    assert 3.5 < np.abs(decode(archive) - array).max() <= 4
    assert archive_info(archive).guarantee.bound == pytest.approx(4)


@pytest.mark.parametrize("name", ["../evil", "{name}/../../evil", "/tmp/evil", "{stem}.py", "{0}"])
def test_a_carried_name_cannot_choose_a_file(folder, name):
    Path("photo.pgw").write_text("1\n0\n0\n-1\n0\n0\n")
    Path("in").mkdir()
    with Path("in/a.npz").open("w+b") as stream:
        stream.write(encode("photo.png", quality=50))
        stream.seek(0)
        archive = read_archive(stream, None)
        carried = replace(
            archive.header.metadata.carried, files={name: pack_file(b"x")}, suffix="/../x"
        )
        header = replace(archive.header, metadata=replace(archive.header.metadata, carried=carried))
    Path("in/a.npz").write_bytes(write_archive(header, payload=bytes(archive.payload)))
    before = set(folder.rglob("*"))
    with pytest.raises(ArchiveError, match="sidecar"):
        decode_file("in/a.npz")
    assert set(folder.rglob("*")) == before


def test_a_sidecar_is_not_overwritten_without_force(run):
    Path("photo.pgw").write_text("1\n0\n0\n-1\n0\n0\n")
    run("encode", "photo.png")
    Path("photo.decoded.pgw").write_text("mine")
    assert "photo.decoded.pgw already exists" in run("decode", "photo.npz", code=1)
    assert not Path("photo.decoded.png").exists()


@pytest.mark.parametrize("options", [{"max_error": 0.05}, {"relative_error": "0.02%"}], ids=str)
def test_a_bound_on_packed_integers_is_in_physical_units(folder, options):
    packing = {
        "dtype": "i2",
        "scale_factor": np.float32(0.01),
        "add_offset": np.float32(280),
        "_FillValue": -9,
    }
    xr.Dataset({"heat": (AXES, np.where(FLAGS < 9, np.nan, HEAT))}).to_netcdf(
        "a.nc", encoding={"heat": packing}
    )
    source, archive = xr.load_dataset("a.nc").heat.values, encode("a.nc", **options)
    allowed = options.get("max_error", 0.0002 * source)
    assert_same(np.isnan(decode(archive)), np.isnan(source))
    assert 0.5 < np.nanmax(errors(source, decode(archive)) / allowed) <= 1
    assert np.nanmax(errors(source, decode(archive))) == pytest.approx(
        archive_info(archive).guarantee.bound, abs=1e-4
    )


def test_a_rank_needs_one_array(weather):
    Path("weather.npz").write_bytes(encode(weather))
    with pytest.raises(PCACompressError, match="pick one with --array"):
        decode_file("weather.npz", k=1)


def test_a_bound_that_applies_to_nothing_is_noted(run, folder):
    xr.Dataset({"qc_flag": (AXES, FLAGS), "mask": (AXES, FLAGS)}).to_netcdf("flags.nc")
    assert "the bound was not used" in run("encode", "flags.nc", "--max-error", "3")


def test_one_frame_is_not_called_lossless(weather):
    guarantee = archive_info(encode(weather, array="heat", frame=1)).guarantee
    assert (guarantee.exact, guarantee.lossless) == (True, False)


def test_a_low_rank_of_few_levels_keeps_its_invalid_samples(folder):
    levels = np.abs(noise((6, 40, 50), np.int16) % 12)
    levels[2, :5] = 120
    attributes = {"valid_range": np.array([0, 11], np.int16)}
    xr.Dataset({"cover": (AXES, levels, attributes)}).to_netcdf("cover.nc")
    assert np.array_equal(decode(encode("cover.nc"), k=2) == 120, levels == 120)


def test_a_stored_cube_has_components_too(folder):
    samples = cube(5, (16, 16))
    tifffile.imwrite("cube.tif", samples, photometric="minisblack")
    with open_contents("cube.tif", ReadSettings()) as contents:
        stored = store(contents, contents.stored_file(), ReadSettings(), True).data
    assert_same(decode(stored, k=2), decode(encode(samples), k=2))
