"""A picture's holes and a masked array's mask, as header fields.

Both go slab by slab: whole bands of about SLAB_SAMPLES samples.
"""

from collections.abc import Iterator

import numpy as np

from pcacompress.entropy.fields import Buffer, Cursor, varint
from pcacompress.entropy.numbers import pack_numbers, unpack_numbers
from pcacompress.entropy.scattered import pack_mask, pack_scattered, paste_scattered, unpack_mask
from pcacompress.picture import Masked
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.ranges import windows
from pcacompress.samples.special import SpecialValues
from pcacompress.system.threads import map_threads, strips

SLAB_SAMPLES = 1 << 22


def _slabs(shape: tuple[int, ...]) -> list[slice]:
    return strips(shape[2], shape[0] * shape[1], SLAB_SAMPLES)


def _joined(parts: list[bytes]) -> bytes:
    return b"".join(varint(len(part)) + part for part in parts)


def _split(cursor: Cursor, shape: tuple[int, ...]) -> Iterator[tuple[slice, Cursor]]:
    for bands in _slabs(shape):
        yield bands, Cursor(cursor.view(cursor.varint()), "its mask")


def pack_special(colour: Pixels, special: SpecialValues) -> bytes | None:
    """The places and the bits of the holes of (H, W, C) planes, if there are any."""

    def pack(bands: slice) -> tuple[bytes, int]:
        mask = np.ascontiguousarray(special.find(colour, np.s_[:, :, bands]).transpose(2, 0, 1))
        return pack_scattered(colour[..., bands].transpose(2, 0, 1), mask), int(
            np.count_nonzero(mask)
        )

    found = map_threads(pack, _slabs(colour.shape)) if special else []
    count = sum(count for _, count in found)
    return varint(count) + _joined([part for part, _ in found]) if count else None


def count_special(packed: Buffer | None) -> int:
    return Cursor(packed, "its mask").varint() if packed else 0


def paste_special(packed: Buffer, colour: Pixels, layout: Layout, band: int | None) -> None:
    """Put them back into the (H, W, C) planes, or into the (H, W, 1) of one band."""
    cursor = Cursor(packed, "its mask")
    cursor.varint()
    for bands, own in _split(cursor, layout.shape):
        if band is None:
            paste_scattered(own, colour[..., bands].transpose(2, 0, 1))
        elif bands.start <= band < bands.stop:
            slab = colour.transpose(2, 0, 1).repeat(bands.stop - bands.start, 0)
            paste_scattered(own, slab)
            colour[..., 0] = slab[band - bands.start]


def pack_masked(masked: Masked) -> bytes:
    planes = masked.mask.transpose(2, 0, 1)
    parts = [pack_mask(np.ascontiguousarray(planes[bands])) for bands in _slabs(masked.mask.shape)]
    return pack_numbers(masked.fill_value.reshape(1)) + _joined(parts)


def unpack_masked(packed: Buffer, layout: Layout, has_alpha: bool, band: int | None) -> Masked:
    cursor, (height, width, channels) = Cursor(packed, "its mask"), layout.shape
    fill_value = unpack_numbers(cursor, 1, layout.dtype).reshape(())
    planes = np.zeros((channels + has_alpha if band is None else 1, height, width), np.bool_)
    for bands, own in _split(cursor, (height, width, channels + has_alpha)):
        if band is None or bands.start <= band < bands.stop:
            mask = unpack_mask(own, (bands.stop - bands.start, height, width))
            if mask is not None and band is None:
                planes[bands] = mask
            elif mask is not None and band is not None:
                planes[0] = mask[band - bands.start]
    return Masked(planes.transpose(1, 2, 0), fill_value)


def avoid(colour: Pixels, nodata: float, layout: Layout) -> None:
    """Move to the next value any sample that a lossy method has made the no-data value."""
    value, up = layout.dtype.type(nodata), nodata < layout.high
    if layout.dtype.kind == "f":
        nearest = np.nextafter(value, layout.dtype.type(np.inf if up else -np.inf))
    else:
        nearest = int(value) + 1 if up else int(value) - 1
    for window in (
        windows(colour) if layout.low <= nodata <= layout.high and layout.low < layout.high else []
    ):
        np.copyto(colour[window], nearest, where=colour[window] == value)
