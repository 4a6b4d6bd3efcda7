"""Finding the scale and offset that a GDAL or ENVI header gives each band.

Unlike a `Scaling`, these are never applied: `decode` returns the stored values. They only tell how
large an error in a stored value is in physical units.
"""

import math
from contextlib import suppress
from itertools import zip_longest

from pcacompress.formats.envi.text import items_of
from pcacompress.formats.world_file import AUX_XML
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import unpack_file


def band_scales(metadata: Metadata) -> set[tuple[float, float]]:
    """Each distinct (scale, offset), where a physical value is `stored * scale + offset`."""
    scales = set()
    for scale_text, offset_text in _scale_texts(metadata):
        with suppress(ValueError):
            scale = float(scale_text) if scale_text else 1.0
            offset = float(offset_text) if offset_text else 0.0
            if scale and math.isfinite(scale) and math.isfinite(offset):
                scales.add((scale, offset))
    return scales


def largest_scale(metadata: Metadata) -> float:
    """The largest scale of any band, as a positive number, and at least 1."""
    return max([1, *(abs(scale) for scale, _ in band_scales(metadata))])


def _scale_texts(metadata: Metadata) -> list[tuple[str | None, str | None]]:
    """The (scale, offset) texts of every band, from GDAL's metadata, ENVI's and an .aux.xml."""
    bands: dict[str | None, dict[str | None, str]] = {}
    for item, text in metadata.science.get("gdal", ()):
        bands.setdefault(item.get("sample"), {})[item.get("role")] = text
    pairs = [(roles.get("scale"), roles.get("offset")) for roles in bands.values()]
    if fields := metadata.science.get("envi"):
        for kind in "data", "data reflectance":
            gains, offsets = (
                fields.get(f"{kind} {part} values", "") for part in ("gain", "offset")
            )
            pairs += zip_longest(items_of(gains), items_of(offsets))
    if metadata.carried and AUX_XML in metadata.carried.files:
        from pcacompress.formats import aux_xml

        pairs += aux_xml.scales(unpack_file(metadata.carried.files[AUX_XML], None))
    return pairs
