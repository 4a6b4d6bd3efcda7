"""Read the samples of a TIFF's pages: a whole array, or one plane of it."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from tifffile import SAMPLEFORMAT, TiffFrame, TiffPage

from pcacompress.formats.array_io import BLOCK_SAMPLES, empty_array, mapped_array
from pcacompress.formats.tiff import segments
from pcacompress.formats.tiff.coding import Coding, Place, in_batches, split_pages
from pcacompress.formats.tiff.series import Series, keyframe_of
from pcacompress.formats.tiff.tags import fill_value
from pcacompress.samples.layout import Pixels

_ALL = slice(None)


class _Segment(NamedTuple):
    """A segment that has been read but not decoded. `data` is empty if the file omits it."""

    page_number: int
    page: TiffFrame
    coding: Coding
    position: int  # among the page's segments
    data: bytes


def check_length(page: TiffFrame) -> None:
    """Refuse a page that the file is too short for, before anything is allocated for it."""
    keyframe = keyframe_of(page)
    if keyframe.is_contiguous:
        end = page.dataoffsets[0] + keyframe.nbytes
    elif len(page.dataoffsets) < math.prod(keyframe.chunked):
        raise EOFError("some of its strips or tiles are missing")
    else:
        ranges = zip(page.dataoffsets, page.databytecounts, strict=True)
        end = max(offset + length for offset, length in ranges)
    if end > page.parent.filehandle.size:
        raise EOFError("its pixels run past its end")


def read_series(stream: BinaryIO, series: Series) -> Pixels:
    """The whole array, as stored. A large one may be a read-only view of the file."""
    coding = Coding.of(series.first)
    cube = series.cube
    if (mapped := _mapped_series(stream, series)) is not None:
        return mapped
    pixels = empty_array(cube.shape, cube.axes, coding.type)
    if not (page_at := split_pages(pixels, coding.shape)):
        pixels = empty_array(cube.shape, None, coding.type)
        page_at = pixels.reshape(-1, *coding.shape).__getitem__
    for number, place, values in _decoded_segments(map(series.page, range(series.count))):
        page_at(number)[place] = values
    return pixels


def _mapped_series(stream: BinaryIO, series: Series) -> Pixels | None:
    """A view of the file, if the array is large and lies there uncompressed in one piece."""
    keyframe = series.first
    start = series.pages[0].dataoffsets[0]
    if keyframe.dtype is None or not all(_is_contiguous(page) for page in series.pages):
        return None
    if any(
        page.dataoffsets[0] != start + n * keyframe.nbytes for n, page in enumerate(series.pages)
    ):
        return None
    stored = keyframe.dtype.newbyteorder(keyframe.parent.byteorder)
    return mapped_array(stream, start, series.cube.shape, stored)


def _is_contiguous(page: TiffFrame) -> bool:
    """Whether the page's samples lie one after the other, as they would in memory."""
    keyframe = keyframe_of(page)
    offsets = page.dataoffsets
    lengths = page.databytecounts
    if not keyframe.is_final or not offsets[0] or keyframe.is_tiled or keyframe.bitspersample % 8:
        return False
    are_adjacent = all(offsets[n] + lengths[n] == offsets[n + 1] for n in range(len(offsets) - 1))
    is_complex_integer = keyframe.sampleformat == SAMPLEFORMAT.COMPLEXINT
    return (
        are_adjacent
        and not is_complex_integer
        and (not lengths[0] or sum(lengths) >= keyframe.nbytes)
    )


def read_plane(
    page: TiffFrame, depth: int, sample: int | None, rows: slice = _ALL, columns: slice = _ALL
) -> Pixels:
    """Read one depth slice of a page as (H, W, C), with one sample or (for None) all of them.

    Only the segments that overlap the given rows and columns are decoded.
    """
    coding = Coding.of(keyframe_of(page))
    planes, _, height, width, interleaved = coding.shape
    spans = range(depth, depth + 1), range(height)[rows], range(width)[columns]
    channels = planes * interleaved if sample is None else 1
    pixels = empty_array((len(spans[1]), len(spans[2]), channels), None, coding.type)

    def is_wanted(place: Place) -> bool:
        pairs = zip(place[1:], spans, strict=True)
        in_plane = sample is None or place[0] == sample // interleaved
        return in_plane and all(a.start < b.stop and b.start < a.stop for a, b in pairs)

    def overlap(box: Sequence[slice | range], other: Sequence[slice | range]) -> list[slice]:
        """Where two boxes meet, counted from the corner of the first."""
        pairs = zip(box, other, strict=True)
        return [slice(max(0, b.start - a.start), b.stop - a.start) for a, b in pairs]

    for _, place, values in _decoded_segments([page], is_wanted):
        part = values[*overlap(place[1:], spans)][0]
        target = pixels[*overlap(spans[1:], place[2:])]
        if sample is None:
            target[..., place[0] * interleaved : (place[0] + 1) * interleaved] = part
        else:
            target[..., 0] = part[..., sample % interleaved]
    return pixels


def _decoded_segments(
    pages: Iterable[TiffFrame], is_wanted: Callable[[Place], bool] = lambda _: True
) -> Iterator[tuple[int, Place, Pixels]]:
    """Yield each segment's page number, place, and values as (depth, height, width, samples)."""
    coding_of, fill_of = cache(_coding_of), cache(_fill_of)

    def read() -> Iterator[tuple[_Segment, int]]:
        for number, page in enumerate(pages):
            file = page.parent.filehandle
            keyframe = keyframe_of(page)
            coding, ranges = _segment_ranges(page, coding_of(keyframe))
            size = math.prod(coding.segment) * coding.shape[4] * coding.type.itemsize
            for index, (offset, length) in enumerate(itertools.islice(ranges, coding.count)):
                if is_wanted(coding.place(index)):
                    file.seek(offset)
                    data = file.read(length) if offset else b""
                    yield _Segment(number, page, coding, index, data), size

    def decode(segment: _Segment) -> tuple[int, Place, Pixels]:
        number, page, coding, index, data = segment
        depth, height, width, _ = shape = coding.inner_shape(index)
        if not data:
            return number, coding.place(index), np.broadcast_to(fill_of(keyframe_of(page)), shape)
        padded = segments.decode(data, index, page, keyframe_of(page), coding)
        values = padded[:depth, :height, :width]
        if values.shape != shape:
            raise EOFError(f"strip or tile {index} lacks some of its pixels")
        return number, coding.place(index), values

    return in_batches(decode, read())


def _coding_of(keyframe: TiffPage) -> Coding:
    coding = Coding.of(keyframe)
    if not segments.is_decoded_here(coding, keyframe.parent.byteorder):
        keyframe.init_decode()  # do it now, since it may read the file, which a thread must not
    return coding


def _fill_of(keyframe: TiffPage) -> np.ndarray[Any, Any]:
    return fill_value(keyframe, Coding.of(keyframe).type)


def _segment_ranges(page: TiffFrame, coding: Coding) -> tuple[Coding, Iterable[tuple[int, int]]]:
    """The coding to read the page with, and each segment's (offset, length).

    A contiguous, uncompressed page is treated as strips of a handy size, whatever its tags say.
    """
    if not _is_contiguous(page):
        return coding, zip(page.dataoffsets, page.databytecounts, strict=True)
    _, _, height, width, interleaved = coding.shape
    rows = min(height, max(1, BLOCK_SAMPLES // (width * interleaved)))
    if coding.segment != (1, rows, width):
        coding = replace(coding, segment=(1, rows, width))
    lengths = [coding.size(coding.inner_shape(index)) for index in range(coding.count)]
    offsets = itertools.accumulate(lengths, initial=page.dataoffsets[0])
    return coding, zip(offsets, lengths, strict=False)
