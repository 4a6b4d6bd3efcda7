"""The variables of an HDF5 or a NetCDF file, which of them are coded, and the skeleton left."""

import math
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np

from pcacompress.formats.hdf5 import conventions
from pcacompress.formats.hdf5.conventions import Attributes
from pcacompress.formats.hdf5.roles import likeliest_data
from pcacompress.formats.hdf5.storage import Chunked, Key, Plain, Shape
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.samples.cube import MOST_AXES
from pcacompress.samples.layout import Pixels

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
    other_type: np.dtype[Any] | None = None
    """Of text or of records, as NumPy holds them. None if the variable has no values to give."""
    read_other: Callable[[Key, Pixels], None] | None = None
    """Like `read`, for a variable that is never coded."""


@dataclass(frozen=True)
class Listing:
    """All that a file holds."""

    variables: Sequence[Variable]
    groups: Mapping[str, Attributes]
    """The attributes of each, under its path. The file's own are under ""."""
    notes: Sequence[str] = ()
    plan: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def by_name(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    @cached_property
    def variable_count(self) -> int:
        """As NetCDF counts them."""
        return sum(not conventions.is_bare_dimension(own.attributes) for own in self.variables)

    def find(self, name: str, near: Variable) -> Variable | None:
        """The variable of this name in the group of another, or in the nearest group above."""
        groups = near.name.split("/")[:-1]
        paths = ("/".join([*groups[:depth], name]) for depth in range(len(groups), -1, -1))
        return next((self.by_name[path] for path in paths if path in self.by_name), None)

    @cached_property
    def codable(self) -> list[Variable]:
        """The arrays of numbers with two or more axes."""
        return [
            variable
            for variable in self.variables
            if variable.storage and variable.read and 2 <= len(variable.shape) <= MOST_AXES
            if all(variable.shape)
        ]

    @cached_property
    def data_names(self) -> set[str]:
        """Of the arrays that are not coordinates, masks, flags or uncertainties."""
        every = [*self.groups.values(), *(variable.attributes for variable in self.variables)]
        named = set[str]().union(*map(conventions.named_by, every))
        named.update(name for variable in self.variables for name in variable.dimensions)

        def may_be_data(variable: Variable) -> bool:
            own = posixpath.basename(variable.name)
            is_height = own.lower() == "z" and len(self.codable) == 1  # as in GMT's grids
            name = "" if is_height else variable.name
            is_plain = own not in named and not variable.has_labels
            return is_plain and conventions.looks_like_data(name, variable.attributes)

        return likeliest_data(list(filter(may_be_data, self.codable)))

    def worth_coding(self, wanted: str | None = None) -> list[Variable]:
        """Large arrays, and small ones of data unless there are many. An array that is `wanted`
        by its name may be of any size."""
        able = self.codable
        names = {variable.name for variable in able if math.prod(variable.shape) >= _SMALL}
        small = self.data_names - names
        if len(small) <= _MOST_SMALL or names.isdisjoint(self.data_names):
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
