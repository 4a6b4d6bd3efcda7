"""The JSON description that tifffile writes, in which a program may have put anything."""

import json
from typing import Any

from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.keys import KeyFilter

_STORAGE = ("shape", "axes", "truncated")
_NEEDED = ("unit", "spacing", "size", "scale", "resolution", "interval", "increment", "wavelength")


def parse(text: str) -> dict[str, Any]:
    """All but what describes the storage. The oldest descriptions are no JSON, and hold no more."""
    fields = json.loads(text) if text.startswith("{") else {}
    return {name: value for name, value in fields.items() if name not in _STORAGE}


def filtered(fields: dict[str, Any], keys: KeyFilter) -> dict[str, Any]:
    return {
        name: filtered(value, keys) if isinstance(value, dict) else value
        for name, value in fields.items()
        if keys.keeps(name, name in _STORAGE or any(word in name.lower() for word in _NEEDED))
    }


def narrowed(fields: dict[str, Any], pick: Pick, samples: int) -> dict[str, Any]:
    """Without the lists that may have an entry for each band."""
    counts = {pick.cube.planes_shape[2], *(pick.cube.shape[axis] for axis in pick.position)}
    return {
        name: narrowed(value, pick, samples) if isinstance(value, dict) else value
        for name, value in fields.items()
        if not isinstance(value, list) or len(value) not in counts
    }


def cropped(fields: dict[str, Any], crop: Crop) -> dict[str, Any]:
    """The writer gives the new shape, and the other fields have no meaning that we know."""
    return fields
