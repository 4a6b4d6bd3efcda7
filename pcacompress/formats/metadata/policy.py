"""What each `--metadata` keeps of a photo's blocks, and moving captions between kinds of block."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from pcacompress.formats.metadata import clip, exif, iptc, xmp
from pcacompress.formats.metadata.words import decoded, passes
from pcacompress.formats.privacy import FREE_FORM, Screen
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.options import MetadataPolicy

# The keys of PNG text that people fill, in lower case.
_XMP_NAMES = {
    "title": "dc:title",
    "author": "dc:creator",
    "artist": "dc:creator",
    "description": "dc:description",
    "caption": "dc:description",
    "copyright": "dc:rights",
    "keywords": "dc:subject",
    "rating": "xmp:Rating",
}
_SAFE_KEYS = {*_XMP_NAMES, "creation time", "software"}
_OPTIONAL = ("exif", "xmp", "iptc", "text", "gain_map", "clip")


def has_position(metadata: Metadata) -> bool:
    """Whether the EXIF or the XMP says where the picture was taken."""
    return exif.has_position(metadata.exif) or b"GPSLatitude" in (metadata.xmp or b"")


def is_from_camera(metadata: Metadata) -> bool:
    """Whether its blocks may hold a camera's position or serial number."""
    return has_position(metadata) or bool(metadata.exif) or b"SerialNumber" in (metadata.xmp or b"")


def apply_policy(metadata: Metadata, policy: MetadataPolicy) -> tuple[Metadata, list[str]]:
    """The metadata to store with upright pixels, and notes on what was left out."""
    screen, notes = Screen(bare=False), list[str]()

    def block(name: str, data: bytes | None, keep: Callable[[bytes], bytes | None]) -> bytes | None:
        try:
            return keep(data) if data else None
        except Exception:  # Pillow's EXIF parser has no error type of its own
            notes.append(f"its {name} is damaged and was left out")
            return None

    if policy == "all":
        tags = block("EXIF", metadata.exif, exif.upright_block)
        return replace(metadata, exif=tags, xmp=block("XMP", metadata.xmp, xmp.whole_packet)), notes
    if has_position(metadata):
        notes.append("the GPS position was dropped (--metadata all keeps it)")
    if policy == "none":
        screen.caught |= {name for kind, name in metadata.kinds().items() if kind in _OPTIONAL}
        kept = replace(metadata, exif=None, xmp=None, iptc=None, text={}, gain_map=None, clip=None)
    else:
        has_map = bool(metadata.gain_map)
        kept = replace(
            metadata,
            exif=block("EXIF", metadata.exif, lambda data: exif.safe_block(data, screen, has_map)),
            xmp=block("XMP", metadata.xmp, lambda data: xmp.safe_packet(data, screen)),
            iptc=block("IPTC", metadata.iptc, lambda data: iptc.safe_block(data, screen)),
            text=_safe_text(metadata.text, screen),
            clip=metadata.clip and clip.blanked(metadata.clip, screen),
        )
    if screen.caught:
        kinds = ", ".join(sorted(screen.caught, key=str.lower))
        notes.append(f"left out of its metadata: {kinds} (--metadata all keeps all)")
    return kept, notes


def _safe_text(text: Mapping[str, str], screen: Screen) -> dict[str, str]:
    return {
        key: value
        for key, value in text.items()
        if screen.allows(None if key.lower() in _SAFE_KEYS else FREE_FORM) and passes(value, screen)
    }


def folded(metadata: Metadata, held: Collection[str]) -> Metadata:
    """For a format that holds these kinds: with the IPTC and the text that it lacks moved to XMP.

    What has no place in XMP stays where it was, for the summary to name.
    """
    fields: dict[str, list[str]] = {}
    moved = metadata
    if metadata.iptc and "iptc" not in held:
        datasets = list(iptc.datasets(metadata.iptc))
        for key, value in datasets:
            if key in iptc.XMP_NAMES:
                fields.setdefault(iptc.XMP_NAMES[key], []).append(decoded(value))
        if all(key in iptc.XMP_NAMES or key in iptc.FRAMING for key, _ in datasets):
            moved = replace(moved, iptc=None)
    if "text" not in held:
        rest = {}
        for label, text in metadata.text.items():
            if name := _XMP_NAMES.get(label.lower()):
                texts = re.split(r"\s*[,;\n]\s*", text) if name == "dc:subject" else [text]
                fields.setdefault(name, texts)
            else:
                rest[label] = text
        moved = replace(moved, text=rest)
    if not fields or "xmp" not in held:
        return metadata
    try:
        return replace(moved, xmp=xmp.merged(metadata.xmp, fields))
    except ValueError:  # a damaged packet that `all` kept
        return metadata
