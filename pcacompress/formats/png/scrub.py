"""Applying a metadata policy to a PNG file, without touching its compressed pixels."""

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
    """Chunks that must go are left out, since nothing in a PNG depends on their places."""
    record, unpacker = MetadataFilter(bare=policy == "none"), Unpacker()
    parts, end = [chunks.SIGNATURE], len(chunks.SIGNATURE)
    for chunk in chunks.chunks(data):
        try:
            parts.append(_scrubbed_chunk(chunk, unpacker, record))
        except ValueError:
            record.damaged.add(f"{chunk.name.decode()} chunk")
        end = chunk.end
    if any(data[end:]):
        record.caught.add(AFTER_PICTURE)
    notes = record.notes()
    return (b"".join(parts) if notes else data), notes


def _scrubbed_chunk(chunk: Chunk, unpacker: Unpacker, policy: MetadataFilter) -> bytes:
    """Empty if it must go."""
    if chunk.name in _FOR_DISPLAY or (chunk.name == b"tIME" and not policy.bare):
        return chunk.as_stored
    if chunk.name == b"iDOT":  # Apple's index of the IDAT chunks, whose offsets count from itself
        return chunk.as_stored
    chunk.check()
    if chunk.name == b"eXIf":
        kept = scrub_exif(chunk.body, policy)
        return chunk.as_stored if kept == chunk.body else png_chunk(b"eXIf", kept) if kept else b""
    if chunk.name not in chunks.TEXTS:
        policy.caught.add(METADATA_NAMES["png_chunks"])
        return b""
    key, kind, value, _ = unpacker.text(chunk)
    if kind == "text":
        return chunk.as_stored if keeps_text(key, value.decode(errors="replace"), policy) else b""
    kept = _SCRUBBERS[kind](value, policy) if kind in _SCRUBBERS else value
    return chunk.as_stored if kept == value else block_chunk(key, kept) if kept else b""
