"""Describing an xarray object in the dialect "cf", so that its labels go into the archive."""

from typing import Any

import numpy as np

from pcacompress.formats.frames import Pick
from pcacompress.formats.hdf5.coordinates import MOST_ALONE
from pcacompress.formats.hdf5.description import (
    DIALECT,
    Description,
    narrowed,
    pack_attributes,
    pack_values,
)
from pcacompress.samples.layout import DTYPES

# How xarray itself stores an array whose name cannot be a variable's, for `open_dataarray`.
_UNNAMED, _NAME_KEY = "__xarray_dataarray_variable__", "__xarray_dataarray_name__"


def xarray_labels(
    array: Any, axes: str | None, pick: Pick | None
) -> tuple[dict[str, Description], tuple[str, ...]]:
    """`Metadata.science` and `Raw.left_out` for an xarray object, or for one frame of it."""
    description, lacking = _describe(array, axes)
    return {DIALECT: narrowed(description, pick, 1) if pick else description}, lacking


def _describe(array: Any, axes: str | None) -> tuple[Description, tuple[str, ...]]:
    """A DataArray's or a Variable's description, and in words what that lacks. `axes` has its Y
    and X, or is None for a picture. The array's own values are not read."""
    lacking, coordinates, room = list[str](), list[Description](), MOST_ALONE
    labels = getattr(array, "coords", {})
    for name, own in sorted(labels.items(), key=lambda item: item[1].size):
        if own.size <= room and (described := _coordinate(str(name), own.variable, lacking)):
            room -= own.size
            coordinates.append(described)
        else:
            lacking.append(f"the coordinate {name}")
    name = getattr(array, "name", None)
    is_usable = name is not None and name not in labels and name not in array.dims
    description = _outline(str(name) if is_usable else _UNNAMED, array, lacking)
    if others := [own["name"] for own in coordinates if own["dimensions"] != [own["name"]]]:
        description["attributes"]["coordinates"] = " ".join(others)
    return description | {
        "plane": [description["dimensions"][(axes or "YX").index(letter)] for letter in "YX"],
        "file": {} if is_usable or name is None else {_NAME_KEY: str(name)},
        "coordinates": coordinates,
    }, tuple(lacking)


def _coordinate(name: str, variable: Any, lacking: list[str]) -> Description | None:
    """Times become numbers with units, as in a NetCDF file."""
    from xarray.conventions import encode_cf_variable

    if " " in name and variable.dims != (name,):  # the list of coordinates is split at spaces
        return None
    variable = variable.to_base_variable().copy(deep=False)
    variable.encoding = {"_FillValue": None}
    is_text = variable.dtype.kind in "UOT" and all(
        isinstance(one, str) for one in variable.values.flat
    )
    try:
        variable = variable if is_text else encode_cf_variable(variable, name=name)
    except (TypeError, ValueError, NotImplementedError):
        return None
    if not is_text and variable.dtype not in DTYPES:
        return None
    return _outline(name, variable, lacking) | {"values": pack_values(np.asarray(variable.values))}


def _outline(name: str, variable: Any, lacking: list[str]) -> Description:
    attributes = {str(key): _plain(value) for key, value in variable.attrs.items()}
    lacking += [f"the attribute {key}" for key, value in attributes.items() if value is None]
    return {
        "name": name,
        "dimensions": list(map(str, variable.dims)),
        "shape": list(map(int, variable.shape)),
        "attributes": pack_attributes(attributes),
    }


def _plain(value: Any) -> Any:
    """As `conventions.Attributes` holds it."""
    if isinstance(value, str):
        return str(value)
    try:
        values = np.asarray(value)
    except ValueError:  # a ragged list
        return None
    if values.ndim > 1:
        return None
    if values.dtype.kind == "U":
        return values.tolist() if all(isinstance(one, str) for one in value) else None
    dtype = np.dtype(np.int8) if values.dtype == bool else values.dtype.newbyteorder("=")
    return values.ravel().astype(dtype) if dtype in DTYPES else None
