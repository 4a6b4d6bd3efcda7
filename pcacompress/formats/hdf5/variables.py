"""From the variables of an HDF5 or a NetCDF file to its arrays, and to the skeleton around them."""

import math
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np

from pcacompress.errors import ImageError
from pcacompress.formats.arrays import check_header, frame_axes
from pcacompress.formats.axes import name_axes
from pcacompress.formats.blocks import empty_array
from pcacompress.formats.hdf5 import conventions
from pcacompress.formats.hdf5.conventions import Attributes
from pcacompress.formats.hdf5.storage import Chunked, Key, Plain, Shape
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.raw import Array, Raw
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.picture.carried import ArrayInfo
from pcacompress.samples.layout import Pixels
from pcacompress.samples.stack import MOST_AXES
from pcacompress.settings.options import ReadSettings

_SMALL = 4096
"""An array of fewer samples takes less room in the skeleton than with a header of its own."""
_MOST_SMALL = 16


@dataclass(frozen=True)
class Variable:
    """`name` includes its groups. `dtype` is None unless it holds plain numbers."""

    name: str
    shape: Shape
    dtype: np.dtype[Any] | None
    attributes: Attributes
    dimensions: tuple[str, ...] = ()
    """One name for each axis, or none at all."""
    storage: Plain | Chunked | None = None
    read: Callable[[Key, Pixels], None] | None = None
    """Fills an array with the samples that a key cuts out. None if they cannot be read."""
    checksummed: Sequence[Gap] = ()
    fill: bytes = b""
    """A sample that the file, apart from any attribute, names as its fill value."""
    has_labels: bool = False


@dataclass(frozen=True)
class Listing:
    """All that a file holds."""

    variables: Sequence[Variable]
    groups: Mapping[str, Attributes]
    """The attributes of each, under its path. The file's own are under ""."""
    notes: Sequence[str] = ()
    plan: Mapping[str, Any] = field(default_factory=dict)

    def is_data(self) -> dict[str, bool]:
        """By each variable's name."""
        every = [*self.groups.values(), *(variable.attributes for variable in self.variables)]
        named = set[str]().union(*map(conventions.named_by, every))
        named.update(name for variable in self.variables for name in variable.dimensions)
        return {
            variable.name: conventions.looks_like_data(variable.name, variable.attributes)
            and posixpath.basename(variable.name) not in named
            and not variable.has_labels
            for variable in self.variables
        }

    def worth_coding(self, wanted: str | None = None) -> list[Variable]:
        """Large arrays, and small ones of data unless there are many. An array that is `wanted`
        by its name may be of any size."""
        is_data = self.is_data()
        able = [
            variable
            for variable in self.variables
            if variable.storage and variable.read and 2 <= len(variable.shape) <= MOST_AXES
            if all(variable.shape)
        ]
        names = {variable.name for variable in able if math.prod(variable.shape) >= _SMALL}
        small = {variable.name for variable in able if is_data[variable.name]} - names
        if len(small) <= _MOST_SMALL or not any(is_data[name] for name in names):
            names |= small
        if wanted is not None:
            names.add(wanted.strip("/"))
        return [variable for variable in able if variable.name in names] or able

    def removed_attributes(self, keys: KeyFilter) -> set[tuple[str, str]]:
        """The owner and the key of each attribute that is to go. The filter sees them all."""
        owners = {**self.groups, **{own.name: own.attributes for own in self.variables}}
        return {
            (owner, key)
            for owner, attributes in owners.items()
            for key in attributes
            if not keys.keeps(key, conventions.is_needed(key, attributes))
        }


def arrays_of(listing: Listing, coded: Sequence[Variable]) -> list[Array]:
    if not coded and listing.notes:
        raise ImageError(f"it has no array that can be compressed: {'; '.join(listing.notes)}")
    is_data, arrays = listing.is_data(), []
    for variable in coded:
        units = conventions.text(variable.attributes, "units") or None
        info = ArrayInfo(variable.name, variable.shape, is_data[variable.name], units)
        arrays.append(Array(info, partial(_read, listing, variable)))
    return arrays


def _read(listing: Listing, variable: Variable, settings: ReadSettings) -> Raw:
    assert variable.dtype is not None and variable.read
    shape, key = variable.shape, (slice(None),) * len(variable.shape)
    axes, notes = name_axes(shape, settings.band_axis, variable.dimensions)
    if pick := check_header(shape, axes, settings):
        shape, axes = pick.shape, frame_axes(pick)
    pixels = empty_array(shape, axes, variable.dtype)
    variable.read(pick.key if pick else key, pixels)
    pixels = pixels.view(conventions.meant_type(pixels.dtype, variable.attributes))
    raw = Raw(
        pixels, notes=(*notes, *listing.notes), axes=axes, left_out=_left_out(listing, variable)
    )
    return raw if pixels.dtype.kind == "c" else _with_meaning(raw, variable)


def _with_meaning(raw: Raw, variable: Variable) -> Raw:
    """With its scaling, and with every sample that some reader would take for missing data."""
    assert variable.dtype is not None
    pixels, attributes = raw.pixels, variable.attributes
    declared = conventions.no_data_values(attributes, pixels.dtype)
    implied = np.frombuffer(variable.fill, variable.dtype).astype(pixels.dtype).tolist()
    if "_FillValue" not in attributes:
        implied += conventions.default_fill(variable.dtype.newbyteorder("="), pixels.dtype)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        low, high = np.fmin.reduce(pixels, None).item(), np.fmax.reduce(pixels, None).item()
        marks = [value for value in dict.fromkeys(declared + implied) if low <= value <= high]
        nodata = next((value for value in declared if (pixels == value).any()), None)
        nodata = declared[0] if declared and nodata is None else nodata
        missing = np.zeros_like(pixels, np.bool_)
        for value in marks:
            missing |= pixels == value
        for outside in conventions.outside_valid_range(pixels, attributes):
            missing |= outside
        if nodata is not None:  # The metadata names these, which takes no memory.
            missing &= pixels != nodata
    scaling = conventions.scaling_of(pixels.dtype, attributes)
    return replace(
        raw.having(nodata=None if nodata is None else repr(nodata), scaling=scaling),
        missing=missing if missing.any() else None,
        marks=tuple(value for value in marks if value != nodata),
    )


def _left_out(listing: Listing, variable: Variable) -> tuple[str, ...]:
    kinds = ["its other variables and coordinates"] if len(listing.variables) > 1 else []
    if variable.attributes or any(listing.groups.values()):
        kinds.append("its attributes")
    return tuple(kinds)


def skeleton_of(stream: BinaryIO, listing: Listing, coded: Sequence[Variable]) -> Skeleton:
    """The file without the samples of these variables."""
    arrays, ranges, checksummed = {}, list[Gap](), set[Gap]()
    for variable in coded:
        assert variable.storage and variable.dtype is not None
        order = {"big_endian": True} if variable.dtype.str[0] == ">" else {}
        arrays[variable.name] = {"shape": variable.shape, **order, **variable.storage.plan()}
        ranges += variable.storage.ranges(variable.shape, variable.dtype)
        checksummed.update(variable.checksummed)
    if any(sum(first) > second[0] for first, second in pairwise(sorted(ranges))):
        raise ValueError("its arrays overlap")
    plan = {**listing.plan, "arrays": arrays, "checksums": sorted(checksummed)}
    return Skeleton.cut(stream, ranges, {key: value for key, value in plan.items() if value != []})
