"""Pack a picture's special values, and the mask of a NumPy masked array, as header fields.

Both are packed in groups of whole bands, so that a large cube needs little memory and one band can
be read without the others.
"""

from collections.abc import Iterator

import numpy as np

from pcacompress.entropy.fields import Buffer, Cursor, varint, with_lengths
from pcacompress.entropy.numbers import pack_numbers, unpack_numbers
from pcacompress.entropy.scattered import pack_mask, pack_scattered, paste_scattered, unpack_mask
from pcacompress.picture import Masked
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.places import windows
from pcacompress.samples.special import SpecialValues
from pcacompress.system.threads import map_threads, strips

_GROUP_SAMPLES = 1 << 22
"""A group has as many bands as fit in this many samples, and at least one. The format fixes
this."""


def _band_groups(shape: tuple[int, ...]) -> list[slice]:
    return strips(shape[2], shape[0] * shape[1], _GROUP_SAMPLES)


def _joined(parts: list[bytes]) -> bytes:
    return b"".join(with_lengths(parts))


def _split(cursor: Cursor, shape: tuple[int, ...]) -> Iterator[tuple[slice, Cursor]]:
    """Undo `_joined`. Yields the bands of each group, and a cursor over that group's bytes."""
    for bands in _band_groups(shape):
        yield bands, Cursor(cursor.view(cursor.varint()), "its mask")


def pack_special(colour: Pixels, special: SpecialValues) -> bytes | None:
    """The places and the exact values of the special samples in (H, W, C) planes, or None if there
    are none."""

    def pack(bands: slice) -> tuple[bytes, int]:
        mask = np.ascontiguousarray(special.find(colour, np.s_[:, :, bands]).transpose(2, 0, 1))
        planes = colour[..., bands].transpose(2, 0, 1)
        return pack_scattered(planes, mask), int(np.count_nonzero(mask))

    groups = map_threads(pack, _band_groups(colour.shape)) if special else []
    count = sum(count for _, count in groups)
    return varint(count) + _joined([part for part, _ in groups]) if count else None


def count_special(packed: Buffer | None) -> int:
    """How many samples `pack_special` packed."""
    return Cursor(packed, "its mask").varint() if packed else 0


def paste_special(packed: Buffer, colour: Pixels, layout: Layout, band: int | None) -> None:
    """Put the special values back into (H, W, C) planes, or into the (H, W, 1) of one band."""
    cursor = Cursor(packed, "its mask")
    cursor.varint()  # skip the count
    for bands, group_cursor in _split(cursor, layout.shape):
        if band is None:
            paste_scattered(group_cursor, colour[..., bands].transpose(2, 0, 1))
        elif bands.start <= band < bands.stop:
            group = colour.transpose(2, 0, 1).repeat(bands.stop - bands.start, 0)
            paste_scattered(group_cursor, group)
            colour[..., 0] = group[band - bands.start]


def pack_masked(masked: Masked) -> bytes:
    """The fill value of a masked array, and then its mask.

    If the fill value has an imaginary part, that comes last.
    """
    planes = masked.mask.transpose(2, 0, 1)
    parts = [
        pack_mask(np.ascontiguousarray(planes[bands])) for bands in _band_groups(masked.mask.shape)
    ]
    fill_value = masked.fill_value.reshape(1)
    imaginary = pack_numbers(fill_value.imag) if fill_value.imag.any() else b""
    return pack_numbers(fill_value.real) + _joined(parts) + imaginary


def unpack_masked(packed: Buffer, layout: Layout, has_alpha: bool, band: int | None) -> Masked:
    """Undo `pack_masked`, for all the planes or for only one band."""
    cursor = Cursor(packed, "its mask")
    height, width, channels = layout.shape
    fill_value = unpack_numbers(cursor, 1, layout.dtype).reshape(())
    count = channels + 1 if has_alpha else channels
    planes = np.zeros((count if band is None else 1, height, width), np.bool_)
    for bands, group_cursor in _split(cursor, (height, width, count)):
        if band is None or bands.start <= band < bands.stop:
            mask = unpack_mask(group_cursor, (bands.stop - bands.start, height, width))
            if mask is not None and band is None:
                planes[bands] = mask
            elif mask is not None and band is not None:
                planes[0] = mask[band - bands.start]
    if cursor.left:
        imaginary = unpack_numbers(cursor, 1, layout.dtype).item()
        fill_value = np.asarray(complex(fill_value.item(), imaginary))
    return Masked(planes.transpose(1, 2, 0), fill_value)


def move_off_nodata(colour: Pixels, nodata: float, layout: Layout) -> None:
    """Change, in place, any sample that a lossy method happened to decode as the no-data value.

    It becomes the next value of its type. Call this before the real no-data is put back.
    """
    if not layout.low <= nodata <= layout.high or layout.low == layout.high:
        return
    nodata_sample = layout.dtype.type(nodata)
    goes_up = nodata < layout.high
    if layout.dtype.kind == "f":
        nearest = np.nextafter(nodata_sample, layout.dtype.type(np.inf if goes_up else -np.inf))
    else:
        nearest = int(nodata_sample) + 1 if goes_up else int(nodata_sample) - 1
    for window in windows(colour):
        np.copyto(colour[window], nearest, where=colour[window] == nodata_sample)
