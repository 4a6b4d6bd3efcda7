"""Work out from an ENVI header how the samples are stored, and refuse a header that is unclear."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pcacompress.errors import ImageError
from pcacompress.formats.envi.header import Fields
from pcacompress.formats.envi.text import items_of, single_value

DATA_TYPES = {
    1: "uint8",
    2: "int16",
    3: "int32",
    4: "float32",
    5: "float64",
    6: "complex64",
    9: "complex128",
    12: "uint16",
    13: "uint32",
    14: "int64",
    15: "uint64",
}
INTERLEAVES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
"""For each interleave, the order in which the file stores the axes (bands, lines, samples)."""


@dataclass(frozen=True)
class Storage:
    """How the samples are stored. The numbers are the ones that an ENVI header uses."""

    shape: tuple[int, int, int]
    """(bands, lines, samples)."""
    data_type: int
    interleave: str
    byte_order: int
    offset: int = 0

    @classmethod
    def of(cls, fields: Fields) -> "Storage":
        """Read it from a header. A field may be missing only if its value would not matter."""
        _refuse_unsupported(fields)
        bands, lines, samples = (_count(fields, key, 1) for key in ("bands", "lines", "samples"))
        data_type = int(_choice(fields, "data type", list(map(str, DATA_TYPES))))
        defaults = {"header offset": "0"}
        if bands == 1:
            defaults["interleave"] = "bsq"
        if data_type == 1:
            defaults["byte order"] = "0"
        fields = defaults | fields
        return cls(
            (bands, lines, samples),
            data_type,
            _choice(fields, "interleave", INTERLEAVES),
            int(_choice(fields, "byte order", ("0", "1"))),
            _count(fields, "header offset", 0),
        )

    @property
    def endian(self) -> Literal["<", ">"]:
        return ">" if self.byte_order else "<"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The samples' type, in the file's byte order."""
        return np.dtype(DATA_TYPES[self.data_type]).newbyteorder(self.endian)

    @property
    def order(self) -> tuple[int, int, int]:
        return INTERLEAVES[self.interleave]

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.order)

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _required(fields: Fields, key: str, expected: str) -> str:
    """A field's value. A number such as +012.0 is simplified to 12."""
    if key not in fields:
        raise ImageError(f"its ENVI header has no '{key}' line; add one that gives {expected}")
    return re.sub(r"^\+?0*([0-9]+)(\.0)?$", r"\1", single_value(fields[key]))


def _bad_value(fields: Fields, key: str, expected: str) -> ImageError:
    return ImageError(f"in its ENVI header, '{key}' is {fields[key][:40]!r}, and not {expected}")


def _count(fields: Fields, key: str, least: int) -> int:
    expected = f"a whole number from {least} up"
    text = _required(fields, key, expected)
    if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
        raise _bad_value(fields, key, expected)
    return int(text)


def _choice(fields: Fields, key: str, choices: Collection[str]) -> str:
    expected = f"one of {', '.join(choices)}"
    if (text := _required(fields, key, expected)) not in choices:
        raise _bad_value(fields, key, expected)
    return text


def _refuse_unsupported(fields: Fields) -> None:
    if single_value(fields.get("file compression", "0")) != "0":
        raise ImageError(
            "its ENVI header says that it is compressed; "
            "unpack it with gunzip, and remove the 'file compression' line"
        )
    for key in "major frame offsets", "minor frame offsets":
        if set(items_of(fields.get(key, "0"))) - {"0", ""}:
            raise ImageError(f"its ENVI header has '{key}', which pcacompress does not read")


def nodata_of(fields: Fields) -> str | None:
    """The `data ignore value`, as it is written."""
    if text := single_value(fields.get("data ignore value", "")):
        try:
            float(text)
        except ValueError:
            raise _bad_value(fields, "data ignore value", "a number") from None
    return text or None
