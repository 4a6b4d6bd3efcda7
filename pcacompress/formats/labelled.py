"""Arrays with named dimensions and attributes, as NetCDF and xarray have them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

_AXIS_NAMES = {"Y": "y", "X": "x", "T": "time", "Z": "z", "C": "band", "S": "colour"}


@dataclass(frozen=True)
class Labelled:
    """One variable, before the CF conventions have been applied to it."""

    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    values: Any = None
    """Takes a tuple of slices, one of which may be an array of rising indices instead."""

    @classmethod
    def of(cls, dimensions: tuple[str, ...], values: Any, **attributes: Any) -> "Labelled":
        values = np.asarray(values)
        return cls(dimensions, values.shape, values.dtype, attributes, values)


@dataclass(frozen=True)
class Group:
    attributes: Mapping[str, Any]
    variables: Mapping[str, Labelled]

    @property
    def sizes(self) -> dict[str, int]:
        """Of its dimensions."""
        every = self.variables.values()
        return {
            name: size
            for own in every
            for name, size in zip(own.dimensions, own.shape, strict=True)
        }

    def joined(self, other: "Group") -> "Group":
        """With the variables of another. A dimension that does not fit here gets a number."""
        names = {name: self._name_for(name, other) for name in other.sizes}
        variables = dict(self.variables)
        for name, own in other.variables.items():
            renamed = names[name] if own.dimensions == (name,) else name
            variables[renamed] = replace(
                own, dimensions=tuple(names[one] for one in own.dimensions)
            )
        return Group({**self.attributes, **other.attributes}, variables)

    def _name_for(self, dimension: str, other: "Group") -> str:
        sizes, size, theirs = self.sizes, other.sizes[dimension], other.variables.get(dimension)

        def fits(name: str) -> bool:
            ours = self.variables.get(name)
            is_same = not ours or not theirs or np.array_equal(ours.values, theirs.values)
            return sizes.get(name, size) == size and is_same

        return next(filter(fits, (f"{dimension}_{n}" if n else dimension for n in count())))


def dimension_names(axes: str) -> tuple[str, ...]:
    """From the axes' letters. The third axis of a cube is its bands, unless it is time or depth."""
    if len(axes) == 3:
        axes = axes.replace("Q", "C").replace("S", "C")
    return tuple(
        _AXIS_NAMES[letter] if letter in _AXIS_NAMES and axes.count(letter) == 1 else f"axis_{axis}"
        for axis, letter in enumerate(axes)
    )


def as_shown(value: Any) -> Any:
    """An attribute's value as the NetCDF library gives it: one number is not an array."""
    return value[0] if isinstance(value, np.ndarray) and len(value) == 1 else value
