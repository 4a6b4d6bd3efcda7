"""Translate an ENVI header's map position and band lists into GeoTIFF tags and GDAL metadata."""

from typing import Any

from pcacompress.formats.envi.header import Fields, miscounted
from pcacompress.formats.envi.position import MapInfo
from pcacompress.formats.envi.text import items_of

# GeoTIFF's tags.
_PIXEL_SCALE = 33550
_TIE_POINTS = 33922
_MATRIX = 34264
_KEYS = 34735
_KEY_TEXT = 34737
# GeoKeys, which are listed in the tag _KEYS.
_MODEL = 1024
_RASTER = 1025
_GEOGRAPHIC = 2048
_PROJECTED = 3072
_CITATION = 3073
_PROJECTED_MODEL, _GEOGRAPHIC_MODEL, _USER_DEFINED = 1, 2, 32767  # values of the _MODEL key
_WGS_84, _UTM_NORTH, _UTM_SOUTH = 4326, 32600, 32700  # EPSG codes; UTM's have the zone added
_UTM_ZONES = range(1, 61)
# For each of ENVI's lists by band, the attributes of GDAL's item.
_BAND_ITEMS = {
    "band names": {"name": "DESCRIPTION", "role": "description"},
    "data gain values": {"name": "SCALE", "role": "scale"},
    "data offset values": {"name": "OFFSET", "role": "offset"},
    "wavelength": {"name": "wavelength"},
    "fwhm": {"name": "fwhm"},
    "bbl": {"name": "bbl"},
}


def as_geotiff(fields: Fields, bands: int) -> dict[str, Any]:
    """The entries for `Metadata.science`. Every field is also kept, in GDAL's "ENVI" domain."""
    science: dict[str, Any] = {"gdal": _gdal_items(fields, bands)}
    if bands > 1:  # put them in one page, or GDAL would open each as a dataset of its own
        science["pages"] = {"samples": bands, "planar": True, "rgb": False}
    if tags := _placement(fields):
        science["geotiff"] = {str(number): value for number, value in tags.items()}
    return science


def _gdal_items(fields: Fields, bands: int) -> list[tuple[dict[str, str], str]]:
    items = [
        ({"name": key.replace(" ", "_"), "domain": "ENVI"}, " ".join(value.split()))
        for key, value in fields.items()
        if key != "interleave"
    ]
    usable = {key for key in _BAND_ITEMS if key in fields} - set(miscounted(fields, bands))
    for key in sorted(usable):
        for band, item in enumerate(items_of(fields[key])):
            items.append(({**_BAND_ITEMS[key], "sample": str(band)}, item))
    if "wavelength" in usable and (units := fields.get("wavelength units")):
        items += [({"name": "wavelength_units", "sample": str(n)}, units) for n in range(bands)]
    return items


def _placement(fields: Fields) -> dict[int, Any]:
    """GeoTIFF's tags for `map info`; none if it is missing or cannot be read."""
    try:
        place = MapInfo.parse(fields.get("map info", ""))
    except ValueError:
        return {}
    east, north, east_by_column, north_by_column, east_by_row, north_by_row = place.transform
    tags = _coordinate_system(fields, place)
    if north_by_column or east_by_row or north_by_row > 0:
        rows = (east_by_column, east_by_row, 0, east), (north_by_column, north_by_row, 0, north)
        return tags | {_MATRIX: [*rows[0], *rows[1], 0, 0, 0, 0, 0, 0, 0, 1]}
    size = [east_by_column, -north_by_row, 0]
    return tags | {_PIXEL_SCALE: size, _TIE_POINTS: [0, 0, 0, east, north, 0]}


def _coordinate_system(fields: Fields, place: MapInfo) -> dict[int, Any]:
    """GeoTIFF's keys for the coordinate system; none if it is not known.

    They quote the header's own definition, in the form that GDAL and ArcGIS read. Without one, they
    give the EPSG code of a system on WGS 84.
    """
    text = " ".join(fields.get("coordinate system string", "").strip("{}").split())
    if text and text.isascii():
        citation = f"ESRI PE String = {text}|"
        keys = _geo_keys(_USER_DEFINED, (_CITATION, _KEY_TEXT, len(citation), 0))
        return {_KEYS: keys, _KEY_TEXT: citation}
    # The projection's name comes first. Any zone, hemisphere and datum follow the six numbers.
    names = [item.lower() for item in (place.items[0], *place.items[7:]) if "=" not in item]
    match names, place.options.get("units"):
        case ["geographic lat/lon", "wgs-84"], None | "degrees":
            return {_KEYS: _geo_keys(_GEOGRAPHIC_MODEL, (_GEOGRAPHIC, 0, 1, _WGS_84))}
        case ["utm", zone, "north" | "south" as half, "wgs-84"], None | "meters":
            if zone.isdecimal() and int(zone) in _UTM_ZONES:
                code = (_UTM_NORTH if half == "north" else _UTM_SOUTH) + int(zone)
                return {_KEYS: _geo_keys(_PROJECTED_MODEL, (_PROJECTED, 0, 1, code))}
    return {}


def _geo_keys(model: int, system: tuple[int, int, int, int]) -> list[int]:
    """A GeoKey directory of three keys: the model, "a pixel is an area", and the system."""
    # The header is the version (1, 1, 0) and the number of keys. Each key is then its ID, the tag
    # that holds its value or 0, the number of values, and the value or its offset.
    return [1, 1, 0, 3, _MODEL, 0, 1, model, _RASTER, 0, 1, 1, *system]
