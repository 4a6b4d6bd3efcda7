"""Finding the clip of a motion photo, and blanking what it says of its place and its maker."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcacompress.formats.boxes import Box, boxes, find_box
from pcacompress.formats.privacy import Screen
from pcacompress.picture.metadata import Clip

_START = re.compile(rb"\0\0\0[\x10-\xff]ftyp")
_STILL_AT = re.compile(rb"PresentationTimestampUs(?:=[\"']|>)(\d{1,18})")
_TAGS = {b"udta", b"meta", b"uuid"}  # none of which a player needs
_HOLDERS = {b"moov", b"trak", b"mdia", b"minf"}
_POSITION_TRACKS = re.compile(rb"camm|gpmd|location")


def blanked(clip: Clip, screen: Screen) -> Clip:
    """With its tags and any track of positions zeroed. Nothing moves, so its tables still hold."""
    data = bytearray(clip.data)
    for box in _private(clip.data, 0, len(data), len(_HOLDERS)):
        screen.caught.add("the clip's tags and position")
        data[box.start + 4 : box.start + 8] = b"free"
        data[box.body : box.end] = bytes(box.end - box.body)
        for start, size in _chunks(clip.data, box) if box.kind == b"trak" else ():
            data[start : start + size] = bytes(len(clip.data[start : start + size]))
    return replace(clip, data=bytes(data))


def find_clip(data: bytes, start: int, packet: bytes | None) -> tuple[Clip | None, int]:
    """The first clip from `start` on, and where it starts; or None, and the end of the data."""
    if not (found := _START.search(data, start)):
        return None, len(data)
    parts = list(boxes(data, found.start()))
    while parts and parts[-1].kind not in {b"moov", b"mdat", b"mfra", b"free", *_TAGS}:
        parts.pop()  # a maker's own trailer
    if not parts:
        return None, len(data)
    still = _STILL_AT.search(packet or b"")
    return Clip(data[found.start() : parts[-1].end], int(still[1]) if still else -1), found.start()


def _private(data: bytes, start: int, end: int, depth: int) -> Iterator[Box]:
    for box in boxes(data, start, end):
        kinds = box.kind == b"trak" and _table(data, box, b"stsd")
        if box.kind in _TAGS or (kinds and _POSITION_TRACKS.search(kinds)):
            yield box
        elif box.kind in _HOLDERS and depth:
            yield from _private(data, box.body, box.end, depth - 1)


def _table(data: bytes, track: Box, kind: bytes) -> bytes:
    """One of a track's tables, after its version and flags."""
    box = find_box(data, b"mdia", b"minf", b"stbl", kind, within=track)
    return data[box.body + 4 : box.end] if box else b""


def _chunks(data: bytes, track: Box) -> Iterator[tuple[int, int]]:
    """Where a track's samples lie: each run's start and length."""
    with suppress(ValueError, IndexError):  # with such tables, no reader finds the samples
        wide = _table(data, track, b"co64")
        starts = np.frombuffer((wide or _table(data, track, b"stco"))[4:], ">u8" if wide else ">u4")
        runs = np.frombuffer(_table(data, track, b"stsc")[4:], ">u4").reshape(-1, 3)
        same, _, *sizes = np.frombuffer(_table(data, track, b"stsz"), ">u4").tolist()
        first = 0
        for number, start in enumerate(starts.tolist(), 1):
            count = int(runs[np.searchsorted(runs[:, 0], number, "right") - 1, 1])
            yield start, same * count or sum(sizes[first : first + count])
            first += count
