"""An adaptive binary arithmetic coder for a block's side information: short lists of integers, and
masks.

The same code writes and reads: each function takes the values to write, or fills them in.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.entropy.fields import Buffer
from pcacompress.system.compiler import Scalar, compiled, inlined

Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]

_LOW, _HIGH, _CODE, _POSITION, _READING = range(5)
"""The places of the coder's registers in its state. After them, each context has its counts of
zeros and of ones."""
_EVEN, _LENGTHS, _ROWS, _PIXELS = 3, 4, 132, 136
"""The first context of each kind. `_EVEN` is for plain bits, and never adapts."""
_CONTEXTS = _PIXELS + 1024
_LONGEST = 62


class BinaryCoder:
    """Reads from `data`, or writes if no data is given."""

    def __init__(self, data: Buffer | None = None) -> None:
        self.reading = data is not None
        self._bytes = np.frombuffer(bytearray(data or b"") + bytes(4), np.uint8)
        self._state = np.zeros(2 * _CONTEXTS, np.int64)
        self._state[_HIGH] = 2**32 - 1
        if self.reading:
            self._state[_CODE : _READING + 1] = int.from_bytes(self._bytes[:4].data, "big"), 4, 1

    def integers(self, values: NDArray[Any], differences: bool = False) -> None:
        """Write `values`, or read into them. With `differences`, each is coded less the one before
        it along the last axis."""
        flat = np.zeros(values.shape, np.int64) if self.reading else values.astype(np.int64, "C")
        if differences and not self.reading:
            flat[..., 1:] -= values[..., :-1]
        self._reserve(32 * flat.size)
        _code_integers(self._state, self._bytes, flat.reshape(-1))
        if self.reading:
            values[...] = flat.cumsum(-1) if differences else flat

    def mask(self, mask: Bytes) -> None:
        """Write a contiguous (planes, height, width) mask, or read into one that is all 0."""
        self._reserve(4 * mask.size)
        _code_mask(self._state, self._bytes, mask)

    @property
    def size(self) -> int:
        """The bytes written so far."""
        return int(self._state[_POSITION])

    def written(self) -> bytes:
        """All that was written. A reader sees zeros after the end, so one more byte is enough to
        finish."""
        return self._bytes[: self.size].tobytes() + bytes([int(self._state[_HIGH]) >> 24])

    def _reserve(self, count: int) -> None:
        if not self.reading and len(self._bytes) < self.size + count:
            longer = np.empty(self.size + max(count, 1 << 16), np.uint8)
            longer[: self.size] = self._bytes[: self.size]
            self._bytes = longer


@inlined
def _code_bit(state: Integers, data: Bytes, context: Scalar, bit: Scalar) -> int:
    """Write or read one decision, with the odds that its context has seen so far. Return the
    decision."""
    zeros, ones, low, high = state[2 * context], state[2 * context + 1], state[_LOW], state[_HIGH]
    middle = low + (high - low) * (4 * ones + 1) // (4 * (zeros + ones) + 2)
    if state[_READING]:
        bit = int(state[_CODE] <= middle)
    low, high = (low, middle) if bit else (middle + 1, high)
    if context != _EVEN:
        state[2 * context + bit] += 1
    while low >> 24 == high >> 24:
        place = min(state[_POSITION], len(data) - 1)
        if state[_READING]:
            state[_CODE] = (state[_CODE] << 8 & 0xFFFFFFFF) | data[place]
        else:
            data[place] = low >> 24
        state[_POSITION] += 1
        low, high = low << 8 & 0xFFFFFFFF, (high << 8 & 0xFFFFFFFF) | 255
    state[_LOW], state[_HIGH] = low, high
    return int(bit)


@compiled
def _code_integers(state: Integers, data: Bytes, values: Integers) -> None:
    """Code each number's length in bits, by stepping up or down from the recent lengths, and then
    its bits."""
    recent = 0
    for index in range(len(values)):
        magnitude, length = abs(values[index]), 0
        while magnitude >> length:
            length += 1
        least, most, asked, turn = 0, _LONGEST, max(recent + 8 >> 4, 1), 0
        first = _LENGTHS + 16 * (recent >> 2 if recent < 16 else min(3 + (recent >> 4), 7))
        while least < most:
            context = first + min(turn, 7) + (8 if least else 0)
            if _code_bit(state, data, context, int(length >= asked)):
                least, asked = asked, asked + 1
            else:
                most, asked = asked - 1, asked - 1
            turn += 1
        # The bits below the leading one, and then the sign.
        bits, signed = 2 * magnitude + int(values[index] < 0), min(least, 1)
        for shift in range(least - 1, -1, -1):
            signed = 2 * signed + _code_bit(state, data, np.int64(_EVEN), bits >> shift & 1)
        values[index] = -(signed >> 1) if signed & 1 else signed >> 1
        recent = 16 * least if index == 0 else recent + (16 * least - recent >> 2)


@compiled
def _code_mask(state: Integers, data: Bytes, mask: Bytes) -> None:
    """Code each row as a repeat, or else pixel by pixel from its neighbours in this plane and the
    one before."""
    count, height, width = mask.shape
    for plane in range(count):
        repeated = 0
        for y in range(height):
            # The first plane's rows are compared with the row above, and the others' with the
            # plane before. The very first row is compared with itself, and so is never a repeat.
            like, row = (plane - 1, y) if plane else (0, max(y - 1, 0))
            differences = int(plane + y == 0)
            for x in range(width):
                differences |= mask[plane, y, x] ^ mask[like, row, x]
            repeated = _code_bit(state, data, _ROWS + repeated, int(differences == 0))
            left, above, before = 0, 0, 0
            for x in range(-2, 0 if repeated else width):
                above = above << 1 & 31 | (mask[plane, y - 1, x + 2] if y and x + 2 < width else 0)
                before = before << 1 & 7 | (
                    mask[like, y, x + 1] if plane and 0 <= x + 1 < width else 0
                )
                if x >= 0:
                    context = _PIXELS + (before << 7 | above << 2 | left)
                    mask[plane, y, x] = bit = _code_bit(
                        state, data, context, np.int64(mask[plane, y, x])
                    )
                    left = left << 1 & 3 | bit
            for x in range(width if repeated else 0):
                mask[plane, y, x] = mask[like, row, x]
