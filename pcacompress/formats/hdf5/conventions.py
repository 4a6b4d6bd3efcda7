"""Interpret a variable's name and attributes, by the CF conventions and by common practice.

They give its scaling, its no-data values and its valid range, and hint at whether it is data.
"""

import math
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from pcacompress.picture.scaling import Scaling
from pcacompress.samples.layout import Mask, Pixels

Attributes = Mapping[str, Any]
"""A value is text, a list of texts, a 1-D array of numbers, or None for anything else."""

NO_DATA_KEYS = ("_FillValue", "missing_value")
RANGE_KEYS = ("valid_range", "valid_min", "valid_max")
SCALING_KEYS = ("scale_factor", "add_offset")
FLAG_KEYS = ("flag_values", "flag_masks", "flag_meanings")
COORDINATE_KEYS = ("coordinates", "bounds", "climatology", "grid_mapping", "formula_terms")
_NAMING_KEYS = (
    *(*COORDINATE_KEYS, "ancillary_variables", "cell_measures", "node_coordinates"),
    *("axes", "uncertainties", "errors"),  # NeXus
)
"""Attributes whose values are the names of other variables."""
STRUCTURE_KEYS = (
    *("CLASS", "NAME", "DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"),
    *("_Netcdf4Dimid", "_Netcdf4Coordinates", "_nc3_strict", "_NCProperties"),
)
"""Attributes that HDF5's dimension scales and NetCDF-4 use internally."""
NOT_A_VARIABLE = "This is a netCDF dimension but not a netCDF variable."
_NEEDED_KEYS = frozenset(
    {*STRUCTURE_KEYS, *NO_DATA_KEYS, *RANGE_KEYS, *SCALING_KEYS, *FLAG_KEYS, *_NAMING_KEYS}
    | {"_Unsigned", "units", "calendar", "axis", "positive", "standard_name", "Conventions"}
    | {"NX_class", "signal"}
)
"""Attributes that give the numbers their meaning, which even `--metadata none` keeps."""

# Words in a variable's name that suggest coordinates, masks, labels or uncertainties.
_NOT_DATA = re.compile(
    r"x?(lat|lon|long|latitude|longitude)s?|x|y|z|times?|coord(inate)?s?|bnds|bounds|vertices"
    r"|.*(mask|flag)s?|qc|qa|qf|dqf?|quality|status|bits|labels?|class(es|ification)?|categor(y|ies)"
    r"|types?|ids?|indices|idx|segments?|segmentation|lsm|landuse|landcover"
    r"|err(or)?s?|unc|uncertaint(y|ies)|sigma|std(ev|dev)?|variances?|weights?"
    r"|scl|lulc|seg|annotations?|rois?|bad|badpix(els?)?|bpm|dead|lut|affine|quaternions?|poses?"
)
_MEASURED_UNITS = re.compile(r".*(/|[a-zA-Z][*^]*-?\d).*|[hkmnuµ]?(Pa|K|T|G|N|V|A)|knots?")
"""The units of a speed, a flux, a pressure or a field. A coordinate cannot have these."""
_NOT_DATA_UNITS = re.compile(r"degrees?_?(n|e|north|east)|\w+ +since .*", re.IGNORECASE)
"""The units of latitude, longitude and dates."""
# By type, the value that the NetCDF library puts where nothing was written, and reads as missing.
_DEFAULT_FILLS = {
    "i1": -127,
    "i2": -32767,
    "i4": -2147483647,
    "i8": -9223372036854775806,
    "u1": 255,
    "u2": 65535,
    "u4": 4294967295,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}


def text(attributes: Attributes, key: str) -> str:
    """An attribute as one string; empty if it is absent or is not text."""
    value = attributes.get(key)
    if isinstance(value, list):
        return " ".join(value)
    return value if isinstance(value, str) else ""


def is_needed(key: str, keys: Collection[str]) -> bool:
    """Whether `--metadata none` keeps this attribute, of a variable that has the attributes `keys`.

    A variable that defines a map projection keeps them all.
    """
    return key in _NEEDED_KEYS or "grid_mapping_name" in keys


def is_bare_dimension(attributes: Attributes) -> bool:
    """Whether this dataset is NetCDF-4's placeholder for a dimension that has no coordinate."""
    return text(attributes, "NAME").startswith(NOT_A_VARIABLE)


def named_by(attributes: Attributes, keys: Iterable[str] = _NAMING_KEYS) -> set[str]:
    """The names, without groups, of the variables that the attributes in `keys` refer to."""
    words = (word for key in keys for word in re.split(r"[\s,:]+", text(attributes, key)))
    return {posixpath.basename(word) for word in words if word}


def looks_like_data(name: str, attributes: Attributes) -> bool:
    """False for anything that may be a coordinate, a mask, flags, labels or uncertainties."""
    names = f"{name} {text(attributes, 'standard_name')}"
    if standard := text(attributes, "standard_name"):  # "y_wind" and "sigma_theta" are data
        names = re.sub(r"\b([xyz]|sigma)_(?!coord)|_([xyz])_(?!coord)", " ", f"{name} {standard}")
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", names).lower()))
    if _MEASURED_UNITS.fullmatch(text(attributes, "units").strip()):
        words -= {"x", "y", "z"}  # the component of a vector, or geopotential
    return not (
        any(map(_NOT_DATA.fullmatch, words))
        or _NOT_DATA_UNITS.fullmatch(text(attributes, "units").strip())
        or attributes.keys() & {*FLAG_KEYS, "axis", "_CoordinateAxisType"}
        or text(attributes, "CLASS") in ("DIMENSION_SCALE", "PALETTE")
        or text(attributes, "IMAGE_SUBCLASS") == "IMAGE_INDEXED"
        or text(attributes, "dtype") == "bool"
        or _scale_and_offset(attributes) is None
    )


def intended_type(stored: np.dtype[Any], attributes: Attributes) -> np.dtype[Any]:
    """The type with the sign that `_Unsigned` gives it. NetCDF 3 stores only signed integers."""
    kind = {"true": "u", "false": "i"}.get(text(attributes, "_Unsigned").lower())
    if kind and stored.kind in "iu":
        return np.dtype(f"{stored.str[0]}{kind}{stored.itemsize}")
    return stored


def _scale_and_offset(attributes: Attributes) -> tuple[float, float] | None:
    """The scale and offset, which default to 1 and 0. None if they are present but unusable."""
    arrays = [
        attributes.get(key, np.array([default]))
        for key, default in zip(SCALING_KEYS, (1, 0), strict=True)
    ]
    if not all(isinstance(value, np.ndarray) and value.size == 1 for value in arrays):
        return None
    scale, offset = (float(value[0]) for value in arrays)
    return (scale, offset) if scale and math.isfinite(scale) and math.isfinite(offset) else None


def scaling_of(dtype: np.dtype[Any], attributes: Attributes) -> Scaling | None:
    """The variable's scaling, if it has one, to the type of float that xarray would choose."""
    scale_and_offset = _scale_and_offset(attributes)
    if scale_and_offset is None or scale_and_offset == (1, 0) or dtype.kind == "c":
        return None
    is_float32 = all(attributes[key].dtype == "f4" for key in SCALING_KEYS if key in attributes)
    if "add_offset" in attributes:
        is_float32 &= "scale_factor" in attributes and dtype.str[1:] not in ("i4", "u4")
    return Scaling(*scale_and_offset, np.dtype("f4" if is_float32 else "f8"))


def _numbers(attributes: Attributes, key: str) -> Pixels:
    """An attribute as an array of numbers; empty if it is absent or holds none."""
    value = attributes.get(key)
    if isinstance(value, str):  # against the conventions, but it happens
        try:
            return np.array([float(value)])
        except ValueError:
            pass
    return value if isinstance(value, np.ndarray) else np.zeros(0)


def _as_samples(values: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Convert an attribute's numbers so that they can be compared with samples of `dtype`.

    Integers as wide as the samples take their sign, as `_Unsigned` requires.
    """
    is_alike = {values.dtype.kind, dtype.kind} <= {"i", "u"} and values.itemsize == dtype.itemsize
    with np.errstate(over="ignore"):
        return values.astype(dtype) if is_alike or dtype.kind == "f" else values


def no_data_values(attributes: Attributes, dtype: np.dtype[Any]) -> list[float]:
    """The finite no-data values that the attributes declare, and that `dtype` can hold."""
    lists = (_as_samples(_numbers(attributes, key), dtype).tolist() for key in NO_DATA_KEYS)
    values = [value for numbers in lists for value in numbers if math.isfinite(value)]
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [int(value) for value in values if value == int(value) and low <= value <= high]
    return list(dict.fromkeys(values))


def default_fill(stored: np.dtype[Any], meant: np.dtype[Any]) -> list[float]:
    """NetCDF's default fill value for the `stored` type, read as `meant`; empty if it has none."""
    value = _DEFAULT_FILLS.get(stored.str[1:])
    return [] if value is None else [np.array(value, stored).view(meant).item()]


def outside_valid_range(pixels: Pixels, attributes: Attributes) -> Mask:
    """Which samples lie beyond any limit that the attributes set."""
    both, lows, highs = (_numbers(attributes, key) for key in RANGE_KEYS)
    scaling = scaling_of(pixels.dtype, attributes)
    outside = np.zeros(pixels.shape, np.bool_)
    for limits, is_beyond in (
        (both[:1], np.less),
        (lows[:1], np.less),
        (both[1:2], np.greater),
        (highs[:1], np.greater),
    ):
        if limits.size and scaling and _are_physical(limits, pixels.dtype):
            outside |= is_beyond(scaling.physical(pixels, None), limits[0])
        elif limits.size:
            outside |= is_beyond(pixels, _as_samples(limits, pixels.dtype)[0])
    return outside


def _are_physical(limits: Pixels, dtype: np.dtype[Any]) -> bool:
    """Whether the limits apply after scaling.

    CF says before, but float limits on integer samples suggest that the author meant after.
    """
    return limits.dtype.kind == "f" and dtype.kind != "f"


def as_decoded(attributes: Attributes, stored: np.dtype[Any]) -> Attributes:
    """The attributes as they should be once `_Unsigned` and the scaling have been applied."""
    dtype = intended_type(stored.newbyteorder("="), attributes)
    scaling = scaling_of(dtype, attributes)
    if dtype.kind == stored.kind and not scaling:
        return attributes
    changed = (*SCALING_KEYS, *NO_DATA_KEYS, *RANGE_KEYS, "_Unsigned")
    decoded = {key: value for key, value in attributes.items() if key not in changed}
    for key, opposite in zip(RANGE_KEYS, ("valid_range", "valid_max", "valid_min"), strict=True):
        limits = _as_samples(_numbers(attributes, key), dtype)
        if scaling and not _are_physical(limits, dtype):
            limits = np.sort(scaling.physical(limits, None))
            key = opposite if scaling.scale < 0 else key
        if limits.size:
            decoded[key] = limits
    missing = np.array(no_data_values(attributes, dtype), dtype)
    if len(missing) > 1:  # Scaling turns only one of them into NaN.
        decoded["missing_value"] = scaling.physical(missing, None) if scaling else missing
    elif len(missing) and not scaling:
        decoded["_FillValue"] = missing
    return decoded
