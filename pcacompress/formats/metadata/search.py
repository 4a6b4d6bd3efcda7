"""Finding EXIF and XMP by their signatures, in the parts of a file that no reader takes apart.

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
_MOST_STARTS = 200  # of one kind in one piece, so that samples which match by chance cost little
_MOST_TAGS = 256


def blocks_in(data: bytes) -> Iterator[Metadata]:
    """Each block by itself. An EXIF block runs on past its end, since nothing marks that."""
    for header in ifd.TIFF_HEADERS:
        candidates = (data[at : at + _LONGEST_BLOCK] for at in _starts(data, header))
        yield from (Metadata(exif=block) for block in candidates if _has_tags(block))
    for at in _starts(data, _XMP_START):
        yield Metadata(xmp=data[at : at + _LONGEST_BLOCK].partition(_XMP_END)[0])


def blocks_in_file(stream: BinaryIO) -> Iterator[Metadata]:
    """The same for a file of any size. The pieces overlap, so a block may be found twice.

    The search starts after the first byte, since a TIFF's own tags are for its reader to judge.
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
    """Whether its header leads to a directory, as four bytes that match by chance do not."""
    if len(block) < 8:
        return False
    reader = ifd.Reader.for_tiff(block)
    start = reader.integer(block[4:8])
    count = reader.integer(block[start : start + 2])
    return 0 < count <= _MOST_TAGS and 2 * len(reader.directory(start)) > count
