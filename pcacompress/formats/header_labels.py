"""Turning GeoTIFF, GDAL, ENVI and FITS headers into coordinates and attributes for xarray."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from pcacompress.formats import aux_xml, world_file
from pcacompress.formats.envi.position import MapInfo
from pcacompress.formats.envi.text import items_of
from pcacompress.formats.fits import cards
from pcacompress.formats.hdf5.conventions import NO_DATA_KEYS, SCALING_KEYS
from pcacompress.formats.labelled_arrays import Group, LabelledArray, dimension_names

Sizes = Mapping[str, int]
"""The length of each dimension, by its name."""

# GeoTIFF's tags, by their numbers.
_PIXEL_SCALE, _TIE_POINTS, _MATRIX, _GEO_KEYS = "33550", "33922", "34264", "34735"
# The GeoKeys that are read, and the values of theirs that have a special meaning.
_MODEL_TYPE = 1024
_RASTER_TYPE = 1025
_GEOGRAPHIC_CRS = 2048
_PROJECTED_CRS = 3072
_GEOGRAPHIC_MODEL = 2  # a value of _MODEL_TYPE
_PIXEL_IS_POINT = 2  # a value of _RASTER_TYPE
_USER_DEFINED = 32767  # a value of either CRS key
_CF_KEYS = (*SCALING_KEYS, *NO_DATA_KEYS, "_Unsigned", "coordinates")
"""Attributes that are dropped. A header may have inherited them from an earlier NetCDF file, and
xarray would wrongly apply them to the values."""
_COMMENTARY = ("COMMENT", "HISTORY")  # FITS cards that hold free text


def header_dimensions(science: Mapping[str, Any], axes: str) -> tuple[str, ...]:
    """Names for these axes. NIfTI calls its first axis x, though we hold it as the rows."""
    return dimension_names(
        axes.translate(str.maketrans("XY", "YX")) if "nifti" in science else axes
    )


def header_labels(science: Mapping[str, Any], sidecars: Mapping[str, bytes], sizes: Sizes) -> Group:
    """An array's xarray attributes and coordinates, from its scientific headers (`science`).

    The coordinates are returned as the `variables` of the Group.

    As in GDAL, the file's own position overrules a world file's, and an .aux.xml overrules both.
    """
    attributes = dict[str, Any]()
    coordinates = dict[str, LabelledArray]()
    for pattern, data in sidecars.items():
        if world_file.PATTERN.fullmatch(pattern):
            coordinates = coordinates or _upright_grid(world_file.transform(data), sizes)
    for key, labels_of in _DIALECTS.items():
        if key in science:
            labels = labels_of(science[key], sizes)
            attributes |= labels.attributes
            coordinates |= labels.variables
    if transform := aux_xml.transform(sidecars.get(world_file.AUX_XML, b"")):
        others = {name: axis for name, axis in coordinates.items() if name not in ("x", "y")}
        coordinates = others | _upright_grid(transform, sizes)
    return Group({key: attributes[key] for key in attributes if key not in _CF_KEYS}, coordinates)


def _grid(x: float, across: float, y: float, down: float, sizes: Sizes) -> dict[str, LabelledArray]:
    """The coordinates of the pixels' centres, from the first pixel's outer corner and the steps."""
    return {
        "y": LabelledArray.of(("y",), y + down * (np.arange(sizes["y"]) + 0.5)),
        "x": LabelledArray.of(("x",), x + across * (np.arange(sizes["x"]) + 0.5)),
    }


def _upright_grid(transform: tuple[float, ...] | None, sizes: Sizes) -> dict[str, LabelledArray]:
    """Coordinates from GDAL's geotransform. A picture that is rotated on the map gets none."""
    if not transform:
        return {}
    x, across, x_per_row, y, y_per_column, down = transform
    return {} if x_per_row or y_per_column else _grid(x, across, y, down, sizes)


def _geotiff(tags: Mapping[str, Any], sizes: Sizes) -> Group:
    # After a header of four numbers, each key has four: its ID first, and its value last.
    numbers = tags.get(_GEO_KEYS, [])[4:]
    keys = dict(zip(numbers[0::4], numbers[3::4], strict=False))
    # A projected map may also name the geographic CRS that it is based on. Do not report that one.
    is_geographic = keys.get(_MODEL_TYPE) == _GEOGRAPHIC_MODEL
    code = keys.get(_GEOGRAPHIC_CRS if is_geographic else _PROJECTED_CRS)
    attributes = {"crs": f"EPSG:{code}"} if code and code != _USER_DEFINED else {}
    matrix, point = tags.get(_MATRIX, []), tags.get(_TIE_POINTS, [])
    if _PIXEL_SCALE in tags and len(point) == 6:
        across, down = tags[_PIXEL_SCALE][0], -tags[_PIXEL_SCALE][1]
        column, row, _, map_x, map_y, _ = point
        x, y = map_x - column * across, map_y - row * down
    elif len(matrix) == 16 and not matrix[1] and not matrix[4]:  # it is not rotated
        across, _, _, x, _, down, _, y = matrix[:8]  # the rows for x and for y
    else:
        return Group(attributes, {})
    if keys.get(_RASTER_TYPE) == _PIXEL_IS_POINT:
        x, y = x - across / 2, y - down / 2
    return Group(attributes, _grid(x, across, y, down, sizes))


def _gdal(items: list[tuple[dict[str, str], str]], sizes: Sizes) -> Group:
    """GDAL's items as attributes. Those that belong to bands become a list with a text for each."""
    attributes = dict[str, Any]()
    by_band = dict[str, dict[int, str]]()
    for item, text in items:
        name = "_".join(filter(None, [item.get("domain"), item.get("name")]))
        if item.get("sample", "").isdigit():
            by_band.setdefault(name, {})[int(item["sample"])] = text
        else:
            attributes[name] = text
    count = sizes.get("band", 1)
    for name, texts in by_band.items():
        attributes[name] = (
            [texts.get(band, "") for band in range(count)] if count > 1 else texts.get(0, "")
        )
    return Group(attributes, {})


def _envi(fields: Mapping[str, str], sizes: Sizes) -> Group:
    """Every field as an attribute, and the map position and wavelengths as coordinates if valid."""
    coordinates = {}
    with suppress(KeyError, ValueError):
        x, y, across, y_across, x_down, down = MapInfo.parse(fields["map info"]).transform
        if not y_across and not x_down:
            coordinates = _grid(x, across, y, down, sizes)
    with suppress(KeyError, ValueError):
        wavelengths = [float(item) for item in items_of(fields["wavelength"])]
        units = {"units": fields["wavelength units"]} if "wavelength units" in fields else {}
        if len(wavelengths) == sizes["band"]:
            coordinates["band"] = LabelledArray.of(
                ("band",), wavelengths, long_name="wavelength", **units
            )
    return Group({key: value.strip("{} \n") for key, value in fields.items()}, coordinates)


def _fits(fits: cards.FitsHeaders, sizes: Sizes) -> Group:
    """The cards of every header up to the image's own, as attributes. A later card wins."""
    attributes = dict[str, Any]()
    hdus = fits["units"][: fits["image"] + 1]
    for card in (card for hdu in hdus for card in hdu["cards"]):
        name = cards.keyword(card)
        if name in _COMMENTARY:
            attributes[name] = f"{attributes.get(name, '')}\n{card[8:].strip()}".lstrip()
        elif name and "=" in card:
            attributes[name] = _card_value(card)
    return Group(attributes, {})


def _card_value(card: str) -> Any:
    value = cards.value_of(card)
    if card.partition("=")[2].lstrip().startswith("'"):
        return value.replace("''", "'")
    if value in ("T", "F"):
        return int(value == "T")  # NetCDF has no bool, so one could not be saved
    with suppress(ValueError):
        return int(value) if re.fullmatch(r"[-+]?\d+", value) else cards.as_number(value)
    return value


_DIALECTS: dict[str, Callable[[Any, Sizes], Group]] = {
    "gdal": _gdal,
    "geotiff": _geotiff,
    "envi": _envi,
    "fits": _fits,
}
