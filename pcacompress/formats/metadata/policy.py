"""Applying `--metadata safe`, `all` or `none` to a photo's metadata, and spotting a position."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from pcacompress.formats.metadata import clip, exif, iptc, xmp
from pcacompress.formats.metadata.captions import DATE_KEYS, TEXT_AS_XMP
from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.formats.metadata.private_text import FREE_FORM, passes
from pcacompress.formats.metadata.signature_search import blocks_in
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.options import MetadataPolicy

# The keys of PNG text that `safe` keeps, in lower case.
_SAFE_KEYS = re.compile(
    "|".join([*TEXT_AS_XMP, *DATE_KEYS, "software", "modify-date"])
    + r"|date:\w+|exif:(datetime|offsettime|subsectime)\w*"  # as ImageMagick writes them
)
_DROPPED_BY_NONE = ("exif", "xmp", "iptc", "text", "gain_map", "clip")
# We cannot tell what these fields hold, so only `all` keeps them.
_OPAQUE = ("jpeg_segments", "png_chunks")
# XMP properties and keys of PNG text that give a position. Drones leave out the "GPS".
_POSITION_NAME = re.compile(r"GPS ?(Lat|Lon|Coord|Pos)|(^|\w:)L(at|ong)itude\b", re.I | re.M)
_SERIAL_NAME = re.compile(r"Serial ?(Number|No\b)|Maker ?Note|GImage:Data", re.I)


def _names(metadata: Metadata) -> str:
    """The names of its XMP properties and the keys of its text, one on each line."""
    properties = re.findall(r"(?<![\w.-])[\w.-]+:[\w.-]+", xmp.as_text(metadata.xmp or b""))
    return "\n".join([*properties, *metadata.text])


def has_position(metadata: Metadata) -> bool:
    """Whether any of the metadata says where the picture was taken."""
    unread = (block for kind in _OPAQUE for block in blocks_in(getattr(metadata, kind) or b""))
    if any(map(has_position, unread)):
        return True
    in_clip = metadata.clip is not None and clip.has_position(metadata.clip.data)
    in_names = bool(_POSITION_NAME.search(_names(metadata)))
    return exif.has_position(metadata.exif) or in_names or in_clip


def is_from_camera(metadata: Metadata) -> bool:
    """Whether the metadata may hold a camera's position or serial number.

    A description, a date or a software tag does not count, since instruments write those too.
    """
    in_exif = bool(metadata.exif and exif.identifies_camera(metadata.exif))
    in_names = bool(_SERIAL_NAME.search(_names(metadata)))
    from_maker = bool(metadata.jpeg_segments or metadata.clip)
    return has_position(metadata) or in_exif or in_names or from_maker


def camera_blocks(blocks: Iterable[Metadata]) -> tuple[Metadata, ...]:
    """The first block that is from a camera and, if it has no position, the first that has one."""
    from_camera = filter(is_from_camera, blocks)
    if (first := next(from_camera, None)) is None:
        return ()
    if has_position(first):
        return (first,)
    with_position = next(filter(has_position, from_camera), None)
    return (first,) if with_position is None else (first, with_position)


def holds_camera_exif(data: bytes) -> bool:
    """Whether these bytes contain an EXIF block with a camera's position or serial number."""
    return any(block.exif and is_from_camera(block) for block in blocks_in(data))


def apply_policy(
    metadata: Metadata, policy: MetadataPolicy, orientation: int = 1
) -> tuple[Metadata, list[str]]:
    """The metadata to store with pixels of this orientation, and notes on what was left out."""
    if policy == "all":
        return _with_everything(metadata, orientation)
    photo_filter = MetadataFilter(had_position=has_position(metadata))
    dropped = (*_OPAQUE, *_DROPPED_BY_NONE) if policy == "none" else _OPAQUE
    photo_filter.left_out |= {name for kind, name in metadata.kinds().items() if kind in dropped}
    kept = replace(metadata, jpeg_segments=None, png_chunks=None)
    if policy == "none":
        kept = replace(kept, exif=None, xmp=None, iptc=None, text={}, gain_map=None, clip=None)
    else:
        kept = _with_safe_fields(kept, photo_filter)
    if orientation != 1:
        kept = replace(kept, exif=exif.with_orientation(kept.exif, orientation))
    return kept, photo_filter.notes()


def _with_everything(metadata: Metadata, orientation: int) -> tuple[Metadata, list[str]]:
    """Apply `all`. Only damaged blocks go, and pointers to parts that a new file would lack."""
    photo_filter = MetadataFilter()
    tags = filtered(
        "EXIF", metadata.exif, lambda block: exif.whole_block(block, orientation), photo_filter
    )
    packet = filtered(
        "XMP", metadata.xmp, lambda block: xmp.whole_packet(block, orientation), photo_filter
    )
    notes = photo_filter.notes()
    is_read = metadata.xmp and "XMP" not in photo_filter.damaged
    # The JPEG writer makes new pointers to a gain map and a clip.
    if (
        is_read
        and not (metadata.gain_map or metadata.clip)
        and xmp.has_pointers(metadata.xmp or b"")
    ):
        notes.append("left out: the pointers in its XMP to other parts of the file")
    return replace(metadata, exif=tags, xmp=packet), notes


def _with_safe_fields(metadata: Metadata, photo_filter: MetadataFilter) -> Metadata:
    has_map = bool(metadata.gain_map)
    motion = metadata.clip
    return replace(
        metadata,
        exif=filtered(
            "EXIF",
            metadata.exif,
            lambda block: exif.safe_block(block, photo_filter, has_map),
            photo_filter,
        ),
        xmp=filtered(
            "XMP", metadata.xmp, lambda block: xmp.safe_packet(block, photo_filter), photo_filter
        ),
        iptc=filtered(
            "IPTC", metadata.iptc, lambda block: iptc.safe_block(block, photo_filter), photo_filter
        ),
        text={
            key: text for key, text in metadata.text.items() if keeps_text(key, text, photo_filter)
        },
        clip=replace(motion, data=clip.blanked(motion.data, photo_filter)) if motion else None,
    )


def filtered(
    name: str,
    block: bytes | None,
    keep: Callable[[bytes], bytes | None],
    photo_filter: MetadataFilter,
) -> bytes | None:
    """Call `keep` on a block. If that fails, the block is left out and recorded as damaged."""
    try:
        return keep(block) if block else None
    except Exception:  # Pillow's EXIF parser has no error type of its own
        photo_filter.damaged.add(name)
        return None


def keeps_text(key: str, text: str, photo_filter: MetadataFilter) -> bool:
    """Whether to keep an entry of a PNG's text, or a comment."""
    if photo_filter.strips_all:
        photo_filter.left_out.add("text")
        return False
    photo_filter.had_position |= bool(_POSITION_NAME.search(key))
    if not _SAFE_KEYS.fullmatch(key.lower()):
        photo_filter.left_out.add(FREE_FORM)
        return False
    return passes(text, photo_filter)
