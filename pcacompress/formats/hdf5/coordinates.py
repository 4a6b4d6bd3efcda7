"""Find a variable's coordinates, and build its description (see `description.py`)."""

import math
import posixpath

import numpy as np

from pcacompress.formats.hdf5 import conventions
from pcacompress.formats.hdf5.description import Description, pack_attributes, pack_values
from pcacompress.formats.hdf5.variables import Listing, Variable

MOST_COORDINATE_VALUES = 2_500_000
"""The most values of coordinates that one array's description holds."""
# An archive of a whole file has every coordinate in its skeleton already. So each array repeats
# only this many values, or this share of its own size if that is more.
_MOST_REPEATED, _REPEATED_SHARE = 8192, 0.01


def describe(
    listing: Listing, variable: Variable, axes: str, is_alone: bool
) -> tuple[Description, tuple[str, ...]]:
    """Return the variable's description, and the names of the parts of the file that it lacks.

    `axes` has a letter for each axis, including Y and X. `is_alone` is true if the archive will
    hold nothing else of the file.
    """
    assert variable.dtype is not None
    room = MOST_COORDINATE_VALUES
    coordinates = []
    if not is_alone:
        room = min(room, max(_MOST_REPEATED, int(_REPEATED_SHARE * math.prod(variable.shape))))
    named = _coordinates(listing, variable)
    for coordinate in sorted(named, key=lambda coordinate: len(coordinate.shape)):
        if math.prod(coordinate.shape) <= room:
            room -= math.prod(coordinate.shape)
            coordinates.append(coordinate)
    description = _without_values(
        variable, conventions.as_decoded(variable.attributes, variable.dtype)
    )
    description |= {
        "plane": [description["dimensions"][axes.index(letter)] for letter in "YX"],
        "file": pack_attributes(listing.groups[""]),
        "coordinates": list(map(_with_values, coordinates)),
    }
    owners = [
        listing.groups[""],
        variable.attributes,
        *(coordinate.attributes for coordinate in coordinates),
    ]
    unsupported = {key for owner in owners for key, value in owner.items() if value is None}
    lacks = {
        "its largest coordinates": len(coordinates) < len(named),
        "its other variables": listing.variable_count > len(named) + 1,
        "its groups": len(listing.groups) > 1,
        "attributes that are neither text nor numbers": unsupported
        - set(conventions.STRUCTURE_KEYS),
    }
    return description, tuple(kind for kind, is_lacking in lacks.items() if is_lacking)


def _coordinates(listing: Listing, variable: Variable) -> list[Variable]:
    """The coordinates that the variable refers to, and those that they refer to in turn."""
    sizes = dict(zip(_dimensions(variable), variable.shape, strict=True))
    reached = [variable]
    seen = {posixpath.basename(variable.name)}
    for owner in reached:  # the list grows as coordinates are found
        named = conventions.named_by(owner.attributes, conventions.COORDINATE_KEYS)
        for name in [*owner.dimensions, *sorted(named)]:
            other = None if name in seen else listing.find(name, owner)
            seen.add(name)
            if other and _can_be_coordinate(other, sizes):
                sizes |= zip(other.dimensions, other.shape, strict=True)
                reached.append(other)
    return reached[1:]


def _can_be_coordinate(variable: Variable, sizes: dict[str, int]) -> bool:
    """Whether it can be read, and its axes have the `sizes` found so far.

    A map projection counts too: it has no axes, and only its attributes matter.
    """
    if variable.dtype is not None and variable.dtype.kind == "c":
        return False
    if not variable.shape:
        return bool(variable.read) or "grid_mapping_name" in variable.attributes
    if not variable.read or list(variable.dimensions) != _dimensions(variable):
        return False
    axes = zip(variable.dimensions, variable.shape, strict=True)
    return all(size and sizes.get(name, size) == size for name, size in axes)


def _dimensions(variable: Variable) -> list[str]:
    """A distinct name for each axis. An unnamed or repeated one is called `axis_N`."""
    names = variable.dimensions or ("",) * len(variable.shape)
    return [
        name if name and name not in names[:axis] else f"axis_{axis}"
        for axis, name in enumerate(names)
    ]


def _without_values(variable: Variable, attributes: conventions.Attributes) -> Description:
    return {
        "name": posixpath.basename(variable.name),
        "dimensions": _dimensions(variable),
        "shape": list(variable.shape),
        "attributes": pack_attributes(attributes),
    }


def _with_values(variable: Variable) -> Description:
    values = np.zeros(variable.shape, np.int32 if variable.dtype is None else variable.dtype)
    if variable.read:
        variable.read((slice(None),) * values.ndim, values)
    return _without_values(variable, variable.attributes) | {"values": pack_values(values)}
