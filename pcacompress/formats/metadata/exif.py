"""Inspect, filter and patch EXIF blocks.

    safe_block       filtered, for a new file whose pixels are upright
    scrubbed_block   filtered, for a source file that the archive keeps whole
    whole_block      not filtered, but with a new orientation

EXIF has a *main* directory of tags, which points to the *camera's* directory and the GPS one.
"""

import struct
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from pcacompress.formats.metadata import ifd
from pcacompress.formats.metadata.filter import UNUSED_SPACE, MetadataFilter
from pcacompress.formats.metadata.ifd import Directory, Field
from pcacompress.formats.metadata.private_text import (
    PATHS,
    PEOPLE,
    SERIALS,
    decoded,
    names_user,
    private_kind_in,
)

PREFIX = b"Exif\0\0"
# A block with no tags.
_EMPTY = b"MM\0*\0\0\0\x08" + bytes(6)

# The safe policy lists what it keeps, so a tag that it has never heard of cannot leak.
WINDOWS_TAGS = {Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject}
RATING_TAGS = {Base.Rating, Base.RatingPercent}
_DATE_TAGS = {tag for tag in Base if tag.name.startswith(("DateTime", "OffsetTime", "SubsecTime"))}
_SAFE_MAIN_TAGS = {
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.DateTimeOriginal,  # where TIFF/EP has it
    Base.Copyright,
    Base.Artist,
    Base.WhitePoint,
    Base.PrimaryChromaticities,
    *RATING_TAGS,
    *(WINDOWS_TAGS - {Base.XPComment}),
}
_SAFE_CAMERA_TAGS = {
    *(tag for tag in Base if Base.ExposureTime <= tag <= Base.SubjectDistanceRange),
    Base.LensSpecification,
    Base.LensMake,
    Base.LensModel,
    Base.Gamma,
} - {
    Base.ExifOffset,
    Base.GPSInfo,
    Base.MakerNote,
    Base.UserComment,
    Base.ExifInteroperabilityOffset,
    Base.ExifImageWidth,  # these two would be wrong after a quarter turn
    Base.ExifImageHeight,
}
# Of the camera's tags, only these may hold more than numbers.
_CAMERA_TEXTS = {
    *_DATE_TAGS,
    Base.LensMake,
    Base.LensModel,
    Base.ExifVersion,
    Base.FlashPixVersion,
    Base.ComponentsConfiguration,
    Base.FileSource,
    Base.SceneType,
}
# Leaving these out needs no note: they say how the source was stored, or have their own note.
_UNMENTIONED = {
    *(tag for tag in Base if tag <= Base.ReferenceBlackWhite),
    IFD.Exif,
    IFD.GPSInfo,
    IFD.Interop,
    Base.ExifImageWidth,
    Base.ExifImageHeight,
} - {Base.DocumentName, Base.HostComputer, Base.PageName}
# A file that is stored whole keeps these under every policy, as they say how to show its pixels.
_DISPLAY_TAGS = {
    *(_UNMENTIONED - {IFD.Exif, IFD.GPSInfo, IFD.Interop}),
    Base.ColorSpace,
    Base.Gamma,
}
_INTEROP_TAGS = {1, 2, Base.RelatedImageWidth, Base.RelatedImageLength}  # 1, 2: index, version
_IDENTIFYING_TAGS = {
    Base.BodySerialNumber,
    Base.LensSerialNumber,
    Base.CameraSerialNumber,
    Base.MakerNote,
    Base.DNGPrivateData,
}
# What the message to the user calls each tag that is left out.
_KINDS: dict[int, str] = {
    **dict.fromkeys([Base.BodySerialNumber, Base.LensSerialNumber, Base.ImageUniqueID], SERIALS),
    **dict.fromkeys([Base.DocumentName, Base.HostComputer, Base.RelatedSoundFile], PATHS),
    Base.CameraSerialNumber: SERIALS,
    Base.CameraOwnerName: "the camera's owner",
    Base.MakerNote: "maker notes",
    Base.UserComment: "the user comment",
    Base.XPComment: "the user comment",
    Base.ImageHistory: "the image history",
}
_FIELD_NAMES: dict[int, str] = {
    Base.ImageDescription: "the caption",
    Base.Software: "the software tag",
}
# The tags that give the offset and the size of a thumbnail: a JPEG, or uncompressed strips.
_THUMBNAIL_RANGES = (
    (Base.JpegIFOffset, Base.JpegIFByteCount),
    (Base.StripOffsets, Base.StripByteCounts),
)
_ADOBE_PRIMARIES = [0.64, 0.33, 0.21, 0.71, 0.15, 0.06]
# How an iPhone's maker note begins, and the tags in it that `safe` keeps.
_APPLE_MAKER_NOTE_START = b"Apple iOS\0\0\1MM"
_APPLE_PAIRING_ID = 17  # links a Live Photo to its clip
_APPLE_HEADROOM = (33, 48)  # two tags that give an HDR gain map's strength
# The main tags that describe the picture. The others of a TIFF file describe its storage.
DESCRIPTIVE_TAGS = _SAFE_MAIN_TAGS | {Base.DocumentName, Base.HostComputer}


def parse(block: bytes) -> Image.Exif:
    """Pillow's view of an EXIF block."""
    exif = Image.Exif()
    exif.load(block)
    return exif


def descriptive_block(exif: Image.Exif) -> bytes | None:
    """An EXIF block made from the descriptive tags of a TIFF file, which has no such block."""
    if not exif:
        return None
    camera = {tag: value for tag, value in exif.get_ifd(IFD.Exif).items() if tag != IFD.Interop}
    return _block(_only(exif, DESCRIPTIVE_TAGS), camera, exif.get_ifd(IFD.GPSInfo))


def has_position(block: bytes | None) -> bool:
    with suppress(ValueError):  # damaged EXIF, or none
        reader = ifd.Reader.for_tiff(block or b"")
        position = reader.below(reader.first()[0], IFD.GPSInfo)
        return GPS.GPSLatitude in position or GPS.GPSLongitude in position
    return False


def identifies_camera(block: bytes) -> bool:
    """Whether the block has a serial number or a maker note, or is too damaged to tell."""
    try:
        reader = ifd.Reader.for_tiff(block)
        main = reader.first()[0]
    except ValueError:
        return True
    fields = main | reader.below(main, IFD.Exif)
    return any(fields[tag].value.strip(b"\0 ") for tag in _IDENTIFYING_TAGS & fields.keys())


def marks_adobe_rgb(tags: Image.Exif) -> bool:
    """Whether the tags say that the photo is in Adobe RGB.

    Cameras embed no profile for that. They name the colour space, or give its primaries.
    """
    camera = tags.get_ifd(IFD.Exif)
    if camera.get(Base.ColorSpace) == 1:  # sRGB, as an editor leaves it after converting
        return False
    index = tags.get_ifd(IFD.Interop).get(1) if IFD.Interop in camera else None
    primaries = [round(float(value), 2) for value in tags.get(Base.PrimaryChromaticities, ())]
    # The interoperability index "R03" and the colour space 2 both stand for Adobe RGB.
    return index == "R03" or camera.get(Base.ColorSpace) == 2 or primaries == _ADOBE_PRIMARIES


def safe_block(block: bytes, photo_filter: MetadataFilter, has_gain_map: bool) -> bytes | None:
    """A new block of the listed tags, for upright pixels in a new file. None if no tag stays."""
    return _filtered_block(block, photo_filter, has_gain_map, is_stored_whole=False)


def scrubbed_block(block: bytes, photo_filter: MetadataFilter) -> bytes | None:
    """Like `safe_block`, but for a source file that is kept whole.

    That file's pixels are not turned or converted, so the orientation, dpi and colour space stay.
    If nothing has to go, the block is returned unchanged.
    """
    return _filtered_block(block, photo_filter, has_gain_map=True, is_stored_whole=True)


def _filtered_block(
    block: bytes, photo_filter: MetadataFilter, has_gain_map: bool, is_stored_whole: bool
) -> bytes | None:
    """Do the work of `safe_block` or, if `is_stored_whole`, of `scrubbed_block`."""
    reader = ifd.Reader.for_tiff(block)
    # A separate record, to tell whether this block in particular lost anything.
    block_filter = MetadataFilter(photo_filter.strips_all)
    main, has_thumbnail = reader.first()
    camera = reader.below(main, IFD.Exif)
    always = _DISPLAY_TAGS if is_stored_whole else set()
    maker_note = None
    if not photo_filter.strips_all:
        maker_note = _apple_maker_note(camera.get(Base.MakerNote), has_gain_map)
    if maker_note and maker_note == camera[Base.MakerNote]:
        # Hide the maker note from the filter, which would report it as left out.
        del camera[Base.MakerNote]
    kept_camera = _kept_fields(camera, _SAFE_CAMERA_TAGS, always, block_filter)
    if maker_note:
        kept_camera[Base.MakerNote] = maker_note
    interop = reader.below(camera, IFD.Interop) if is_stored_whole else {}
    if kept_interop := {tag: interop[tag] for tag in _INTEROP_TAGS & interop.keys()}:
        kept_camera[IFD.Interop] = kept_interop
    kept = _kept_fields(main, _SAFE_MAIN_TAGS | _DATE_TAGS, always, block_filter)
    if kept_camera:
        kept[IFD.Exif] = kept_camera
    if has_thumbnail:
        block_filter.left_out.add("the thumbnail")
    block_filter.had_position = has_position(block)
    # The block may stay as it is only if every byte of it belongs to a tag that is kept.
    is_intact = reader.is_whole and kept_interop == interop and not any(reader.unread)
    if is_stored_whole and not block_filter.notes():
        if is_intact and all(tag in kept or tag in kept_camera for tag in (*main, *camera)):
            return block
        block_filter.left_out.add("other EXIF tags")
    photo_filter.left_out |= block_filter.left_out
    if not reader.is_whole:
        photo_filter.left_out.add("damaged EXIF tags")
    photo_filter.had_position |= block_filter.had_position
    return _packed(kept, reader) if kept else None


def _packed(main: Directory, source: ifd.Reader) -> bytes:
    """A block of these tags, in the byte order of the one that they come from."""
    header = source.block[:4] + struct.pack(f"{source.order}I", 8)
    return header + ifd.packed(main, source.order, len(header))


def with_orientation(block: bytes | None, orientation: int) -> bytes:
    """Add an orientation tag to a block from `safe_block`, or make a block of only that tag."""
    reader = ifd.Reader.for_tiff(block or _EMPTY)
    main = reader.first()[0]
    tags: dict[int, Field | Directory] = dict(main)
    if IFD.Exif in main:
        tags[IFD.Exif] = reader.below(main, IFD.Exif)
    tags[Base.Orientation] = Field(ifd.SHORT, 1, struct.pack(f"{reader.order}H", orientation))
    return _packed(tags, reader)


def _kept_fields(
    fields: Mapping[int, Field], listed: set[Base], always: Set[int], photo_filter: MetadataFilter
) -> dict[int, Field | Directory]:
    """The fields that stay: those that are `listed` and harmless, and numbers in `always`."""
    return {
        tag: _without_leftovers(tag, field, photo_filter)
        for tag, field in fields.items()
        if (tag in always and _text(tag, field) is None)
        or _keeps_field(tag, field, listed, photo_filter)
    }


def _without_leftovers(tag: int, field: Field, photo_filter: MetadataFilter) -> Field:
    """Cut a text at its first zero, since an older text may lie behind it.

    A copyright is left alone, as it may have a second part.
    """
    text, _, rest = field.value.partition(b"\0")
    if field.type != ifd.ASCII or tag == Base.Copyright or not rest.strip(b"\0 "):
        return field
    photo_filter.left_out.add(UNUSED_SPACE)
    return Field(ifd.ASCII, len(text) + 1, text + b"\0")


def _keeps_field(tag: int, field: Field, listed: set[Base], photo_filter: MetadataFilter) -> bool:
    """Whether a field stays. If it does not, the filter records what was left out."""
    text = _text(tag, field)
    if photo_filter.strips_all:
        if tag not in (IFD.Exif, IFD.Interop):  # these only point to other directories
            photo_filter.left_out.add("EXIF")
        return False
    if tag in listed and (text is None or tag in _CAMERA_TEXTS):
        return True
    if tag in listed and tag in _SAFE_MAIN_TAGS and text is not None:
        # Instruments fill these two with their settings, and name their users there.
        has_user = tag in (Base.ImageDescription, Base.Software) and names_user(text)
        kind = private_kind_in(text) or (PEOPLE if has_user else None)
        if kind:
            photo_filter.left_out.add(f"{_FIELD_NAMES.get(tag, 'an EXIF tag')} (it holds {kind})")
        return not kind
    # An empty user comment still starts with the name of its character set.
    is_blank = text is not None and not text.removeprefix("ASCII").strip("\0 ")
    if tag not in _UNMENTIONED and not is_blank:
        photo_filter.left_out.add(_KINDS.get(tag, "other EXIF tags"))
    return False


def _text(tag: int, field: Field) -> str | None:
    """A field's text, or None if it holds numbers."""
    if field.type not in (ifd.BYTE, ifd.ASCII, ifd.UNDEFINED, ifd.UTF8):
        return None
    if tag in WINDOWS_TAGS:
        return field.value.decode("utf-16-le", "replace")
    return "\0".join(map(decoded, field.value.split(b"\0")))


def _apple_maker_note(maker_note: Field | None, has_gain_map: bool) -> Field | None:
    """The part of an iPhone's maker note that stays, if any.

    That is the ID that pairs a Live Photo with its clip, and two fractions that give the strength
    of a gain map.
    """
    if not maker_note or not maker_note.value.startswith(_APPLE_MAKER_NOTE_START):
        return None
    types = {_APPLE_PAIRING_ID: ifd.ASCII}
    types |= dict.fromkeys(_APPLE_HEADROOM if has_gain_map else (), ifd.SIGNED_RATIONAL)
    fields = ifd.Reader(maker_note.value, ">").directory(len(_APPLE_MAKER_NOTE_START))
    kept = {tag: field for tag, field in fields.items() if field.type == types.get(tag)}
    packed = _APPLE_MAKER_NOTE_START + ifd.packed(kept, ">", len(_APPLE_MAKER_NOTE_START))
    return Field(ifd.UNDEFINED, len(packed), packed) if kept else None


def _only(tags: Mapping[int, Any], wanted: set[Base]) -> dict[int, Any]:
    return {tag: tags[tag] for tag in tags if tag in wanted}


def _block(main: dict[int, Any], camera: dict[int, Any], position: dict[int, Any]) -> bytes | None:
    exif = Image.Exif()
    exif.update(writable(main, None))
    for group, tags in (IFD.Exif, camera), (IFD.GPSInfo, position):
        if kept := writable(tags, group):
            exif[group] = kept
    return exif.tobytes().removeprefix(PREFIX) if exif else None


def writable(tags: Mapping[int, Any], group: int | None) -> dict[int, Any]:
    """The tags that Pillow can write. Cameras sometimes store a tag with the wrong type."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    kept = {}
    for tag, value in tags.items():
        # Pillow reads text as Latin-1 and would write all but ASCII as question marks.
        kept[tag] = value.encode("latin-1", "replace") if _is_accented(value) else value
        directory = ImageFileDirectory_v2(group=group)
        try:
            directory[tag] = kept[tag]
            directory.tobytes()
        except (struct.error, TypeError, ValueError, AttributeError, OverflowError):
            del kept[tag]
    return kept


def _is_accented(value: object) -> bool:
    return isinstance(value, str) and not value.isascii()


def without_thumbnail(block: bytes) -> bytes:
    """The block with its thumbnail unlinked and zeroed in place. A damaged block is unchanged."""
    patched = bytearray(block)
    with suppress(ValueError):
        reader = ifd.Reader.for_tiff(block)
        link = reader.first_link()
        if start := reader.integer(reader.take(link, 4)):
            patched[link : link + 4] = bytes(4)
            fields = reader.directory(start)
            for tags in _THUMBNAIL_RANGES:
                offsets, sizes = (reader.integers(fields.get(tag)) for tag in tags)
                for offset, size in zip(offsets, sizes, strict=False):
                    present = len(block[offset : offset + size])  # less, if the block is cut short
                    patched[offset : offset + present] = bytes(present)
    return bytes(patched)


def whole_block(block: bytes, orientation: int) -> bytes:
    """The whole block, with a new value in its orientation tag if it has one.

    The tag is patched in place, because maker notes break when they are moved.
    """
    parse(block)  # raises an error if it is not EXIF
    order = "<" if block.startswith(b"II") else ">"
    (start,) = struct.unpack_from(f"{order}I", block, 4)
    (count,) = struct.unpack_from(f"{order}H", block, start)
    patched = bytearray(block)
    for entry in range(start + 2, start + 2 + 12 * count, 12):
        if struct.unpack_from(f"{order}H", block, entry) == (Base.Orientation,):
            struct.pack_into(f"{order}HIHH", patched, entry + 2, ifd.SHORT, 1, orientation, 0)
    return bytes(patched)
