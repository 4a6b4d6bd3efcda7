"""The variables of an HDF5 or a NetCDF file: which to code, and the skeleton that remains."""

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
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.samples.cube import MOST_AXES
from pcacompress.samples.layout import Pixels

_SMALL = 4096
"""An array with fewer samples takes less room in the skeleton than it would if it were coded."""
_MOST_SMALL = 16
"""Small arrays of data are coded all the same, if there are no more than this many."""


@dataclass(frozen=True)
class Variable:
    """One HDF5 dataset or NetCDF variable."""

    name: str
    """Its path, including its groups."""
    shape: Shape
    dtype: np.dtype[Any] | None
    """None unless it holds plain numbers."""
    attributes: Attributes
    dimensions: tuple[str, ...] = ()
    """One name for each axis, or none at all."""
    storage: Plain | Chunked | None = None
    read: Callable[[Key, Pixels], None] | None = None
    """Copies the samples that a key selects into an array. None if we cannot read them."""
    checksummed: Sequence[Gap] = ()
    """The byte ranges whose checksums change if its samples are rewritten."""
    fill: bytes = b""
    """HDF5's own fill value, as one stored sample. This is separate from `_FillValue`."""
    is_enum: bool = False
    other_type: np.dtype[Any] | None = None
    """The NumPy type of a variable that is never coded, such as text. None if it has no values."""
    read_other: Callable[[Key, Pixels], None] | None = None
    """Like `read`, for a variable that is never coded."""


@dataclass(frozen=True)
class Listing:
    """The variables and groups of one file."""

    variables: Sequence[Variable]
    groups: Mapping[str, Attributes]
    """Each group's attributes, by its path. The file's own attributes have the empty path."""
    notes: Sequence[str] = ()
    instructions: Mapping[str, Any] = field(default_factory=dict)
    """The restore instructions that concern the whole file."""

    @cached_property
    def by_name(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    @cached_property
    def variable_count(self) -> int:
        """The number of variables, not counting the placeholders for dimensions."""
        return sum(
            not conventions.is_bare_dimension(variable.attributes) for variable in self.variables
        )

    def find(self, name: str, near: Variable) -> Variable | None:
        """Look for a variable by name in the group of `near`, and then in each group above that."""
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
        """The names of the arrays that are data, and not coordinates, masks, flags or errors."""
        attributes = [*self.groups.values(), *(variable.attributes for variable in self.variables)]
        referred_to = set[str]().union(*map(conventions.named_by, attributes))
        referred_to.update(name for variable in self.variables for name in variable.dimensions)

        def may_be_data(variable: Variable) -> bool:
            basename = posixpath.basename(variable.name)
            is_height = basename.lower() == "z" and len(self.codable) == 1  # as in GMT's grids
            name = "" if is_height else variable.name
            is_candidate = basename not in referred_to and not variable.is_enum
            return is_candidate and conventions.looks_like_data(name, variable.attributes)

        return likeliest_data(list(filter(may_be_data, self.codable)))

    def worth_coding(self, wanted: str | None = None) -> list[Variable]:
        """The arrays to code: all the large ones, and the small ones of data unless they are many.

        The array named `wanted` is included whatever its size.
        """
        codable = self.codable
        names = {variable.name for variable in codable if math.prod(variable.shape) >= _SMALL}
        small = self.data_names - names
        if len(small) <= _MOST_SMALL or names.isdisjoint(self.data_names):
            names |= small
        if wanted is not None:
            names.add(wanted.strip("/"))
        return [variable for variable in codable if variable.name in names] or codable

    def removed_attributes(self, keys: KeyFilter) -> set[tuple[str, str]]:
        """The (owner's path, key) of each attribute to remove. `keys` is shown every attribute."""
        owners = {
            **self.groups,
            **{variable.name: variable.attributes for variable in self.variables},
        }
        return {
            (owner, key)
            for owner, attributes in owners.items()
            for key in attributes
            if not keys.keeps(key, conventions.is_needed(key, attributes))
        }


def skeleton_of(stream: BinaryIO, listing: Listing, coded: Sequence[Variable]) -> Skeleton:
    """The file without the samples of these variables."""
    arrays = {}
    ranges = list[Gap]()
    checksummed = set[Gap]()
    for variable in coded:
        assert variable.storage and variable.dtype is not None
        order = {"big_endian": True} if variable.dtype.str[0] == ">" else {}
        arrays[variable.name] = {
            "shape": variable.shape,
            **order,
            **variable.storage.instructions(),
        }
        ranges += variable.storage.ranges(variable.shape, variable.dtype)
        checksummed.update(variable.checksummed)
    if any(start + size > following for (start, size), (following, _) in pairwise(sorted(ranges))):
        raise ValueError("its arrays overlap")
    instructions = {**listing.instructions, "arrays": arrays, "checksums": sorted(checksummed)}
    return Skeleton.cut(
        stream, ranges, {key: value for key, value in instructions.items() if value != []}
    )
