"""Reading a PNG. Its side chunks are taken out first, so that a flaw in one costs no pixel.

Pillow refuses a file for a long text or a bad checksum, and fills missing rows with black. So it
reads only the header and animations, and libpng the pixels.
"""

import io
import logging
import zlib
from dataclasses import dataclass, field, replace

from pcacompress.formats.metadata import iptc
from pcacompress.formats.metadata.exif import PREFIX as EXIF_PREFIX
from pcacompress.formats.metadata.filter import AFTER_PICTURE
from pcacompress.formats.metadata.policy import from_camera
from pcacompress.formats.metadata.search import blocks_in
from pcacompress.formats.palette import with_palette
from pcacompress.formats.pillow import describe, from_pillow, select
from pcacompress.formats.png import apple, chunks
from pcacompress.formats.png.chunks import Chunk, Unpacker, png_chunk
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.settings.options import ReadSettings

_BITS_AT, _COLOUR_TYPE_AT, _INDEXED = 24, 25, 3
_LIBPNG_LONGEST_SIDE = 1_000_000

# libpng warns about every valid interlaced file, which would reach a caller's standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


@dataclass
class _Side:
    """What the side chunks hold. `blocks` has the names of Pillow's `info`."""

    keeps_colour_type: bool
    """A new PNG of the picture would have the same channels and depth."""
    blocks: dict[str, bytes] = field(default_factory=dict)
    every_block: list[bytes] = field(default_factory=list)
    """With the second copies, and all of Photoshop's resources. Most are deflated in the file."""
    colour: dict[str, bytes] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    others: list[bytes] = field(default_factory=list)
    """The chunks that go into a new PNG as they are."""
    lost: set[str] = field(default_factory=set)
    details: set[str] = field(default_factory=set)
    """What is lost too, but is missed only where all metadata is asked for."""
    unpacker: Unpacker = field(default_factory=Unpacker)

    def take(self, chunk: Chunk) -> None:
        """Raises ValueError if it is damaged."""
        name = chunk.name
        chunk.check()
        if name in chunks.COLOUR:
            self.colour[chunks.COLOUR[name]] = chunk.body
        elif name == b"eXIf":
            self._take_block("exif", chunk.body, is_standard=True)
        elif name == b"iCCP":
            self._take_block("icc_profile", self.unpacker.profile(chunk), is_standard=True)
        elif name in chunks.TEXTS:
            self._take_text(self.unpacker.text(chunk))
        elif name in chunks.FOR_COLOUR_TYPE and not self.keeps_colour_type:
            self.lost.add(f"its {name.decode()} chunk")
        elif chunks.is_carried(name):
            self.others.append(chunk.as_stored)
        elif name != b"iDOT":  # Apple's index of the IDAT chunks
            self.lost.add(f"its {name.decode()} chunk")

    def _take_text(self, text: chunks.Text) -> None:
        key = text.key
        if text.kind != "text":
            self._take_block(text.kind, text.value, is_standard=key == chunks.XMP_KEY)
            return
        if text.has_language:
            self.details.add("the language of its text")
        words = text.value.decode(errors="replace")
        if key in self.text or words.encode() != text.value:
            self.details.add("the exact form of its text")
        self.text[key] = f"{self.text[key]}\n{words}" if key in self.text else words

    def _take_block(self, kind: str, block: bytes, is_standard: bool) -> None:
        """A standard chunk wins over ImageMagick's copy."""
        self.every_block.append(block)
        if kind == "iptc":
            if {number for number, _ in iptc.resources(block)} - iptc.PLAIN_RESOURCES:
                self.lost.add(iptc.PHOTOSHOP_OTHERS)
            if not (block := iptc.from_resources(block) or b""):
                return
        block = block.removeprefix(EXIF_PREFIX)
        if self.blocks.setdefault(kind, block) != block:
            self.details.add("a second copy of some of its metadata")
            self.blocks[kind] = block if is_standard else self.blocks[kind]


def read_png(file: SourceFile, settings: ReadSettings) -> Raw:
    import imagecodecs
    from PIL.PngImagePlugin import PngImageFile

    data = file.content()
    is_apple = apple.is_apple_png(data)
    data, side, notes = _sorted(apple.standard_png(data, settings.max_pixels) if is_apple else data)
    image = select(PngImageFile(io.BytesIO(data)), settings)
    image.info.update(side.blocks.items())
    bits, is_animated = data[_BITS_AT], getattr(image, "is_animated", False)
    # Pillow also misreads a transparent grey at fewer than 8 bits.
    beyond_pillow = bits == 16 or (image.mode in ("1", "L") and "transparency" in image.info)
    if not beyond_pillow and (is_animated or max(image.size) > _LIBPNG_LONGEST_SIDE):
        raw = from_pillow(image)
    elif is_animated:
        raw = describe(image, imagecodecs.apng_decode(data, index=image.tell()))
    else:
        raw = describe(image, imagecodecs.png_decode(data))
    raw = apple.in_standard_order(raw) if is_apple else raw
    if image.mode == "P":
        raw = with_palette(raw, image, settings)
    raw = raw.having(
        png_colour=side.colour,
        text=side.text,
        iptc=side.blocks.get("iptc"),
        png_chunks=b"".join(side.others) or None,
    )
    raw = replace(raw, other_blocks=from_camera(blocks_in(b"".join(side.every_block))))
    lost = side.lost | side.details if settings.metadata == "all" else side.lost
    return replace(raw, indexed=raw.indexed or bits < 8).noting(*notes).lacking(lost)


def _sorted(data: bytes) -> tuple[bytes, _Side, list[str]]:
    """A file of only the pixels, the side chunks, and notes on flaws."""
    found, is_indexed = list(chunks.chunks(data)), data[_COLOUR_TYPE_AT] == _INDEXED
    names = {chunk.name for chunk in found}
    side = _Side(not is_indexed and data[_BITS_AT] >= 8 and b"tRNS" not in names)
    parts, flawed = [chunks.SIGNATURE], [chunk.name for chunk in found if not chunk.is_sound]
    for chunk in found:
        if chunk.name == b"IDAT" and b"IDAT" in flawed:
            parts.append(png_chunk(chunk.name, chunk.body))
        elif chunk.name in chunks.FOR_PIXELS or _gives_dpi(chunk):
            parts.append(chunk.as_stored)  # the readers check it
        elif chunk.name != b"IEND":
            try:
                side.take(chunk)
            except ValueError:
                side.lost.add(f"a damaged or huge {chunk.name.decode()} chunk")
    notes = [f"its {name.decode()} chunk has a bad checksum" for name in dict.fromkeys(flawed)]
    if b"IEND" not in names:
        notes.append("it lacks its end marker, but no pixel")
    if found and any(data[found[-1].end :]):
        side.lost.add(AFTER_PICTURE)
    if b"PLTE" in names and not is_indexed:
        side.lost.add("its suggested palette")
    if b"IDAT" in flawed:
        _check_deflate(data)
    return b"".join([*parts, png_chunk(b"IEND", b"")]), side, notes


def _gives_dpi(chunk: Chunk) -> bool:
    """Without a unit, pHYs gives only the pixels' shape, which says nothing if they are square."""
    is_whole = chunk.name == b"pHYs" and chunk.is_sound and len(chunk.body) == 9
    return is_whole and (chunk.body[8] == 1 or chunk.body[:4] == chunk.body[4:8])


def _check_deflate(data: bytes) -> None:
    """Hold the pixels to deflate's own checksum, of which libpng only warns."""
    left = b"".join(chunk.body for chunk in chunks.chunks(data) if chunk.name == b"IDAT")
    unpacker = zlib.decompressobj()
    while unpacker.decompress(left, 1 << 22) and not unpacker.eof:
        left = unpacker.unconsumed_tail
    if not unpacker.eof:
        raise EOFError("some of its pixels are missing")
