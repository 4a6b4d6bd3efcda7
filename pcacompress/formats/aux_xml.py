"""GDAL's .aux.xml sidecar, which holds what a picture's own format has no place for."""

import re
from contextlib import suppress
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pcacompress.formats.frames import Crop
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy, is_from_camera
from pcacompress.formats.tiff import gdal, gdal_exif
from pcacompress.picture.metadata import Metadata

_GROUP = re.compile(rb"<Metadata\b([^>]*)(?<!/)>(.*?)</Metadata>", re.DOTALL)
_DOMAIN = re.compile(rb'domain="([^"]*)"')
_ITEM = re.compile(rb'<MDI key="([^"]*)"[^>]*?(?:/>|>([^<]*)</MDI>)')
_DESCRIPTION = re.compile(rb"<Description>[^<]*</Description>")
_XMP, _XMP_KEY = "xml:XMP", "private XMP fields"
_MEANING = {"SRS", "GeoTransform", "GCPList", "Scale", "Offset", "NoDataValue"}
_OF_WHOLE_FILE = ("ENVI", "IMAGE_STRUCTURE", "GEOLOCATION")
"""These domains describe the source's storage, or point to arrays that cover all of it."""


def filtered(data: bytes, keys: KeyFilter, is_lossy: bool) -> bytes:
    """Its own bytes, without the items that are to go."""
    names = (key.decode("latin-1") for key, _ in _ITEM.findall(data))
    of_camera = gdal_exif.identifies_camera(names)

    def item(found: re.Match[bytes], domain: str) -> bytes:
        key = found[1].decode("latin-1")
        if is_lossy and key.startswith("STATISTICS_"):  # GDAL will work them out again
            return b""
        text = (found[2] or b"").decode(errors="replace")
        return found[0] if gdal.keeps(keys, key, domain, text, of_camera) else b""

    def group(found: re.Match[bytes]) -> bytes:
        # A group may be a document of its own, such as XMP. ArcGIS puts a map position in one.
        if keys.policy == "none" and b"format=" in found[1] and b"GeodataXform" not in found[0]:
            return b""
        domain = named[1].decode("latin-1") if (named := _DOMAIN.search(found[1])) else ""
        if domain == _XMP:
            return found[0].replace(found[2], _filtered_xmp(found[2], keys, of_camera))
        return _ITEM.sub(lambda own: item(own, domain), found[0])

    # The second pass finds the private keys of a file whose groups are not closed.
    data = _GROUP.sub(group, data)
    data = _ITEM.sub(lambda own: item(own, "RPC"), data)
    return _DESCRIPTION.sub(b"", data) if keys.policy == "none" else data


def _filtered_xmp(packet: bytes, keys: KeyFilter, of_camera: bool) -> bytes:
    before = Metadata(xmp=packet.strip())
    after, removed = apply_policy(before, "safe")
    if not removed or keys.keeps_camera_key(_XMP_KEY, of_camera or is_from_camera(before)):
        return packet
    return after.xmp or b""


def _parsed(data: bytes) -> Element:
    """GDAL ignores a file that it cannot parse, so that counts as an empty one."""
    # GDAL does not check the namespaces of a document inside, and nothing here needs one.
    data = _GROUP.sub(lambda found: b"" if b"format=" in found[1] else found[0], data)
    try:
        return ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError):  # the last two, from its encoding
        return Element("PAMDataset")


def scales(data: bytes) -> list[tuple[str, str]]:
    """The scale and the offset of each band, as they are written."""
    bands = _parsed(data).iter("PAMRasterBand")
    return [(band.findtext("Scale", "1"), band.findtext("Offset", "0")) for band in bands]


def transform(data: bytes) -> tuple[float, ...] | None:
    """The x of the first corner and its steps by column and by row; then the same for y."""
    with suppress(ValueError):
        return _transform(_parsed(data).findtext("GeoTransform", ""))
    return None


def _transform(text: str) -> tuple[float, ...]:
    x, x_across, x_down, y, y_across, y_down = map(float, text.split(","))
    return x, x_across, x_down, y, y_across, y_down


def of_part(data: bytes, crop: Crop | None, has_all_bands: bool) -> bytes | None:
    """The file for a window or for one frame. None if that would give no position, scale or
    no-data value, or if the position cannot be read."""
    root = _parsed(data)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if _is_true_of_part(child, has_all_bands)]
    if not any(own.tag in _MEANING or own.get("domain") == "RPC" for own in root.iter()):
        return None
    try:
        if crop:
            _move(root, crop)
    except (ValueError, LookupError):
        return None
    return ElementTree.tostring(root, "unicode").encode()


def _is_true_of_part(element: Element, has_all_bands: bool) -> bool:
    if element.tag == "Metadata":
        return element.get("domain") not in _OF_WHOLE_FILE
    if element.tag == "PAMRasterBand":
        return has_all_bands
    is_statistic = element.tag == "Histograms" or element.get("key", "").startswith("STATISTICS_")
    return not is_statistic and element.tag != "Subdataset"


def _move(root: Element, crop: Crop) -> None:
    for element in root.findall("GeoTransform"):
        numbers = list(_transform(element.text or ""))
        for start in 0, 3:
            numbers[start] += numbers[start + 1] * crop.left + numbers[start + 2] * crop.top
        element.text = ", ".join(map(repr, numbers))
    for point in root.iter("GCP"):
        point.set("Pixel", repr(float(point.attrib["Pixel"]) - crop.left))
        point.set("Line", repr(float(point.attrib["Line"]) - crop.top))
    for item in root.findall("Metadata[@domain='RPC']/MDI"):
        item.text = gdal.moved_rpc(item.get("key", ""), item.text or "", crop)
