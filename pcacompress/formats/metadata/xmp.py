"""Reading, writing and filtering XMP, the metadata that photos hold as a *packet* of XML."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.formats.metadata.private_text import POSITION, decoded, passes

Values = list[tuple[str, str]]
"""A property's texts, each with its language or ""."""

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
# The prefix that we use for each namespace, whatever prefix a packet gives it.
_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
    "Device": "http://ns.google.com/photos/dd/1.0/device/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "apdi": "http://ns.apple.com/pixeldatainfo/1.0/",
}
_PREFIXES = {address.rstrip("/"): prefix for prefix, address in _NAMESPACES.items()}
# The properties that are lists, with RDF's kind of list. `safe` keeps all of them.
_LIST_KINDS = {
    **dict.fromkeys(["dc:title", "dc:description", "dc:rights", "xmpRights:UsageTerms"], "Alt"),
    **dict.fromkeys(["dc:subject", "lr:hierarchicalSubject"], "Bag"),
    **dict.fromkeys(["dc:creator", "dc:date", "digiKam:TagsList"], "Seq"),
    "MicrosoftPhoto:LastKeywordXMP": "Bag",
    "Iptc4xmpCore:AltTextAccessibility": "Alt",
}
# The other properties that `safe` keeps. Those of GPano make a viewer show a panorama.
_SAFE = re.compile(
    r"xmp:(Rating|Label|CreateDate|ModifyDate|MetadataDate)|xmpRights:(Marked|WebStatement)"
    r"|photoshop:(Headline|Credit|DateCreated)|MicrosoftPhoto:(Rating|DateAcquired)"
    r"|exif:DateTime(Original|Digitized)|tiff:DateTime"
    r"|GPano:(ProjectionType|UsePanoramaViewer|(CroppedArea|FullPano)\w+Pixels)"
)
_PLACES = re.compile(r":(GPS|City|State|Country|Location|EarthPos|L(at|ong)itude)", re.IGNORECASE)
OTHER_PICTURE = re.compile(rb"\b(GDepth|GImage):Data\b|DepthMap:|Semantic[=>]\W?Depth")
"""Matches a packet that holds a depth map or a stereo partner, or that points to one."""
# Properties that point to other parts of the source file. A writer makes its own.
_POINTERS = re.compile(
    r"hdrgm:|Container:|Device:Container|GCamera:(MicroVideo|MotionPhoto)|xmpNote:HasExtended"
)
# A quick test for such properties, which saves parsing most packets.
_POINTER_SIGNS = re.compile(rb"hdr-gain-map|ns\.google\.com/photos|HasExtendedXMP")
# A value that starts like a JPEG or a PNG in base64.
_PICTURE_VALUE = re.compile(r"""[>"'[]\s*(/9j/|iVBORw0KGgo)""")
_ORIENTATION = re.compile(rb"(tiff:Orientation(?:\s*=\s*[\"']|>)\s*)\d")
_START = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">'
).encode()
_END = b'</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
_ESCAPES = {
    **dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - {*b"\t\n\r"}, ""),  # XML cannot hold these
    ord("&"): "&amp;",
    ord("<"): "&lt;",
    ord(">"): "&gt;",
    ord('"'): "&quot;",
}


def as_text(packet: bytes) -> str:
    """Decode a packet. XMP should be in UTF-8, but older programs wrote UTF-16 or Latin-1."""
    if packet.startswith((b"\0<", b"\xfe\xff")):
        return packet.decode("utf-16-be", "replace")
    is_little_endian = packet.startswith((b"<\0", b"\xff\xfe"))
    return packet.decode("utf-16-le", "replace") if is_little_endian else decoded(packet)


def parse(packet: bytes) -> Any:
    """Parse a packet with minidom, which keeps the prefixes that some readers depend on."""
    from xml.dom import minidom
    from xml.parsers.expat import ExpatError

    text = as_text(packet).strip("\0\ufeff \r\n")
    if "<!DOCTYPE" in text:  # XMP has none, and its entities could fill the memory
        raise ValueError("XMP with a document type")
    try:
        return minidom.parseString(text)
    except (ExpatError, LookupError, RecursionError) as error:
        raise ValueError("damaged XMP") from error


def children(node: Any) -> list[Any]:
    return [child for child in node.childNodes if child.nodeType == child.ELEMENT_NODE]


def _descriptions(document: Any) -> list[Any]:
    try:
        roots = document.getElementsByTagNameNS(RDF, "RDF")
    except RecursionError as error:
        raise ValueError("damaged XMP") from error
    return [child for root in roots for child in children(root)]


def _properties(document: Any) -> Iterator[tuple[str, Any, Any]]:
    """For each top-level property: its name as `name_of` gives it, its node, and its parent."""
    for holder in _descriptions(document):
        for node in [*holder.attributes.values(), *children(holder)]:
            if node.namespaceURI != RDF and not node.nodeName.startswith("xml"):
                yield name_of(node), node, holder


def name_of(node: Any) -> str:
    """A node's name with our prefix for its namespace, or an empty prefix if we have none."""
    return f"{_PREFIXES.get((node.namespaceURI or '').rstrip('/'), '')}:{node.localName}"


def is_safe(name: str) -> bool:
    """Whether the `safe` policy keeps this property, if its text looks harmless."""
    return name in _LIST_KINDS or bool(_SAFE.fullmatch(name))


def private_kind(name: str) -> str:
    """What the summary calls a property that is left out."""
    return POSITION if _PLACES.search(name) else "other XMP fields"


def read(packet: bytes) -> dict[str, Values]:
    """The texts of each property. A property that is a structure has an empty list."""
    properties: dict[str, Values] = {}
    for name, node, _ in _properties(parse(packet)):
        if node.nodeType == node.ATTRIBUTE_NODE:
            values = [("", node.value)]
        else:
            items = [item for array in children(node) for item in children(array)] or [node]
            values = [
                (item.getAttribute("xml:lang"), _text(item))
                for item in items
                if not children(item) and (item is node or item.localName == "li")
            ]
        properties.setdefault(name, []).extend(value for value in values if value[1].strip())
    return properties


def _text(node: Any) -> str:
    kinds = node.TEXT_NODE, node.CDATA_SECTION_NODE
    return "".join(part.data for part in node.childNodes if part.nodeType in kinds)


def description(properties: Mapping[str, Values], inner: str = "") -> bytes:
    """One rdf:Description element with these properties, and any `inner` XML at its end."""
    attributes, elements = "", ""
    for name, values in properties.items():
        if kind := _LIST_KINDS.get(name):
            items = "".join(_item(kind, *value) for value in values)
            elements += f"<{name}><rdf:{kind}>{items}</rdf:{kind}></{name}>"
        else:
            attributes += f' {name}="{values[0][1].translate(_ESCAPES)}"'
    prefixes = {name.partition(":")[0] for name in properties} | set(re.findall(r"(\w+):", inner))
    spaces = "".join(f' xmlns:{key}="{url}"' for key, url in _NAMESPACES.items() if key in prefixes)
    text = f'<rdf:Description rdf:about=""{spaces}{attributes}>{elements}{inner}</rdf:Description>'
    return text.encode()


def _item(kind: str, language: str, text: str) -> str:
    language = language.translate(_ESCAPES) or "x-default"
    attribute = f' xml:lang="{language}"' if kind == "Alt" else ""
    return f"<rdf:li{attribute}>{text.translate(_ESCAPES)}</rdf:li>"


def with_first(packet: bytes | None, descriptions: bytes) -> bytes:
    """The packet, or a new one, with these descriptions first.

    Android looks for a clip only in the first description.
    """
    if packet and (start := re.search(rb"<rdf:RDF\b[^>]*(?<!/)>", packet)):
        return packet[: start.end()] + descriptions + packet[start.end() :]
    return _START + descriptions + _END


def joined(packet: bytes | None, extension: bytes) -> bytes:
    """Join a JPEG's main packet and its extended XMP into one packet."""
    document = parse(extension)
    # Each description is about to leave its parents, so give it the namespaces that they declare.
    for holder in _descriptions(document):
        for parent in holder.parentNode, document.documentElement:
            for name, value in parent.attributes.items():
                if name.startswith("xmlns:") and not holder.hasAttribute(name):
                    holder.setAttribute(name, value)
    descriptions = (holder.toxml().encode() for holder in _descriptions(document))
    return with_first(packet, b"".join(descriptions))


def without(packet: bytes, is_unwanted: Callable[[str], object]) -> bytes | None:
    """The packet without the properties whose names are unwanted. None if no property is left."""
    return _without_nodes(packet, lambda node: is_unwanted(name_of(node)))


def without_pictures(packet: bytes) -> bytes | None:
    """The packet without the properties that hold a picture, such as a thumbnail or a depth map.

    A damaged packet that seems to hold one is dropped whole.
    """
    if not _PICTURE_VALUE.search(as_text(packet)):
        return packet
    try:
        return _without_nodes(packet, _holds_picture)
    except (ValueError, RecursionError):
        return None


def _holds_picture(node: Any) -> bool:
    text = f'"{node.value}"' if node.nodeType == node.ATTRIBUTE_NODE else node.toxml()
    return bool(_PICTURE_VALUE.search(text))


def _without_nodes(packet: bytes, is_unwanted: Callable[[Any], object]) -> bytes | None:
    document = parse(packet)
    properties = list(_properties(document))
    dropped = [(node, holder) for _, node, holder in properties if is_unwanted(node)]
    if not dropped:
        return packet
    for node, holder in dropped:
        remove(node, holder)
    return document.documentElement.toxml().encode() if len(dropped) < len(properties) else None


def remove(node: Any, parent: Any) -> None:
    """Remove an attribute or a child node."""
    if node.nodeType == node.ATTRIBUTE_NODE:
        parent.removeAttributeNode(node)
    else:
        parent.removeChild(node)


def has_pointers(packet: bytes) -> bool:
    """Whether it says where in its file a gain map, a clip or another picture lies."""
    names = read(packet) if _POINTER_SIGNS.search(packet) else ()
    return any(_POINTERS.match(name) and not name.startswith("xmpNote:") for name in names)


def whole_packet(packet: bytes, orientation: int) -> bytes | None:
    """The packet for a new file: with this orientation, and without pointers into the source."""
    packet = _ORIENTATION.sub(rb"\g<1>%d" % orientation, as_text(packet).encode())
    return without(packet, _POINTERS.match) if _POINTER_SIGNS.search(packet) else packet


def safe_packet(packet: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """A new packet of only the listed properties, so that nothing else can slip through."""
    kept = {}
    if re.search(rb"\b(GDepth|GImage):Data\b", packet):
        photo_filter.left_out.add("a depth map or a second picture")
    for name, values in read(packet).items():
        if is_safe(name):
            kept[name] = [value for value in values if passes(value[1], photo_filter)]
        elif not _POINTERS.match(name):
            photo_filter.left_out.add(private_kind(name))
    kept = {name: values for name, values in kept.items() if values}
    return with_first(None, description(kept)) if kept else None


def merged(packet: bytes | None, fields: Mapping[str, list[str]]) -> bytes | None:
    """Add fields to a packet. Keywords are combined; for other fields the packet's value wins."""
    existing = read(packet) if packet else {}
    added = {}
    for name, texts in fields.items():
        values = existing.get(name, [])
        if not values or _LIST_KINDS.get(name) == "Bag":
            added[name] = list(dict.fromkeys([*values, *(("", text) for text in texts)]))
    if not added:
        return packet
    rest = without(packet, lambda name: name in added) if packet else None
    return with_first(rest, description(added))
