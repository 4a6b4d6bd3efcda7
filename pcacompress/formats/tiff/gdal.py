"""GDAL's metadata tag: band descriptions, scales, units and wavelengths, as a list of items."""

import re
from xml.etree import ElementTree

from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.tiff import gdal_exif

Items = list[tuple[dict[str, str], str]]

_NEEDED = re.compile(
    r"^(scale|offset|colorinterp|area_or_point|pixeltype|nbits)$"
    r"|unit|wavelength|fwhm|nodata|fill_?value",
    re.IGNORECASE,
)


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


def keeps(keys: KeyFilter, name: str, domain: str | None, text: str, of_camera: bool) -> bool:
    """Whether an item stays. `of_camera` says that the file's items identify a camera."""
    if not gdal_exif.is_copied(name):
        return keys.keeps(name, domain in ("RPC", "GEOLOCATION") or bool(_NEEDED.search(name)))
    if gdal_exif.is_safe(name, text):
        return keys.keeps(name)
    return keys.keeps_camera_key(name, of_camera)


def filtered(items: Items, keys: KeyFilter) -> Items:
    of_camera = gdal_exif.identifies_camera(own.get("name", "") for own, _ in items)
    return [
        (own, text)
        for own, text in items
        if keeps(keys, own.get("name", ""), own.get("domain"), text, of_camera)
    ]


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


def moved_rpc(name: str, text: str, crop: Crop) -> str:
    """The value of an item of the rational polynomial coefficients, for a window."""
    shifts = {"LINE_OFF": crop.top, "SAMP_OFF": crop.left}
    return str(float(text.split()[0]) - shifts[name]) if name in shifts else text


def cropped(items: Items, crop: Crop) -> Items:
    """Without the arrays of geolocation, which lie in other files and cover the whole."""
    kept: Items = []
    for attributes, text in items:
        domain, name = attributes.get("domain"), attributes.get("name", "")
        if domain == "RPC":
            kept.append((attributes, moved_rpc(name, text, crop)))
        elif domain != "GEOLOCATION":
            kept.append((attributes, text))
    return kept
