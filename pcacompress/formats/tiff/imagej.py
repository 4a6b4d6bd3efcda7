"""Parse, filter and adjust ImageJ's TIFF metadata: calibration, labels, ranges and colour tables.

This is the `imagej` dialect of `formats/metadata/scientific_headers.py`. The key "fields" holds the
`name=value` lines of ImageJ's description, as text. The other keys are tifffile's names for the
entries of ImageJ's binary tag. Their values are lists, with any bytes in hexadecimal.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter

Entries = dict[str, Any]

_SHAPE_FIELDS = ("images", "channels", "slices", "frames", "order", "hyperstack", "mode", "loop")
_VERSION_FIELDS = ("ImageJ", "SCIFIO")
# Fields that give the samples their meaning: units, spacing in z and time, origins, and the
# function that calibrates the values (cf) with its coefficients (c0, c1, ...).
_CALIBRATION = re.compile(r".?unit|spacing|finterval|fps|.origin|cf|c\d+|zeroclip|inverty", re.I)
_DRAWINGS = ("ROI", "Overlays", "Plot")


def parse(description: str, tag: Mapping[str, Any]) -> Entries:
    """Combine the description's lines with `tag`, which is tifffile's dict of the binary tag."""
    lines = (line.split("=", 1) for line in description.splitlines() if "=" in line)
    entries: Entries = {"fields": {name.strip(): value.strip() for name, value in lines}}
    for name, value in tag.items():
        values = value if isinstance(value, list) else [value]
        if name in ("LUTs", *_DRAWINGS):
            entries[name] = [bytes(item).hex() for item in values]
        elif name in ("Info", "Labels"):
            entries[name] = values
        elif name == "Ranges":
            entries[name] = list(value)
        elif name == "Properties" and isinstance(value, dict):
            entries[name] = value
    return entries


def has_more_than_shape(entries: Entries) -> bool:
    """Whether the entries hold anything but the array's shape and ImageJ's version."""
    has_binary_entries = any(name != "fields" for name in entries)
    other_fields = entries["fields"].keys() - {*_SHAPE_FIELDS, *_VERSION_FIELDS}
    return has_binary_entries or bool(other_fields)


def serialise(entries: Entries) -> tuple[bytes, dict[str, Any]]:
    """The description, and the entries of the binary tag as tifffile takes them."""
    tag = {name: value for name, value in entries.items() if name != "fields"}
    for name in tag.keys() & _DRAWINGS:
        tag[name] = [bytes.fromhex(item) for item in tag[name]]
    if "LUTs" in tag:
        tag["LUTs"] = [
            np.frombuffer(bytes.fromhex(item), np.uint8).reshape(3, 256) for item in tag["LUTs"]
        ]
    if len(tag.get("ROI", ())) == 1:
        tag["ROI"] = tag["ROI"][0]
    # The version must come first, because readers recognise the description by it.
    fields = sorted(entries["fields"].items(), key=lambda field: field[0] not in _VERSION_FIELDS)
    return "".join(f"{name}={value}\n" for name, value in fields).encode(), tag


def filtered(entries: Entries, keys: KeyFilter) -> Entries:
    def is_needed(name: str) -> bool:
        return name in (*_SHAPE_FIELDS, *_VERSION_FIELDS) or bool(_CALIBRATION.fullmatch(name))

    def kept_fields(fields: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in fields.items() if keys.keeps(name, is_needed(name))}

    def kept_lines(text: str) -> str:
        """Filter free text, in which programs such as Bio-Formats put one key on each line."""
        lines = text.splitlines(keepends=True)
        return "".join(line for line in lines if keys.keeps(re.split("[=:]", line)[0].strip()))

    kept = {
        name: kept_fields(value) if name in ("fields", "Properties") else value
        for name, value in entries.items()
        if keys.keeps(name, needed=name in ("fields", "Properties"))  # filtered key by key
    }
    for name in kept.keys() & ("Info", "Labels"):
        kept[name] = [kept_lines(text) for text in kept[name]]
    return {name: value for name, value in kept.items() if value}


def narrowed(entries: Entries, pick: CubeFrame, samples_per_pixel: int) -> Entries:
    """Keep the calibration, and the label, colour table and range of one frame."""
    fields = {name: value for name, value in entries["fields"].items() if name not in _SHAPE_FIELDS}
    channel = pick.along("C")
    page, _ = pick.in_page(samples_per_pixel)
    if "spacing" in fields and pick.along("Z"):
        fields["zorigin"] = str(float(fields.get("zorigin", 0)) - pick.along("Z"))
    if limits := entries.get("Ranges", [])[2 * channel : 2 * channel + 2]:
        fields["min"], fields["max"] = map(str, limits)
    kept = {
        "fields": fields,
        "Labels": entries.get("Labels", [])[page : page + 1],
        "LUTs": entries.get("LUTs", [])[channel : channel + 1],
        "Ranges": limits,
        "Info": entries.get("Info"),
        "Properties": entries.get("Properties"),
    }
    kept = {name: value for name, value in kept.items() if value}
    return kept if has_more_than_shape(kept) else {}


def cropped(entries: Entries, crop: Crop) -> Entries:
    """Move the origin, which is in pixels, and drop the regions, overlays and plots."""
    fields = dict(entries["fields"])
    for name, shift in ("xorigin", crop.left), ("yorigin", crop.top):
        if shift and (name in fields or "unit" in fields):
            fields[name] = str(float(fields.get(name, 0)) - shift)
    kept = {name: value for name, value in entries.items() if name not in _DRAWINGS}
    return kept | {"fields": fields}
