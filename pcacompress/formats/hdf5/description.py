"""The dialect "cf": one variable's name, attributes and coordinates, as JSON can hold them.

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

from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.hdf5.conventions import STRUCTURE_KEYS, Attributes, is_needed
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.labelled import Labelled, as_shown
from pcacompress.samples.layout import DTYPES, Pixels

Description = dict[str, Any]

DIALECT = "cf"
_EXTENT = re.compile(r"geospatial_(bounds|(lat|lon)_(min|max))|\w+most_(lat|long)itude", re.I)
_TYPES = {dtype.newbyteorder("<").str: dtype.newbyteorder("<") for dtype in DTYPES}


def pack_values(values: Pixels) -> dict[str, Any]:
    if values.dtype.kind not in "iuf":
        return {"type": "text", "data": list(map(str, values.flat))}
    little = values.astype(values.dtype.newbyteorder("<"))
    return {"type": little.dtype.str, "data": base64.b64encode(little.tobytes()).decode()}


def unpack_values(packed: dict[str, Any]) -> Pixels:
    """With one axis."""
    if packed["type"] == "text":
        return np.array(list(map(str, packed["data"])), object)
    return np.frombuffer(base64.b64decode(packed["data"]), _TYPES[packed["type"]])


def unpack_attributes(packed: dict[str, Any]) -> dict[str, Any]:
    """As the NetCDF library would show them."""
    return {
        key: as_shown(unpack_values(value)) if isinstance(value, dict) else value
        for key, value in packed.items()
    }


def unpack_labelled(own: Description, dtype: np.dtype[Any] | None = None) -> Labelled:
    """A coordinate with its values or, given its `dtype`, the variable without them."""
    shape, values = tuple(map(int, own["shape"])), None
    if dtype is None:
        values = unpack_values(own["values"]).reshape(shape).copy()
        dtype = values.dtype
    dimensions = tuple(map(str, own["dimensions"]))
    return Labelled(dimensions, shape, dtype, unpack_attributes(own["attributes"]), values)


def pack_attributes(attributes: Attributes) -> dict[str, Any]:
    return {
        key: pack_values(value) if isinstance(value, np.ndarray) else value
        for key, value in attributes.items()
        if value is not None and key not in STRUCTURE_KEYS
    }


def filtered(description: Description, keys: KeyFilter) -> Description:
    def kept(own: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in own.items() if keys.keeps(key, is_needed(key, own))}

    return description | {
        "attributes": kept(description["attributes"]),
        "file": kept(description["file"]),
        "coordinates": [
            own | {"attributes": kept(own["attributes"])} for own in description["coordinates"]
        ],
    }


def narrowed(description: Description, pick: Pick, samples: int) -> Description:
    """The coordinates along the frame's other axes become single numbers."""
    chosen = {description["dimensions"][axis]: index for axis, index in pick.position.items()}
    part = _part(description, chosen)
    if scalars := [own["name"] for own in part["coordinates"] if own["name"] in chosen]:
        names = dict.fromkeys([*str(part["attributes"].get("coordinates", "")).split(), *scalars])
        part["attributes"]["coordinates"] = " ".join(names)
    return part


def cropped(description: Description, crop: Crop) -> Description:
    rows, columns = (
        slice(crop.top, crop.top + crop.height),
        slice(crop.left, crop.left + crop.width),
    )
    part = _part(description, dict(zip(description["plane"], (rows, columns), strict=True)))
    for own in part["coordinates"]:
        if transform := own["attributes"].get("GeoTransform"):  # GDAL's
            x, across, x_down, y, y_across, down = map(float, transform.split())
            x += crop.left * across + crop.top * x_down
            y += crop.left * y_across + crop.top * down
            moved = (x, across, x_down, y, y_across, down)
            own["attributes"]["GeoTransform"] = " ".join(map(repr, moved))
    extent = {key for key in part["file"] if _EXTENT.fullmatch(key)}
    return part | {"file": {key: own for key, own in part["file"].items() if key not in extent}}


def _part(description: Description, chosen: Mapping[str, int | slice]) -> Description:
    """With only these indices along the dimensions that they name."""

    def cut(own: Description) -> Description:
        key = tuple(chosen.get(name, slice(None)) for name in own["dimensions"])
        kept = [axis for axis, index in enumerate(key) if isinstance(index, slice)]
        result: Description = own | {
            "dimensions": [own["dimensions"][axis] for axis in kept],
            "shape": list(np.broadcast_to(0, own["shape"])[key].shape),
            "attributes": dict(own["attributes"]),
        }
        if not chosen.keys().isdisjoint(own["dimensions"]):
            result["attributes"].pop("actual_range", None)
        if "values" in own:
            values = unpack_values(own["values"]).reshape(own["shape"])
            result["values"] = pack_values(np.asarray(values[key]))
        return result

    return cut(description) | {"coordinates": list(map(cut, description["coordinates"]))}
