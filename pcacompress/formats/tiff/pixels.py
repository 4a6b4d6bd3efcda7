"""The samples of a TIFF's pages."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from tifffile import TiffFrame, TiffPage

from pcacompress.formats.blocks import BLOCK_SAMPLES, empty_array, mapped_array
from pcacompress.formats.tiff import segments
from pcacompress.formats.tiff.coding import Coding, Place, in_batches, split_pages
from pcacompress.formats.tiff.series import Series, key_of
from pcacompress.formats.tiff.tags import fill_value
from pcacompress.samples.layout import Pixels

_ALL = slice(None)


class _Segment(NamedTuple):
    """One that has been read, but not decoded. An absent one has no data."""

    number: int  # of its page
    page: TiffFrame
    coding: Coding
    position: int
    data: bytes


def check_length(page: TiffFrame) -> None:
    """Refuse a page that the file is too short for, before anything is allocated for it."""
    key = key_of(page)
    if key.is_contiguous:
        end = page.dataoffsets[0] + key.nbytes
    elif len(page.dataoffsets) < math.prod(key.chunked):
        raise EOFError("some of its strips or tiles are missing")
    else:
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if end > page.parent.filehandle.size:
        raise EOFError("its pixels run past its end")


def read_series(stream: BinaryIO, series: Series) -> Pixels:
    """The whole array, as stored. A large one may be a read-only view of the file."""
    coding, cube = Coding.of(series.first), series.cube
    if (mapped := _mapped(stream, series)) is not None:
        return mapped
    pixels = empty_array(cube.shape, cube.axes, coding.type)
    if not (page_at := split_pages(pixels, coding.shape)):
        pixels = empty_array(cube.shape, None, coding.type)
        page_at = pixels.reshape(-1, *coding.shape).__getitem__
    for number, place, values in _decoded(map(series.page, range(series.count))):
        page_at(number)[place] = values
    return pixels


def _mapped(stream: BinaryIO, series: Series) -> Pixels | None:
    key, start = series.first, series.pages[0].dataoffsets[0]
    if key.dtype is None or not all(_is_one_run(page) for page in series.pages):
        return None
    if any(page.dataoffsets[0] != start + n * key.nbytes for n, page in enumerate(series.pages)):
        return None
    stored = key.dtype.newbyteorder(key.parent.byteorder)
    return mapped_array(stream, start, series.cube.shape, stored)


def _is_one_run(page: TiffFrame) -> bool:
    """Whether its samples lie one after the other, as they would in memory."""
    key, offsets, lengths = key_of(page), page.dataoffsets, page.databytecounts
    if not key.is_final or not offsets[0] or key.is_tiled or key.bitspersample % 8:
        return False
    follow = all(offsets[n] + lengths[n] == offsets[n + 1] for n in range(len(offsets) - 1))
    is_complex_integer = key.sampleformat == 5
    return follow and not is_complex_integer and (not lengths[0] or sum(lengths) >= key.nbytes)


def read_plane(
    page: TiffFrame, depth: int, sample: int | None, rows: slice = _ALL, columns: slice = _ALL
) -> Pixels:
    """One slice of a page as (H, W, C), with one sample or all. It decodes no other segment."""
    coding = Coding.of(key_of(page))
    planes, _, height, width, together = coding.shape
    spans = range(depth, depth + 1), range(height)[rows], range(width)[columns]
    channels = planes * together if sample is None else 1
    pixels = empty_array((len(spans[1]), len(spans[2]), channels), None, coding.type)

    def is_wanted(place: Place) -> bool:
        pairs = zip(place[1:], spans, strict=True)
        in_plane = sample is None or place[0] == sample // together
        return in_plane and all(
            own.start < span.stop and span.start < own.stop for own, span in pairs
        )

    def shared(origins: Sequence[slice | range], others: Sequence[slice | range]) -> list[slice]:
        """Where two boxes meet, counted from the corner of the first."""
        pairs = zip(origins, others, strict=True)
        return [
            slice(max(0, other.start - own.start), other.stop - own.start) for own, other in pairs
        ]

    for _, place, values in _decoded([page], is_wanted):
        part, target = values[*shared(place[1:], spans)][0], pixels[*shared(spans[1:], place[2:])]
        if sample is None:
            target[..., place[0] * together : (place[0] + 1) * together] = part
        else:
            target[..., 0] = part[..., sample % together]
    return pixels


def _decoded(
    pages: Iterable[TiffFrame], is_wanted: Callable[[Place], bool] = lambda _: True
) -> Iterator[tuple[int, Place, Pixels]]:
    """Each segment's page, its place there, and its (depth, height, width, samples)."""
    coding_of, fill_of = cache(_coding_of), cache(_fill_of)

    def read() -> Iterator[tuple[_Segment, int]]:
        for number, page in enumerate(pages):
            file, key = page.parent.filehandle, key_of(page)
            coding, ranges = _ranges(page, coding_of(key))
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
            return number, coding.place(index), np.broadcast_to(fill_of(key_of(page)), shape)
        values = segments.decode(data, index, page, key_of(page), coding)[:depth, :height, :width]
        if values.shape != shape:
            raise EOFError(f"strip or tile {index} lacks some of its pixels")
        return number, coding.place(index), values

    return in_batches(decode, read())


def _coding_of(key: TiffPage) -> Coding:
    coding = Coding.of(key)
    if not segments.is_decoded_here(coding, key.parent.byteorder):
        key.init_decode()  # it may read from the file, so not in a thread
    return coding


def _fill_of(key: TiffPage) -> np.ndarray[Any, Any]:
    return fill_value(key, Coding.of(key).type)


def _ranges(page: TiffFrame, coding: Coding) -> tuple[Coding, Iterable[tuple[int, int]]]:
    """Its segments' offsets and lengths. Bare samples are cut into strips of a handy size."""
    if not _is_one_run(page):
        return coding, zip(page.dataoffsets, page.databytecounts, strict=True)
    _, _, height, width, together = coding.shape
    rows = min(height, max(1, BLOCK_SAMPLES // (width * together)))
    if coding.segment != (1, rows, width):
        coding = replace(coding, segment=(1, rows, width))
    lengths = [coding.size(coding.inner_shape(index)) for index in range(coding.count)]
    offsets = itertools.accumulate(lengths, initial=page.dataoffsets[0])
    return coding, zip(offsets, lengths, strict=False)
