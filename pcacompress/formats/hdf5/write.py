"""Write one array as a new HDF5 or NetCDF-4 file, with its attributes and coordinates."""

from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import h5py
import numpy as np

from pcacompress.formats.array_io import blocks
from pcacompress.formats.hdf5.conventions import NOT_A_VARIABLE
from pcacompress.formats.hdf5.description import (
    DIALECT,
    Description,
    pack_values,
    unpack_attributes,
    unpack_values,
)
from pcacompress.formats.labelled_arrays import dimension_names
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.system.files import Contents


def write_hdf5(picture: Picture) -> Contents:
    return partial(_write, picture, str)


def write_netcdf(picture: Picture) -> Contents:
    """Like `write_hdf5`, but with fixed-length text, which any NetCDF program can read."""
    return partial(_write, picture, lambda text: np.bytes_(text.encode()))


def _write(picture: Picture, as_text: Callable[[str], Any], stream: BinaryIO) -> None:
    values = picture.values()
    values = values.view(np.uint8) if values.dtype == bool else values
    main = picture.metadata.science.get(DIALECT) or _default_description(picture, values)
    arrays = [(variable, unpack_values(variable["values"])) for variable in main["coordinates"]]
    with h5py.File(stream, "w", track_order=True) as file:
        _set_attributes(file, main["file"], as_text)
        for variable, array in [*arrays, (main, values)]:
            fill = variable["attributes"].get("_FillValue")
            fill = unpack_values(fill)[0] if isinstance(fill, dict) else None
            array = array.reshape(variable["shape"])
            dtype = h5py.string_dtype() if array.dtype == object else array.dtype
            dataset = file.create_dataset(
                variable["name"], array.shape, dtype, fillvalue=fill, track_order=True
            )
            for key in blocks(array.shape) if array.ndim else [()]:
                dataset[key] = array[key]
            _set_attributes(dataset, variable["attributes"], as_text)
        _add_dimensions(file, [main, *main["coordinates"]])


def _default_description(picture: Picture, values: Pixels) -> Description:
    """Describe an array that has no description from its source."""
    axes = picture.layout.cube.axes if picture.layout.cube else "YXS"
    nodata = picture.metadata.nodata_in(picture.layout.dtype)
    attributes = {}
    if nodata is not None and not picture.metadata.is_complex:
        attributes["_FillValue"] = pack_values(np.array(nodata, values.dtype))
    return {
        "name": "data",
        "dimensions": list(dimension_names(axes[: values.ndim])),
        "shape": values.shape,
        "attributes": attributes,
        "file": {},
        "coordinates": [],
    }


def _set_attributes(owner: Any, attributes: dict[str, Any], as_text: Callable[[str], Any]) -> None:
    for key, value in unpack_attributes(attributes).items():
        if isinstance(value, str):
            value = as_text(value.replace("\0", ""))
        owner.attrs[key] = (
            np.array(value, h5py.string_dtype()) if isinstance(value, list) else value
        )


def _add_dimensions(file: h5py.File, variables: list[Description]) -> None:
    """Attach the dimension scales that NetCDF takes for its dimensions.

    A dimension that has no coordinate gets an empty dataset as its scale.
    """
    scales = {
        variable["name"]: file[variable["name"]]
        for variable in variables
        if variable["dimensions"] == [variable["name"]]
    }
    for name, scale in scales.items():
        scale.make_scale(name)
    for variable in variables:
        dataset = file[variable["name"]]
        if variable["name"] in scales:
            continue
        for axis, name in enumerate(variable["dimensions"]):
            if name not in scales:
                free = f"{name}_axis" if name in file else name
                scales[name] = file.create_dataset(free, (dataset.shape[axis],), ">f4")
                scales[name].make_scale(f"{NOT_A_VARIABLE}{dataset.shape[axis]:10}")
            dataset.dims[axis].attach_scale(scales[name])
