"""Scales and offsets that a header gives its bands, and that readers do not apply unless asked.

GDAL and ENVI have these. Unlike a `Scaling`, they leave what `decode` returns as it is stored.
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
    found = set()
    for scale_text, offset_text in _as_written(metadata):
        with suppress(ValueError):
            scale, offset = float(scale_text or 1), float(offset_text or 0)
            if scale and math.isfinite(scale) and math.isfinite(offset):
                found.add((scale, offset))
    return found


def largest_scale(metadata: Metadata) -> float:
    """The most that a stored or a physical value errs when a stored one errs by 1."""
    return max([1, *(abs(scale) for scale, _ in band_scales(metadata))])


def _as_written(metadata: Metadata) -> list[tuple[str | None, str | None]]:
    bands: dict[str | None, dict[str | None, str]] = {}
    for item, text in metadata.science.get("gdal", ()):
        bands.setdefault(item.get("sample"), {})[item.get("role")] = text
    pairs = [(roles.get("scale"), roles.get("offset")) for roles in bands.values()]
    if fields := metadata.science.get("envi"):
        for kind in "data", "data reflectance":
            gains, offsets = (fields.get(f"{kind} {own} values", "") for own in ("gain", "offset"))
            pairs += zip_longest(items_of(gains), items_of(offsets))
    if metadata.carried and AUX_XML in metadata.carried.files:
        from pcacompress.formats import aux_xml

        pairs += aux_xml.scales(unpack_file(metadata.carried.files[AUX_XML], None))
    return pairs
