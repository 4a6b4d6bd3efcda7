"""A JPEG's first picture, and what follows it."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcacompress.formats.jpeg import gain_map, segments, trailer
from pcacompress.formats.jpeg.quality import coding_of
from pcacompress.formats.jpeg.segments import END, EXTENDED_XMP, MPF, SCAN, XMP, Segment
from pcacompress.formats.metadata import ifd, xmp
from pcacompress.formats.metadata.clip import as_clip
from pcacompress.formats.metadata.filter import AFTER_PICTURE
from pcacompress.formats.pillow import describe, from_pillow, select, widened
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.settings.options import ReadSettings

_PROGRESSIVE, _LOSSLESS = {0xC2, 0xCA}, {0xC3, 0xCB}
_ARITHMETIC = {0xC9, 0xCA, 0xCB}
_BETWEEN_SCANS = {*segments.TABLES, SCAN}
_MPF_ENTRIES, _MPF_PREVIEW, _MPF_OTHER_VIEW = 0xB002, 1, 2
_PADDING = 64  # bytes around the parts of a trailer that can hold nothing worth a word
_FILLERS = bytes(range(37, 237, 3)) * 4, b"\xaa" * 256, b"\xfd" * 256


def read_jpeg(file: SourceFile, settings: ReadSettings) -> Raw:
    """Every pixel must be there, but not the marker that ends them."""
    data = file.content()
    head = list(segments.head_segments(data))
    frame = segments.frame_of(head)
    if not frame or head[-1].marker != SCAN:
        raise EOFError("it has no pixels")
    raw, end = None, data.find(END, head[-1].end)
    if end > 0:
        with suppress(OSError):  # the marker may be a chance pair of bytes in a trailer
            raw = _pixels(data, frame, settings)
    # libjpeg makes up missing blocks as middle grey, so only such a corner needs a closer look.
    if raw is None or np.all(
        np.abs(raw.pixels[-1, -1] / np.iinfo(raw.pixels.dtype).max - 0.5) < 0.003
    ):
        raw, end = _checked(data, head, frame, settings)
    raw = replace(raw, lossy=frame.marker not in _LOSSLESS).having(coding=coding_of(head, frame))
    parts, end = segments.whole_picture(data) or (head, end)
    raw = _with_extension(raw.having(jpeg_segments=segments.makers_own(parts) or None), head)
    if any(part.marker >= segments.APP0 and not part.is_makers_own for part in parts[len(head) :]):
        raw = raw.lacking({"metadata between its scans"})
    if xmp.OTHER_PICTURE.search(raw.metadata.xmp or b""):
        raw = replace(raw, has_other_pictures=True)
    return _with_trailer(raw, data, head, end)


def _pixels(data: bytes, frame: Segment, settings: ReadSettings) -> Raw:
    from PIL.JpegImagePlugin import JpegImageFile

    bits, position = frame.body[0], frame.end - len(frame.body)
    if bits == 8:
        return from_pillow(select(JpegImageFile(io.BytesIO(data)), settings))
    import imagecodecs

    as_8_bit = io.BytesIO(data[:position] + b"\x08" + data[position + 1 :])
    image = select(JpegImageFile(as_8_bit), settings)
    return widened(describe(image, imagecodecs.jpeg8_decode(data)), 2**bits - 1)


def _checked(
    data: bytes, head: list[Segment], frame: Segment, settings: ReadSettings
) -> tuple[Raw, int]:
    """The pixels and their end. If none are missing, more data after them changes nothing."""
    segment, missing = head[-1], 64 * frame.body[5]  # of all the channels' coefficients
    while True:
        if segment.marker == SCAN:
            first, last, precision = (
                segment.body[-3:] if frame.marker in _PROGRESSIVE else (0, 63, 0)
            )
            missing -= 0 if precision & 15 else segment.body[0] * (last - first + 1)
        found = segments.MARKER.search(data, segment.end)
        end = found.start() if found else len(data.rstrip(b"\0"))
        if missing <= 0 or not found or data[end + 1] not in _BETWEEN_SCANS:
            break
        segment = segments.segment_at(data, end)
    is_marked, coded = data.startswith(END, end), data[:end].rstrip(b"\xff")
    # An arithmetic coder leaves out its last zeros, so there more data does change the pixels.
    fillers = () if is_marked and frame.marker in _ARITHMETIC else _FILLERS
    raw = _pixels(coded + END, frame, settings)
    others = (_pixels(coded + filler + END, frame, settings).pixels for filler in fillers)
    if (missing > 0 and not is_marked) or not all(np.array_equal(raw.pixels, x) for x in others):
        raise EOFError("some of its pixels are missing")
    return (raw if is_marked else raw.noting("it lacks its end marker, but no pixel")), end


def _with_extension(raw: Raw, head: list[Segment]) -> Raw:
    """XMP that is too long for a segment goes on in others, each with its hash and offset."""
    pieces = sorted(
        body[len(EXTENDED_XMP) :] for _, body, _ in head if body.startswith(EXTENDED_XMP)
    )
    if not pieces:
        return raw
    try:
        return raw.having(xmp=xmp.joined(raw.metadata.xmp, b"".join(part[40:] for part in pieces)))
    except ValueError:
        return raw.noting("its extended XMP is damaged and was left out")


def _with_trailer(raw: Raw, data: bytes, head: list[Segment], end: int) -> Raw:
    """Goes by what is there, since editors leave the offsets in MPF and XMP wrong."""
    classes, unknown = _mpf_classes(head), bytearray(data[end:])
    for part in trailer.parts(data, end):
        content = data[part.start : part.end]
        unknown[part.start - end : part.end - end] = bytes(len(content))
        if part.kind == "clip" and not raw.metadata.clip:
            raw = raw.having(clip=as_clip(content, raw.metadata.xmp))
        elif part.kind == "JPEG":
            raw = _with_picture(raw, content, head, next(classes, 0))
        elif part.kind == "label":
            raw = raw.lacking({AFTER_PICTURE})
        else:
            raw = raw.lacking_pictures({"a second clip" if part.kind == "clip" else trailer.DEPTH})
    has_more = len(unknown) - unknown.count(0) > (_PADDING if raw.lossy else 0)
    return raw.lacking({AFTER_PICTURE} if has_more else set())


def _with_picture(raw: Raw, data: bytes, head: list[Segment], mpf_class: int) -> Raw:
    """Take a JPEG that follows the first as its gain map, or name it. A preview is not missed."""
    other = list(segments.head_segments(data))
    ours, theirs = (
        frame.body[1:6] if (frame := segments.frame_of(x)) else b"" for x in (head, other)
    )
    if not raw.metadata.gain_map and gain_map.is_gain_map(other):
        return raw.having(gain_map=gain_map.bare(data))
    if mpf_class != _MPF_PREVIEW:
        if ours[:4] == theirs[:4] or mpf_class == _MPF_OTHER_VIEW:
            return raw.lacking_pictures({trailer.PARTNER})
        is_only_grey = theirs[4:] == b"\1" != ours[4:]
        if is_only_grey or raw.has_other_pictures or any(part.holds(XMP) for part in other):
            return raw.lacking_pictures({trailer.DEPTH})
    return raw if raw.lossy else raw.lacking({"a preview"})


def _mpf_classes(head: list[Segment]) -> Iterator[int]:
    """What the MPF index says that each picture after the first is."""
    for segment in head:
        with suppress(ValueError, KeyError):
            if segment.holds(MPF):
                reader = ifd.Reader.for_tiff(segment.body[len(MPF) :])
                entries = reader.first()[0][_MPF_ENTRIES].value
                for at in range(16, len(entries), 16):
                    yield reader.integer(entries[at : at + 4]) >> 16 & 0xFF
