"""What each `--metadata` keeps of a photo's blocks, and moving captions between kinds of block."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice

from pcacompress.formats.metadata import clip, exif, iptc, xmp
from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.formats.metadata.search import blocks_in
from pcacompress.formats.metadata.words import FREE_FORM, decoded, passes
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
_DATE_KEYS = ("exif:datetimeoriginal", "creation time", "creationtime", "create-date", "date")
_CAPTURE_DATE = "photoshop:DateCreated"
_SAFE_KEYS = re.compile(
    "|".join([*_XMP_NAMES, *_DATE_KEYS, "software", "modify-date"])
    + r"|date:\w+|exif:(datetime|offsettime|subsectime)\w*"  # as ImageMagick writes them
)
_OPTIONAL = ("exif", "xmp", "iptc", "text", "gain_map", "clip")
_UNREAD = ("jpeg_segments", "png_chunks")  # nobody can tell what these hold
# How XMP properties and the keys of PNG text are named. Drones leave out the "GPS".
_POSITION_NAME = re.compile(r"GPS ?(Lat|Lon|Coord|Pos)|(^|\w:)L(at|ong)itude\b", re.I | re.M)
_SERIAL_NAME = re.compile(r"Serial ?(Number|No\b)|Maker ?Note|GImage:Data", re.I)


def _names(metadata: Metadata) -> str:
    """The names of its XMP properties and the keys of its text, one on each line."""
    found = re.findall(r"(?<![\w.-])[\w.-]+:[\w.-]+", xmp.as_text(metadata.xmp or b""))
    return "\n".join([*found, *metadata.text])


def has_position(metadata: Metadata) -> bool:
    """Whether any of it says where the picture was taken."""
    unread = (block for kind in _UNREAD for block in blocks_in(getattr(metadata, kind) or b""))
    if any(map(has_position, unread)):
        return True
    in_clip = metadata.clip is not None and clip.has_position(metadata.clip.data)
    in_names = bool(_POSITION_NAME.search(_names(metadata)))
    return exif.has_position(metadata.exif) or in_names or in_clip


def is_from_camera(metadata: Metadata) -> bool:
    """Whether its blocks may hold a camera's position or serial number.

    A description, a date or a software tag, as instruments write them, does not count.
    """
    in_exif = bool(metadata.exif and exif.identifies_camera(metadata.exif))
    in_names = bool(_SERIAL_NAME.search(_names(metadata)))
    from_maker = bool(metadata.jpeg_segments or metadata.clip)
    return has_position(metadata) or in_exif or in_names or from_maker


def from_camera(blocks: Iterable[Metadata]) -> tuple[Metadata, ...]:
    """The first of these that is from a camera, and the first that has a position, if any."""
    found = filter(is_from_camera, blocks)
    if (first := next(found, None)) is None:
        return ()
    return (first,) if has_position(first) else (first, *islice(filter(has_position, found), 1))


def holds_camera_exif(data: bytes) -> bool:
    """Whether a camera's position or serial number lies in an EXIF block anywhere in it."""
    return any(block.exif and is_from_camera(block) for block in blocks_in(data))


def apply_policy(
    metadata: Metadata, policy: MetadataPolicy, orientation: int = 1
) -> tuple[Metadata, list[str]]:
    """The metadata to store with pixels of this orientation, and notes on what was left out."""
    if policy == "all":
        return _whole(metadata, orientation)
    record = MetadataFilter(had_position=has_position(metadata))
    dropped = (*_UNREAD, *_OPTIONAL) if policy == "none" else _UNREAD
    record.caught |= {name for kind, name in metadata.kinds().items() if kind in dropped}
    kept = replace(metadata, jpeg_segments=None, png_chunks=None)
    if policy == "none":
        kept = replace(kept, exif=None, xmp=None, iptc=None, text={}, gain_map=None, clip=None)
    else:
        kept = _safe(kept, record)
    if orientation != 1:
        kept = replace(kept, exif=exif.with_orientation(kept.exif, orientation))
    return kept, record.notes()


def _whole(metadata: Metadata, orientation: int) -> tuple[Metadata, list[str]]:
    record = MetadataFilter()
    tags = filtered("EXIF", metadata.exif, lambda x: exif.whole_block(x, orientation), record)
    packet = filtered("XMP", metadata.xmp, lambda x: xmp.whole_packet(x, orientation), record)
    notes = record.notes()
    is_read = metadata.xmp and "XMP" not in record.damaged
    # The JPEG writer makes new pointers to a gain map and a clip.
    if (
        is_read
        and not (metadata.gain_map or metadata.clip)
        and xmp.has_pointers(metadata.xmp or b"")
    ):
        notes.append("left out: the pointers in its XMP to other parts of the file")
    return replace(metadata, exif=tags, xmp=packet), notes


def _safe(metadata: Metadata, policy: MetadataFilter) -> Metadata:
    has_map, film = bool(metadata.gain_map), metadata.clip
    return replace(
        metadata,
        exif=filtered("EXIF", metadata.exif, lambda x: exif.safe_block(x, policy, has_map), policy),
        xmp=filtered("XMP", metadata.xmp, lambda x: xmp.safe_packet(x, policy), policy),
        iptc=filtered("IPTC", metadata.iptc, lambda x: iptc.safe_block(x, policy), policy),
        text={key: text for key, text in metadata.text.items() if keeps_text(key, text, policy)},
        clip=film and replace(film, data=clip.blanked(film.data, policy)),
    )


def filtered(
    name: str, block: bytes | None, keep: Callable[[bytes], bytes | None], policy: MetadataFilter
) -> bytes | None:
    """What `keep` leaves of a block. One that it cannot read is left out, and named."""
    try:
        return keep(block) if block else None
    except Exception:  # Pillow's EXIF parser has no error type of its own
        policy.damaged.add(name)
        return None


def keeps_text(key: str, text: str, policy: MetadataFilter) -> bool:
    """Whether to keep a PNG's text, or a comment."""
    if policy.bare:
        return policy.allows("text")
    policy.had_position |= bool(_POSITION_NAME.search(key))
    is_listed = _SAFE_KEYS.fullmatch(key.lower())
    return policy.allows(None if is_listed else FREE_FORM) and passes(text, policy)


def iso_date(text: str) -> str | None:
    """A date as ISO 8601, EXIF or e-mail writes it, in ISO 8601."""
    from email.utils import parsedate_to_datetime

    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text.strip())
    text = re.sub(r"GMT([-+])(\d\d?)", lambda zone: zone[1] + zone[2].zfill(2), text)  # Apple's
    for parse in datetime.fromisoformat, parsedate_to_datetime:
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.isoformat() if len(text) > len("2020-01-02") else str(moment.date())
    return None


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
        held_keys = {*iptc.XMP_NAMES, *iptc.FRAMING}
        parts = [dict(datasets).get(key, b"") for key in (iptc.DATE, iptc.TIME)]
        if date := iso_date(decoded(b" ".join(parts))):
            fields[_CAPTURE_DATE] = [date]
            held_keys |= {iptc.DATE, iptc.TIME}
        if all(key in held_keys for key, _ in datasets):
            moved = replace(moved, iptc=None)
    if "text" not in held:
        rest = {}
        for label, text in metadata.text.items():
            if name := _XMP_NAMES.get(label.lower()):
                texts = re.split(r"\s*[,;\n]\s*", text) if name == "dc:subject" else [text]
                fields.setdefault(name, texts)
            elif label.lower() in _DATE_KEYS and (date := iso_date(text)):
                fields.setdefault(_CAPTURE_DATE, [date])
            else:
                rest[label] = text
        moved = replace(moved, text=rest)
    if not fields or "xmp" not in held:
        return metadata
    try:
        return replace(moved, xmp=xmp.merged(metadata.xmp, fields))
    except ValueError:  # a damaged packet that `all` kept
        return metadata
