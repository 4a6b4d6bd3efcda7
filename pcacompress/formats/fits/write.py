"""Write a picture or a cube as a new FITS file."""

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

_NO_HEADERS = {"units": [{"cards": []}], "image": 0}  # for a source that was not FITS


def write_fits(picture: Picture) -> Contents:
    return partial(_write, picture)


def _write(picture: Picture, stream: BinaryIO) -> None:
    """Write the physical values, uncompressed, with the headers and tables that came with them."""
    fits = picture.metadata.science.get("fits", _NO_HEADERS)
    hdus = fits["units"]
    array = picture.to_array()
    if fits["image"] not in range(len(hdus)):
        raise ValueError("its FITS header is damaged")
    for number, hdu in enumerate(hdus):
        cards = hdu["cards"]
        if number == fits["image"]:
            first = _storage_cards(array, primary=number == 0, extended=len(hdus) > 1)
            first += _axes_cards(picture, array.ndim)
            cards = after_loss(without(cards, STORAGE), picture)
            _write_hdu(stream, first + cards, stored_bytes(array))
        elif number == 0:
            first = _storage_cards(np.empty((), np.uint8), primary=True, extended=True)
            _write_hdu(stream, first + without(cards, STORAGE), [])
        else:
            is_ascii_table = cards[0].startswith("XTENSION= 'TABLE")
            _write_hdu(
                stream, cards, [hdu["data"].encode("latin-1")], b" " if is_ascii_table else b"\0"
            )


def _storage_cards(array: Pixels, primary: bool, extended: bool) -> list[str]:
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


def _axes_cards(picture: Picture, count: int) -> list[str]:
    axes = picture.layout.cube.axes if picture.layout.cube else "YXS"[:count]
    return [] if axes == "YX".rjust(count, "Q") else [make_card(AXES_KEYWORD, axes)]


def _write_hdu(
    stream: BinaryIO, cards: list[str], data: Iterable[bytes], filler: bytes = b"\0"
) -> None:
    if not all(card.isascii() and card.isprintable() for card in cards):
        raise ValueError("its FITS header is damaged")
    stream.write(Header(cards).to_bytes())
    size = 0
    for piece in data:
        size += stream.write(piece)
    stream.write(filler * padding(size))
