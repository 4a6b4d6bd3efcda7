"""Describe an xarray object (see `description.py`), so that an archive keeps its labels."""

from typing import Any

import numpy as np

from pcacompress.formats.frames import CubeFrame
from pcacompress.formats.hdf5.coordinates import MOST_COORDINATE_VALUES
from pcacompress.formats.hdf5.description import (
    DIALECT,
    Description,
    narrowed,
    pack_attributes,
    pack_values,
)
from pcacompress.samples.layout import DTYPES

# xarray's own names for storing an array that has no usable name. `open_dataarray` knows them.
_UNNAMED, _NAME_KEY = "__xarray_dataarray_variable__", "__xarray_dataarray_name__"


def xarray_labels(
    array: Any, axes: str | None, pick: CubeFrame | None
) -> tuple[dict[str, Description], tuple[str, ...]]:
    """`Metadata.science` and `Raw.left_out` for an xarray object, or for one frame of it."""
    description, lacking = _describe(array, axes)
    return {DIALECT: narrowed(description, pick, 1) if pick else description}, lacking


def _describe(array: Any, axes: str | None) -> tuple[Description, tuple[str, ...]]:
    """Return a DataArray's or a Variable's description, and the names of what that lacks.

    `axes` has a letter for each axis, or is None for a picture. The array's values are not read.
    """
    lacking = list[str]()
    coordinates = list[Description]()
    room = MOST_COORDINATE_VALUES
    labels = getattr(array, "coords", {})
    for name, label in sorted(labels.items(), key=lambda item: item[1].size):
        if label.size <= room and (described := _coordinate(str(name), label.variable, lacking)):
            room -= label.size
            coordinates.append(described)
        else:
            lacking.append(f"the coordinate {name}")
    name = getattr(array, "name", None)
    is_usable = name is not None and name not in labels and name not in array.dims
    description = _without_values(str(name) if is_usable else _UNNAMED, array, lacking)
    others = [item["name"] for item in coordinates if item["dimensions"] != [item["name"]]]
    if others:  # CF lists the coordinates that are not dimensions in an attribute
        description["attributes"]["coordinates"] = " ".join(others)
    description |= {
        "plane": [description["dimensions"][(axes or "YX").index(letter)] for letter in "YX"],
        "file": {} if is_usable or name is None else {_NAME_KEY: str(name)},
        "coordinates": coordinates,
    }
    return description, tuple(lacking)


def _coordinate(name: str, variable: Any, lacking: list[str]) -> Description | None:
    """Describe a coordinate, or return None if it cannot be stored.

    Times become numbers with units, as in a NetCDF file.
    """
    from xarray.conventions import encode_cf_variable

    if " " in name and variable.dims != (name,):  # the list of coordinates is split at spaces
        return None
    variable = variable.to_base_variable().copy(deep=False)
    variable.encoding = {"_FillValue": None}
    may_be_text = variable.dtype.kind in "UOT"
    is_text = may_be_text and all(isinstance(item, str) for item in variable.values.flat)
    try:
        variable = variable if is_text else encode_cf_variable(variable, name=name)
    except (TypeError, ValueError, NotImplementedError):
        return None
    if not is_text and variable.dtype not in DTYPES:
        return None
    return _without_values(name, variable, lacking) | {
        "values": pack_values(np.asarray(variable.values))
    }


def _without_values(name: str, variable: Any, lacking: list[str]) -> Description:
    attributes = {str(key): _as_attribute(value) for key, value in variable.attrs.items()}
    lacking += [f"the attribute {key}" for key, value in attributes.items() if value is None]
    return {
        "name": name,
        "dimensions": list(map(str, variable.dims)),
        "shape": list(map(int, variable.shape)),
        "attributes": pack_attributes(attributes),
    }


def _as_attribute(value: Any) -> Any:
    """Convert a value to one of the forms that `conventions.Attributes` allows."""
    if isinstance(value, str):
        return str(value)
    try:
        values = np.asarray(value)
    except ValueError:  # a ragged list
        return None
    if values.ndim > 1:
        return None
    if values.dtype.kind == "U":
        return values.tolist() if all(isinstance(item, str) for item in value) else None
    dtype = np.dtype(np.int8) if values.dtype == bool else values.dtype.newbyteorder("=")
    return values.ravel().astype(dtype) if dtype in DTYPES else None
