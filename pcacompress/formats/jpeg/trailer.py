"""Finding what phones put after a JPEG: more pictures, a clip, and Samsung's named blocks."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from pcacompress.formats.jpeg import segments
from pcacompress.formats.metadata import clip
from pcacompress.formats.png import chunks

# What notes call two kinds of other picture.
DEPTH = "a depth map or a matte"
PARTNER = "a second picture, such as a stereo partner"
_STARTS = re.compile(b"|".join([segments.START + b"\xff", chunks.SIGNATURE, clip.START.pattern]))
_MOST_PARTS = 1000  # each false start may cost a pass over the file
_SAMSUNG_DEPTH = re.compile(rb"\w*Depth_?Map\w*")
# Samsung's harmless blocks: what goes with a depth map or a clip, the date, and colour settings.
_SAMSUNG_LABELS = re.compile(
    rb"(Dual|Single)Shot_(Meta|Extra|Core)_Info|MotionPhoto_(Version|AutoPlay)"
    rb"|Image_UTC_Data|Color_Display_P3|Photo_HDR_Info"
)


class Part(NamedTuple):
    """A range of the trailer, and what it holds.

    A "label" says where the other parts lie or what they mean, and holds nothing private.
    """

    kind: Literal["JPEG", "PNG", "clip", "depth", "label"]
    start: int
    end: int


def parts(data: bytes, start: int) -> list[Part]:
    """The recognised parts from `start` on. Samsung's come first in the list."""
    recognised = list(islice(_samsung_parts(data, start), _MOST_PARTS))
    for _ in range(_MOST_PARTS):
        if not (match := _STARTS.search(data, start)):
            break
        if part := _file_at(data, match.start()):
            recognised.append(part)
        start = part.end if part else match.start() + 1
    return recognised


def _file_at(data: bytes, start: int) -> Part | None:
    """The JPEG, PNG or clip at `start`, or None if its signature was only a chance match."""
    if data.startswith(segments.START, start):
        picture = segments.whole_picture(data, start)
        return Part("JPEG", start, picture[1]) if picture else None
    if data.startswith(chunks.SIGNATURE, start):
        ends = (chunk.end for chunk in chunks.chunks(data, start) if chunk.name == b"IEND")
        return next((Part("PNG", start, end) for end in ends if end <= len(data)), None)
    end = clip.clip_end(data, start)
    return Part("clip", start, end) if end else None


def _samsung_parts(data: bytes, start: int) -> Iterator[Part]:
    """Samsung ends the file with a directory, which says how far back each block starts."""
    directory = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    if not data.endswith(b"SEFT") or directory < start or not data.startswith(b"SEFH", directory):
        return
    with suppress(struct.error):
        (count,) = struct.unpack_from("<I", data, directory + 8)
        entries = data[directory + 12 : directory + 12 + 12 * count]
        yield Part("label", directory, directory + 12 + len(entries))
        yield Part("label", len(data) - 8, len(data))
        for distance, size in struct.iter_unpack("<4x2I", entries):
            if size <= distance <= directory - start:
                yield from _samsung_block(data, directory - distance, size)


def _samsung_block(data: bytes, start: int, size: int) -> Iterator[Part]:
    """A block is eight bytes that end in the length of its name, then the name, then the data."""
    body = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
    end = start + size
    if body > end or not re.fullmatch(rb"[\w ]{1,64}", name := data[start + 8 : body]):
        return
    is_pointer = name == b"MotionPhoto_Data" and end - body == 12  # to a clip elsewhere in the file
    yield Part("label", start, end if is_pointer or _SAMSUNG_LABELS.fullmatch(name) else body)
    if _SAMSUNG_DEPTH.fullmatch(name) and not _STARTS.match(data, body):
        yield Part("depth", body, end)
