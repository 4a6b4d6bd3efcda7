"""Arrays with named dimensions and attributes, as NetCDF and xarray have them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

_AXIS_NAMES = {"Y": "y", "X": "x", "T": "time", "Z": "z", "C": "band", "S": "colour"}


@dataclass(frozen=True)
class LabelledArray:
    """One variable as it is stored, before its scale and fill value (the CF conventions) apply."""

    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    values: Any = None
    """An array, or a lazy one. It is indexed by a tuple of slices, one of which may be an array of
    increasing indices instead."""

    @classmethod
    def of(cls, dimensions: tuple[str, ...], values: Any, **attributes: Any) -> "LabelledArray":
        values = np.asarray(values)
        return cls(dimensions, values.shape, values.dtype, attributes, values)


@dataclass(frozen=True)
class Group:
    """Variables that share dimensions, like a NetCDF group or an xarray Dataset."""

    attributes: Mapping[str, Any]
    variables: Mapping[str, LabelledArray]

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each dimension, by its name."""
        variables = self.variables.values()
        return {
            name: size
            for variable in variables
            for name, size in zip(variable.dimensions, variable.shape, strict=True)
        }

    def joined(self, other: "Group") -> "Group":
        """This group with another's variables and attributes added.

        A dimension whose size or coordinates clash with ours is renamed, as in "x_1".
        """
        names = {name: self._name_for(name, other) for name in other.sizes}
        variables = dict(self.variables)
        for name, variable in other.variables.items():
            renamed = names[name] if variable.dimensions == (name,) else name
            variables[renamed] = replace(
                variable, dimensions=tuple(names[dimension] for dimension in variable.dimensions)
            )
        return Group({**self.attributes, **other.attributes}, variables)

    def _name_for(self, dimension: str, other: "Group") -> str:
        """The first of "x", "x_1" and so on that does not clash with one of our dimensions."""
        sizes = self.sizes
        size = other.sizes[dimension]
        theirs = other.variables.get(dimension)

        def fits(name: str) -> bool:
            ours = self.variables.get(name)
            is_same = not ours or not theirs or np.array_equal(ours.values, theirs.values)
            return sizes.get(name, size) == size and is_same

        return next(
            filter(fits, (f"{dimension}_{number}" if number else dimension for number in count()))
        )


def dimension_names(axes: str) -> tuple[str, ...]:
    """Names for axes, from their letters. A third axis is "band", unless it is time or depth."""
    if len(axes) == 3:
        axes = axes.replace("Q", "C").replace("S", "C")
    return tuple(
        _AXIS_NAMES[letter] if letter in _AXIS_NAMES and axes.count(letter) == 1 else f"axis_{axis}"
        for axis, letter in enumerate(axes)
    )


def attribute_value(value: Any) -> Any:
    """An attribute's value as the NetCDF library gives it: an array of one number is a scalar."""
    return value[0] if isinstance(value, np.ndarray) and len(value) == 1 else value
