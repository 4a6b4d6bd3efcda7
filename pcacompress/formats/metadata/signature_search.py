"""Finding EXIF and XMP by their signatures, in the parts of a file that no reader parses.

Programs leave such blocks in a second picture, a trailer, Photoshop's resources or a chunk of their
own. One search finds them all, without knowing what surrounds them.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO

from pcacompress.formats.metadata import ifd
from pcacompress.picture.metadata import Metadata

_XMP_START, _XMP_END = b"<rdf:RDF", b"</rdf:RDF>"
_LONGEST_BLOCK = 1 << 17  # bytes; twice what a JPEG's segment holds
_PIECE_BYTES = 1 << 20
# How often one signature is tried in one piece, so that chance matches among samples cost little.
_MOST_STARTS = 200
_MOST_TAGS = 256  # a directory that claims more is taken for a chance match


def blocks_in(data: bytes) -> Iterator[Metadata]:
    """Each block found, as a `Metadata`. EXIF comes with extra bytes, as nothing marks its end."""
    for header in ifd.TIFF_HEADERS:
        candidates = (data[at : at + _LONGEST_BLOCK] for at in _starts(data, header))
        yield from (Metadata(exif=block) for block in candidates if _has_tags(block))
    for at in _starts(data, _XMP_START):
        yield Metadata(xmp=data[at : at + _LONGEST_BLOCK].partition(_XMP_END)[0])


def blocks_in_file(stream: BinaryIO) -> Iterator[Metadata]:
    """The same for a file of any size. It is read in overlapping pieces, so a block may come twice.

    The search skips the first byte, because the TIFF reader deals with a TIFF's own tags.
    """
    for start in range(1, stream.seek(0, io.SEEK_END), _PIECE_BYTES):
        stream.seek(start)
        yield from blocks_in(stream.read(_PIECE_BYTES + _LONGEST_BLOCK))


def _starts(data: bytes, signature: bytes) -> Iterator[int]:
    at = -1
    for _ in range(_MOST_STARTS):
        if (at := data.find(signature, at + 1)) < 0:
            return
        yield at


def _has_tags(block: bytes) -> bool:
    """Whether a TIFF header leads to a mostly readable directory, and so is no chance match."""
    if len(block) < 8:
        return False
    reader = ifd.Reader.for_tiff(block)
    start = reader.integer(block[4:8])
    count = reader.integer(block[start : start + 2])
    return 0 < count <= _MOST_TAGS and 2 * len(reader.directory(start)) > count
