"""Restore a FITS file from its skeleton.

The restore instructions are {"images": [[name, size], ...]}. For each gap, they give the array that
fills it, and the size of the header just before it.
"""

import io
import re
import shutil
from typing import BinaryIO

from pcacompress.errors import damaged
from pcacompress.formats.fits.cards import CHECKSUMS, after_loss, without
from pcacompress.formats.fits.header import Header, padding
from pcacompress.formats.fits.samples import SampleFormat, stored_bytes
from pcacompress.formats.fits.tiles import write_tiles
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Skeleton
from pcacompress.picture import Picture
from pcacompress.system.scratch import scratch_file

_FILE_SUMS = re.compile("DATAMD5|CHECKSUM")  # removing the first makes the second wrong


def restore_fits(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    """Write the file from front to back, since a header or a table of tiles may change in size."""
    *pieces, last = (piece for _, piece in skeleton.pieces())
    is_exact = True
    for (name, size), piece, (_, gap) in zip(_images(skeleton), pieces, skeleton.gaps, strict=True):
        if not 0 < size <= len(piece):
            raise damaged("a FITS header in it has an impossible size")
        stream.write(piece[:-size])
        is_exact &= _write_image(stream, piece[-size:], gap, decoded(name))
    stream.write(last)
    if not is_exact:
        _remove_file_checksum(stream)


def _images(skeleton: Skeleton) -> list[tuple[str, int]]:
    entries = skeleton.instructions.get("images")
    images = list[tuple[str, int]]()
    for entry in entries if isinstance(entries, list) else ():
        match entry:
            case [str(name), int(size)]:
                images.append((name, size))
    names = {name for name, _ in images}
    if not images or len(names) < len(images) or len(images) != len(skeleton.gaps):
        raise damaged("its list of FITS images does not match its source file")
    return images


def _write_image(stream: BinaryIO, header_bytes: bytes, gap: int, picture: Picture) -> bool:
    """Write one image's HDU, and return whether its samples are exact."""
    source = _checked_header(header_bytes, gap, picture)
    array = picture.values()
    header = source
    if picture.loss:
        header = Header(after_loss(without(header.cards, CHECKSUMS), picture))
    with scratch_file() as table:
        if header.is_tiled:
            header = write_tiles(header, array, table)
        stream.write(header_bytes if header == source else header.to_bytes())
        if header.is_tiled:
            table.seek(0)
            shutil.copyfileobj(table, stream)
            stream.write(bytes(padding(table.tell())))
        else:
            stream.writelines(stored_bytes(array))
    return not picture.loss


def _checked_header(header_bytes: bytes, gap: int, picture: Picture) -> Header:
    array = picture.values()
    try:
        header = Header.read(io.BytesIO(header_bytes))
        is_same_array = (header.image_shape, SampleFormat.of(header).dtype) == (
            array.shape,
            array.dtype,
        )
        size = header.data_bytes
    except (ValueError, EOFError, IndexError) as error:
        raise damaged("a FITS header in it cannot be read") from error
    if not is_same_array or not size <= gap <= size + (padding(size) if header.is_tiled else 0):
        raise damaged("an array does not match its FITS header")
    return header


def _remove_file_checksum(stream: BinaryIO) -> None:
    """Replace DATAMD5, which is in the primary header and covers every HDU's data, with blanks."""
    stream.seek(0)
    primary = Header.read(stream)
    if primary.text("DATAMD5"):
        size = stream.tell()
        kept = without(primary.cards, _FILE_SUMS)
        while len(header := Header(kept).to_bytes()) < size:
            kept.append("")
        stream.seek(0)
        stream.write(header)
