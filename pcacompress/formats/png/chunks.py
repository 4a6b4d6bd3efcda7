"""Reading and writing the chunks of a PNG file, and the text and metadata in them."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pcacompress.picture.metadata import MAX_METADATA_BYTES, PNG_COLOUR_CHUNKS

SIGNATURE = b"\x89PNG\r\n\x1a\n"
# The chunks that are needed to decode the pixels.
FOR_PIXELS = {b"CgBI", b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT"}
TEXTS = {b"tEXt", b"zTXt", b"iTXt"}
# The colour chunks, with the older spellings of two of them.
COLOUR = {name.encode(): name for name in PNG_COLOUR_CHUNKS} | {b"mDCv": "mDCV", b"cLLi": "cLLI"}
FOR_SAME_COLOUR_TYPE = {b"bKGD", b"sBIT"}
"""These chunks are valid only in a file with the same channels and depth."""
# Chunks that stay valid in a new file, although their names do not mark them as safe to copy.
_FOR_ANY_PIXELS = {b"tIME", b"sPLT", b"pCAL", b"sCAL", b"sTER"}
XMP_KEY = "XML:com.adobe.xmp"
# ImageMagick writes blocks as hexadecimal text under these names.
_RAW_PROFILE = "Raw profile type "
_RAW_KINDS = {
    **dict.fromkeys(["exif", "app1"], "exif"),
    **dict.fromkeys(["iptc", "8bim"], "iptc"),
    **dict.fromkeys(["icc", "icm"], "icc_profile"),
    "xmp": "xmp",
}


class Chunk(NamedTuple):
    name: bytes
    body: bytes
    checksum: bytes
    end: int

    @property
    def has_right_checksum(self) -> bool:
        return zlib.crc32(self.body, zlib.crc32(self.name)).to_bytes(4) == self.checksum

    def check(self) -> None:
        """Raise ValueError for a bad checksum, unless the chunk is deflated and so has another."""
        if not self.has_right_checksum and self.name not in (b"iCCP", b"zTXt"):
            raise ValueError("it has a bad checksum")

    @property
    def as_stored(self) -> bytes:
        return len(self.body).to_bytes(4) + self.name + self.body + self.checksum


class Text(NamedTuple):
    """The content of a text chunk, which may be a block of metadata in disguise.

    `kind` is "text" for plain text, and otherwise "exif", "xmp", "iptc" or "icc_profile".
    """

    key: str
    kind: str
    value: bytes
    """Plain text in UTF-8, or the bytes of the block."""
    has_language: bool


def chunks(data: bytes, start: int = 0) -> Iterator[Chunk]:
    """The chunks of the PNG at `start`, up to and including IEND."""
    at = start + len(SIGNATURE)
    name = b""
    while name != b"IEND" and at + 8 <= len(data) and data[at + 4 : at + 8].isalpha():
        length, name = struct.unpack_from(">I4s", data, at)
        at += 12 + length
        yield Chunk(name, data[at - 4 - length : at - 4], data[at - 4 : at], at)


def is_carried(name: bytes) -> bool:
    """Whether a chunk that no field of `Metadata` holds may be copied into a new file.

    PNG marks a chunk as safe to copy by ending its name in a lower-case letter.
    """
    is_safe_to_copy = name[:1].islower() and name[3:].islower() and name not in {*TEXTS, b"eXIf"}
    return is_safe_to_copy or name in FOR_SAME_COLOUR_TYPE | _FOR_ANY_PIXELS


def png_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def text_chunk(key: str, text: bytes) -> bytes:
    """A chunk for UTF-8 text. It is tEXt if possible, since some programs read no other kind."""
    label = key.encode("latin-1", "replace")[:79]
    if text.isascii() and key != XMP_KEY:
        return png_chunk(b"tEXt", label + b"\0" + text)
    return png_chunk(b"iTXt", label + bytes(5) + text)


def block_chunk(key: str, block: bytes) -> bytes:
    """A text chunk that holds a block of metadata, in the form that its key implies."""
    if key == XMP_KEY:
        return text_chunk(key, block)
    # ImageMagick's form is the name, the length, and lines of 36 bytes in hexadecimal.
    lines = [key.removeprefix(_RAW_PROFILE), f"{len(block):8}", block.hex("\n", -36)]
    return text_chunk(key, "\n".join(["", *lines, ""]).encode())


@dataclass
class Unpacker:
    """Inflates the text and the profile of one file, within one limit. Damage raises ValueError."""

    room: int = MAX_METADATA_BYTES // 2  # bytes that may still be inflated

    def profile(self, chunk: Chunk) -> bytes:
        return self._inflated(chunk.body.partition(b"\0")[2][1:])

    def text(self, chunk: Chunk) -> Text:
        label, value = chunk.body.split(b"\0", 1)
        key = label.decode("latin-1")
        language = b""
        translated = b""
        if chunk.name == b"iTXt":
            is_deflated = any(value[:1])
            language, translated, value = value[2:].split(b"\0", 2)
            value = self._inflated(value) if is_deflated else value
        elif chunk.name == b"zTXt":
            value = self._inflated(value[1:])
        if key == XMP_KEY:
            return Text(key, "xmp", value, has_language=False)
        kind = _RAW_KINDS.get(key.removeprefix(_RAW_PROFILE).lower())
        if kind and key.startswith(_RAW_PROFILE):
            # Skip the first two words, which are the block's name and its length.
            digits = b"".join(value.split()[2:]).decode()
            return Text(key, kind, bytes.fromhex(digits), has_language=False)
        value = value if chunk.name == b"iTXt" else value.decode("latin-1").encode()
        return Text(key, "text", value, bool(language or translated))

    def _inflated(self, data: bytes) -> bytes:
        unpacker = zlib.decompressobj()
        try:
            plain = unpacker.decompress(data, max(self.room, 1))
        except zlib.error as error:
            raise ValueError("it is damaged") from error
        self.room -= len(plain)
        if not unpacker.eof:
            raise ValueError("it is cut short or too long")
        return plain
