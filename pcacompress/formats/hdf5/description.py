"""One variable's name, attributes and coordinates, in a form that JSON can hold.

This is the `cf` dialect of `formats/metadata/scientific_headers.py`. A description looks like this:

    {"name": text, "dimensions": [text], "shape": [size], "attributes": {...},
     "plane": [the dimensions of its rows and its columns], "file": {the file's attributes},
     "coordinates": [{the first four of these keys, and "values": numbers}]}

An attribute is text, a list of texts, or numbers. Numbers are {"type": "<f4", "data": base64}.
A coordinate of strings has the values {"type": "text", "data": [text]}.
"""

import base64
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.hdf5.conventions import STRUCTURE_KEYS, Attributes, is_needed
from pcacompress.formats.labelled_arrays import LabelledArray, attribute_value
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.samples.layout import DTYPES, Pixels

Description = dict[str, Any]

DIALECT = "cf"
# The file's attributes that give the area which it covers. They are wrong for a window.
_EXTENT = re.compile(r"geospatial_(bounds|(lat|lon)_(min|max))|\w+most_(lat|long)itude", re.I)
_TYPES = {dtype.newbyteorder("<").str: dtype.newbyteorder("<") for dtype in DTYPES}


def pack_values(values: Pixels) -> dict[str, Any]:
    if values.dtype.kind not in "iuf":
        return {"type": "text", "data": list(map(str, values.flat))}
    little = values.astype(values.dtype.newbyteorder("<"))
    return {"type": little.dtype.str, "data": base64.b64encode(little.tobytes()).decode()}


def unpack_values(packed: dict[str, Any]) -> Pixels:
    """Undo `pack_values`. The result is a 1-D array."""
    if packed["type"] == "text":
        return np.array(list(map(str, packed["data"])), object)
    return np.frombuffer(base64.b64decode(packed["data"]), _TYPES[packed["type"]])


def unpack_attributes(packed: dict[str, Any]) -> dict[str, Any]:
    """Undo `pack_attributes`, giving each value as the NetCDF library would."""
    return {
        key: attribute_value(unpack_values(value)) if isinstance(value, dict) else value
        for key, value in packed.items()
    }


def unpack_labelled(description: Description, dtype: np.dtype[Any] | None = None) -> LabelledArray:
    """Unpack a coordinate with its values. Given a `dtype`, unpack the variable, which has none."""
    shape = tuple(map(int, description["shape"]))
    values = None
    if dtype is None:
        values = unpack_values(description["values"]).reshape(shape).copy()
        dtype = values.dtype
    dimensions = tuple(map(str, description["dimensions"]))
    return LabelledArray(
        dimensions, shape, dtype, unpack_attributes(description["attributes"]), values
    )


def pack_attributes(attributes: Attributes) -> dict[str, Any]:
    return {
        key: pack_values(value) if isinstance(value, np.ndarray) else value
        for key, value in attributes.items()
        if value is not None and key not in STRUCTURE_KEYS
    }


def filtered(description: Description, keys: KeyFilter) -> Description:
    def kept(attributes: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in attributes.items()
            if keys.keeps(key, is_needed(key, attributes))
        }

    return description | {
        "attributes": kept(description["attributes"]),
        "file": kept(description["file"]),
        "coordinates": [
            coordinate | {"attributes": kept(coordinate["attributes"])}
            for coordinate in description["coordinates"]
        ],
    }


def narrowed(description: Description, pick: CubeFrame, samples_per_pixel: int) -> Description:
    """Describe one frame. The coordinates of the axes that it lacks become single numbers."""
    chosen = {description["dimensions"][axis]: index for axis, index in pick.position.items()}
    part = _part(description, chosen)
    if scalars := [
        coordinate["name"] for coordinate in part["coordinates"] if coordinate["name"] in chosen
    ]:
        names = dict.fromkeys([*str(part["attributes"].get("coordinates", "")).split(), *scalars])
        part["attributes"]["coordinates"] = " ".join(names)
    return part


def cropped(description: Description, crop: Crop) -> Description:
    """Cut the coordinates to a window, and move GDAL's transform to its corner."""
    rows = slice(crop.top, crop.top + crop.height)
    columns = slice(crop.left, crop.left + crop.width)
    part = _part(description, dict(zip(description["plane"], (rows, columns), strict=True)))
    for coordinate in part["coordinates"]:
        if transform := coordinate["attributes"].get("GeoTransform"):
            moved = crop.moved(map(float, transform.split()))
            coordinate["attributes"]["GeoTransform"] = " ".join(map(repr, moved))
    file = {key: value for key, value in part["file"].items() if not _EXTENT.fullmatch(key)}
    return part | {"file": file}


def _part(description: Description, chosen: Mapping[str, int | slice]) -> Description:
    """Describe a part of the variable. `chosen` gives an index or a slice for some dimensions."""

    def cut(variable: Description) -> Description:
        key = tuple(chosen.get(name, slice(None)) for name in variable["dimensions"])
        kept = [axis for axis, index in enumerate(key) if isinstance(index, slice)]
        part: Description = variable | {
            "dimensions": [variable["dimensions"][axis] for axis in kept],
            # A broadcast array takes no memory, so it is a cheap way to find the part's shape.
            "shape": list(np.broadcast_to(0, variable["shape"])[key].shape),
            "attributes": dict(variable["attributes"]),
        }
        if not chosen.keys().isdisjoint(variable["dimensions"]):
            part["attributes"].pop("actual_range", None)
        if "values" in variable:
            values = unpack_values(variable["values"]).reshape(variable["shape"])
            part["values"] = pack_values(np.asarray(values[key]))
        return part

    return cut(description) | {"coordinates": list(map(cut, description["coordinates"]))}
