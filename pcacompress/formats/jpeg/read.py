"""Reading a JPEG: its first picture, its metadata, and the gain map or clip that may follow it."""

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
from pcacompress.formats.metadata.filter import AFTER_PICTURE, NO_END_MARKER
from pcacompress.formats.pillow import from_pillow, select_frame, widened, with_image_metadata
from pcacompress.formats.reader_results import Raw
from pcacompress.formats.source import SourceFile
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import ReadSettings

# The markers that start a frame, for each way of coding.
_PROGRESSIVE, _LOSSLESS = {0xC2, 0xCA}, {0xC3, 0xCB}
_ARITHMETIC = {0xC9, 0xCA, 0xCB}
_BETWEEN_SCANS = {*segments.TABLES, SCAN}
# MPF is the index of a file's pictures. These are the tag of its list, and two classes of picture.
_MPF_ENTRIES, _MPF_PREVIEW, _MPF_OTHER_VIEW = 0xB002, 1, 2
# In a lossy file, this many unknown bytes after the picture count as padding, and get no note.
_PADDING = 64
# Arbitrary bytes to append to the coded data, to find out whether the decoder wanted more.
_FILLERS = bytes(range(37, 237, 3)) * 4, b"\xaa" * 256, b"\xfd" * 256


def read_jpeg(file: SourceFile, settings: ReadSettings) -> Raw:
    """Read a JPEG. It may lack its end marker, but it is refused if any pixel is missing."""
    data = file.content()
    head = list(segments.head_segments(data))
    frame = segments.frame_of(head)
    if not frame or head[-1].marker != SCAN:
        raise EOFError("it has no pixels")
    raw = None
    end = data.find(END, head[-1].end)
    if end > 0:
        with suppress(OSError):  # the marker may be a chance pair of bytes in a trailer
            raw = _pixels(data, frame, settings)
    if raw is None or _ends_in_middle_grey(raw.pixels):
        raw, end = _checked_pixels(data, head, frame, settings)
    raw = replace(raw, lossy=frame.marker not in _LOSSLESS)
    raw = raw.with_metadata(coding=coding_of(head, frame))
    parts, end = segments.whole_picture(data) or (head, end)
    raw = raw.with_metadata(jpeg_segments=segments.makers_own(parts) or None)
    raw = _with_extended_xmp(raw, head)
    if any(part.marker >= segments.APP0 and not part.is_makers_own for part in parts[len(head) :]):
        raw = raw.with_left_out({"metadata between its scans"})
    if xmp.OTHER_PICTURE.search(raw.metadata.xmp or b""):
        raw = replace(raw, has_other_pictures=True)
    return _with_trailer(raw, data, head, end)


def _ends_in_middle_grey(pixels: Pixels) -> bool:
    """libjpeg fills missing blocks with middle grey, so only such a picture may be cut short."""
    return bool(np.all(np.abs(pixels[-1, -1] / np.iinfo(pixels.dtype).max - 0.5) < 0.003))


def _pixels(data: bytes, frame: Segment, settings: ReadSettings) -> Raw:
    from PIL.JpegImagePlugin import JpegImageFile

    bits = frame.body[0]
    position = frame.end - len(frame.body)
    if bits == 8:
        return from_pillow(select_frame(JpegImageFile(io.BytesIO(data)), settings))
    import imagecodecs

    # Pillow reads the metadata only if the header says 8 bits.
    as_8_bit = io.BytesIO(data[:position] + b"\x08" + data[position + 1 :])
    image = select_frame(JpegImageFile(as_8_bit), settings)
    return widened(with_image_metadata(image, imagecodecs.jpeg8_decode(data)), 2**bits - 1)


def _checked_pixels(
    data: bytes, head: list[Segment], frame: Segment, settings: ReadSettings
) -> tuple[Raw, int]:
    """Decode a file that may be cut short, and return its pixels and the offset where they end.

    No pixel is missing if the scans cover every coefficient, and if more data after them does not
    change the picture.
    """
    segment = head[-1]
    missing = 64 * frame.body[5]  # 64 coefficients for each channel
    while True:
        if segment.marker == SCAN:
            first, last, precision = (
                segment.body[-3:] if frame.marker in _PROGRESSIVE else (0, 63, 0)
            )
            if precision & 15 == 0:  # the scan brings its coefficients to full precision
                channels_in_scan = segment.body[0]
                missing -= channels_in_scan * (last - first + 1)
        match = segments.MARKER.search(data, segment.end)
        end = match.start() if match else len(data.rstrip(b"\0"))
        if missing <= 0 or not match or data[end + 1] not in _BETWEEN_SCANS:
            break
        segment = segments.segment_at(data, end)
    has_end_marker = data.startswith(END, end)
    coded = data[:end].rstrip(b"\xff")
    # An arithmetic coder leaves out its last zeros, so there more data does change the pixels.
    fillers = () if has_end_marker and frame.marker in _ARITHMETIC else _FILLERS
    raw = _pixels(coded + END, frame, settings)
    with_filler = (_pixels(coded + filler + END, frame, settings).pixels for filler in fillers)
    lacks_scans = missing > 0 and not has_end_marker
    if lacks_scans or not all(np.array_equal(raw.pixels, pixels) for pixels in with_filler):
        raise EOFError("some of its pixels are missing")
    return (raw if has_end_marker else raw.with_notes(NO_END_MARKER)), end


def _with_extended_xmp(raw: Raw, head: list[Segment]) -> Raw:
    """Join on the XMP that did not fit into one segment.

    Each piece starts with 40 bytes that hold a hash, the total length and the piece's offset. So
    sorting the pieces puts them in order.
    """
    pieces = sorted(
        body[len(EXTENDED_XMP) :] for _, body, _ in head if body.startswith(EXTENDED_XMP)
    )
    if not pieces:
        return raw
    try:
        return raw.with_metadata(
            xmp=xmp.joined(raw.metadata.xmp, b"".join(part[40:] for part in pieces))
        )
    except ValueError:
        return raw.with_notes("its extended XMP is damaged and was left out")


def _with_trailer(raw: Raw, data: bytes, head: list[Segment], end: int) -> Raw:
    """Take the gain map and the clip from after the picture, and record the rest as left out.

    The parts are found by their content, because editors leave the offsets in MPF and XMP wrong.
    """
    classes = _mpf_classes(head)
    unknown = bytearray(data[end:])
    for part in trailer.parts(data, end):
        content = data[part.start : part.end]
        unknown[part.start - end : part.end - end] = bytes(len(content))
        if part.kind == "clip" and not raw.metadata.clip:
            raw = raw.with_metadata(clip=as_clip(content, raw.metadata.xmp))
        elif part.kind == "JPEG":
            raw = _with_second_picture(raw, content, head, next(classes, 0))
        elif part.kind == "label":
            raw = raw.with_left_out({AFTER_PICTURE})
        else:
            raw = raw.with_left_out_pictures(
                {"a second clip" if part.kind == "clip" else trailer.DEPTH}
            )
    has_more = len(unknown) - unknown.count(0) > (_PADDING if raw.lossy else 0)
    return raw.with_left_out({AFTER_PICTURE} if has_more else set())


def _with_second_picture(raw: Raw, data: bytes, head: list[Segment], mpf_class: int) -> Raw:
    """Take a JPEG that follows the first as its gain map, or else record what is left out."""
    other = list(segments.head_segments(data))
    if not raw.metadata.gain_map and gain_map.is_gain_map(other):
        return raw.with_metadata(gain_map=gain_map.without_other_metadata(data))
    if mpf_class != _MPF_PREVIEW:
        size, is_grey = _size_and_grey(head)
        other_size, other_is_grey = _size_and_grey(other)
        if size == other_size or mpf_class == _MPF_OTHER_VIEW:
            return raw.with_left_out_pictures({trailer.PARTNER})
        has_xmp = any(part.holds(XMP) for part in other)
        if (other_is_grey and not is_grey) or raw.has_other_pictures or has_xmp:
            return raw.with_left_out_pictures({trailer.DEPTH})
    # A lost preview is mentioned only for a lossless JPEG, whose archive is meant to be exact.
    return raw if raw.lossy else raw.with_left_out({"a preview"})


def _size_and_grey(head: list[Segment]) -> tuple[bytes, bool]:
    """The bytes that give a picture's height and width, and whether it has one channel."""
    frame = segments.frame_of(head)
    return (frame.body[1:5], frame.body[5:6] == b"\1") if frame else (b"", False)


def _mpf_classes(head: list[Segment]) -> Iterator[int]:
    """The class that the MPF index gives each picture after the first. An entry has 16 bytes."""
    for segment in head:
        with suppress(ValueError, KeyError):
            if segment.holds(MPF):
                reader = ifd.Reader.for_tiff(segment.body[len(MPF) :])
                entries = reader.first()[0][_MPF_ENTRIES].value
                for at in range(16, len(entries), 16):
                    yield (reader.integer(entries[at : at + 4]) >> 16) & 0xFF
