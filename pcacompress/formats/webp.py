"""Reading and writing WebP files, and removing their private metadata."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from pcacompress.formats.metadata.filter import AFTER_PICTURE, UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.scrub import Scrubbed, scrub_exif, scrub_xmp
from pcacompress.formats.output_quality import QualityTarget, coded_to_fit, record_size
from pcacompress.formats.pillow import (
    from_pillow,
    select_frame,
    with_rgb_profile,
    write_pillow,
)
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.settings.options import MetadataPolicy, ReadSettings

_HEADER_BYTES, _FRAME_HEADER_BYTES = 12, 16
# The chunks that are needed to show the picture.
_FOR_PIXELS = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}
# For each chunk of metadata: its bit among the flags in VP8X, and the function that scrubs it.
_METADATA_CHUNKS = {b"EXIF": (8, scrub_exif), b"XMP ": (4, scrub_xmp)}
_OTHER_CHUNKS = "other programs' chunks"


def read_webp(file: SourceFile, settings: ReadSettings) -> Raw:
    from PIL.WebPImagePlugin import WebPImageFile

    raw = from_pillow(select_frame(WebPImageFile(file.stream), settings))
    data = file.content()
    chunks = list(_chunks(data))
    in_file = sorted(name for name, _ in chunks if name not in _FOR_PIXELS)
    blocks = {b"EXIF": raw.metadata.exif, b"XMP ": raw.metadata.xmp}
    were_read = [name for name, block in blocks.items() if block]
    if in_file != were_read or _has_unknown_frame_chunks(chunks):
        raw = raw.with_left_out({_OTHER_CHUNKS})
    if any(data[_riff_end(data) :]):
        raw = raw.with_left_out({AFTER_PICTURE})
    if size := _coded_size(data):
        raw = raw.with_metadata(coding=record_size(size, "4:2:0"))
    return replace(raw, lossy=is_lossy_webp(file.stream))


def scrub_webp(data: bytes, policy: MetadataPolicy) -> Scrubbed:
    """The file without what the policy removes. None if a frame has unknown chunks inside it."""
    photo_filter = MetadataFilter(strips_all=policy == "none")
    chunks = list(_chunks(data))
    if _has_unknown_frame_chunks(chunks):
        return None
    kept = []
    for name, body in chunks:
        if name in _METADATA_CHUNKS:
            _, scrub = _METADATA_CHUNKS[name]
            if block := scrub(body, photo_filter):
                kept.append((name, block))
        elif name in _FOR_PIXELS:
            kept.append((name, body))
        else:
            photo_filter.left_out.add(_OTHER_CHUNKS)
    if any(data[_riff_end(data) :]):
        photo_filter.left_out.add(AFTER_PICTURE)
    elif _riff_file(chunks).rstrip(b"\0") != data.rstrip(b"\0"):
        photo_filter.left_out.add(UNUSED_SPACE)
    if not photo_filter.notes():
        return data, []
    if kept and kept[0][0] == b"VP8X":  # clear the flags of the chunks that are gone
        gone = sum(flag for name, (flag, _) in _METADATA_CHUNKS.items() if name not in dict(kept))
        _, header = kept[0]
        kept[0] = b"VP8X", bytes([header[0] & ~gone]) + header[1:]
    return _riff_file(kept), photo_filter.notes()


def _riff_end(data: bytes) -> int:
    """Where the file ends, according to its header."""
    return 8 + int.from_bytes(data[4:8], "little")


def _chunks(data: bytes, at: int = _HEADER_BYTES, end: int = 0) -> Iterator[tuple[bytes, bytes]]:
    """The name and the body of each chunk from `at` to `end`, by default in the whole file."""
    while at + 8 <= min(end or _riff_end(data), len(data)):
        length = int.from_bytes(data[at + 4 : at + 8], "little")
        yield data[at : at + 4], data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _has_unknown_frame_chunks(chunks: list[tuple[bytes, bytes]]) -> bool:
    frames = (body for name, body in chunks if name == b"ANMF")
    inside = (name for body in frames for name, _ in _chunks(body, _FRAME_HEADER_BYTES, len(body)))
    return not _FOR_PIXELS.issuperset(inside)


def _riff_file(chunks: list[tuple[bytes, bytes]]) -> bytes:
    def packed(name: bytes, body: bytes) -> bytes:
        return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)

    return packed(b"RIFF", b"WEBP" + b"".join(packed(name, body) for name, body in chunks))


def is_lossy_webp(stream: BinaryIO | None) -> bool:
    """Whether the first frame is lossy. If Pillow has closed the file, it is assumed to be."""
    if stream is None or stream.closed:
        return True
    stream.seek(_HEADER_BYTES)
    while len(head := stream.read(8)) == 8 and head[:4] not in (b"VP8 ", b"VP8L"):
        length = int.from_bytes(head[4:], "little")
        stream.seek(
            _FRAME_HEADER_BYTES if head[:4] == b"ANMF" else length + length % 2, io.SEEK_CUR
        )
    return head[:4] != b"VP8L"


def _coded_size(data: bytes) -> int:
    """The bytes that a lossy still picture's colour takes, or 0 for any other file."""
    return sum(len(body) for name, body in _chunks(data) if name == b"VP8 ")


def write_webp(picture: Picture, target: QualityTarget | None) -> bytes:
    """Write a lossy file, or a lossless one if there is no target. Alpha is exact either way."""
    picture = with_rgb_profile(picture)
    if not target:
        return write_pillow("WEBP", picture, lossless=True, exact=True, method=1, quality=25)

    def coded(picture: Picture, quality: int) -> bytes:
        return write_pillow("WEBP", picture, quality=quality)

    return coded_to_fit(picture, target, coded, _coded_size)
