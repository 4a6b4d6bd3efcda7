"""Small HDF5 and NetCDF files, and what h5py finds in one."""

import warnings
from pathlib import Path

import h5py
import numpy as np

from pcacompress import EncodeSettings, ReadSettings, decode_file, encode_file

with warnings.catch_warnings():  # about the version of NumPy that it was built with
    warnings.simplefilter("ignore", RuntimeWarning)
    import netCDF4


def field(shape=(6, 40, 50), dtype="f4", seed=0):
    """Smooth values from about 20 to 100, with a little noise."""
    ramp = sum(np.sin(axis / 7 + seed) for axis in np.indices(shape, sparse=True))
    return (60 + 10 * ramp + np.random.default_rng(seed).random(shape)).astype(dtype)


def round_trip(source, reading=None, **options):
    """The path of the decoded file. The archive must hold coded arrays, not the file itself."""
    encoded = encode_file(
        source, "a.npz", EncodeSettings(**options), ReadSettings(**reading or {}), force=True
    )
    assert encoded.method == "bounded"
    return decode_file("a.npz", "out" + Path(source).suffix, force=True).output


def weather(path, format="NETCDF4", **storage):
    """Two fields with their coordinates, a mask and flags, along an unlimited axis."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.setncatts({"title": "Wetter über Köln", "creator_name": "Ada Lovelace"})
        for name, size in {"time": None, "y": 41, "x": 51, "two": 2, "letters": 3}.items():
            file.createDimension(name, size)

        def add(name, dimensions, values, **attributes):
            own = storage if len(dimensions) == 3 else {}
            fill = attributes.pop("fill", None)
            variable = file.createVariable(name, values.dtype, dimensions, fill_value=fill, **own)
            variable[:] = values
            variable.setncatts(attributes)

        cube, plane = ("time", "y", "x"), ("y", "x")
        add("time", ("time",), np.arange(6.0), units="days since 2000-01-01", bounds="span")
        add("span", ("time", "two"), np.arange(6.0)[:, None] + [0, 1])
        add("x", ("x",), np.arange(51, dtype="f4"), units="km")
        add("code", ("letters",), np.array([b"a", b"b", b"c"]))
        add("north", plane, field((41, 51), seed=1))
        add("crs", (), np.array(0, "i4"), grid_mapping_name="mercator", earth_radius=6.4e6)
        air = field((6, 41, 51))
        air[:, :5] = -999
        named = {"coordinates": "north", "grid_mapping": "crs", "ancillary_variables": "spread"}
        add("air", cube, air, fill=-999, units="K", comment="at two metres", **named)
        add("sea", cube, field((6, 41, 51), "f8", 2), units="K", contact="ada@example.org")
        add("spread", cube, field((6, 41, 51), seed=3), units="K")
        add("state", cube, field((6, 41, 51), "i1", 4), flag_masks=np.array([1, 2], "i1"))
        add("land_mask", cube, field((6, 41, 51), "i2", 5))
    return path


def contents(path):
    """Every link, attribute, dataset and storage setting, in a form that can be compared."""

    def plain(value):
        if isinstance(value, h5py.Reference):
            return file[value].name if value else None
        if isinstance(value, np.ndarray | np.void) and value.dtype.hasobject:
            return plain(value.tolist())
        if isinstance(value, np.ndarray | np.generic):
            return value.dtype.str, value.shape, value.tobytes()
        return list(map(plain, value)) if isinstance(value, list | tuple) else value

    def describe(item):
        found = {f"@{key}": plain(value) for key, value in item.attrs.items()}
        if isinstance(item, h5py.Dataset):
            names = ("chunks", "maxshape", "compression", "shuffle", "fletcher32", "scaleoffset")
            found |= {name: getattr(item, name) for name in names} | {"": plain(item[()])}
        for name in item if isinstance(item, h5py.Group) else ():
            link = item.get(name, getlink=True)
            found[name] = describe(item[name]) if isinstance(link, h5py.HardLink) else repr(link)
        return found

    with h5py.File(path) as file:
        return describe(file)
