"""Finding the video clip of a motion photo, and blanking its position and its maker's tags."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from pcacompress.formats.boxes import Box, blank_box, boxes, find_box
from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.picture.metadata import Clip

# The first bytes of an MP4 file.
START = re.compile(rb"\0\0\0[\x10-\xff]ftyp")
_STILL_AT = re.compile(rb"PresentationTimestampUs(?:=[\"']|>)(\d{1,18})")
# The kinds of box that a clip may end with.
_LAST_BOXES = {b"moov", b"mdat", b"mfra", b"free", b"udta", b"meta", b"uuid"}
# For each kind of box (b"" is the file itself), the kinds that may stay inside it. A box that stays
# and has no entry here stays whole.
_KEPT = {
    b"": rb"ftyp|styp|sidx|moov|moof|mdat|mfra|meta",
    b"moov": rb"mvhd|iods|mvex|trak|udta|meta",
    b"trak": rb"tkhd|tapt|edts|tref|trgr|mdia|udta|meta",
    b"mdia": rb"mdhd|hdlr|elng|minf",
    b"minf": rb"[vsnhg]mhd|sthd|hdlr|dinf|stbl",
    b"udta": rb"\xa9day|meta",
    b"meta": rb"hdlr|keys|ilst",
    # The date, and what pairs the clip of a Live Photo with its picture.
    b"ilst": rb"\xa9day|com\.apple\.quicktime\."
    rb"(creationdate|content\.identifier|still-image-time|live-photo\..*)",
}
_DEEPEST = 6  # boxes that are nested further are blanked
# The sample formats of tracks that record a position, and the tags that do.
_POSITION_TRACKS = re.compile(rb"camm|gpmd|djmd|rtmd|CTMD|location")
_POSITION_TAGS = re.compile(rb"\xa9xyz|loci|trak|.*location.*")


def blanked(clip: bytes, photo_filter: MetadataFilter) -> bytes:
    """The clip with zeros over its tags and any track of positions. No offset changes."""
    data = bytearray(clip)
    for name, box in _private_boxes(clip):
        photo_filter.left_out.add("the clip's tags")
        photo_filter.had_position |= bool(_POSITION_TAGS.fullmatch(name))
        blank_box(data, box)
        for start, size in _sample_ranges(clip, box) if box.kind == b"trak" else ():
            data[start : start + size] = bytes(len(clip[start : start + size]))
    return bytes(data)


def has_position(clip: bytes) -> bool:
    return any(_POSITION_TAGS.fullmatch(name) for name, _ in _private_boxes(clip))


def clip_end(data: bytes, start: int) -> int | None:
    """Where the clip that begins at `start` ends, if one does."""
    parts = list(boxes(data, start))
    while parts and parts[-1].kind not in _LAST_BOXES:
        parts.pop()  # a maker's own trailer
    return parts[-1].end if parts else None


def as_clip(data: bytes, packet: bytes | None) -> Clip:
    """A `Clip` with the time of its still picture, which the photo's XMP packet gives."""
    still = _STILL_AT.search(packet or b"")
    return Clip(data, int(still[1]) if still else -1)


def _private_boxes(
    data: bytes, holder: Box | None = None, keys: Mapping[bytes, bytes] = {}, depth: int = 0
) -> Iterator[tuple[bytes, Box]]:
    """The boxes that must go, each with its kind, or with its key if it is one of Apple's tags."""
    holder = holder or Box(b"", 0, 0, len(data))
    at = holder.body
    if holder.kind == b"meta" and not any(data[at : at + 4]):
        at += 4  # MP4 has a version here, and QuickTime has none
    for box in boxes(data, at, holder.end):
        name = keys.get(box.kind, box.kind)
        at = box.end
        if box.kind == b"keys":
            listed = enumerate(boxes(data, box.body + 8, box.end), 1)
            keys = {number.to_bytes(4): data[key.body : key.end] for number, key in listed}
        is_track = box.kind == b"trak" and _POSITION_TRACKS.search(_table(data, box, b"stsd"))
        if is_track or depth > _DEEPEST or not re.fullmatch(_KEPT[holder.kind], name):
            if data[box.body : box.end].strip(b"\0"):
                yield name, box
        elif box.kind in _KEPT:
            yield from _private_boxes(data, box, keys, depth + 1)
    if holder.end - at >= 8 and data[at + 8 : holder.end].strip(b"\0"):  # bytes that are no box
        yield b"", Box(b"", at, at + 8, holder.end)


def _table(data: bytes, track: Box, kind: bytes) -> bytes:
    """One of a track's tables, after its version and flags."""
    box = find_box(data, b"mdia", b"minf", b"stbl", kind, within=track)
    return data[box.body + 4 : box.end] if box else b""


def _sample_ranges(data: bytes, track: Box) -> Iterator[tuple[int, int]]:
    """The start and the length of each run of a track's samples."""
    with suppress(ValueError, IndexError):  # if the tables are damaged, no player finds them either
        wide_offsets = _table(data, track, b"co64")
        starts = np.frombuffer(
            (wide_offsets or _table(data, track, b"stco"))[4:], ">u8" if wide_offsets else ">u4"
        )
        runs = np.frombuffer(_table(data, track, b"stsc")[4:], ">u4").reshape(-1, 3)
        fixed_size, _, *sizes = np.frombuffer(_table(data, track, b"stsz"), ">u4").tolist()
        first = 0
        for number, start in enumerate(starts.tolist(), 1):
            # A run is its first chunk's number, the samples in each chunk, and their format.
            count = int(runs[np.searchsorted(runs[:, 0], number, "right") - 1, 1])
            # A fixed size of 0 means that the table lists each sample's size.
            yield start, fixed_size * count if fixed_size else sum(sizes[first : first + count])
            first += count
