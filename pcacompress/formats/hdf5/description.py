"""The dialect "cf": one variable's name, attributes and coordinates, as JSON can hold them.

    {"name": text, "dimensions": [text], "shape": [size], "attributes": {...},
     "file": {the file's attributes}, "coordinates": [the same four keys, and "values"]}

An attribute is text, a list of texts, or numbers. Numbers are {"type": "<f4", "data": base64}.
"""

import base64
from typing import Any

import numpy as np

from pcacompress.formats.frames import Pick
from pcacompress.formats.hdf5.conventions import STRUCTURE_KEYS, Attributes, is_needed
from pcacompress.formats.keys import KeyFilter
from pcacompress.samples.layout import DTYPES, Pixels

Description = dict[str, Any]

DIALECT = "cf"
_TYPES = {dtype.newbyteorder("<").str: dtype.newbyteorder("<") for dtype in DTYPES}


def pack_numbers(values: Pixels) -> dict[str, str]:
    little = values.astype(values.dtype.newbyteorder("<"))
    return {"type": little.dtype.str, "data": base64.b64encode(little.tobytes()).decode()}


def unpack_numbers(packed: dict[str, str]) -> Pixels:
    """With one axis."""
    return np.frombuffer(base64.b64decode(packed["data"]), _TYPES[packed["type"]])


def pack_attributes(attributes: Attributes) -> dict[str, Any]:
    return {
        key: pack_numbers(value) if isinstance(value, np.ndarray) else value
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

    def narrow(own: Description) -> Description:
        axes = [axis for axis, name in enumerate(own["dimensions"]) if name not in chosen]
        changed = {key: [own[key][axis] for axis in axes] for key in ("dimensions", "shape")}
        if "values" not in own:
            return own | changed
        key = tuple(chosen.get(name, slice(None)) for name in own["dimensions"])
        values = unpack_numbers(own["values"]).reshape(own["shape"])[key]
        return own | changed | {"values": pack_numbers(np.asarray(values))}

    coordinates, attributes = list(map(narrow, description["coordinates"])), description["attributes"]
    if scalars := [own["name"] for own in coordinates if own["name"] in chosen]:
        names = dict.fromkeys([*str(attributes.get("coordinates", "")).split(), *scalars])
        attributes = attributes | {"coordinates": " ".join(names)}
    return narrow(description) | {"attributes": attributes, "coordinates": coordinates}
