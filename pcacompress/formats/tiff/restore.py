"""Writing a TIFF again: its arrays' segments are encoded, and put back among its directories."""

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
from pcacompress.formats.blocks import BLOCK_SAMPLES
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.tiff import segments
from pcacompress.formats.tiff.codes import GDAL_METADATA
from pcacompress.formats.tiff.coding import Coding, Place, in_batches, split_pages
from pcacompress.formats.tiff.layout import FixedLayout, MovingLayout, widen_tables
from pcacompress.formats.tiff.overviews import Overview, is_overview
from pcacompress.formats.tiff.plan import Slot, planned_pages, slots_of
from pcacompress.formats.tiff.structure import Structure
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import strips

_STALE = re.compile(
    rb'<Item name="STATISTICS_[^>]*>[^<]*</Item>|<HashSHA1>[^<]*</HashSHA1>'
    rb'|<Item name="OVERVIEW_RESAMPLING"[^>]*>[^<]*</Item>'
)


def restore_tiff(skeleton: Skeleton, decoded: Callable[[str], Picture], stream: BinaryIO) -> None:
    try:
        structure = Structure(skeleton)
        slots = slots_of(structure, skeleton.plan)
        arrays = [_Array.of(own, skeleton.plan) for own in skeleton.plan["arrays"]]
        widen_tables(structure, planned_pages(structure, skeleton.plan))
        is_fixed = skeleton.plan.get("fixed")
        layout = (
            FixedLayout(structure, slots, stream) if is_fixed else MovingLayout(structure, stream)
        )
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        raise damaged("the outline of its TIFF file is impossible") from error
    sources = _Sources(arrays, decoded, structure.order)
    for slot, data in in_batches(lambda job: (job[0], job[1]()), sources.jobs(slots)):
        layout.put(slot, data)
    if sources.has_loss:
        _blank_stale_values(structure)
    layout.finish()


@dataclass(frozen=True)
class _Array:
    """What the plan says of one array."""

    name: str
    coding: Coding
    """Of its first page."""
    count: int
    interleaved: bool
    white: int
    stretch: int

    @classmethod
    def of(cls, own: Mapping[str, Any], plan: Mapping[str, Any]) -> "_Array":
        coding = Coding.from_json(plan["codings"][own["pages"][0][2]])
        count = sum(run[1] for run in own["pages"]) + own.get("bare", 0)
        white, stretch = own.get("white", 0), own.get("stretch", 1)
        most = np.iinfo(coding.type).max if coding.type.kind == "u" else 0
        if not all(type(number) is int for number in (white, stretch)):
            raise TypeError("white and stretch are whole numbers")
        if not 0 <= white <= most or not 1 <= stretch <= max(1, most):
            raise ValueError("white or stretch is out of range")
        return cls(str(own["name"]), coding, count, bool(own.get("interleaved")), white, stretch)

    def pages(self, values: Pixels) -> Callable[[int], Pixels]:
        """Gives each page in its coding's shape."""
        shape = self.coding.shape
        if values.dtype != self.coding.type or values.size != self.count * math.prod(shape):
            raise damaged("an array does not fit its place in the source file")
        values = np.moveaxis(values, -1, 0) if self.interleaved else values
        return split_pages(values, shape) or values.reshape(-1, *shape).__getitem__

    def as_stored(self, part: Pixels) -> Pixels:
        """Undo what the reader did to make a picture look right."""
        if self.white:
            part = part.copy()
            part[..., 0] = self.white - np.minimum(part[..., 0], self.white)
        if self.stretch > 1:
            part = np.rint(part / self.stretch).astype(part.dtype)
        return part


@dataclass
class _Sources:
    """Decodes each array when its first segment is due, and forgets it after its last."""

    arrays: list[_Array]
    decoded: Callable[[str], Picture]
    order: segments.ByteOrder
    has_loss: bool = False

    def jobs(self, slots: list[Slot]) -> Iterator[tuple[tuple[Slot, Callable[[], bytes]], int]]:
        """For each slot, what makes its bytes, and their number before compression."""
        left = Counter(slot.page.array for slot in slots)
        held: dict[int, tuple[Callable[[int], Pixels], float | None]] = {}
        for slot in slots:
            page, array = slot.page, self.arrays[slot.page.array]
            if page.array not in held:
                held[page.array] = self._decode(array)
            page_at, nodata = held[page.array]
            _check_page(slot, array)
            encode = partial(self._encode, slot, page_at(page.number), nodata)
            for piece, place in _pieces(slot):
                size = math.prod(page.coding.segment) * page.coding.shape[4] * page.coding.bits // 8
                yield (piece, partial(encode, place)), size if piece is slot else piece.length
            left[page.array] -= 1
            if not left[page.array]:
                del held[page.array], page_at, encode

    def _decode(self, array: _Array) -> tuple[Callable[[int], Pixels], float | None]:
        picture = self.decoded(array.name)
        self.has_loss |= picture.loss is not None
        values = picture.values()
        return array.pages(values), picture.metadata.nodata_in(picture.layout.dtype)

    def _encode(self, slot: Slot, values: Pixels, nodata: float | None, place: Place) -> bytes:
        page, array = slot.page, self.arrays[slot.page.array]
        if page.resampling:
            plane = values[place[0], 0]
            overview = Overview(lambda *spans: plane[spans], array.coding, page.coding, nodata)
            part = overview.window(place[2], place[3], page.resampling)[None]
        else:
            part = values[place]
        return segments.encode(array.as_stored(part), page.coding, self.order)


def _check_page(slot: Slot, array: _Array) -> None:
    page, first = slot.page, array.coding
    if page.resampling:
        fits = page.number in range(array.count) and is_overview(page.coding, first)
    else:
        fits = (page.coding.shape, page.coding.dtype) == (first.shape, first.dtype)
    if not fits:
        raise damaged("a page of its TIFF file does not fit its array")


def _pieces(slot: Slot) -> Iterator[tuple[Slot, Place]]:
    """The slot and its place. A long uncompressed strip is cut up, so that it is never held."""
    coding = slot.page.coding
    plane, depths, rows, columns = place = coding.place(slot.position)
    if coding.compression != 1 or coding.tiled or slot.length <= BLOCK_SAMPLES:
        yield slot, place
        return
    row = slot.length // (rows.stop - rows.start)
    for run in strips(rows.stop - rows.start, row, BLOCK_SAMPLES):
        piece = slot._replace(
            offset=slot.offset + run.start * row, length=(run.stop - run.start) * row
        )
        yield piece, (plane, depths, slice(rows.start + run.start, rows.start + run.stop), columns)


def _blank_stale_values(structure: Structure) -> None:
    """GDAL's statistics and OME's checksums are false after lossy coding. Spaces replace them."""
    done = set()
    for directory in structure.directories:
        for entry in directory.entries:
            is_text = entry.code in (GDAL_METADATA, Base.ImageDescription)
            if is_text and not structure.is_inline(entry) and entry not in done:
                done.add(entry)
                with suppress(ValueError):
                    text = _STALE.sub(lambda found: b" " * len(found[0]), structure.value(entry))
                    structure.write(entry.field, text)
