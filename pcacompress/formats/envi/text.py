"""Split an ENVI header's text into entries, each of which keeps its original bytes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pcacompress.errors import ImageError

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_KEY = re.compile(r"\s*([^;=\s][^=]*)=(.*)", re.DOTALL)
_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}  # from escaped non-UTF-8 bytes


@dataclass(frozen=True)
class Entry:
    """A `key = value` field, which may span several lines, or a single line of anything else."""

    source: bytes
    """Its exact bytes, with their line ends."""
    line: int
    """The number of its first line, counted from 1."""
    key: str = ""
    """In lower case and with single spaces. Empty for a comment or a blank line."""
    value: str = ""
    """It includes any braces."""


def entries_of(header: bytes) -> Iterator[Entry]:
    """Yield entries whose bytes add up to the header. Text that is not UTF-8 is read as Latin-1."""
    lines: list[str] = _LINE.findall(header.decode(errors="surrogateescape"))
    start = 0
    while start < len(lines):
        key = ""
        value = ""
        end = start + 1
        if match := _KEY.fullmatch(lines[start]):
            key = " ".join(match[1].translate(_LATIN_1).lower().split())
            value, end = _value(key, match[2], lines, start)
        source = "".join(lines[start:end]).encode(errors="surrogateescape")
        yield Entry(source, start + 1, key, value.translate(_LATIN_1))
        start = end


def _value(key: str, first: str, lines: list[str], start: int) -> tuple[str, int]:
    """The value whose `first` part is on line `start`, and the index of the line after it."""
    parts = [first.strip()]
    end = start + 1
    if not parts[0] and end < len(lines) and lines[end].lstrip().startswith("{"):
        parts = [lines[end].strip()]
        end = end + 1
    if not parts[0].startswith("{"):
        return parts[0], end
    depth = _depth(parts[0])
    while depth > 0:
        if end == len(lines):
            raise ImageError(
                f"in its ENVI header, the {{ of '{key}' on line {start + 1} is never closed"
            )
        line = lines[end].strip()
        end = end + 1
        if not line.startswith(";") or key == "description":
            parts.append(line)
            depth += _depth(line)
    return "\n".join(parts).rpartition("}")[0] + "}", end


def _depth(line: str) -> int:
    return line.count("{") - line.count("}")


def items_of(value: str) -> list[str]:
    """The items of a list in braces. Some writers end it with a comma."""
    return [item.strip() for item in value.strip("{} \t\n").removesuffix(",").split(",")]


def single_value(value: str) -> str:
    """A single number or word in lower case, without braces, quotes or a trailing comment."""
    return value.partition(";")[0].strip("{}\"' \t\n").lower()
