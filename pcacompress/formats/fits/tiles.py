"""Tile-compressed images, which a FITS file holds as tables with one row for each tile."""

import io
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from pcacompress.formats.extras import require_extra
from pcacompress.formats.fits.cards import TABLE, keyword, make_card, without
from pcacompress.formats.fits.header import Header, Unit, padding
from pcacompress.formats.fits.samples import Samples, as_stored
from pcacompress.samples.layout import Pixels
from pcacompress.settings.formats import FORMATS
from pcacompress.system.quiet import without_warnings

_PRIMARY = Header([make_card("SIMPLE", True), make_card("BITPIX", 8), make_card("NAXIS", 0)])
_RICE, _RICE_BLOCK = "RICE_1", 32
_SETTINGS = re.compile(rf"Z(SCALE|ZERO|MASKCMP|(NAME|VAL)\d+)|{TABLE.pattern}")
_QUANTISATION = re.compile("ZBLANK|ZDITHER0")
_TABLE_SUMS = re.compile("CHECKSUM|DATASUM")


def tile_shape(header: Header) -> tuple[int, ...]:
    """In NumPy's order, and checked against the table. By default each row is a tile."""
    shape = header.image_shape
    sizes = tuple(
        min(header.count(f"ZTILE{number}", size if number == 1 else 1), size)
        for number, size in zip(range(len(shape), 0, -1), shape, strict=True)
    )
    counts = (math.ceil(size / tile) for size, tile in zip(shape, sizes, strict=True))
    if not all(sizes) or math.prod(counts) != header.count("NAXIS2") or not header.count("NAXIS1"):
        raise ValueError("the tiles of a compressed image do not match its size")
    return sizes


def read_tiles(stream: BinaryIO, unit: Unit, key: tuple[int | slice, ...] | None) -> Pixels:
    """The stored samples, or those that `key` picks. Quantised floats are floats again."""
    require_extra(FORMATS["FITS"], "reading tile-compressed")
    from astropy.io import fits  # type: ignore[import-untyped, unused-ignore]

    # astropy gets this unit alone, so that a flaw in another cannot stop it.
    data = unit.data(stream)
    parts = _PRIMARY.to_bytes(), unit.header.to_bytes(), data, bytes(padding(len(data)))
    alone = io.BytesIO(b"".join(parts))
    with without_warnings(), fits.open(alone, memmap=False, do_not_scale_image_data=True) as units:
        return np.require(units[1].section[key or ...], Samples.of(unit.header).stored, "CW")


def tiled(header: Header, array: Pixels) -> tuple[Header, bytes]:
    """The header and the table for an image, in the source's tiles and with no further loss."""
    method = _method(header, array)
    tiles = [_packed(as_stored(tile), method) for tile in _tiles(array, tile_shape(header))]
    lengths = np.array([len(tile) for tile in tiles], np.int64)
    heap_bytes = int(lengths.sum())
    is_long = heap_bytes >= 2**31 or "Q" in header.text("TFORM1")
    rows = np.column_stack([lengths, lengths.cumsum() - lengths]).astype(
        ">i8" if is_long else ">i4"
    )
    values: dict[str, int | str] = {
        "NAXIS1": rows[0].nbytes,
        "PCOUNT": heap_bytes,
        "TFIELDS": 1,
        "TTYPE1": "COMPRESSED_DATA",
        "TFORM1": f"1{'Q' if is_long else 'P'}B({lengths.max()})",
        "ZCMPTYPE": method,
    }
    if method == _RICE:
        values |= {"ZNAME1": "BLOCKSIZE", "ZVAL1": _RICE_BLOCK}
        values |= {"ZNAME2": "BYTEPIX", "ZVAL2": array.itemsize}
    new, table = _described(header, values), b"".join([rows.tobytes(), *tiles])
    if new != header or not _has_sum(table, header.text("DATASUM")):
        new = Header(without(new.cards, _TABLE_SUMS))
    return new, table


def _method(header: Header, array: Pixels) -> str:
    """Rice takes only integers of up to 32 bits, and HCOMPRESS may lose something."""
    source = header.text("ZCMPTYPE")
    if source.startswith(("RICE", "HCOMPRESS")) and array.dtype.kind != "f" and array.itemsize < 8:
        return _RICE
    return source if source == "GZIP_1" else "GZIP_2"


def _tiles(array: Pixels, sizes: tuple[int, ...]) -> Iterator[Pixels]:
    runs = (
        [slice(start, start + tile) for start in range(0, size, tile)]
        for size, tile in zip(array.shape, sizes, strict=True)
    )
    return (array[key] for key in itertools.product(*runs))


def _packed(tile: Pixels, method: str) -> bytes:
    import imagecodecs

    if method == _RICE:
        room = 2 * tile.nbytes + 64  # the default is too little for a very small tile
        return bytes(imagecodecs.rcomp_encode(tile.ravel(), nblock=_RICE_BLOCK, out=room))
    data = tile.astype(tile.dtype.newbyteorder(">")).ravel().view(np.uint8)
    if method == "GZIP_2":  # the samples' first bytes, then their second bytes, and so on
        data = data.reshape(-1, tile.itemsize).T
    return zlib.compress(data.tobytes(), wbits=31)


def _described(header: Header, values: dict[str, int | str]) -> Header:
    """With these values in place of what described the source's table."""
    samples = Samples.of(header)
    cards = [
        card
        for card in header.cards
        if keyword(card) in values or not _SETTINGS.fullmatch(keyword(card))
    ]
    is_quantised = "ZSCALE" in header.columns or header.text("ZSCALE")
    if samples.stored.kind == "f" and is_quantised:
        cards, values = without(cards, _QUANTISATION), {**values, "ZQUANTIZ": "NONE"}
    if samples.blank is not None and "ZBLANK" in header.columns:
        values = {**values, "BLANK": samples.blank}
    return Header(cards).having(values)


def _has_sum(data: bytes, stated: str) -> bool:
    """Whether DATASUM, the ones' complement sum of the 32-bit words, is true of the data."""
    if not stated.isdecimal():
        return False
    words = np.frombuffer(data + bytes(-len(data) % 4), ">u4")
    return (int(words.sum(dtype=np.uint64)) - int(stated)) % 0xFFFFFFFF == 0
