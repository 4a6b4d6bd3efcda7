"""Present an HDF5 or a NetCDF file's groups as the NetCDF library would, for opening in xarray."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcacompress.archive.chunks import divided_up
from pcacompress.formats.hdf5 import conventions
from pcacompress.formats.hdf5.storage import Shape
from pcacompress.formats.hdf5.variables import Listing, Variable
from pcacompress.formats.labelled_arrays import Group, LabelledArray, attribute_value
from pcacompress.samples.layout import Pixels
from pcacompress.samples.limits import check_total_limit

_RENAMED = "_nc4_non_coord_"
"""NetCDF-4's prefix for a variable that has a dimension's name but is not its coordinate."""


def groups_of(
    listing: Listing, coded: Mapping[str, Any], max_pixels: int | None
) -> dict[str, Group]:
    """The groups by their paths. `coded` gives the values of the variables that were cut out."""
    variables = _with_all_dimensions(listing)
    sizes = defaultdict[str, int](int)
    for variable in variables:  # an unlimited dimension is as long as its longest variable
        for path, size in zip(_dimension_paths(listing, variable), variable.shape, strict=True):
            sizes[path] = max(sizes[path], size)
    members = {path: dict[str, LabelledArray]() for path in listing.groups}
    for variable in variables:
        dtype = variable.other_type if variable.dtype is None else variable.dtype
        if dtype is None or conventions.is_bare_dimension(variable.attributes):
            continue
        dtype = dtype.newbyteorder("=")
        paths = _dimension_paths(listing, variable)
        shape = tuple(
            sizes[path] if "/" in path else size
            for path, size in zip(paths, variable.shape, strict=True)
        )
        values = coded.get(variable.name)
        if values is None or shape != variable.shape:
            values = _LazyValues(variable, shape, dtype, values, max_pixels)
        group, name = posixpath.split(variable.name)
        attributes = _shown(variable.attributes)
        if dtype.kind == "S" and "_FillValue" in attributes:
            attributes["_FillValue"] = np.bytes_(str(attributes["_FillValue"]).encode())
        labelled = LabelledArray(variable.dimensions, shape, dtype, attributes, values)
        members[group][name.removeprefix(_RENAMED)] = labelled
    return {path: Group(_shown(listing.groups[path]), members[path]) for path in members}


def _shown(attributes: conventions.Attributes) -> dict[str, Any]:
    return {
        key: attribute_value(value)
        for key, value in attributes.items()
        if value is not None and key not in conventions.STRUCTURE_KEYS
    }


def _dimension_paths(listing: Listing, variable: Variable) -> list[str]:
    """For each axis, "/" and the path of its dimension scale, or "" if it has none."""
    scales = (listing.find(name, variable) for name in variable.dimensions)
    return [f"/{scale.name}" if scale and _is_scale(scale) else "" for scale in scales]


def _is_scale(variable: Variable) -> bool:
    return conventions.text(variable.attributes, "CLASS") == "DIMENSION_SCALE"


def _with_all_dimensions(listing: Listing) -> list[Variable]:
    """Name every unnamed axis, as the NetCDF library does.

    Within a group, axes of the same length share a name. Inner groups get their numbers first.
    """
    count = sum(map(_is_scale, listing.variables))
    known = defaultdict[str, dict[str, int]](dict)
    for variable in filter(_is_scale, listing.variables):
        group, name = posixpath.split(variable.name)
        known[group][name] = variable.shape[0] if variable.shape else 0
    named = {}
    for variable in sorted(listing.variables, key=_inner_groups_first):
        lengths = known[posixpath.dirname(variable.name)]
        names = list[str]()
        for axis, size in enumerate(variable.shape):
            name = variable.dimensions[axis] if variable.dimensions else ""
            alike = (
                other for other, length in lengths.items() if length == size and other not in names
            )
            if not (name := name or next(alike, "")):
                name = f"phony_dim_{count}"
                count = count + 1
                lengths[name] = size
            names.append(name)
        named[variable.name] = replace(variable, dimensions=tuple(names))
    return [named[variable.name] for variable in listing.variables]


def _inner_groups_first(variable: Variable) -> list[tuple[bool, str]]:
    """A sort key. False comes before True, so a group's subgroups precede its own variables."""
    *groups, name = variable.name.split("/")
    return [*((False, group) for group in groups), (True, name)]


@dataclass(frozen=True)
class _LazyValues:
    """A variable's values, which are all read on first use, and padded out to `shape`."""

    variable: Variable
    shape: Shape
    dtype: np.dtype[Any]
    coded: Any
    max_pixels: int | None

    def __getitem__(self, key: Any) -> Any:
        return np.array(self._values[key], self.dtype)

    @cached_property
    def _values(self) -> Pixels:
        variable = self.variable
        everything = (slice(None),) * len(self.shape)
        words = divided_up(self.dtype.itemsize, 8)  # a long string counts as several samples
        check_total_limit([(*self.shape, words)], self.max_pixels)
        values = np.full(self.shape, "" if self.dtype.kind == "O" else 0, self.dtype)
        if variable.fill and self.shape != variable.shape:
            values[...] = np.frombuffer(variable.fill, variable.dtype)[0]
        inside: Any = (*map(slice, variable.shape), ...)
        stored = values[inside]
        if self.coded is not None:
            stored[...] = self.coded[everything]
        elif stored.size:
            read = variable.read or variable.read_other
            if not read:
                raise ValueError(f"{variable.name} uses an HDF5 filter that is not supported")
            read(everything, stored)
        return values
