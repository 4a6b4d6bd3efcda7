"""Reading, filtering and cropping GDAL's .aux.xml sidecar.

GDAL puts there whatever a picture's own format has no place for, such as a map position.
"""

import re
from contextlib import suppress
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pcacompress.formats.frames import Crop
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy, is_from_camera
from pcacompress.formats.tiff import gdal, gdal_exif
from pcacompress.picture.metadata import Metadata

_GROUP = re.compile(rb"<Metadata\b([^>]*)(?<!/)>(.*?)</Metadata>", re.DOTALL)
_DOMAIN = re.compile(rb'domain="([^"]*)"')
_ITEM = re.compile(rb'<MDI key="([^"]*)"[^>]*?(?:/>|>([^<]*)</MDI>)')
_DESCRIPTION = re.compile(rb"<Description>[^<]*</Description>")
_XMP, _XMP_KEY = "xml:XMP", "private XMP fields"
# The elements that give the samples their position or their meaning.
_ESSENTIAL_TAGS = {"SRS", "GeoTransform", "GCPList", "Scale", "Offset", "NoDataValue"}
_WHOLE_FILE_DOMAINS = ("ENVI", "IMAGE_STRUCTURE", "GEOLOCATION")
"""These domains describe the source's storage, or point to arrays that cover all of it."""


def filtered(data: bytes, keys: KeyFilter, is_lossy: bool) -> bytes:
    """The file without the items that `keys` removes. All other bytes stay as they are."""
    names = (key.decode("latin-1") for key, _ in _ITEM.findall(data))
    of_camera = gdal_exif.identifies_camera(names)

    def filtered_item(item: re.Match[bytes], domain: str) -> bytes:
        key = item[1].decode("latin-1")
        if is_lossy and key.startswith("STATISTICS_"):  # GDAL will work them out again
            return b""
        text = (item[2] or b"").decode(errors="replace")
        return item[0] if gdal.keeps(keys, key, domain, text, of_camera) else b""

    def filtered_group(group: re.Match[bytes]) -> bytes:
        element, attributes, content = group[0], group[1], group[2]
        # A group may be a document of its own, such as XMP. ArcGIS puts a map position in one.
        if keys.policy == "none" and b"format=" in attributes and b"GeodataXform" not in element:
            return b""
        domain = named[1].decode("latin-1") if (named := _DOMAIN.search(attributes)) else ""
        if domain == _XMP:
            return element.replace(content, _filtered_xmp(content, keys, of_camera))
        return _ITEM.sub(lambda item: filtered_item(item, domain), element)

    # A second pass finds private keys in groups that are not closed. It calls the domain "RPC",
    # whose items every policy keeps, so that ordinary keys which the first pass kept stay.
    data = _GROUP.sub(filtered_group, data)
    data = _ITEM.sub(lambda item: filtered_item(item, "RPC"), data)
    return _DESCRIPTION.sub(b"", data) if keys.policy == "none" else data


def _filtered_xmp(packet: bytes, keys: KeyFilter, of_camera: bool) -> bytes:
    """The XMP packet that GDAL copied from a photo, less its private fields if they are to go."""
    before = Metadata(xmp=packet.strip())
    after, removed = apply_policy(before, "safe")
    if not removed or keys.keeps_camera_key(_XMP_KEY, of_camera or is_from_camera(before)):
        return packet
    return after.xmp or b""


def _parsed(data: bytes) -> Element:
    """The root element. GDAL ignores a file that it cannot parse, so such a file is empty here."""
    # Drop embedded documents: their namespaces may not parse, and nothing here needs them.
    data = _GROUP.sub(lambda group: b"" if b"format=" in group[1] else group[0], data)
    try:
        return ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError):  # the last two mean a bad encoding
        return Element("PAMDataset")


def scales(data: bytes) -> list[tuple[str, str]]:
    """The scale and the offset of each band, as text."""
    bands = _parsed(data).iter("PAMRasterBand")
    return [(band.findtext("Scale", "1"), band.findtext("Offset", "0")) for band in bands]


def transform(data: bytes) -> tuple[float, ...] | None:
    """GDAL's geotransform, as `world_file.transform` describes it. None if it cannot be read."""
    with suppress(ValueError):
        return _parse_transform(_parsed(data).findtext("GeoTransform", ""))
    return None


def _parse_transform(text: str) -> tuple[float, ...]:
    x, x_across, x_down, y, y_across, y_down = map(float, text.split(","))
    return x, x_across, x_down, y, y_across, y_down


def of_part(data: bytes, crop: Crop | None, has_all_bands: bool) -> bytes | None:
    """The sidecar for a window or for one frame of the picture.

    None if it would give no position, scale or no-data value, or if its position cannot be read.
    """
    root = _parsed(data)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if _applies_to_part(child, has_all_bands)]
    if not any(
        element.tag in _ESSENTIAL_TAGS or element.get("domain") == "RPC" for element in root.iter()
    ):
        return None
    try:
        if crop:
            _shift_origin(root, crop)
    except (ValueError, LookupError):
        return None
    return ElementTree.tostring(root, "unicode").encode()


def _applies_to_part(element: Element, has_all_bands: bool) -> bool:
    if element.tag == "Metadata":
        return element.get("domain") not in _WHOLE_FILE_DOMAINS
    if element.tag == "PAMRasterBand":
        return has_all_bands
    is_statistic = element.tag == "Histograms" or element.get("key", "").startswith("STATISTICS_")
    return not is_statistic and element.tag != "Subdataset"


def _shift_origin(root: Element, crop: Crop) -> None:
    """Update the geotransform, the control points and the RPC model for a window, in place."""
    for element in root.findall("GeoTransform"):
        element.text = ", ".join(map(repr, crop.moved(_parse_transform(element.text or ""))))
    for point in root.iter("GCP"):
        point.set("Pixel", repr(float(point.attrib["Pixel"]) - crop.left))
        point.set("Line", repr(float(point.attrib["Line"]) - crop.top))
    for item in root.findall("Metadata[@domain='RPC']/MDI"):
        item.text = gdal.moved_rpc(item.get("key", ""), item.text or "", crop)
