"""A JPEG's first picture, and what follows it."""

import io
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcacompress.formats.jpeg import gain_map, segments
from pcacompress.formats.jpeg.segments import APP1, END, EXTENDED_XMP, SCAN, XMP, Segment
from pcacompress.formats.metadata import xmp
from pcacompress.formats.metadata.clip import find_clip
from pcacompress.formats.pillow import describe, from_pillow, select, widened
from pcacompress.formats.raw import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.settings.options import ReadSettings

_FRAMES = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB}
_PROGRESSIVE, _LOSSLESS = {0xC2, 0xCA}, {0xC3, 0xCB}
_ARITHMETIC = {0xC9, 0xCA, 0xCB}
_BETWEEN_SCANS = {0xC4, 0xCC, 0xDB, 0xDD, SCAN}
_MAKERS = {*range(0xE3, 0xED), 0xEF}
_PADDING = 64  # bytes around the parts of a trailer that can hold nothing worth a word
_FILLERS = bytes(range(37, 237, 3)) * 4, b"\xaa" * 256, b"\xfd" * 256


def read_jpeg(file: SourceFile, settings: ReadSettings) -> Raw:
    """Every pixel must be there, but not the marker that ends them."""
    data = file.content()
    head = list(segments.head_segments(data))
    frame = _frame(head)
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
    raw = replace(raw, lossy=frame.marker not in _LOSSLESS)
    return _with_trailer(_with_extension(raw, head), data, head, end)


def _frame(head: list[Segment]) -> Segment | None:
    return next((segment for segment in head if segment.marker in _FRAMES), None)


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
    """By what is there: editors leave the offsets in MPF and XMP wrong. Previews go unmentioned."""
    clip, stop = find_clip(data, end, raw.metadata.xmp)
    lost = {"a maker's own segments" for segment in head if segment.marker in _MAKERS}
    found, unknown = None, len(data.rstrip(b"\0")) - end - len(clip.data if clip else b"")
    while (start := data.find(segments.START + b"\xff", end, stop)) > 0:
        other = list(segments.head_segments(data, start))
        frame = _frame(other)
        if not frame or (end := data.find(END, other[-1].end, stop) + len(END)) < start:
            break
        unknown -= end - start
        if not found and gain_map.is_gain_map(other):
            found = gain_map.bare(data[start:end])
        elif any(marker == APP1 and body.startswith(XMP) for marker, body, _ in other):
            lost.add("a depth map or a matte")
        elif any(one.marker in _FRAMES and one.body[1:5] == frame.body[1:5] for one in head):
            lost.add("a second picture of the same size")
    if unknown > _PADDING:
        lost.add("data after the picture")
    return raw.having(gain_map=found, clip=clip).lacking(lost)
