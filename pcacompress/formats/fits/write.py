"""Writing a new FITS file from one picture or cube, a block at a time."""

from collections.abc import Iterable
from functools import partial
from typing import BinaryIO

import numpy as np

from pcacompress.formats.fits.cards import AXES_KEYWORD, STORAGE, after_loss, make_card, without
from pcacompress.formats.fits.header import Header, padding
from pcacompress.formats.fits.samples import bitpix_of, stored_bytes, zero_of
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.system.files import Contents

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
            cards = after_loss(without(cards, STORAGE), picture)
            _write_unit(stream, first + cards, stored_bytes(array))
        elif number == 0:
            first = _structure(np.empty((), np.uint8), primary=True, extended=True)
            _write_unit(stream, first + without(cards, STORAGE), [])
        else:
            in_text = cards[0].startswith("XTENSION= 'TABLE")
            _write_unit(stream, cards, [unit["data"].encode("latin-1")], b" " if in_text else b"\0")


def _structure(array: Pixels, primary: bool, extended: bool) -> list[str]:
    """The cards that say how the array is stored, in the order that the standard requires."""
    fields: dict[str, int | str] = {"SIMPLE": True} if primary else {"XTENSION": "IMAGE"}
    fields |= {"BITPIX": bitpix_of(array.dtype)}
    fields |= {"NAXIS": array.ndim}
    fields |= {f"NAXIS{number}": size for number, size in enumerate(array.shape[::-1], 1)}
    if not primary:
        fields |= {"PCOUNT": 0, "GCOUNT": 1}
    elif extended:
        fields |= {"EXTEND": True}
    if zero := zero_of(array.dtype):
        fields |= {"BSCALE": 1, "BZERO": zero}
    return [make_card(name, value) for name, value in fields.items()]


def _axes(picture: Picture, count: int) -> list[str]:
    axes = picture.layout.cube.axes if picture.layout.cube else "YXS"[:count]
    return [] if axes == "YX".rjust(count, "Q") else [make_card(AXES_KEYWORD, axes)]


def _write_unit(
    stream: BinaryIO, cards: list[str], data: Iterable[bytes], filler: bytes = b"\0"
) -> None:
    if not all(card.isascii() and card.isprintable() for card in cards):
        raise ValueError("its FITS header is damaged")
    stream.write(Header(cards).to_bytes())
    stream.write(filler * padding(sum(map(stream.write, data))))
