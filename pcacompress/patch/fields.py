"""Reading and writing the small fields of the payload."""

from typing import Any, TypeVar

from numpy.typing import NDArray

from pcacompress.errors import damaged

Whole = TypeVar("Whole", int, NDArray[Any])


def fold(value: Whole) -> Whole:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return value << 1 ^ value >> 63


def unfold(value: Whole) -> Whole:
    return value >> 1 ^ -(value & 1)


def number(value: int) -> bytes:
    """An unsigned integer, seven bits a byte, low bits first (LEB128)."""
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes([*out, value])


class Cursor:
    """Reads bytes in order and never past their end."""

    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def peek(self, most: int) -> bytes:
        return self._content[self._at : self._at + most]

    def take(self, count: int) -> bytes:
        if self._at + count > len(self._content):
            raise damaged("its data ends early")
        self._at += count
        return self._content[self._at - count : self._at]

    def rest(self) -> bytes:
        return self.take(len(self._content) - self._at)

    def number(self) -> int:
        value = 0
        for shift in range(0, 63, 7):
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise damaged("a number does not end")

    def signed(self) -> int:
        return unfold(self.number())
