"""Reading a PNG. Its side chunks are taken out first, so that a flaw in one costs no pixel.

Pillow refuses a file for a long text or a bad checksum, and fills missing rows with black. So it
reads only the header and animations, and libpng the pixels.
"""

import io
import logging
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pcacompress.formats.metadata import iptc
from pcacompress.formats.pillow import describe, from_pillow, select
from pcacompress.formats.png.chunks import png_chunk
from pcacompress.formats.png.palette import with_palette
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.picture.metadata import MAX_METADATA_BYTES, PNG_COLOUR_CHUNKS
from pcacompress.settings.options import ReadSettings

_SIGNATURE_BYTES = 8
_FOR_PIXELS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT"}
_HINTS = {b"bKGD", b"hIST", b"sBIT", b"sPLT", b"tIME", b"iDOT"}  # nothing that anyone would miss
_COLOUR = {name.encode(): name for name in PNG_COLOUR_CHUNKS} | {b"mDCv": "mDCV", b"cLLi": "cLLI"}
# ImageMagick writes blocks as hexadecimal text under these names.
_RAW_PROFILES = {"exif": "exif", "app1": "exif", "xmp": "xmp", "iptc": "iptc", "8bim": "iptc"}
_LIBPNG_LONGEST_SIDE = 1_000_000

# libpng warns about every valid interlaced file, which would reach a caller's standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


@dataclass
class _Side:
    """What the side chunks hold. `blocks` has the names of Pillow's `info`."""

    blocks: dict[str, bytes] = field(default_factory=dict)
    colour: dict[str, bytes] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    room: int = MAX_METADATA_BYTES // 2  # for all that is inflated

    def take(self, name: bytes, body: bytes) -> bool:
        """Whether it is of a known kind."""
        if name in _COLOUR:
            self.colour[_COLOUR[name]] = body
        elif name == b"eXIf":
            self.blocks["exif"] = body
        elif name == b"iCCP":
            self.blocks["icc_profile"] = self._inflated(body.partition(b"\0")[2][1:])
        elif name in (b"tEXt", b"zTXt", b"iTXt"):
            self._take_text(name, *body.split(b"\0", 1))
        else:
            return name in _HINTS
        return True

    def _take_text(self, name: bytes, label: bytes, rest: bytes) -> None:
        key = label.decode("latin-1")
        if name == b"iTXt":
            _, _, value = rest[2:].split(b"\0", 2)
            value = self._inflated(value) if rest[0] else value
        else:
            value = self._inflated(rest[1:]) if name == b"zTXt" else rest
        if key == "XML:com.adobe.xmp":
            self.blocks["xmp"] = value
        elif key.startswith("Raw profile type ") and (kind := _RAW_PROFILES.get(key[17:].lower())):
            self.blocks.setdefault(kind, bytes.fromhex(b"".join(value.split()[2:]).decode()))
        else:
            text = value.decode("utf-8" if name == b"iTXt" else "latin-1", "replace")
            self.text[key] = f"{self.text[key]}\n{text}" if key in self.text else text

    def _inflated(self, data: bytes) -> bytes:
        unpacker = zlib.decompressobj()
        plain = unpacker.decompress(data, max(self.room, 1))
        self.room -= len(plain)
        if not unpacker.eof:
            raise ValueError("it is cut short or too long")
        return plain


def read_png(file: SourceFile, settings: ReadSettings) -> Raw:
    import imagecodecs
    from PIL.PngImagePlugin import PngImageFile

    data, side, notes, lost = _sorted(file.content())
    image = select(PngImageFile(io.BytesIO(data)), settings)
    image.info.update(side.blocks.items())
    bits, is_animated = data[24], getattr(image, "is_animated", False)
    # Pillow also misreads a transparent grey at fewer than 8 bits.
    beyond_pillow = bits == 16 or (image.mode in ("1", "L") and "transparency" in image.info)
    if not beyond_pillow and (is_animated or max(image.size) > _LIBPNG_LONGEST_SIDE):
        raw = from_pillow(image)
    elif is_animated:
        raw = describe(image, imagecodecs.apng_decode(data, index=image.tell()))
    else:
        raw = describe(image, imagecodecs.png_decode(data))
    if image.mode == "P":
        raw = with_palette(raw, image)
    records = iptc.from_resources(side.blocks.get("iptc", b"")) or None
    raw = raw.having(png_colour=side.colour, text=side.text, iptc=records)
    return replace(raw, indexed=raw.indexed or bits < 8).noting(*notes).lacking(lost)


def _sorted(data: bytes) -> tuple[bytes, _Side, list[str], set[str]]:
    """A file of only the pixels, the side chunks, notes on flaws, and the kinds left out."""
    parts, side, notes, lost = [data[:_SIGNATURE_BYTES]], _Side(), list[str](), set[str]()
    doubted, name = False, b""
    for name, body, checksum in _chunks(data):
        is_sound = zlib.crc32(body, zlib.crc32(name)).to_bytes(4) == checksum
        if not is_sound:
            notes.append(f"its {name.decode()} chunk has a bad checksum")
        if name in _FOR_PIXELS or (name == b"pHYs" and is_sound and len(body) == 9):
            doubted |= name == b"IDAT" and not is_sound
            as_stored = [len(body).to_bytes(4), name, body, checksum]  # the readers check it
            parts += [png_chunk(name, body)] if name == b"IDAT" and not is_sound else as_stored
        elif name != b"IEND":
            try:
                if not is_sound and name not in (b"iCCP", b"zTXt"):  # deflate has its own check
                    raise ValueError(name)
                lost |= set() if side.take(name, body) else {"other programs' chunks"}
            except (ValueError, IndexError, zlib.error):
                lost.add(f"a damaged or huge {name.decode()} chunk")
    if name != b"IEND":
        notes.append("it lacks its end marker, but no pixel")
    elif not data.rstrip(b"\0").endswith(b"IEND" + checksum):
        lost.add("data after the picture")
    if doubted:
        _check_deflate(data)
    return b"".join([*parts, png_chunk(b"IEND", b"")]), side, list(dict.fromkeys(notes)), lost


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each one's name, body and checksum."""
    at, name = _SIGNATURE_BYTES, b""
    while name != b"IEND" and at + 8 <= len(data) and data[at + 4 : at + 8].isalpha():
        length, name = struct.unpack_from(">I4s", data, at)
        at += 12 + length
        yield name, data[at - 4 - length : at - 4], data[at - 4 : at]


def _check_deflate(data: bytes) -> None:
    """Hold the pixels to deflate's own checksum, of which libpng only warns."""
    left = b"".join(body for name, body, _ in _chunks(data) if name == b"IDAT")
    unpacker = zlib.decompressobj()
    while unpacker.decompress(left, 1 << 22) and not unpacker.eof:
        left = unpacker.unconsumed_tail
    if not unpacker.eof:
        raise EOFError("some of its pixels are missing")
