"""Applying a policy to the blocks of a file that keeps its own compressed pixels.

Each function gives the very same bytes if nothing had to go, and None if nothing stays. Such a
file keeps more than a new one would: all that says how to show it, and where its other parts lie.
"""

import base64
import re
from typing import Any

from pcacompress.formats.metadata import clip, exif, iptc, xmp
from pcacompress.formats.metadata.filter import GPS_NOTE, UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.policy import filtered, has_position
from pcacompress.formats.metadata.words import passes
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.formats import HEAD_BYTES, identify, load

Scrubbed = tuple[bytes, list[str]] | None
"""What the scrubber of a format returns: the file and notes, or None if it cannot be sure."""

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
_EMBEDDED_FILES = ("Data", "Confidence")
_WRAPPERS = {"xpacket", "x:xmpmeta", "x:xapmeta", "x:xmptk", "x:xaptk", "xml:lang"}
_RDF_SYNTAX = {"RDF", "Description", "Seq", "Bag", "Alt", "li", "value", "parseType"}


class NoRoomError(Exception):
    """A block that has to stay where it is came out longer than it was."""


def fitted(block: bytes, size: int, filler: bytes = b"\0") -> bytes:
    """Padded to the size of the block that it replaces, so that no offset in the file changes."""
    if len(block) > size:
        raise NoRoomError
    return block.ljust(size, filler)


def scrub_exif(block: bytes, policy: MetadataFilter) -> bytes | None:
    """The block may start with the prefix that it has in a JPEG."""
    tags = block.removeprefix(exif.PREFIX)
    kept = filtered("EXIF", tags, lambda data: exif.scrubbed_block(data, policy), policy)
    return kept and block[: len(block) - len(tags)] + kept


def scrub_iptc(block: bytes, policy: MetadataFilter) -> bytes | None:
    """IPTC's records, either bare or among Photoshop's resources."""
    if policy.bare:
        policy.caught.add("IPTC")
        return None
    own, is_wrapped = MetadataFilter(), block.startswith(b"8BIM")
    records = iptc.from_resources(block) or b""
    kept = iptc.safe_block(records, own)
    others = [pair for pair in iptc.resources(block) if pair[0] != iptc.PHOTOSHOP_RESOURCE]
    if any(kind not in iptc.PLAIN_RESOURCES or len(body) > 16 for kind, body in others):
        own.caught.add(iptc.PHOTOSHOP_OTHERS)
    known = [iptc.as_resource(body, kind) for kind, body in others]
    known.append(iptc.as_resource(records) if is_wrapped else records)
    in_records = sum(5 + len(value) for _, value in iptc.datasets(records))
    has_slack = len(block.rstrip(b"\0")) > sum(map(len, known)) or any(records[in_records:])
    if not own.caught and not has_slack:
        return block
    policy.caught |= own.caught or {UNUSED_SPACE}
    # Readers take zeros after the records for padding, but not zeros after a resource.
    room = (len(block) - len(iptc.as_resource(b""))) // 2 * 2
    return iptc.as_resource(kept.ljust(room, b"\0")) if kept and is_wrapped else kept


def scrub_embedded(data: bytes, policy: MetadataFilter) -> bytes | None:
    """A picture or a clip inside the file, at its own length. None if it cannot be vouched for."""
    row = identify(data[:HEAD_BYTES])
    if not row and clip.START.match(data):
        return clip.blanked(data, policy)
    scrubbed: Scrubbed = load(row.scrubber)(data, "safe") if row and row.scrubber else None
    if not scrubbed or len(scrubbed[0]) > len(data):
        policy.caught.add("a picture inside it that cannot be read")
        return None
    if scrubbed[0] != data:
        policy.caught.add("the tags of its other pictures")
        policy.had_position |= GPS_NOTE in scrubbed[1]
    return fitted(scrubbed[0], len(data))


def scrub_xmp(packet: bytes, policy: MetadataFilter) -> bytes | None:
    policy.had_position |= has_position(Metadata(xmp=packet))
    return filtered("XMP", packet, lambda data: _pruned_packet(data, policy), policy)


def _pruned_packet(packet: bytes, policy: MetadataFilter) -> bytes | None:
    document, own = xmp.parse(packet), MetadataFilter(policy.bare)
    has_values = _prune(document, None, own)
    policy.had_position |= own.had_position
    if not own.caught:
        return packet
    policy.caught |= {"XMP"} if policy.bare else own.caught
    return b"".join(node.toxml().encode() for node in document.childNodes) if has_values else None


def _prune(parent: Any, owner: Any, policy: MetadataFilter) -> bool:
    """Remove all that the policy does not list, and say whether any value stays.

    `owner` is the property to which any text in `parent` belongs.
    """
    has_values = False
    for node in [*(parent.attributes or {}).values(), *parent.childNodes]:
        is_attribute = node.nodeType == node.ATTRIBUTE_NODE
        if _is_syntax(node):
            stays = True
            if node.nodeType == node.ELEMENT_NODE:
                holds = _prune(node, owner, policy)
                has_values, stays = has_values or holds, holds or node.localName != "li"
        elif node.nodeType in (node.TEXT_NODE, node.CDATA_SECTION_NODE):
            stays = _keeps_value(node, owner, policy)
            has_values |= stays
        elif not node.namespaceURI or not _is_listed(node, policy):
            stays = policy.allows(xmp.private_kind(node.nodeName))
        else:
            stays = _keeps_value(node, node, policy) if is_attribute else _prune(node, node, policy)
            has_values |= stays
        if not stays:
            (parent.removeAttributeNode if is_attribute else parent.removeChild)(node)
    return has_values


def _is_syntax(node: Any) -> bool:
    """Whether it only gives the packet its shape."""
    if node.nodeType == node.TEXT_NODE:
        return not node.data.strip()
    if node.namespaceURI == xmp.RDF:
        return node.localName in _RDF_SYNTAX or (node.localName == "about" and not node.nodeValue)
    return node.nodeName in _WRAPPERS or node.nodeName.partition(":")[0] == "xmlns"


def _describes_other_part(node: Any) -> bool:
    return bool(_OTHER_PARTS.fullmatch(f"{node.namespaceURI.rstrip('/')}/{node.localName}"))


def _is_listed(node: Any, policy: MetadataFilter) -> bool:
    name = xmp.name_of(node)
    if name == "tiff:Orientation":  # which counts if the EXIF has none
        return True
    return not policy.bare and (xmp.is_safe(name) or _describes_other_part(node))


def _keeps_value(node: Any, owner: Any, policy: MetadataFilter) -> bool:
    """Whether to keep the text of a listed property. A file in it is scrubbed in its turn."""
    if owner is None:
        return policy.allows(UNUSED_SPACE)
    if not _describes_other_part(owner):
        return passes(node.nodeValue, policy)
    if owner.localName in _EMBEDDED_FILES:
        data = base64.b64decode(node.nodeValue + "==")
        if (kept := scrub_embedded(data, policy)) is None:
            return False
        if kept != data:
            node.nodeValue = base64.b64encode(kept).decode()
    return True
