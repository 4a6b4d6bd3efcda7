"""Write and read the varints and byte strings that an archive's header and payload are made of."""

from collections.abc import Iterable
from typing import Any, TypeVar

from numpy.typing import NDArray

from pcacompress.errors import damaged

Buffer = bytes | memoryview
Part = TypeVar("Part", bound=Buffer)
Whole = TypeVar("Whole", int, NDArray[Any])

_LONGEST_VARINT = 5


def zigzag(value: Whole) -> Whole:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    unsigned: Whole = value << 1 ^ value >> 63
    return unsigned


def unzigzag(value: Whole) -> Whole:
    """Undo `zigzag`."""
    signed: Whole = value >> 1 ^ -(value & 1)
    return signed


def varint(value: int) -> bytes:
    """An unsigned integer, seven bits a byte, low bits first."""
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def with_lengths(parts: Iterable[Part]) -> list[Part | bytes]:
    """Each part with its length in front, as a varint. The parts are not copied."""
    return [piece for part in parts for piece in (varint(len(part)), part)]


class Cursor:
    """Reads bytes in order and never past their end. `name` says what they are, in errors."""

    def __init__(self, data: Buffer, name: str) -> None:
        self._data, self._name = memoryview(data), name
        self.position = 0

    def peek(self, most: int) -> bytes:
        return bytes(self._data[self.position : self.position + most])

    def take(self, count: int) -> bytes:
        return bytes(self.view(count))

    def view(self, count: int) -> memoryview:
        """Like `take`, without a copy."""
        if self.position + count > len(self._data):
            raise damaged(f"{self._name} is cut short")
        self.position += count
        return self._data[self.position - count : self.position]

    def rest(self) -> bytes:
        return self.take(self.left)

    @property
    def left(self) -> int:
        return len(self._data) - self.position

    def varint(self) -> int:
        value = 0
        for place in range(_LONGEST_VARINT):
            (byte,) = self.view(1)
            value |= (byte & 0x7F) << (7 * place)
            if byte < 0x80:
                return value
        raise damaged(f"a number in {self._name} is too long")
