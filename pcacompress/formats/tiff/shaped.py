"""The JSON description that tifffile writes, to which a program may add any fields.

tifffile calls such files "shaped". This is the `shaped` dialect of
`formats/metadata/scientific_headers.py`.
"""

import json
from typing import Any

from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter

_STORAGE = ("shape", "axes", "truncated")
# A field whose name contains one of these words is kept under `--metadata none`.
_NEEDED = ("unit", "spacing", "size", "scale", "resolution", "interval", "increment", "wavelength")


def parse(text: str) -> dict[str, Any]:
    """The fields that are not about storage.

    The oldest descriptions are not JSON, and have none.
    """
    fields = json.loads(text) if text.startswith("{") else {}
    return {name: value for name, value in fields.items() if name not in _STORAGE}


def filtered(fields: dict[str, Any], keys: KeyFilter) -> dict[str, Any]:
    def filtered_value(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(filtered_value, value))
        return filtered(value, keys) if isinstance(value, dict) else value

    return {
        name: filtered_value(value)
        for name, value in fields.items()
        if keys.keeps(name, name in _STORAGE or any(word in name.lower() for word in _NEEDED))
    }


def narrowed(fields: dict[str, Any], pick: CubeFrame, samples_per_pixel: int) -> dict[str, Any]:
    """Drop each list that may have one entry per band, judging by its length."""
    counts = {pick.cube.planes_shape[2], *(pick.cube.shape[axis] for axis in pick.position)}
    return {
        name: narrowed(value, pick, samples_per_pixel) if isinstance(value, dict) else value
        for name, value in fields.items()
        if not isinstance(value, list) or len(value) not in counts
    }


def cropped(fields: dict[str, Any], crop: Crop) -> dict[str, Any]:
    """Nothing changes: the writer sets the new shape, and we do not know the other fields."""
    return fields
