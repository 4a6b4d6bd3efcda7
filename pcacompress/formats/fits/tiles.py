"""Read and write tile-compressed images, which FITS holds as tables with a row for each tile."""

import io
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from pcacompress.formats.fits.cards import TABLE, keyword, make_card, without
from pcacompress.formats.fits.header import Hdu, Header, padding
from pcacompress.formats.fits.samples import SampleFormat, as_stored
from pcacompress.formats.libraries import require_extra
from pcacompress.samples.layout import Pixels
from pcacompress.settings.formats import FORMATS
from pcacompress.system import scratch
from pcacompress.system.quiet import without_warnings

_PRIMARY = Header([make_card("SIMPLE", True), make_card("BITPIX", 8), make_card("NAXIS", 0)])
_RICE, _RICE_BLOCK = "RICE_1", 32
_PIECE_BYTES = 1 << 24
_MOST_SHORT_BYTES = 1 << 30  # 32-bit offsets can reach every tile of an array up to this size
_SETTINGS = re.compile(rf"Z(SCALE|ZERO|MASKCMP|(NAME|VAL)\d+)|{TABLE.pattern}")
_QUANTISATION = re.compile("ZBLANK|ZDITHER0")
_TABLE_SUMS = re.compile("CHECKSUM|DATASUM")


def tile_shape(header: Header) -> tuple[int, ...]:
    """A tile's shape in NumPy's order, checked against the table. By default a tile is one row."""
    shape = header.image_shape
    sizes = tuple(
        min(header.count(f"ZTILE{number}", size if number == 1 else 1), size)
        for number, size in zip(range(len(shape), 0, -1), shape, strict=True)
    )
    counts = (math.ceil(size / tile) for size, tile in zip(shape, sizes, strict=True))
    if not all(sizes) or math.prod(counts) != header.count("NAXIS2") or not header.count("NAXIS1"):
        raise ValueError("the tiles of a compressed image do not match its size")
    return sizes


def is_lossy(header: Header) -> bool:
    """Whether the tiles hold quantised floats, or were made by HCOMPRESS with a scale."""
    if not header.is_tiled:
        return False
    has_scale = header.text("ZNAME1").upper() == "SCALE" and header.text("ZVAL1").strip("0.")
    return _is_quantised(header) or bool(has_scale)


def _is_quantised(header: Header) -> bool:
    has_step = "ZSCALE" in header.columns or bool(header.text("ZSCALE"))
    return header.bitpix("ZBITPIX") < 0 and has_step


def read_tiles(stream: BinaryIO, hdu: Hdu, key: tuple[int | slice, ...] | None) -> Pixels:
    """Read the stored samples, or those that `key` selects. Quantised floats become floats."""
    require_extra(FORMATS["FITS"], "reading tile-compressed")
    from astropy.io import fits  # type: ignore[import-untyped, unused-ignore]

    # astropy sees only this HDU, so that a fault in another one cannot stop it.
    alone = io.BytesIO()
    alone.writelines([_PRIMARY.to_bytes(), hdu.header.to_bytes()])
    stream.seek(hdu.data_start)
    size = hdu.header.data_bytes
    for start in range(0, size, _PIECE_BYTES):
        alone.write(stream.read(min(_PIECE_BYTES, size - start)))
    alone.write(bytes(padding(size)))
    alone.seek(0)
    dtype = SampleFormat.of(hdu.header).stored
    shape = hdu.header.image_shape
    with without_warnings(), fits.open(alone, memmap=False, do_not_scale_image_data=True) as hdus:
        if key or math.prod(shape) * dtype.itemsize <= scratch.LARGE_BYTES:
            return np.require(hdus[1].section[key or ...], dtype, ("C", "W"))
        pixels = scratch.large_array(shape, dtype)
        depth = tile_shape(hdu.header)[0]
        step = depth * math.ceil(_PIECE_BYTES / pixels[:depth].nbytes)
        for start in range(0, len(pixels), step):
            pixels[start : start + step] = hdus[1].section[start : start + step]
            scratch.release_pages()
        return pixels


def write_tiles(header: Header, array: Pixels, table: BinaryIO) -> Header:
    """Write an image's table to an empty stream, and return the table's header.

    The tiles have the source's shape, and are compressed without loss.
    """
    method = _method(header, array)
    sizes = tile_shape(header)
    is_long = array.nbytes >= _MOST_SHORT_BYTES or "Q" in header.text("TFORM1")
    rows = np.zeros((header.count("NAXIS2"), 2), ">i8" if is_long else ">i4")
    table.write(rows.tobytes())  # to make room; it is written again once the rows are filled in
    for row, tile in zip(rows, _tiles(array, sizes), strict=True):
        offset = table.tell() - rows.nbytes
        length = table.write(_compressed_tile(as_stored(tile), method))
        row[:] = length, offset
    table.seek(0)
    table.write(rows.tobytes())
    longest = f"({rows[:, 0].max()})" if "(" in header.text("TFORM1") else ""
    values: dict[str, int | str] = {
        "NAXIS1": rows[0].nbytes,
        "PCOUNT": int(rows[-1].sum()),  # where the last tile ends
        "TFIELDS": 1,
        "TTYPE1": "COMPRESSED_DATA",
        "TFORM1": f"1{'Q' if is_long else 'P'}B{longest}",
        "ZCMPTYPE": method,
    }
    if method == _RICE:
        values |= {"ZNAME1": "BLOCKSIZE", "ZVAL1": _RICE_BLOCK}
        values |= {"ZNAME2": "BYTEPIX", "ZVAL2": array.itemsize}
    new = _with_table_values(header, values)
    if new == header and _matches_datasum(table, header.text("DATASUM")):
        return header
    return Header(without(new.cards, _TABLE_SUMS))


def _method(header: Header, array: Pixels) -> str:
    """The source's compression, or the nearest that is lossless.

    HCOMPRESS can lose detail, so it becomes Rice. Rice takes only integers of up to 32 bits.
    """
    source = header.text("ZCMPTYPE")
    if source.startswith(("RICE", "HCOMPRESS")) and array.dtype.kind != "f" and array.itemsize < 8:
        return _RICE
    return source if source == "GZIP_1" else "GZIP_2"


def _tiles(array: Pixels, sizes: tuple[int, ...]) -> Iterator[Pixels]:
    runs = (
        [slice(start, start + tile) for start in range(0, size, tile)]
        for size, tile in zip(array.shape, sizes, strict=True)
    )
    count = math.ceil(_PIECE_BYTES / (math.prod(sizes) * array.itemsize))
    for number, key in enumerate(itertools.product(*runs)):
        yield array[key]
        if number % count == 0:
            scratch.release_pages()


def _compressed_tile(tile: Pixels, method: str) -> bytes:
    import imagecodecs

    if method == _RICE:
        room = 2 * tile.nbytes + 64  # the default is too little for a very small tile
        return bytes(imagecodecs.rcomp_encode(tile.ravel(), nblock=_RICE_BLOCK, out=room))
    data: Pixels = tile.astype(tile.dtype.newbyteorder(">")).ravel().view(np.uint8)
    if method == "GZIP_2":  # the samples' first bytes, then their second bytes, and so on
        data = data.reshape(-1, tile.itemsize).T
    return zlib.compress(data.tobytes(), level=1, wbits=31)  # 31 asks for gzip's wrapper


def _with_table_values(header: Header, values: dict[str, int | str]) -> Header:
    """Replace the cards that described the source's table with these values."""
    samples = SampleFormat.of(header)
    cards = [
        card
        for card in header.cards
        if keyword(card) in values or not _SETTINGS.fullmatch(keyword(card))
    ]
    if _is_quantised(header):
        cards = without(cards, _QUANTISATION)
        values = {**values, "ZQUANTIZ": "NONE"}
    if samples.blank is not None and "ZBLANK" in header.columns:
        values = {**values, "BLANK": samples.blank}
    return Header(cards).having(values)


def _matches_datasum(table: BinaryIO, stated: str) -> bool:
    """Whether the `stated` DATASUM is the ones' complement sum of the table's 32-bit words."""
    if not stated.isdecimal():
        return False
    table.seek(0)
    total = 0
    while piece := table.read(_PIECE_BYTES):
        total += int(np.frombuffer(piece + bytes(-len(piece) % 4), ">u4").sum(dtype=np.uint64))
    return (total - int(stated)) % 0xFFFFFFFF == 0
