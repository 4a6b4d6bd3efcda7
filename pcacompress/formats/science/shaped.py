"""The JSON description that tifffile writes, in which a program may have put anything."""

import json
from typing import Any

from pcacompress.formats.frames import Pick
from pcacompress.formats.privacy import FREE_FORM, Screen, private_field

_STORAGE = ("shape", "axes", "truncated")
_NEEDED = ("unit", "spacing", "size", "scale", "resolution", "interval", "increment", "wavelength")


def parse(text: str) -> dict[str, Any]:
    """All but what describes the storage. The oldest descriptions are no JSON, and hold no more."""
    fields = json.loads(text) if text.startswith("{") else {}
    return {name: value for name, value in fields.items() if name not in _STORAGE}


def screened(fields: dict[str, Any], screen: Screen) -> dict[str, Any]:
    kept = {}
    for name, value in fields.items():
        if isinstance(value, dict) and not screen.bare:
            if screen.allows(private_field(name, "fields")):
                kept[name] = screened(value, screen)
        elif screen.allows(_private(name, value), any(word in name.lower() for word in _NEEDED)):
            kept[name] = value
    return kept


def _private(name: str, value: Any) -> str | None:
    if isinstance(value, list | dict):
        inside = value.items() if isinstance(value, dict) else ((name, item) for item in value)
        return next(filter(None, (_private(*field) for field in inside)), None)
    return FREE_FORM if "\n" in str(value) else private_field(name, str(value))


def narrowed(fields: dict[str, Any], pick: Pick, samples: int) -> dict[str, Any]:
    """Without the lists that may have an entry for each band."""
    counts = {pick.stack.planes_shape[2], *(pick.stack.shape[axis] for axis in pick.position)}
    return {
        name: narrowed(value, pick, samples) if isinstance(value, dict) else value
        for name, value in fields.items()
        if not isinstance(value, list) or len(value) not in counts
    }
