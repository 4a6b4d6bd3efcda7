"""Read a variable's samples for compression, and find which of them are missing data."""

from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np

from pcacompress.errors import ImageError
from pcacompress.formats.array_io import blocks, empty_array, mapped_array
from pcacompress.formats.arrays import check_header, frame_axes
from pcacompress.formats.axes import name_axes
from pcacompress.formats.hdf5 import conventions
from pcacompress.formats.hdf5.coordinates import describe
from pcacompress.formats.hdf5.description import DIALECT, narrowed
from pcacompress.formats.hdf5.storage import Plain
from pcacompress.formats.hdf5.variables import Listing, Variable
from pcacompress.formats.reader_results import Array, Raw
from pcacompress.picture.carried import ArrayInfo
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.settings.options import ReadSettings


def arrays_of(stream: BinaryIO, listing: Listing, coded: list[Variable]) -> list[Array]:
    """Wrap each of the `coded` variables as an `Array`, which is read on demand."""
    if not coded and listing.notes:
        raise ImageError(f"it has no array that can be compressed: {'; '.join(listing.notes)}")
    arrays = []
    for variable in coded:
        units = conventions.text(variable.attributes, "units") or None
        info = ArrayInfo(variable.name, variable.shape, variable.name in listing.data_names, units)
        arrays.append(Array(info, partial(_read, stream, listing, variable)))
    return arrays


def _read(stream: BinaryIO, listing: Listing, variable: Variable, settings: ReadSettings) -> Raw:
    shape, dtype, storage = variable.shape, variable.dtype, variable.storage
    assert dtype is not None and variable.read
    axes, notes = name_axes(shape, settings.band_axis, variable.dimensions)
    pick = check_header(shape, axes, settings)
    pixels = None
    is_alone = settings.array is not None or settings.frame is not None
    description, left_out = describe(listing, variable, axes or "YX", is_alone)
    if pick:
        shape = pick.shape
        axes = frame_axes(pick)
        description = narrowed(description, pick, 1)
    elif isinstance(storage, Plain) and storage.stride is None:
        pixels = mapped_array(stream, storage.offset, shape, dtype)
    if pixels is None:
        pixels = empty_array(shape, axes, dtype)
        variable.read(pick.key if pick else (slice(None),) * len(shape), pixels)
    raw = Raw(
        pixels.view(conventions.intended_type(pixels.dtype, variable.attributes)),
        Metadata(science={DIALECT: description}),
        notes=(*notes, *listing.notes),
        axes=axes,
        left_out=left_out,
    )
    return raw if dtype.kind == "c" else _with_scaling_and_no_data(raw, variable)


def _with_scaling_and_no_data(raw: Raw, variable: Variable) -> Raw:
    """Add the scaling, and flag every sample that any reader would take for missing data."""
    assert variable.dtype is not None
    attributes = variable.attributes
    dtype = raw.pixels.dtype.newbyteorder("=")
    declared = conventions.no_data_values(attributes, dtype)
    implied = np.frombuffer(variable.fill, variable.dtype).astype(dtype).tolist()
    if "_FillValue" not in attributes:
        implied += conventions.default_fill(variable.dtype.newbyteorder("="), dtype)
    sentinels, present = _find_values(raw.pixels, list(dict.fromkeys(declared + implied)))
    nodata = next((value for value in (*present, *declared) if value in declared), None)
    scaling = conventions.scaling_of(dtype, attributes)
    return replace(
        raw.with_metadata(nodata=None if nodata is None else repr(nodata), scaling=scaling),
        missing=_missing_mask(raw, variable, present, nodata),
        sentinels=tuple(value for value in sentinels if value != nodata),
    )


def _find_values(pixels: Pixels, values: list[float]) -> tuple[list[float], list[float]]:
    """Two lists of `values`: those within the samples' range, and those that occur."""
    low = np.nan
    high = np.nan
    present = set[float]()
    with np.errstate(invalid="ignore"):  # a signalling NaN
        for key in blocks(pixels.shape) if values else ():
            block = pixels[key]
            least, most = np.fmin.reduce(block, None).item(), np.fmax.reduce(block, None).item()
            low, high = np.fmin(low, float(least)), np.fmax(high, float(most))
            unseen = (value for value in values if least <= value <= most and value not in present)
            present |= {value for value in unseen if (block == value).any()}
    within = [value for value in values if low <= float(value) <= high]
    return within, [value for value in values if value in present]


def _missing_mask(
    raw: Raw, variable: Variable, sentinels: list[float], nodata: float | None
) -> Mask | None:
    """Flag the sentinel values and the samples outside the valid range; None if there are none.

    Samples that equal `nodata` are not flagged, since they are kept exact anyway.
    """
    sentinels = [value for value in sentinels if value != nodata]
    mask = None
    if not sentinels and variable.attributes.keys().isdisjoint(conventions.RANGE_KEYS):
        return None
    for key in blocks(raw.pixels.shape):
        block = raw.pixels[key]
        with np.errstate(invalid="ignore"):
            is_missing = conventions.outside_valid_range(block, variable.attributes)
            for value in sentinels:
                is_missing |= block == value
            if nodata is not None:
                is_missing &= block != nodata
        if is_missing.any():
            if mask is None:
                mask = empty_array(raw.pixels.shape, raw.axes, np.dtype(np.bool_))
                for everywhere in blocks(mask.shape):
                    mask[everywhere] = False
            mask[key] = is_missing
    return mask
