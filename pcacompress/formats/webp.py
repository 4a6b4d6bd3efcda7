"""WebP files."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from pcacompress.formats.coding import Coding, coded_to_fit, record_size
from pcacompress.formats.metadata.filter import AFTER_PICTURE, UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.scrub import Scrubbed, scrub_exif, scrub_xmp
from pcacompress.formats.pillow import (
    from_pillow,
    select,
    with_rgb_profile,
    write_pillow,
)
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.settings.options import MetadataPolicy, ReadSettings

_HEADER_BYTES, _FRAME_HEADER_BYTES = 12, 16
_FOR_PIXELS = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}
# For each block of metadata, its bit among the flags in VP8X and its scrubber.
_BLOCKS = {b"EXIF": (8, scrub_exif), b"XMP ": (4, scrub_xmp)}
_OTHER_CHUNKS = "other programs' chunks"


def read_webp(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.WebPImagePlugin import WebPImageFile

    raw = from_pillow(select(WebPImageFile(file.stream), settings))
    data = file.content()
    chunks = list(_chunks(data))
    blocks = [name for name, _ in chunks if name not in _FOR_PIXELS]
    read = [
        name for name, held in ((b"EXIF", raw.metadata.exif), (b"XMP ", raw.metadata.xmp)) if held
    ]
    if sorted(blocks) != read or _has_chunks_in_frames(chunks):
        raw = raw.lacking({_OTHER_CHUNKS})
    if any(data[_end(data) :]):
        raw = raw.lacking({AFTER_PICTURE})
    if size := _coded_size(data):
        raw = raw.having(coding=record_size(size, "4:2:0"))
    return replace(raw, lossy=is_lossy_webp(file.stream))


def scrub_webp(data: bytes, policy: MetadataPolicy) -> Scrubbed:
    """Chunks that must go are left out. None if a frame has unknown chunks inside it."""
    record, chunks = MetadataFilter(bare=policy == "none"), list(_chunks(data))
    if _has_chunks_in_frames(chunks):
        return None
    kept = []
    for name, body in chunks:
        if name in _BLOCKS:
            kept += [(name, block)] if (block := _BLOCKS[name][1](body, record)) else []
        elif record.allows(None if name in _FOR_PIXELS else _OTHER_CHUNKS):
            kept.append((name, body))
    if any(data[_end(data) :]):
        record.caught.add(AFTER_PICTURE)
    elif _file(chunks).rstrip(b"\0") != data.rstrip(b"\0"):
        record.caught.add(UNUSED_SPACE)
    if not record.notes():
        return data, []
    if kept and kept[0][0] == b"VP8X":
        gone = sum(_BLOCKS[name][0] for name in _BLOCKS.keys() - dict(kept).keys())
        kept[0] = b"VP8X", bytes([kept[0][1][0] & ~gone]) + kept[0][1][1:]
    return _file(kept), record.notes()


def _end(data: bytes) -> int:
    return 8 + int.from_bytes(data[4:8], "little")


def _chunks(data: bytes, at: int = _HEADER_BYTES, end: int = 0) -> Iterator[tuple[bytes, bytes]]:
    """The name and the body of each, by default those of the whole file."""
    while at + 8 <= min(end or _end(data), len(data)):
        length = int.from_bytes(data[at + 4 : at + 8], "little")
        yield data[at : at + 4], data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _has_chunks_in_frames(chunks: list[tuple[bytes, bytes]]) -> bool:
    frames = (body for name, body in chunks if name == b"ANMF")
    inside = (name for body in frames for name, _ in _chunks(body, _FRAME_HEADER_BYTES, len(body)))
    return not _FOR_PIXELS.issuperset(inside)


def _file(chunks: list[tuple[bytes, bytes]]) -> bytes:
    def packed(name: bytes, body: bytes) -> bytes:
        return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)

    return packed(b"RIFF", b"WEBP" + b"".join(packed(name, body) for name, body in chunks))


def is_lossy_webp(stream: BinaryIO | None) -> bool:
    """By its first frame's chunk. Once Pillow has let go of the file, it is taken to be lossy."""
    if stream is None or stream.closed:
        return True
    stream.seek(12)
    while len(head := stream.read(8)) == 8 and head[:4] not in (b"VP8 ", b"VP8L"):
        length = int.from_bytes(head[4:], "little")
        stream.seek(16 if head[:4] == b"ANMF" else length + length % 2, io.SEEK_CUR)
    return head[:4] != b"VP8L"


def _coded_size(data: bytes) -> int:
    """The bytes of a lossy still picture's colour."""
    return sum(len(body) for name, body in _chunks(data) if name == b"VP8 ")


def write_webp(picture: Picture, coding: Coding | None) -> bytes:
    """Lossless without a `coding`. Alpha is exact either way."""
    picture = with_rgb_profile(picture)
    if not coding:
        return write_pillow("WEBP", picture, lossless=True, exact=True, method=1, quality=25)

    def coded(picture: Picture, quality: int) -> bytes:
        return write_pillow("WEBP", picture, quality=quality)

    return coded_to_fit(picture, coding, coded, _coded_size)
