"""Scrubbing EXIF, XMP and IPTC: removing what is private from a file that is stored whole.

Each function returns the same bytes if nothing had to go, and None if nothing stays. A stored file
keeps more than a new one would: whatever says how to show it, and where its other parts lie.
"""

import base64
import re
from typing import Any

from pcacompress.formats.metadata import clip, exif, iptc, xmp
from pcacompress.formats.metadata.filter import GPS_NOTE, UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.policy import filtered, has_position
from pcacompress.formats.metadata.private_text import passes
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.formats import HEAD_BYTES, identify, load

Scrubbed = tuple[bytes, list[str]] | None
"""What a format's scrubber returns: the file and notes, or None if it cannot be made safe."""

# The namespaces and properties that describe gain maps, depth maps, mattes and clips.
_OTHER_PARTS = re.compile(
    r"http://ns\.adobe\.com/(hdr-gain-map/.*|xmp/note/HasExtendedXMP)"
    r"|http://ns\.apple\.com/(HDRGainMap|HDRToneMap|pixeldatainfo|depthData|depthBlurEffect"
    r"|portraitEffectsMatte|portraitLightingEffect|semanticSegmentationMatte)/.*"
    r"|http://ns\.google\.com/photos/1\.0/((container|depthmap|image|audio|focus)/.*"
    r"|camera/(MicroVideo|MotionPhoto)\w*|panorama/(Initial|Pose(Pitch|Roll))\w+)"
    r"|http://ns\.google\.com/photos/dd/1\.0/"
    r"(device|container|item|profile|camera|depthmap|image|imagingmodel)/"
    r"(?!\w*(Pose?|Info|Software)$)\w+"
)
# Those of the properties above whose value is a whole file, in base64.
_EMBEDDED_FILES = ("Data", "Confidence")
_WRAPPERS = {"xpacket", "x:xmpmeta", "x:xapmeta", "x:xmptk", "x:xaptk", "xml:lang"}
_RDF_SYNTAX = {"RDF", "Description", "Seq", "Bag", "Alt", "li", "value", "parseType"}


class NoRoomError(Exception):
    """A block that must be overwritten in place came out longer than it was."""


def fitted(block: bytes, size: int, filler: bytes = b"\0") -> bytes:
    """Pad a block to the size of the one that it replaces, so that no offset changes."""
    if len(block) > size:
        raise NoRoomError
    return block.ljust(size, filler)


def scrub_exif(block: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """Scrub an EXIF block, which may start with the prefix that it has in a JPEG."""
    tags = block.removeprefix(exif.PREFIX)
    kept = filtered(
        "EXIF", tags, lambda data: exif.scrubbed_block(data, photo_filter), photo_filter
    )
    return block[: len(block) - len(tags)] + kept if kept else None


def scrub_iptc(block: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """Scrub an IPTC block, either by itself or among Photoshop's resources."""
    if photo_filter.strips_all:
        photo_filter.left_out.add("IPTC")
        return None
    block_filter = MetadataFilter()
    is_wrapped = block.startswith(b"8BIM")
    records = iptc.from_resources(block) or b""
    kept = iptc.safe_block(records, block_filter)
    others = [
        (kind, body) for kind, body in iptc.resources(block) if kind != iptc.PHOTOSHOP_RESOURCE
    ]
    if any(kind not in iptc.PLAIN_RESOURCES or len(body) > 16 for kind, body in others):
        block_filter.left_out.add(iptc.PHOTOSHOP_OTHERS)
    known = [iptc.as_resource(body, kind) for kind, body in others]
    known.append(iptc.as_resource(records) if is_wrapped else records)
    in_records = sum(5 + len(value) for _, value in iptc.datasets(records))  # 5 for each head
    has_leftovers = len(block.rstrip(b"\0")) > sum(map(len, known)) or any(records[in_records:])
    if not block_filter.left_out and not has_leftovers:
        return block
    photo_filter.left_out |= block_filter.left_out or {UNUSED_SPACE}
    # Pad inside the resource. Readers take zeros there for padding, but not zeros after it.
    room = (len(block) - len(iptc.as_resource(b""))) // 2 * 2
    return iptc.as_resource(kept.ljust(room, b"\0")) if kept and is_wrapped else kept


def scrub_embedded(data: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """Scrub a picture or a clip inside the file, keeping its length. None if that fails."""
    file_format = identify(data[:HEAD_BYTES])
    if not file_format and clip.START.match(data):
        return clip.blanked(data, photo_filter)
    scrubbed: Scrubbed = (
        load(file_format.scrubber)(data, "safe") if file_format and file_format.scrubber else None
    )
    if not scrubbed or len(scrubbed[0]) > len(data):
        photo_filter.left_out.add("a picture inside it that cannot be read")
        return None
    kept, notes = scrubbed
    if kept != data:
        photo_filter.left_out.add("the tags of its other pictures")
        photo_filter.had_position |= GPS_NOTE in notes
    return fitted(kept, len(data))


def scrub_xmp(packet: bytes, photo_filter: MetadataFilter) -> bytes | None:
    photo_filter.had_position |= has_position(Metadata(xmp=packet))
    return filtered("XMP", packet, lambda data: _pruned_packet(data, photo_filter), photo_filter)


def _pruned_packet(packet: bytes, photo_filter: MetadataFilter) -> bytes | None:
    document = xmp.parse(packet)
    block_filter = MetadataFilter(photo_filter.strips_all)
    has_values = _prune(document, None, block_filter)
    photo_filter.had_position |= block_filter.had_position
    if not block_filter.left_out:
        return packet
    photo_filter.left_out |= {"XMP"} if photo_filter.strips_all else block_filter.left_out
    return b"".join(node.toxml().encode() for node in document.childNodes) if has_values else None


def _prune(parent: Any, owner: Any, photo_filter: MetadataFilter) -> bool:
    """Remove the XML nodes that the policy does not list, and return whether any value stays.

    `owner` is the property to which any text in `parent` belongs.
    """
    has_values = False
    for node in [*(parent.attributes or {}).values(), *parent.childNodes]:
        is_attribute = node.nodeType == node.ATTRIBUTE_NODE
        if _is_syntax(node):
            stays = True
            if node.nodeType == node.ELEMENT_NODE:
                holds = _prune(node, owner, photo_filter)
                has_values |= holds
                stays = holds or node.localName != "li"  # an empty item is removed from its list
        elif node.nodeType in (node.TEXT_NODE, node.CDATA_SECTION_NODE):
            stays = _keeps_value(node, owner, photo_filter)
            has_values |= stays
        elif not node.namespaceURI or not _is_listed(node, photo_filter):
            photo_filter.left_out.add(xmp.private_kind(node.nodeName))
            stays = False
        else:
            stays = (
                _keeps_value(node, node, photo_filter)
                if is_attribute
                else _prune(node, node, photo_filter)
            )
            has_values |= stays
        if not stays:
            xmp.remove(node, parent)
    return has_values


def _is_syntax(node: Any) -> bool:
    """Whether a node is only XML or RDF structure, and is not a property or a value."""
    if node.nodeType == node.TEXT_NODE:
        return not node.data.strip()
    if node.namespaceURI == xmp.RDF:
        return node.localName in _RDF_SYNTAX or (node.localName == "about" and not node.nodeValue)
    return node.nodeName in _WRAPPERS or node.nodeName.partition(":")[0] == "xmlns"


def _describes_other_part(node: Any) -> bool:
    return bool(_OTHER_PARTS.fullmatch(f"{node.namespaceURI.rstrip('/')}/{node.localName}"))


def _is_listed(node: Any, photo_filter: MetadataFilter) -> bool:
    name = xmp.name_of(node)
    if name == "tiff:Orientation":  # viewers use it if the EXIF has no orientation
        return True
    return not photo_filter.strips_all and (xmp.is_safe(name) or _describes_other_part(node))


def _keeps_value(node: Any, owner: Any, photo_filter: MetadataFilter) -> bool:
    """Whether to keep the text of a listed property. If that is a file, it is scrubbed in place."""
    if owner is None:
        photo_filter.left_out.add(UNUSED_SPACE)
        return False
    if not _describes_other_part(owner):
        return passes(node.nodeValue, photo_filter)
    if owner.localName in _EMBEDDED_FILES:
        data = base64.b64decode(node.nodeValue + "==")
        if (kept := scrub_embedded(data, photo_filter)) is None:
            return False
        if kept != data:
            node.nodeValue = base64.b64encode(kept).decode()
    return True
