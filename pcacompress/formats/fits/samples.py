"""How FITS stores numbers: their types, the offset of unsigned ones, and their scaling."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacompress.formats.array_io import block_bytes, blocks
from pcacompress.formats.fits.cards import as_number
from pcacompress.formats.fits.header import Header
from pcacompress.picture.scaling import Scaling
from pcacompress.samples.layout import Pixels


def bitpix_of(dtype: np.dtype[Any]) -> int:
    """FITS's code for a type: its number of bits, negative for floats."""
    return (-8 if dtype.kind == "f" else 8) * dtype.itemsize


def zero_of(dtype: np.dtype[Any]) -> int:
    """The BZERO with which this type is stored; 0 if FITS has the type itself.

    FITS has uint8, int16, int32 and int64. So int8, uint16, uint32 and uint64 are shifted by half
    their range.
    """
    half = 1 << (8 * dtype.itemsize - 1)
    if dtype == np.int8:
        return -half
    return half if dtype.kind == "u" and dtype.itemsize > 1 else 0


def _other_signedness(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}")


def _switch_signedness(array: Pixels) -> Pixels:
    """Turn signed integers into unsigned ones or back, in place, by adding half their range."""
    bits = array.view(f"u{array.itemsize}")
    bits ^= bits.dtype.type(1 << (8 * array.itemsize - 1))
    return array.view(_other_signedness(array.dtype))


def as_stored(array: Pixels) -> Pixels:
    """The array in the type that FITS stores it as."""
    return _switch_signedness(array.copy()) if zero_of(array.dtype) else array


def stored_bytes(array: Pixels) -> Iterator[bytes]:
    """The data of an uncompressed image, a block at a time and without padding."""
    for key in blocks(array.shape):
        yield from block_bytes(as_stored(array[key]), ">")


@dataclass(frozen=True)
class SampleFormat:
    """How an image's samples are stored and scaled. Both types are in native byte order."""

    stored: np.dtype[Any]
    """The type that BITPIX names."""
    dtype: np.dtype[Any]
    """The type that we compress. It is `stored`, unless BZERO is there only to turn signed integers
    into unsigned ones or the reverse."""
    scaling: Scaling | None = None
    blank: int | None = None
    """The stored integer that means a missing sample."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, header: Header) -> "SampleFormat":
        """Read it from a header. The scaling gives the same values and float type as astropy."""
        bitpix = header.bitpix("ZBITPIX" if header.is_tiled else "BITPIX")
        kind = "f" if bitpix < 0 else "i"
        stored = np.dtype("u1" if bitpix == 8 else f"{kind}{abs(bitpix) // 8}")
        blank = _blank(header, bitpix)
        scale, zero = _number(header.text("BSCALE") or "1"), _number(header.text("BZERO") or "0")
        if scale == 0 or not math.isfinite(scale) or not math.isfinite(zero):
            note = "its BSCALE or BZERO cannot be used, so its stored values were taken as they are"
            return cls(stored, dtype=stored, notes=(note,))
        if scale == 1 and blank is None:
            if zero == 0:
                return cls(stored, dtype=stored)
            if bitpix > 0 and zero == zero_of(_other_signedness(stored)):
                return cls(stored, dtype=_other_signedness(stored))
        physical = np.dtype(np.float32 if bitpix in (8, 16, -32) else np.float64)
        return cls(stored, dtype=stored, scaling=Scaling(scale, zero, physical), blank=blank)

    def coded(self, stored: Pixels) -> Pixels:
        """Convert stored samples to `dtype`, in place."""
        if self.dtype == self.stored:
            return stored
        for key in blocks(stored.shape):
            _switch_signedness(stored[key])
        return stored.view(self.dtype)


def _number(text: str) -> float:
    try:
        return as_number(text)
    except ValueError:
        return math.nan


def _blank(header: Header, bitpix: int) -> int | None:
    """The stored integer that means a missing sample, if there is one."""
    if bitpix < 0:
        return None
    text = header.text("BLANK") or (header.text("ZBLANK") if header.is_tiled else "")
    if re.fullmatch(r"[-+]?[0-9]+", text):
        return int(text)
    # If each tile has its own blank value, astropy turns them all into the lowest integer.
    return -(1 << (bitpix - 1)) if header.is_tiled and "ZBLANK" in header.columns else None
