"""How FITS stores numbers: their types, the offset of unsigned ones, and their scaling."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacompress.formats.blocks import block_bytes, blocks
from pcacompress.formats.fits.cards import as_number
from pcacompress.formats.fits.header import Header
from pcacompress.picture.scaling import Scaling
from pcacompress.samples.layout import Pixels


def bitpix_of(dtype: np.dtype[Any]) -> int:
    return (-8 if dtype.kind == "f" else 8) * dtype.itemsize


def zero_of(dtype: np.dtype[Any]) -> int:
    """FITS has unsigned bytes and wider signed integers. The others are stored less this."""
    half = 1 << (8 * dtype.itemsize - 1)
    return -half if dtype == np.int8 else half if dtype.kind == "u" and dtype.itemsize > 1 else 0


def _other_sign(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}")


def _flip_sign(array: Pixels) -> Pixels:
    """Add or subtract half of the range in place, which turns the top bit over."""
    bits = array.view(f"u{array.itemsize}")
    bits ^= bits.dtype.type(1 << (8 * array.itemsize - 1))
    return array.view(_other_sign(array.dtype))


def as_stored(array: Pixels) -> Pixels:
    """In the type of the same size that FITS has."""
    return _flip_sign(array.copy()) if zero_of(array.dtype) else array


def stored_bytes(array: Pixels) -> Iterator[bytes]:
    """The data of an uncompressed image, a block at a time and without padding."""
    for key in blocks(array.shape):
        yield from block_bytes(as_stored(array[key]), ">")


@dataclass(frozen=True)
class Samples:
    """An image's samples. Both types are in native byte order."""

    stored: np.dtype[Any]
    """What BITPIX names."""
    dtype: np.dtype[Any]
    """What is coded: the same, or its twin of the other sign if BZERO only says that."""
    scaling: Scaling | None = None
    blank: int | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, header: Header) -> "Samples":
        """The scaling gives the values, and the float type, that astropy gives."""
        bitpix = header.bitpix("ZBITPIX" if header.is_tiled else "BITPIX")
        stored = np.dtype(f"{'f' if bitpix < 0 else 'u' if bitpix == 8 else 'i'}{abs(bitpix) // 8}")
        blank = _blank(header, bitpix)
        scale, zero = _number(header.text("BSCALE") or "1"), _number(header.text("BZERO") or "0")
        if not (scale and math.isfinite(scale) and math.isfinite(zero)):
            note = "its BSCALE or BZERO cannot be used, so its stored values were taken as they are"
            return cls(stored, stored, notes=(note,))
        if scale == 1 and blank is None:
            if zero == 0:
                return cls(stored, stored)
            if bitpix > 0 and zero == zero_of(_other_sign(stored)):
                return cls(stored, _other_sign(stored))
        physical = np.dtype(np.float32 if bitpix in (8, 16, -32) else np.float64)
        return cls(stored, stored, Scaling(scale, zero, physical), blank)

    def coded(self, stored: Pixels) -> Pixels:
        """The stored samples as `dtype`, changed in place."""
        if self.dtype == self.stored:
            return stored
        for key in blocks(stored.shape):
            _flip_sign(stored[key])
        return stored.view(self.dtype)


def _number(text: str) -> float:
    try:
        return as_number(text)
    except ValueError:
        return math.nan


def _blank(header: Header, bitpix: int) -> int | None:
    """The stored integer that marks a missing sample."""
    if bitpix < 0:
        return None
    text = header.text("BLANK") or (header.text("ZBLANK") if header.is_tiled else "")
    if re.fullmatch(r"[-+]?[0-9]+", text):
        return int(text)
    # Tiles that each have their own mark are unpacked by astropy with the lowest integer.
    return -(1 << (bitpix - 1)) if header.is_tiled and "ZBLANK" in header.columns else None
