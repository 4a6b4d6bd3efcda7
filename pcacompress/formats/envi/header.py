"""The fields of an ENVI header: read them, filter them, and adjust them for a band or a window.

This is the `envi` dialect of `formats/metadata/scientific_headers.py`. Its value maps each key to
its text. Of the keys that say how the samples are stored, it has only `interleave`.
"""

import re

from pcacompress.errors import ImageError
from pcacompress.formats.envi.position import MapInfo
from pcacompress.formats.envi.text import Entry, entries_of, items_of, single_value
from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter

Fields = dict[str, str]

STORAGE = re.compile(
    "samples|lines|bands|header offset|data type|byte order|data ignore value|file compression"
    "|(major|minor) frame offsets"
)
# The lists that have one item for each band.
_BY_BAND = re.compile(
    "wavelength|fwhm|bbl|band names|solar irradiance|data (reflectance )?(gain|offset) values"
)
# The fields that give the numbers their meaning, which even `--metadata none` keeps.
_NEEDED = re.compile(
    "interleave|file type|wavelength units|reflectance scale factor|data units|complex function"
    "|map info|projection info|coordinate system string|geo points|rpc info|pixel size|[xy] start"
    f"|classes|class names|class lookup|spectra names|{_BY_BAND.pattern}|{STORAGE.pattern}"
)


def _key(entry: Entry) -> str:
    """The entry's key. In ENVI's standard keys an underscore counts as a space, as in GDAL."""
    spaced = entry.key.replace("_", " ")
    return spaced if _NEEDED.fullmatch(spaced) else entry.key


def fields_of(header: bytes) -> Fields:
    """Parse a header. The last of a repeated key counts, but keys about storage must agree."""
    fields: Fields = {}
    for entry in entries_of(header):
        if key := _key(entry):
            is_storage = key == "interleave" or STORAGE.fullmatch(key)
            earlier = fields.get(key, entry.value)
            if is_storage and single_value(earlier) != single_value(entry.value):
                raise ImageError(
                    f"its ENVI header gives '{key}' as {single_value(fields[key])!r}, and on line "
                    f"{entry.line} as {single_value(entry.value)!r}; remove the wrong one"
                )
            fields[key] = entry.value
    return fields


def miscounted(fields: Fields, bands: int) -> list[str]:
    """The keys of the lists that should have one item for each band, and do not."""
    lists = (key for key in fields if _BY_BAND.fullmatch(key) and single_value(fields[key]))
    return [key for key in lists if len(items_of(fields[key])) != bands]


def _keeps(keys: KeyFilter, key: str) -> bool:
    return keys.keeps(key, bool(_NEEDED.fullmatch(key)))


def filtered_text(header: bytes, keys: KeyFilter) -> bytes:
    """The header's exact bytes, without the filtered fields. `none` removes the comments too."""
    entries = list(entries_of(header))
    signature = next(entry for entry in entries if b"ENVI" in entry.source.upper())

    def stays(entry: Entry) -> bool:
        if entry is signature:
            return True
        if entry.key:
            return _keeps(keys, _key(entry))
        # A private field that has been commented out is still private.
        name, equals, _ = entry.source.decode("latin-1").partition("=")
        return keys.keeps(name.strip("; \t") if equals else "")

    return b"".join(entry.source for entry in entries if stays(entry))


def filtered(fields: Fields, keys: KeyFilter) -> Fields:
    return {key: value for key, value in fields.items() if _keeps(keys, key)}


def narrowed(fields: Fields, pick: CubeFrame, samples_per_pixel: int) -> Fields:
    """Keep this band's item of each list by band. A list of the wrong length is dropped."""
    bands = pick.cube.planes_shape[2]
    dropped = {"default bands", *miscounted(fields, bands)}
    kept = {key: value for key, value in fields.items() if key not in dropped}
    for key, value in kept.items():
        if _BY_BAND.fullmatch(key) and len(items := items_of(value)) == bands:
            kept[key] = "{" + items[pick.frame] + "}"
    return kept


def cropped(fields: Fields, crop: Crop) -> Fields:
    """Shift the positions to the window's corner. One that cannot be parsed is dropped."""
    moved = {"x start": "1", "y start": "1"} | fields
    for key in moved.keys() & {"map info", "x start", "y start", "geo points", "rpc info"}:
        try:
            moved[key] = _moved(key, moved[key], crop)
        except (ValueError, IndexError):
            del moved[key]
    return moved


def _moved(key: str, value: str, crop: Crop) -> str:
    if key == "map info":
        return MapInfo.parse(value).moved(crop.left, crop.top)
    if key.endswith("start"):  # the first pixel's place in the scene that it was cut from
        return f"{float(single_value(value)) + (crop.left if key == 'x start' else crop.top):.15g}"
    numbers = [float(item) for item in items_of(value)]
    if key == "rpc info":  # it starts with the offsets of the line and the sample
        places = [(1, 0)]
    else:  # each point is a column, a row, a latitude and a longitude
        places = [(start, start + 1) for start in range(0, len(numbers), 4)]
    for column, row in places:
        numbers[column] -= crop.left
        numbers[row] -= crop.top
    return "{" + ", ".join(map(repr, numbers)) + "}"
