"""Pack the header field that names a source's arrays and holds the rest of its files."""

import json
from typing import Any, TypeVar

from pcacompress.archive.tags import deflate, inflate
from pcacompress.entropy.fields import Cursor, with_lengths
from pcacompress.errors import damaged
from pcacompress.picture.carried import ArrayInfo, Carried

Value = TypeVar("Value")


def pack_carried(carried: Carried) -> bytes:
    """A description in deflated JSON, and then each file. Each part has its length in front."""
    description = {
        "files": list(carried.files),
        "arrays": [
            [array.name, array.shape, array.is_data, array.units] for array in carried.arrays
        ],
        "suffix": carried.suffix,
        "contents": carried.contents,
        "private": carried.private_keys,
        "alpha": carried.has_alpha,
        # A list, because empty values are dropped below, and the axis may be 0.
        "band_axis": [] if carried.band_axis is None else [int(carried.band_axis)],
        "own_suffix": carried.own_suffix,
    }
    text = json.dumps(
        {key: value for key, value in description.items() if value}, separators=(",", ":")
    )
    parts = [deflate(text.encode()) or b"", *carried.files.values()]
    return b"".join(with_lengths(parts))


def unpack_carried(field_bytes: bytes) -> Carried:
    """Undo `pack_carried`, checking the type of every value in the description."""
    cursor = Cursor(field_bytes, "its source file")
    text = inflate(cursor.take(cursor.varint())) or b""
    try:
        fields = _checked(json.loads(text), dict)
        return Carried(
            files={
                name: cursor.take(cursor.varint()) for name in _list(fields.get("files", []), str)
            },
            arrays=tuple(_array(*entry) for entry in _list(fields.get("arrays", []), list)),
            suffix=_checked(fields.get("suffix", ""), str),
            contents=_list(fields.get("contents", []), str),
            private_keys=_list(fields.get("private", []), str),
            has_alpha=_checked(fields.get("alpha", False), bool),
            band_axis=next(iter(_list(fields.get("band_axis", []), int)), None),
            own_suffix=_checked(fields.get("own_suffix", ""), str),
        )
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged("the description of its source file is impossible") from error


def _array(name: Any, shape: Any, is_data: Any, units: Any) -> ArrayInfo:
    units = None if units is None else _checked(units, str)
    return ArrayInfo(_checked(name, str), _list(shape, int), _checked(is_data, bool), units)


def _list(values: Any, kind: type[Value]) -> tuple[Value, ...]:
    return tuple(_checked(value, kind) for value in _checked(values, list))


def _checked(value: Any, kind: type[Value]) -> Value:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value
