"""Writing a FITS file a block at a time."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pcacompress.formats.blocks import block_bytes
from pcacompress.formats.fits.cards import AXES_KEYWORD, CARD_BYTES, STORAGE, keyword, make_card
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.system.files import Contents

_RECORD_BYTES = 2880
_BARE = {"units": [{"cards": []}], "image": 0}


def write_fits(picture: Picture) -> Contents:
    return partial(_write, picture)


def _write(picture: Picture, stream: BinaryIO) -> None:
    """The physical values, uncompressed, among the headers and tables that they came with."""
    fits = picture.metadata.science.get("fits", _BARE)
    units, array = fits["units"], picture.to_array()
    if fits["image"] not in range(len(units)):
        raise ValueError("its FITS header is damaged")
    for number, unit in enumerate(units):
        cards = unit["cards"]
        if number == fits["image"]:
            first = _structure(array, number == 0, len(units) > 1) + _axes(picture, array.ndim)
            _write_unit(stream, first + _descriptive(cards), _stored(array))
        elif number == 0:
            first = _structure(np.empty((), np.uint8), primary=True, extended=True)
            _write_unit(stream, first + _descriptive(cards), [])
        else:
            in_text = cards[0].startswith("XTENSION= 'TABLE")
            _write_unit(stream, cards, [unit["data"].encode("latin-1")], b" " if in_text else b"\0")


def _descriptive(cards: list[str]) -> list[str]:
    return [card for card in cards if not STORAGE.fullmatch(keyword(card))]


def _zero(dtype: np.dtype[Any]) -> int:
    """FITS has unsigned bytes and wider signed integers. The others are stored less this."""
    half = 1 << (8 * dtype.itemsize - 1)
    return -half if dtype == np.int8 else half if dtype.kind == "u" and dtype.itemsize > 1 else 0


def _structure(array: Pixels, primary: bool, extended: bool) -> list[str]:
    """The cards that say how the array is stored, in the order that the standard requires."""
    fields: dict[str, int | str] = {"SIMPLE": True} if primary else {"XTENSION": "IMAGE"}
    fields |= {"BITPIX": (-8 if array.dtype.kind == "f" else 8) * array.itemsize}
    fields |= {"NAXIS": array.ndim}
    fields |= {f"NAXIS{number}": size for number, size in enumerate(array.shape[::-1], 1)}
    if not primary:
        fields |= {"PCOUNT": 0, "GCOUNT": 1}
    elif extended:
        fields |= {"EXTEND": True}
    if zero := _zero(array.dtype):
        fields |= {"BSCALE": 1, "BZERO": zero}
    return [make_card(name, value) for name, value in fields.items()]


def _axes(picture: Picture, count: int) -> list[str]:
    axes = picture.layout.stack.axes if picture.layout.stack else "YXS"[:count]
    return [] if axes == "YX".rjust(count, "Q") else [make_card(AXES_KEYWORD, axes)]


def _stored(array: Pixels) -> Iterable[bytes]:
    for block in block_bytes(array, ">"):
        if _zero(array.dtype):  # taking half the range away turns the top bit over
            turned = np.frombuffer(block, np.uint8).copy()
            turned[:: array.itemsize] ^= 0x80
            block = turned.tobytes()
        yield block


def _write_unit(
    stream: BinaryIO, cards: list[str], data: Iterable[bytes], padding: bytes = b"\0"
) -> None:
    header = "".join(
        card.ljust(CARD_BYTES * math.ceil(max(len(card), 1) / CARD_BYTES))
        for card in (*cards, "END")
    )
    if not (header.isascii() and header.isprintable()):
        raise ValueError("its FITS header is damaged")
    stream.write(header.encode() + b" " * (-len(header) % _RECORD_BYTES))
    size = sum(map(stream.write, data))
    stream.write(padding * (-size % _RECORD_BYTES))
