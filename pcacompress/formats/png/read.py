"""Reading a PNG file.

The ancillary chunks (text, metadata and so on) are taken out first, so that damage to one of them
does not stop the pixels from being read. Pillow would refuse a file for a long text or a bad
checksum, and would fill missing rows with black. So Pillow reads only the header and animations,
and libpng reads the pixels.
"""

import io
import logging
import zlib
from dataclasses import dataclass, field, replace

from pcacompress.formats.metadata import iptc
from pcacompress.formats.metadata.exif import PREFIX as EXIF_PREFIX
from pcacompress.formats.metadata.filter import AFTER_PICTURE, NO_END_MARKER
from pcacompress.formats.metadata.policy import camera_blocks
from pcacompress.formats.metadata.signature_search import blocks_in
from pcacompress.formats.palette import with_palette
from pcacompress.formats.pillow import from_pillow, select_frame, with_image_metadata
from pcacompress.formats.png import apple, chunks
from pcacompress.formats.png.chunks import Chunk, Unpacker, png_chunk
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.settings.options import ReadSettings

# The offsets of two fields in the file, and the colour type of a picture with a palette.
_BITS_AT, _COLOUR_TYPE_AT, _INDEXED = 24, 25, 3
_LIBPNG_LONGEST_SIDE = 1_000_000

# libpng warns about every valid interlaced file, which would reach a caller's standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


@dataclass
class _Ancillary:
    """Collects what the ancillary chunks hold."""

    keeps_colour_type: bool
    """A new PNG of the picture would have the same channels and depth."""
    blocks: dict[str, bytes] = field(default_factory=dict)
    """EXIF, XMP, IPTC and the profile, under the keys of Pillow's `info`."""
    every_block: list[bytes] = field(default_factory=list)
    """All blocks after inflating, even second copies, to be searched for a camera's position."""
    colour: dict[str, bytes] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    others: list[bytes] = field(default_factory=list)
    """The chunks that go into a new PNG as they are."""
    lost: set[str] = field(default_factory=set)
    """What is left out, in words."""
    lost_details: set[str] = field(default_factory=set)
    """Small things that are left out too, but are mentioned only under `--metadata all`."""
    unpacker: Unpacker = field(default_factory=Unpacker)

    def take(self, chunk: Chunk) -> None:
        """Add a chunk. Raises ValueError if it is damaged."""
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
        elif name in chunks.FOR_SAME_COLOUR_TYPE and not self.keeps_colour_type:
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
            self.lost_details.add("the language of its text")
        words = text.value.decode(errors="replace")
        if key in self.text or words.encode() != text.value:
            self.lost_details.add("the exact form of its text")
        self.text[key] = f"{self.text[key]}\n{words}" if key in self.text else words

    def _take_block(self, kind: str, block: bytes, is_standard: bool) -> None:
        """Add a block of metadata. A standard chunk wins over ImageMagick's copy in text."""
        self.every_block.append(block)
        if kind == "iptc":
            if {number for number, _ in iptc.resources(block)} - iptc.PLAIN_RESOURCES:
                self.lost.add(iptc.PHOTOSHOP_OTHERS)
            if not (block := iptc.from_resources(block) or b""):
                return
        block = block.removeprefix(EXIF_PREFIX)
        if self.blocks.setdefault(kind, block) != block:
            self.lost_details.add("a second copy of some of its metadata")
            self.blocks[kind] = block if is_standard else self.blocks[kind]


def read_png(file: SourceFile, settings: ReadSettings) -> Raw:
    import imagecodecs
    from PIL.PngImagePlugin import PngImageFile

    data = file.content()
    is_apple = apple.is_apple_png(data)
    if is_apple:
        data = apple.standard_png(data, settings.max_pixels)
    data, ancillary, notes = _split(data)
    image = select_frame(PngImageFile(io.BytesIO(data)), settings)
    image.info.update(ancillary.blocks.items())
    bits = data[_BITS_AT]
    is_animated = getattr(image, "is_animated", False)
    # Pillow also misreads a transparent grey at fewer than 8 bits.
    beyond_pillow = bits == 16 or (image.mode in ("1", "L") and "transparency" in image.info)
    if not beyond_pillow and (is_animated or max(image.size) > _LIBPNG_LONGEST_SIDE):
        raw = from_pillow(image)
    elif is_animated:
        raw = with_image_metadata(image, imagecodecs.apng_decode(data, index=image.tell()))
    else:
        raw = with_image_metadata(image, imagecodecs.png_decode(data))
    raw = apple.in_standard_order(raw) if is_apple else raw
    if image.mode == "P":
        raw = with_palette(raw, image, settings)
    raw = raw.with_metadata(
        png_colour=ancillary.colour,
        text=ancillary.text,
        iptc=ancillary.blocks.get("iptc"),
        png_chunks=b"".join(ancillary.others) or None,
    )
    raw = replace(raw, other_blocks=camera_blocks(blocks_in(b"".join(ancillary.every_block))))
    lost = ancillary.lost | ancillary.lost_details if settings.metadata == "all" else ancillary.lost
    return replace(raw, indexed=raw.indexed or bits < 8).with_notes(*notes).with_left_out(lost)


def _split(data: bytes) -> tuple[bytes, _Ancillary, list[str]]:
    """Split a file into a PNG of only the pixels, its ancillary chunks, and notes on damage."""
    all_chunks = list(chunks.chunks(data))
    is_indexed = data[_COLOUR_TYPE_AT] == _INDEXED
    names = {chunk.name for chunk in all_chunks}
    ancillary = _Ancillary(not is_indexed and data[_BITS_AT] >= 8 and b"tRNS" not in names)
    parts = [chunks.SIGNATURE]
    flawed = [chunk.name for chunk in all_chunks if not chunk.has_right_checksum]
    for chunk in all_chunks:
        if chunk.name == b"IDAT" and b"IDAT" in flawed:
            parts.append(png_chunk(chunk.name, chunk.body))
        elif chunk.name in chunks.FOR_PIXELS or _gives_dpi(chunk):
            parts.append(chunk.as_stored)  # Pillow and libpng check it
        elif chunk.name != b"IEND":
            try:
                ancillary.take(chunk)
            except ValueError:
                ancillary.lost.add(f"a damaged or huge {chunk.name.decode()} chunk")
    notes = [f"its {name.decode()} chunk has a bad checksum" for name in dict.fromkeys(flawed)]
    if b"IEND" not in names:
        notes.append(NO_END_MARKER)
    if all_chunks and any(data[all_chunks[-1].end :]):
        ancillary.lost.add(AFTER_PICTURE)
    if b"PLTE" in names and not is_indexed:
        ancillary.lost.add("its suggested palette")
    if b"IDAT" in flawed:
        _check_deflate(data)
    return b"".join([*parts, png_chunk(b"IEND", b"")]), ancillary, notes


def _gives_dpi(chunk: Chunk) -> bool:
    """Whether it is a pHYs chunk that Pillow can take: one with a unit, or for square pixels.

    Any other gives only the pixels' shape, and is carried as it is.
    """
    is_intact = chunk.name == b"pHYs" and chunk.has_right_checksum and len(chunk.body) == 9
    return is_intact and (chunk.body[8] == 1 or chunk.body[:4] == chunk.body[4:8])


def _check_deflate(data: bytes) -> None:
    """Check the pixels against deflate's own checksum. libpng only warns if that is wrong."""
    remaining = b"".join(chunk.body for chunk in chunks.chunks(data) if chunk.name == b"IDAT")
    unpacker = zlib.decompressobj()
    while unpacker.decompress(remaining, 1 << 22) and not unpacker.eof:
        remaining = unpacker.unconsumed_tail
    if not unpacker.eof:
        raise EOFError("some of its pixels are missing")
