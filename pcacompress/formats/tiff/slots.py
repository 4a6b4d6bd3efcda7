"""Check a TIFF skeleton's restore instructions, and work out where each segment belongs.

docs/skeleton-format.md describes the instructions. They come from an archive, so nothing in them is
trusted.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pcacompress.formats.skeleton import Gap
from pcacompress.formats.tiff import segments
from pcacompress.formats.tiff.coding import Coding
from pcacompress.formats.tiff.overviews import AVERAGE, NEAREST
from pcacompress.formats.tiff.structure import Directory, Structure
from pcacompress.samples.layout import DTYPES

_MOST_BARE_PAGES = 1 << 20  # a bare page has pixels, but no directory of its own
_LARGEST_PADDED = 1 << 22  # pixels that a page's tiles may always cover, however small it is
_TYPES = {*(dtype.name for dtype in DTYPES), "complex64", "complex128"}


@dataclass(frozen=True, eq=False)
class Page:
    """A page whose segments were cut out."""

    array: int
    """The index of the array that it belongs to."""
    number: int
    """Its index among that array's pages. For an overview, the index of the full page."""
    coding: Coding
    directory: Directory | None
    """None for a bare page: ImageJ may write a directory for only the first page of a stack."""
    resampling: str | None = None
    """For an overview, how to make it from the full page. Otherwise None."""


class Slot(NamedTuple):
    """The byte range that one segment had in the source file."""

    offset: int
    length: int
    page: Page
    position: int
    """The segment's index in its page."""


def listed_pages(structure: Structure, instructions: Mapping[str, Any]) -> Iterator[Page]:
    """The pages that the instructions list.

    Bad JSON may raise ValueError, LookupError, TypeError or AttributeError.
    """
    codings = [_checked_coding(fields, structure) for fields in instructions["codings"]]
    unclaimed = dict(enumerate(structure.directories))
    for array, entry in enumerate(instructions["arrays"]):
        number = 0
        for first, count, coding in entry["pages"]:
            for index in range(first, first + count):
                yield Page(array, number, codings[coding], unclaimed.pop(index))
                number += 1
        bare = entry.get("bare", 0)
        if not number or not 0 <= bare <= _MOST_BARE_PAGES or (bare and number > 1):
            raise ValueError("an array has an impossible number of pages")
        for later in range(1, 1 + bare):
            yield Page(array, later, codings[entry["pages"][0][2]], None)
        for index, coding, page, resampling in entry.get("overviews", ()):
            if resampling not in (NEAREST, AVERAGE) or type(page) is not int:
                raise ValueError("an overview is of an unknown kind")
            yield Page(array, page, codings[coding], unclaimed.pop(index), resampling)


def _checked_coding(fields: Mapping[str, Any], structure: Structure) -> Coding:
    coding = Coding.from_json(fields)
    sizes = (*coding.shape, *coding.segment, coding.bits)
    are_positive = all(type(size) is int and size > 0 for size in sizes)
    if (len(coding.shape), len(coding.segment)) != (5, 3) or not are_positive:
        raise ValueError("a page has an impossible size")
    if coding.dtype not in _TYPES or not segments.can_encode(coding, structure.order):
        raise ValueError("a page has a coding that cannot be written")
    if not coding.tiled and coding.segment[::2] != (1, coding.shape[3]):
        raise ValueError("a page's strips are not of whole rows")
    covered = math.prod(coding.grid[1:]) * math.prod(coding.segment)
    if covered > max(_LARGEST_PADDED, 16 * math.prod(coding.shape[1:4])):
        raise ValueError("a page's tiles are far larger than the page")
    return coding


def slots_of(structure: Structure, instructions: Mapping[str, Any]) -> list[Slot]:
    """Every segment's slot, in the file's order. Segments that share their bytes get one slot."""
    slots: dict[int, Slot] = {}
    ranges: list[Gap] = []
    for page in listed_pages(structure, instructions):
        if page.directory:
            ranges = segment_ranges(structure, page.directory, page.coding)
        elif not page.coding.is_compressed and len(ranges) * page.number <= 4 * _MOST_BARE_PAGES:
            size = sum(length for _, length in ranges)
            ranges = [(offset + size, length) for offset, length in ranges]
        else:
            raise ValueError("a stack with one directory is compressed, or too long")
        for position, (offset, length) in enumerate(ranges):
            slot = Slot(offset, length, page, position)
            if length and slots.setdefault(offset, slot).length != length:
                raise ValueError("two of its segments overlap")
    ordered = [slots[offset] for offset in sorted(slots)]
    if _gaps_of(ordered) != list(structure.gaps):
        raise ValueError("its segments are not where the gaps are")
    return ordered


def segment_ranges(structure: Structure, directory: Directory, coding: Coding) -> list[Gap]:
    """The (offset, length) of each of a page's segments. An omitted segment has length 0."""
    offsets, lengths = map(structure.numbers, directory.segment_tags()[0])
    if not len(offsets) == len(lengths) == coding.count:
        raise ValueError("a page has the wrong number of segments")
    ranges = []
    for index, (offset, length) in enumerate(zip(offsets, lengths, strict=True)):
        if offset and length:
            size = coding.size(coding.stored_shape(index))
            if coding.is_compressed and length > worst_length(size):
                raise ValueError("a segment is longer than its samples could make it")
            ranges.append((offset, length if coding.is_compressed else size))
        else:
            ranges.append((offset, 0))
    return ranges


def worst_length(size: int) -> int:
    """An upper limit on the compressed length of `size` bytes. Fax codes grow the most."""
    return 6 * size + 4096


def _gaps_of(slots: list[Slot]) -> list[Gap]:
    """Join the slots that touch, which should give the skeleton's gaps."""
    gaps: list[Gap] = []
    end = -1
    for offset, length, *_ in slots:
        if offset < end:
            raise ValueError("two of its segments overlap")
        start = gaps.pop()[0] if offset == end else offset
        end = offset + length
        gaps.append((start, end - start))
    return gaps
