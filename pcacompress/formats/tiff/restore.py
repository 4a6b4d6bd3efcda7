"""Restore a TIFF from its skeleton: encode each segment of its arrays, and put it back."""

import math
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from PIL.ExifTags import Base

from pcacompress.errors import damaged
from pcacompress.formats.array_io import BLOCK_SAMPLES
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.tiff import segments
from pcacompress.formats.tiff.codes import GDAL_METADATA
from pcacompress.formats.tiff.coding import Coding, Place, in_batches, split_pages
from pcacompress.formats.tiff.layout import FixedLayout, MovingLayout, widen_tables
from pcacompress.formats.tiff.overviews import Overview, is_overview
from pcacompress.formats.tiff.slots import Slot, listed_pages, slots_of
from pcacompress.formats.tiff.structure import Structure
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import strips

# GDAL's statistics and resampling method, and OME's checksums. Lossy coding makes them wrong.
_STALE = re.compile(
    rb'<Item name="STATISTICS_[^>]*>[^<]*</Item>|<HashSHA1>[^<]*</HashSHA1>'
    rb'|<Item name="OVERVIEW_RESAMPLING"[^>]*>[^<]*</Item>'
)


def restore_tiff(skeleton: Skeleton, decoded: Callable[[str], Picture], stream: BinaryIO) -> None:
    try:
        structure = Structure(skeleton)
        slots = slots_of(structure, skeleton.instructions)
        codings = skeleton.instructions["codings"]
        arrays = [
            _ArrayInstructions.of(entry, codings) for entry in skeleton.instructions["arrays"]
        ]
        widen_tables(structure, listed_pages(structure, skeleton.instructions))
        is_fixed = skeleton.instructions.get("fixed")
        layout = (
            FixedLayout(structure, slots, stream) if is_fixed else MovingLayout(structure, stream)
        )
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        raise damaged("the skeleton of its TIFF file is not valid") from error
    encoder = _SegmentEncoder(arrays, decoded, structure.order)
    for slot, data in in_batches(lambda job: (job[0], job[1]()), encoder.jobs(slots)):
        layout.put(slot, data)
    if encoder.has_loss:
        _blank_stale_values(structure)
    layout.finish()


@dataclass(frozen=True)
class _ArrayInstructions:
    """What the restore instructions say about one array."""

    name: str
    coding: Coding
    """The coding of its first page."""
    count: int
    """The number of pages."""
    interleaved: bool
    """The array has the samples as its last axis, but the page stores them as separate planes."""
    white: int
    """If not 0, the file stores the first sample as `white` minus its value."""
    stretch: int
    """What the reader multiplied the samples by, to widen them to 8 bits."""

    @classmethod
    def of(cls, entry: Mapping[str, Any], codings: list[Any]) -> "_ArrayInstructions":
        runs = entry["pages"]  # each is [first directory, count, coding]
        coding = Coding.from_json(codings[runs[0][2]])
        count = sum(run[1] for run in runs) + entry.get("bare", 0)
        white, stretch = entry.get("white", 0), entry.get("stretch", 1)
        most = np.iinfo(coding.type).max if coding.type.kind == "u" else 0
        if not all(type(number) is int for number in (white, stretch)):
            raise TypeError("white and stretch are whole numbers")
        if not 0 <= white <= most or not 1 <= stretch <= max(1, most):
            raise ValueError("white or stretch is out of range")
        return cls(
            str(entry["name"]), coding, count, bool(entry.get("interleaved")), white, stretch
        )

    def pages(self, values: Pixels) -> Callable[[int], Pixels]:
        """Return a function that gives page n of the values, in the shape `coding.shape`."""
        shape = self.coding.shape
        if values.dtype != self.coding.type or values.size != self.count * math.prod(shape):
            raise damaged("an array does not fit its place in the source file")
        values = np.moveaxis(values, -1, 0) if self.interleaved else values
        return split_pages(values, shape) or values.reshape(-1, *shape).__getitem__

    def as_stored(self, part: Pixels, plane: int) -> Pixels:
        """Undo the inversion and the stretch that the reader applied, in one plane of a page."""
        if self.white and plane == 0:  # a later plane is alpha, which was not inverted
            part = part.copy()
            part[..., 0] = self.white - np.minimum(part[..., 0], self.white)
        if self.stretch > 1:
            part = np.rint(part / self.stretch).astype(part.dtype)
        return part


@dataclass
class _SegmentEncoder:
    """Encodes segments. Each array is decoded for its first segment, and freed after its last."""

    arrays: list[_ArrayInstructions]
    decoded: Callable[[str], Picture]
    order: segments.ByteOrder
    has_loss: bool = False

    def jobs(self, slots: list[Slot]) -> Iterator[tuple[tuple[Slot, Callable[[], bytes]], int]]:
        """Yield ((slot, function that encodes it), uncompressed size), as `in_batches` takes."""
        remaining = Counter(slot.page.array for slot in slots)
        in_memory: dict[int, tuple[Callable[[int], Pixels], float | None]] = {}
        for slot in slots:
            page = slot.page
            array = self.arrays[slot.page.array]
            if page.array not in in_memory:
                in_memory[page.array] = self._decode(array)
            page_at, nodata = in_memory[page.array]
            _check_page(slot, array)
            encode = partial(self._encode, slot, page_at(page.number), nodata)
            for piece, place in _pieces(slot):
                size = math.prod(page.coding.segment) * page.coding.shape[4] * page.coding.bits // 8
                yield (piece, partial(encode, place)), size if piece is slot else piece.length
            remaining[page.array] -= 1
            if not remaining[page.array]:
                del in_memory[page.array], page_at, encode

    def _decode(self, array: _ArrayInstructions) -> tuple[Callable[[int], Pixels], float | None]:
        """The function that gives the array's pages, and the array's no-data value."""
        picture = self.decoded(array.name)
        self.has_loss |= picture.loss is not None
        values = picture.values()
        return array.pages(values), picture.metadata.nodata_in(picture.layout.dtype)

    def _encode(self, slot: Slot, values: Pixels, nodata: float | None, place: Place) -> bytes:
        page = slot.page
        array = self.arrays[slot.page.array]
        if page.resampling:
            plane = values[place[0], 0]
            overview = Overview(lambda *spans: plane[spans], array.coding, page.coding, nodata)
            part = overview.window(place[2], place[3], page.resampling)[None]
        else:
            part = values[place]
        return segments.encode(array.as_stored(part, place[0]), page.coding, self.order)


def _check_page(slot: Slot, array: _ArrayInstructions) -> None:
    page = slot.page
    first = array.coding
    if page.resampling:
        fits = page.number in range(array.count) and is_overview(page.coding, first)
    else:
        fits = (page.coding.shape, page.coding.dtype) == (first.shape, first.dtype)
    if not fits:
        raise damaged("a page of its TIFF file does not fit its array")


def _pieces(slot: Slot) -> Iterator[tuple[Slot, Place]]:
    """Yield the slot with its place in the page.

    A long uncompressed strip is split into several slots, so that it is never in memory whole.
    """
    coding = slot.page.coding
    plane, depths, rows, columns = place = coding.place(slot.position)
    if coding.is_compressed or coding.tiled or slot.length <= BLOCK_SAMPLES:
        yield slot, place
        return
    row_bytes = slot.length // (rows.stop - rows.start)
    for run in strips(rows.stop - rows.start, row_bytes, BLOCK_SAMPLES):
        piece = slot._replace(
            offset=slot.offset + run.start * row_bytes, length=(run.stop - run.start) * row_bytes
        )
        yield piece, (plane, depths, slice(rows.start + run.start, rows.start + run.stop), columns)


def _blank_stale_values(structure: Structure) -> None:
    """Overwrite with spaces the metadata that lossy coding has made wrong."""
    done = set()
    for directory in structure.directories:
        for entry in directory.entries:
            is_text = entry.code in (GDAL_METADATA, Base.ImageDescription)
            if is_text and not structure.is_inline(entry) and entry not in done:
                done.add(entry)
                with suppress(ValueError):
                    text = _STALE.sub(lambda match: b" " * len(match[0]), structure.value(entry))
                    structure.write(entry.field, text)
