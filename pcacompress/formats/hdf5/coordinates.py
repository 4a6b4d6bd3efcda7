"""Finding a variable's coordinates, and describing it with them in the dialect "cf"."""

import math
import posixpath

import numpy as np

from pcacompress.formats.hdf5 import conventions
from pcacompress.formats.hdf5.description import Description, pack_attributes, pack_values
from pcacompress.formats.hdf5.variables import Listing, Variable

MOST_ALONE, _MOST_REPEATED, _REPEATED_SHARE = 2_500_000, 8192, 0.01
"""The samples of coordinates that go with an array. An archive of a whole file has them all in its
skeleton, so each of its arrays repeats only as many as cost little."""


def describe(
    listing: Listing, variable: Variable, axes: str, is_alone: bool
) -> tuple[Description, tuple[str, ...]]:
    """The description, and in words what it lacks of the file. `axes` has the variable's Y and X,
    and `is_alone` says that the archive will hold nothing else of the file."""
    assert variable.dtype is not None
    repeated = max(_MOST_REPEATED, int(_REPEATED_SHARE * math.prod(variable.shape)))
    room, coordinates = MOST_ALONE if is_alone else min(repeated, MOST_ALONE), []
    named = _coordinates(listing, variable)
    for own in sorted(named, key=lambda own: len(own.shape)):
        if math.prod(own.shape) <= room:
            room -= math.prod(own.shape)
            coordinates.append(own)
    description = _outline(variable, conventions.as_decoded(variable.attributes, variable.dtype))
    description |= {
        "plane": [description["dimensions"][axes.index(letter)] for letter in "YX"],
        "file": pack_attributes(listing.groups[""]),
        "coordinates": list(map(_with_values, coordinates)),
    }
    owners = [listing.groups[""], variable.attributes, *(own.attributes for own in coordinates)]
    odd = {key for own in owners for key, value in own.items() if value is None}
    lacks = {
        "its largest coordinates": len(coordinates) < len(named),
        "its other variables": listing.variable_count > len(named) + 1,
        "its groups": len(listing.groups) > 1,
        "attributes that are neither text nor numbers": odd - set(conventions.STRUCTURE_KEYS),
    }
    return description, tuple(kind for kind, is_lacking in lacks.items() if is_lacking)


def _coordinates(listing: Listing, variable: Variable) -> list[Variable]:
    """Those that it names, and those that they name in turn."""
    sizes = dict(zip(_dimensions(variable), variable.shape, strict=True))
    found, seen = [variable], {posixpath.basename(variable.name)}
    for owner in found:
        named = conventions.named_by(owner.attributes, conventions.COORDINATE_KEYS)
        for name in [*owner.dimensions, *sorted(named)]:
            other = None if name in seen else listing.find(name, owner)
            seen.add(name)
            if other and _can_be_coordinate(other, sizes):
                sizes |= zip(other.dimensions, other.shape, strict=True)
                found.append(other)
    return found[1:]


def _can_be_coordinate(variable: Variable, sizes: dict[str, int]) -> bool:
    """A projection is a variable with no axes, whose value is of no account."""
    if variable.dtype is not None and variable.dtype.kind == "c":
        return False
    if not variable.shape:
        return bool(variable.read) or "grid_mapping_name" in variable.attributes
    if not variable.read or list(variable.dimensions) != _dimensions(variable):
        return False
    axes = zip(variable.dimensions, variable.shape, strict=True)
    return all(size and sizes.get(name, size) == size for name, size in axes)


def _dimensions(variable: Variable) -> list[str]:
    """A name of its own for each axis."""
    names = variable.dimensions or ("",) * len(variable.shape)
    return [
        name if name and name not in names[:axis] else f"axis_{axis}"
        for axis, name in enumerate(names)
    ]


def _outline(variable: Variable, attributes: conventions.Attributes) -> Description:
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
    return _outline(variable, variable.attributes) | {"values": pack_values(values)}
