"""Reading, writing and restoring PBM, PGM, PPM and PFM files.

A file is one or more pictures, each a header followed by its samples. Its skeleton is the headers,
end to end, and then whatever followed the last picture. Pillow is not used, because it changes
every maxval (the value of white) to 255 or 65535.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import damaged
from pcacompress.formats.arrays import check_header
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy
from pcacompress.formats.metadata.private_text import decoded as decoded_text
from pcacompress.formats.reader_results import Array, Dataset, Raw, Rest
from pcacompress.formats.restore import Decoder
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.source import SourceFile
from pcacompress.picture import Picture
from pcacompress.picture.carried import ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import MetadataPolicy, ReadSettings

_COMMENT = re.compile(rb"#[^\r\n]*+")
# The magic number, the width, the height and, except in a bitmap, the maxval or PFM's scale.
_HEADER = re.compile(
    rb"""\s*+ P(?: (?P<bitmap>[14]) | (?P<floats>[fF]) | [2356] )
    %(gap)s (?P<width>\d++) %(gap)s (?P<height>\d++)
    (?(bitmap) | %(gap)s (?P<last> (?(floats) [-+.\deE]++ | \d++) ))
    (?:\#[^\r\n]*+)? \s"""
    % {b"gap": rb"(?:\s|\#[^\r\n]*+)++"},
    re.VERBOSE,
)
_PLAIN_SAMPLES = re.compile(rb"(?:[\d\s]++|#[^\r\n]*+)*+")
_LONGEST_LINE = 70  # in a plain file, by the standard
_COMMENTS, _TRAILER = "comments", "the data after its last picture"


@dataclass(frozen=True)
class _Header:
    text: bytes
    """The header as the file has it, with its comments."""
    kind: str
    """The letter or the digit after the P."""
    shape: tuple[int, ...]
    maxval: int
    scale: float
    """A PFM's scale, which is negative if the floats are little-endian. 1 for the other kinds."""

    @property
    def is_plain(self) -> bool:
        """Whether the samples are written as text."""
        return self.kind in "123"

    @property
    def is_bitmap(self) -> bool:
        return self.kind in "14"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the samples, in the file's byte order."""
        if self.kind in "fF":
            return np.dtype("<f4" if self.scale < 0 else ">f4")
        return np.dtype("u1" if self.maxval < 256 else ">u2")


@dataclass(frozen=True)
class _Frame:
    header: _Header
    samples: memoryview

    @property
    def header_with_comments(self) -> bytes:
        """The header, with any comments that a plain file has among its samples moved into it."""
        among = _COMMENT.findall(self.samples) if self.header.is_plain else []
        before, magic, after = self.header.text.partition(b"P" + self.header.kind.encode())
        return b"".join([before, magic, *(b"\n%s\n" % comment for comment in among), after])


def _header_at(data: bytes, start: int) -> _Header | None:
    if not (match := _HEADER.match(data, start)):
        return None
    kind = match[0].lstrip()[1:2].decode()
    size = int(match["height"]), int(match["width"])
    shape = (*size, 3) if kind in "36F" else size
    if match["floats"]:
        return _Header(match[0], kind, shape, 0, float(match["last"]))
    maxval = 1 if match["bitmap"] else int(match["last"])
    if not 0 < maxval < 1 << 16:
        raise ValueError(f"its maxval is {maxval}")
    return _Header(match[0], kind, shape, maxval, 1)


def read_pnm(file: SourceFile, settings: ReadSettings) -> Dataset:
    data = file.content()
    frames = list[_Frame]()
    at = 0
    while header := _header_at(data, at):
        start = at + len(header.text)
        at = _end_of_samples(data, start, header)
        frames.append(_Frame(header, memoryview(data)[start:at]))
    if not frames:
        raise ValueError("its header cannot be read")
    arrays = [
        Array(ArrayInfo(str(index), frame.header.shape), partial(_read_frame, frame, data[at:]))
        for index, frame in enumerate(frames)
    ]
    return Dataset(arrays, partial(_rest, frames, data[at:]))


def _end_of_samples(data: bytes, start: int, header: _Header) -> int:
    if header.is_plain:
        return next(_PLAIN_SAMPLES.finditer(data, start)).end()
    row_bytes = math.prod(header.shape[1:]) * header.dtype.itemsize
    if header.is_bitmap:  # eight pixels to a byte
        row_bytes = (row_bytes + 7) // 8
    end = start + header.shape[0] * row_bytes
    if end > len(data):
        raise EOFError("it has fewer samples than its header says")
    return end


def _read_frame(frame: _Frame, trailer: bytes, settings: ReadSettings) -> Raw:
    header = frame.header
    check_header(header.shape, None, settings)
    is_full_range = header.is_bitmap or header.maxval in (255, 65535)
    raw = Raw(_pixels(frame), indexed=header.is_bitmap, measured=not is_full_range)
    if header.maxval and not is_full_range:
        raw = raw.with_left_out(
            {f"the maxval of {header.maxval} (without which the picture looks dark)"}
        )
    if b"#" in frame.header_with_comments:
        raw = raw.with_left_out({_COMMENTS})
    if abs(header.scale) != 1:
        raw = raw.with_left_out({f"the scale of {abs(header.scale):g}"})
    return raw.with_left_out({_TRAILER}) if trailer.strip() else raw


def _pixels(frame: _Frame) -> Pixels:
    """(H, W) or (H, W, 3), with the file's own values. A bitmap has 0 (black) and 255."""
    header = frame.header
    values = _samples(frame)
    if header.is_bitmap:
        return np.where(values, np.uint8(0), np.uint8(255))
    if header.maxval and values.max() > header.maxval:
        raise ValueError(f"it has a sample of {values.max()}, over its maxval of {header.maxval}")
    upright = values[::-1] if header.dtype.kind == "f" else values  # a PFM starts at the bottom
    return upright.astype(header.dtype.newbyteorder("="), order="C")


def _samples(frame: _Frame) -> Pixels:
    """The samples as the file stores them, in the header's shape."""
    header = frame.header
    if header.is_plain:
        text = _COMMENT.sub(b"", frame.samples).strip()
        if header.is_bitmap:  # its digits need no space between them
            values: Pixels = np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
        else:
            values = np.fromstring(text, np.int64, sep=" ")
        if values.size != math.prod(header.shape):
            raise ValueError(f"it has {values.size:,} samples, not {math.prod(header.shape):,}")
        return values.reshape(header.shape)
    rows = np.frombuffer(frame.samples, header.dtype).reshape(header.shape[0], -1)
    if header.is_bitmap:
        return np.unpackbits(rows, axis=1, count=header.shape[1])
    return rows.reshape(header.shape)


def _rest(frames: Sequence[_Frame], trailer: bytes, _: KeyFilter, policy: MetadataPolicy) -> Rest:
    """The file's skeleton, without the comments and trailing data that the policy removes."""
    original_headers = b"".join(frame.header_with_comments for frame in frames)
    first = frames[0].header
    if original_headers + trailer == _usual_header(first.shape, first.dtype):
        return Rest(None)  # `write_pnm` makes the same file
    headers = _COMMENT.sub(partial(_kept_comment, policy), original_headers)
    removed = [] if headers == original_headers else [f"{_COMMENTS} that may be private"]
    if policy != "all" and trailer.strip():
        removed = [*removed, _TRAILER]
        trailer = b""
    notes = (
        (f"left out: {', '.join(removed)} (--metadata all keeps everything)",) if removed else ()
    )
    return Rest(Skeleton(headers + trailer), notes=notes)


def _kept_comment(policy: MetadataPolicy, comment: re.Match[bytes]) -> bytes:
    """The comment, or nothing if the policy would not keep it as a photo's caption."""
    caption = Metadata(text={"Description": decoded_text(comment[0][1:])})
    return comment[0] if apply_policy(caption, policy)[0].text else b""


def _usual_header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    magic = "P5" if len(shape) == 2 else "P6"
    return f"{magic}\n{shape[1]} {shape[0]}\n{256**dtype.itemsize - 1}\n".encode()


def write_pnm(picture: Picture) -> bytes:
    pixels = picture.to_array()
    samples = pixels.astype(pixels.dtype.newbyteorder(">"), copy=False)
    return _usual_header(pixels.shape, pixels.dtype) + samples.tobytes()


def restore_pnm(skeleton: Skeleton, decoded: Decoder, stream: BinaryIO) -> None:
    """Write each header of the skeleton, followed by the samples of its picture."""
    at = 0
    for index, header in enumerate(_headers(skeleton.data)):
        pixels = decoded(str(index)).to_array()
        if (pixels.shape, pixels.dtype) != (header.shape, header.dtype.newbyteorder("=")):
            raise damaged("a picture does not fit its PNM header")
        stream.writelines([header.text, _sample_bytes(pixels, header)])
        at += len(header.text)
    if not at:
        raise damaged("its PNM header cannot be read")
    stream.write(skeleton.data[at:])


def _headers(data: bytes) -> Iterator[_Header]:
    at = 0
    while header := _header_at(data, at):
        yield header
        at += len(header.text)


def _sample_bytes(pixels: Pixels, header: _Header) -> bytes:
    if header.dtype.kind == "f":
        return pixels[::-1].astype(header.dtype).tobytes()
    # Lossy coding can overshoot the maxval.
    values = (pixels < 128).view(np.uint8) if header.is_bitmap else pixels.clip(0, header.maxval)
    if header.is_plain:
        return _as_text(values, header.maxval)
    if header.is_bitmap:
        values = np.packbits(values, axis=1)
    return values.astype(header.dtype).tobytes()


def _as_text(values: Pixels, maxval: int) -> bytes:
    """The samples of a plain file, in columns of equal width. Each row starts a new line."""
    digits = len(str(maxval))
    words = np.array([b"%*d " % (digits, value) for value in range(maxval + 1)])
    text = words[values.reshape(len(values), -1, 1)].view(np.uint8)
    per_line = _LONGEST_LINE // (digits + 1)
    text[:, per_line - 1 :: per_line, -1] = text[:, -1, -1] = ord("\n")
    return text.tobytes()
