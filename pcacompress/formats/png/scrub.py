"""Removing private metadata from a PNG file, without touching its compressed pixels."""

from pcacompress.formats.metadata.filter import AFTER_PICTURE, MetadataFilter
from pcacompress.formats.metadata.policy import keeps_text
from pcacompress.formats.metadata.scrub import Scrubbed, scrub_exif, scrub_iptc, scrub_xmp
from pcacompress.formats.png import chunks
from pcacompress.formats.png.chunks import Chunk, Unpacker, block_chunk, png_chunk
from pcacompress.picture.metadata import METADATA_NAMES
from pcacompress.settings.options import MetadataPolicy

# The standard chunks that say how to show the pixels, and hold nothing else.
_FOR_DISPLAY = {
    *(*chunks.FOR_PIXELS, *chunks.COLOUR, b"IEND", b"iCCP", b"pHYs"),
    *(b"bKGD", b"hIST", b"sBIT", b"sPLT", b"oFFs", b"pCAL", b"sCAL", b"sTER"),
}
_SCRUBBERS = {"exif": scrub_exif, "xmp": scrub_xmp, "iptc": scrub_iptc}


def scrub_png(data: bytes, policy: MetadataPolicy) -> Scrubbed:
    """The file without the chunks that must go. Nothing in a PNG depends on their offsets."""
    photo_filter = MetadataFilter(strips_all=policy == "none")
    unpacker = Unpacker()
    parts = [chunks.SIGNATURE]
    end = len(chunks.SIGNATURE)
    for chunk in chunks.chunks(data):
        try:
            parts.append(_scrubbed_chunk(chunk, unpacker, photo_filter))
        except ValueError:
            photo_filter.damaged.add(f"{chunk.name.decode()} chunk")
        end = chunk.end
    if any(data[end:]):
        photo_filter.left_out.add(AFTER_PICTURE)
    notes = photo_filter.notes()
    return (b"".join(parts) if notes else data), notes


def _scrubbed_chunk(chunk: Chunk, unpacker: Unpacker, photo_filter: MetadataFilter) -> bytes:
    """What stays of a chunk, as the file stores it. Empty if the chunk must go."""
    if chunk.name in _FOR_DISPLAY or (chunk.name == b"tIME" and not photo_filter.strips_all):
        return chunk.as_stored
    if chunk.name == b"iDOT":  # Apple's index of the IDAT chunks, whose offsets count from itself
        return chunk.as_stored
    chunk.check()
    if chunk.name == b"eXIf":
        kept = scrub_exif(chunk.body, photo_filter)
        if kept == chunk.body:
            return chunk.as_stored
        return png_chunk(b"eXIf", kept) if kept else b""
    if chunk.name not in chunks.TEXTS:
        photo_filter.left_out.add(METADATA_NAMES["png_chunks"])
        return b""
    key, kind, value, _ = unpacker.text(chunk)
    if kind == "text":
        return (
            chunk.as_stored
            if keeps_text(key, value.decode(errors="replace"), photo_filter)
            else b""
        )
    kept = _SCRUBBERS[kind](value, photo_filter) if kind in _SCRUBBERS else value
    if kept == value:
        return chunk.as_stored
    return block_chunk(key, kept) if kept else b""
