"""GDAL's metadata tag: band descriptions, scales, units and wavelengths, as a list of items."""

import re
from xml.etree import ElementTree

from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.keys import KeyFilter

Items = list[tuple[dict[str, str], str]]

_NEEDED = re.compile(r"^(scale|offset|colorinterp)$|unit|wavelength|fwhm|nodata|fill_?value", re.I)


def parse(text: str) -> Items:
    """Without the statistics and the compression settings, which a new file would belie."""
    return [
        (dict(item.attrib), item.text or "")
        for item in ElementTree.fromstring(text).iter("Item")
        if not item.get("name", "").startswith("STATISTICS_")
        and item.get("domain") != "IMAGE_STRUCTURE"
    ]


def serialise(items: Items) -> bytes:
    """The value of the tag."""
    root = ElementTree.Element("GDALMetadata")
    for attributes, text in items:
        ElementTree.SubElement(root, "Item", attributes).text = text
    return ElementTree.tostring(root, "unicode").encode()


def filtered(items: Items, keys: KeyFilter) -> Items:
    def keeps(attributes: dict[str, str]) -> bool:
        name = attributes.get("name", "")
        return keys.keeps(name, attributes.get("domain") == "RPC" or bool(_NEEDED.search(name)))

    return [(attributes, text) for attributes, text in items if keeps(attributes)]


def narrowed(items: Items, pick: Pick, samples: int) -> Items:
    _, sample = pick.in_page(samples)
    if sample is None or samples == 1:
        return items
    kept: Items = []
    for attributes, text in items:
        if "sample" in attributes:
            if attributes["sample"] == str(sample) and attributes.get("role") != "colorinterp":
                kept.append(({**attributes, "sample": "0"}, text))
        elif text.startswith("{") and len(values := text.strip("{}").split(",")) == samples:
            kept.append((attributes, f"{{{values[sample].strip()}}}"))  # ENVI lists them by band
        elif attributes.get("name") == f"Band_{sample + 1}":
            kept.append(({**attributes, "name": "Band_1"}, text))
        elif not re.fullmatch(r"Band_\d+|NODATA_VALUES", attributes.get("name", "")):
            kept.append((attributes, text))
    return kept


def cropped(items: Items, crop: Crop) -> Items:
    """Without the arrays of geolocation, which lie in other files and cover the whole."""
    shifts = {"LINE_OFF": crop.top, "SAMP_OFF": crop.left}
    kept: Items = []
    for attributes, text in items:
        domain, name = attributes.get("domain"), attributes.get("name", "")
        if domain == "RPC" and name in shifts:
            kept.append((attributes, str(float(text.split()[0]) - shifts[name])))
        elif domain != "GEOLOCATION":
            kept.append((attributes, text))
    return kept
