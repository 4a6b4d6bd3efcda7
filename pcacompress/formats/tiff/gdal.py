"""GDAL's metadata tag, which holds band descriptions, scales, units and wavelengths.

This is the `gdal` dialect of `formats/metadata/scientific_headers.py`.
"""

import re
from xml.etree import ElementTree

from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.tiff import gdal_exif

Items = list[tuple[dict[str, str], str]]
"""The XML attributes and the text of each item."""

# The names of the items without which the numbers have no meaning.
_NEEDED = re.compile(
    r"^(scale|offset|colorinterp|area_or_point|pixeltype|nbits)$"
    r"|unit|wavelength|fwhm|nodata|fill_?value",
    re.IGNORECASE,
)


def parse(text: str) -> Items:
    """Read the items, but not statistics or compression settings: a new file has other ones."""
    return [
        (dict(item.attrib), item.text or "")
        for item in ElementTree.fromstring(text).iter("Item")
        if not item.get("name", "").startswith("STATISTICS_")
        and item.get("domain") != "IMAGE_STRUCTURE"
    ]


def serialise(items: Items) -> bytes:
    """The items as XML, which is the value of the tag."""
    root = ElementTree.Element("GDALMetadata")
    for attributes, text in items:
        ElementTree.SubElement(root, "Item", attributes).text = text
    return ElementTree.tostring(root, "unicode").encode()


def keeps(
    keys: KeyFilter, name: str, domain: str | None, text: str, identifies_camera: bool
) -> bool:
    """Whether to keep an item. `identifies_camera` is true if any of the file's items does."""
    if not gdal_exif.is_copied(name):
        return keys.keeps(name, domain in ("RPC", "GEOLOCATION") or bool(_NEEDED.search(name)))
    if gdal_exif.is_safe(name, text):
        return keys.keeps(name)
    return keys.keeps_camera_key(name, identifies_camera)


def filtered(items: Items, keys: KeyFilter) -> Items:
    identifies_camera = gdal_exif.identifies_camera(
        attributes.get("name", "") for attributes, _ in items
    )
    return [
        (attributes, text)
        for attributes, text in items
        if keeps(
            keys, attributes.get("name", ""), attributes.get("domain"), text, identifies_camera
        )
    ]


def narrowed(items: Items, pick: CubeFrame, samples_per_pixel: int) -> Items:
    """Keep the items that are true of one band, and renumber that band as the first."""
    _, sample = pick.in_page(samples_per_pixel)
    if sample is None or samples_per_pixel == 1:
        return items
    kept: Items = []
    for attributes, text in items:
        if "sample" in attributes:
            if attributes["sample"] == str(sample) and attributes.get("role") != "colorinterp":
                kept.append(({**attributes, "sample": "0"}, text))
        elif (
            text.startswith("{") and len(values := text.strip("{}").split(",")) == samples_per_pixel
        ):
            # This is one of ENVI's lists, which have an item for each band.
            kept.append((attributes, "{" + values[sample].strip() + "}"))
        elif attributes.get("name") == f"Band_{sample + 1}":
            kept.append(({**attributes, "name": "Band_1"}, text))
        elif not re.fullmatch(r"Band_\d+|NODATA_VALUES", attributes.get("name", "")):
            kept.append((attributes, text))
    return kept


def moved_rpc(name: str, text: str, crop: Crop) -> str:
    """Shift one item of the rational polynomial coefficients (RPC), to suit a window."""
    shifts = {"LINE_OFF": crop.top, "SAMP_OFF": crop.left}
    return str(float(text.split()[0]) - shifts[name]) if name in shifts else text


def cropped(items: Items, crop: Crop) -> Items:
    """Shift the RPC items, and drop the geolocation items, which describe the whole picture."""
    kept: Items = []
    for attributes, text in items:
        domain, name = attributes.get("domain"), attributes.get("name", "")
        if domain == "RPC":
            kept.append((attributes, moved_rpc(name, text, crop)))
        elif domain != "GEOLOCATION":
            kept.append((attributes, text))
    return kept
