"""EXIF: what may be passed on, and how to stop a picture being rotated twice."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from pcacompress.formats.metadata.words import private_words
from pcacompress.formats.privacy import PATHS, SERIALS, Screen, private_text

# The safe policy lists what it keeps, so a tag that it has never heard of cannot leak.
WINDOWS_TAGS = {Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject}
RATING_TAGS = {Base.Rating, Base.RatingPercent}
_SAFE_MAIN_TAGS = {
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Copyright,
    Base.Artist,
    Base.WhitePoint,
    Base.PrimaryChromaticities,
    *RATING_TAGS,
    *WINDOWS_TAGS - {Base.XPComment},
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
    Base.ExifInteroperabilityOffset,
    Base.ExifImageWidth,  # these two would be wrong after a quarter turn
    Base.ExifImageHeight,
}
# Of the camera's tags, only these may hold more than numbers.
_CAMERA_TEXTS = {
    *(tag for tag in Base if tag.name.startswith(("DateTime", "OffsetTime", "SubsecTime"))),
    *(Base.LensMake, Base.LensModel, Base.ExifVersion, Base.FlashPixVersion),
    *(Base.ComponentsConfiguration, Base.FileSource, Base.SceneType),
}
# Nobody misses these: they say how the source was stored, or have a note of their own.
_UNMENTIONED = {
    *(tag for tag in Base if tag <= Base.ReferenceBlackWhite),
    *(IFD.Exif, IFD.GPSInfo, IFD.Interop, Base.ExifImageWidth, Base.ExifImageHeight),
} - {Base.DocumentName, Base.HostComputer, Base.PageName}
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
_FIELD_NAMES: dict[int, str] = {Base.ImageDescription: "description", Base.Software: "software tag"}
_ADOBE_PRIMARIES = [0.64, 0.33, 0.21, 0.71, 0.15, 0.06]
_APPLE_NOTE = b"Apple iOS\0\0\1MM"
_APPLE_HEADROOM = (33, 48)
# The main tags that describe the picture. The others of a TIFF file describe its storage.
DESCRIPTIVE_TAGS = _SAFE_MAIN_TAGS | {Base.DocumentName, Base.HostComputer}


def parse(block: bytes) -> Image.Exif:
    """Pillow's view of an EXIF block."""
    exif = Image.Exif()
    exif.load(block)
    return exif


def descriptive_block(exif: Image.Exif) -> bytes | None:
    """A block of its own for tags that sit among a TIFF file's."""
    if not exif:
        return None
    camera = {tag: value for tag, value in exif.get_ifd(IFD.Exif).items() if tag != IFD.Interop}
    return _block(_only(exif, DESCRIPTIVE_TAGS), camera, exif.get_ifd(IFD.GPSInfo))


def has_position(block: bytes | None) -> bool:
    with suppress(Exception):  # damaged EXIF, or none
        position = parse(block or b"").get_ifd(IFD.GPSInfo)
        return GPS.GPSLatitude in position or GPS.GPSLongitude in position
    return False


def marks_adobe_rgb(tags: Image.Exif) -> bool:
    """Cameras embed no profile, but name the colour space or give its primaries."""
    camera = tags.get_ifd(IFD.Exif)
    if camera.get(Base.ColorSpace) == 1:  # sRGB, as an editor leaves it after converting
        return False
    index = tags.get_ifd(IFD.Interop).get(1) if IFD.Interop in camera else None
    primaries = [round(float(value), 2) for value in tags.get(Base.PrimaryChromaticities, ())]
    return index == "R03" or camera.get(Base.ColorSpace) == 2 or primaries == _ADOBE_PRIMARIES


def safe_block(block: bytes, screen: Screen, has_gain_map: bool) -> bytes | None:
    """Written afresh from the lists above."""
    tags = parse(block)
    camera = tags.get_ifd(IFD.Exif)
    main = {
        tag: value for tag, value in tags.items() if _keeps(tag, value, _SAFE_MAIN_TAGS, screen)
    }
    kept = {
        tag: camera[tag] for tag in camera if _keeps(tag, camera[tag], _SAFE_CAMERA_TAGS, screen)
    }
    if has_gain_map and (note := _headroom_note(camera.get(Base.MakerNote))):
        kept[Base.MakerNote] = note
    with suppress(Exception):  # damage there costs nothing that is kept
        screen.caught |= {"the thumbnail"} if tags.get_ifd(IFD.IFD1) else set()
    return _block(main, kept, {})


def _keeps(tag: int, value: object, listed: set[Base], screen: Screen) -> bool:
    text = _text(tag, value)
    if tag in listed and (text is None or tag in _CAMERA_TEXTS):
        return True
    if tag in listed and tag in _SAFE_MAIN_TAGS and text is not None:
        # Instruments fill these two with their settings, and name their users there.
        named = tag in (Base.ImageDescription, Base.Software) and "@" not in text
        kind = private_words(text) or (private_text(text) if named else None)
        return screen.allows(kind and f"{kind} in its {_FIELD_NAMES.get(tag, 'EXIF')}")
    if tag not in _UNMENTIONED and (text is None or text.removeprefix("ASCII").strip("\0 ")):
        screen.caught.add(_KINDS.get(tag, "other EXIF tags"))
    return False


def _text(tag: int, value: object) -> str | None:
    if tag in WINDOWS_TAGS and isinstance(value, bytes | tuple):
        return bytes(value).decode("utf-16-le", "replace")
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return value if isinstance(value, str) else None


def _headroom_note(note: object) -> bytes | None:
    """Of an iPhone's maker note, the two fractions that give its gain map's strength."""
    if not isinstance(note, bytes) or not note.startswith(_APPLE_NOTE):
        return None
    first, fractions = len(_APPLE_NOTE) + 2, {}
    with suppress(struct.error):
        for index in range(int.from_bytes(note[first - 2 : first])):
            tag, kind, count, at = struct.unpack_from(">HHII", note, first + 12 * index)
            if tag in _APPLE_HEADROOM and (kind, count) == (10, 1):
                fractions[tag] = note[at : at + 8]
    start = first + 12 * len(fractions) + 4
    entries = [struct.pack(">HHII", tag, 10, 1, start + 8 * n) for n, tag in enumerate(fractions)]
    parts = [_APPLE_NOTE, len(entries).to_bytes(2), *entries, bytes(4), *fractions.values()]
    return b"".join(parts) if fractions else None


def _only(tags: Mapping[int, Any], wanted: set[Base]) -> dict[int, Any]:
    return {tag: tags[tag] for tag in tags if tag in wanted}


def _block(main: dict[int, Any], camera: dict[int, Any], position: dict[int, Any]) -> bytes | None:
    exif = Image.Exif()
    exif.update(writable(main, None))
    for group, tags in (IFD.Exif, camera), (IFD.GPSInfo, position):
        if kept := writable(tags, group):
            exif[group] = kept
    return exif.tobytes().removeprefix(b"Exif\0\0") if exif else None


def writable(tags: Mapping[int, Any], group: int | None) -> dict[int, Any]:
    """The tags that Pillow can write. Cameras do store the odd one under a wrong type."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    kept = {}
    for tag, value in tags.items():
        # Pillow reads text as Latin-1 and would write all but ASCII as question marks.
        kept[tag] = value.encode("latin-1", "replace") if _is_accented(value) else value
        trial = ImageFileDirectory_v2(group=group)
        try:
            trial[tag] = kept[tag]
            trial.tobytes()
        except (struct.error, TypeError, ValueError, AttributeError, OverflowError):
            del kept[tag]
    return kept


def _is_accented(value: object) -> bool:
    return isinstance(value, str) and not value.isascii()


def upright_block(block: bytes) -> bytes:
    """The block with orientation 1, patched in place: maker notes break when they are moved."""
    parse(block)  # which raises if it is no EXIF
    order = "<" if block.startswith(b"II") else ">"
    (start,) = struct.unpack_from(f"{order}I", block, 4)
    (count,) = struct.unpack_from(f"{order}H", block, start)
    patched = bytearray(block)
    for entry in range(start + 2, start + 2 + 12 * count, 12):
        if struct.unpack_from(f"{order}H", block, entry) == (Base.Orientation,):
            struct.pack_into(f"{order}HIHH", patched, entry + 2, 3, 1, 1, 0)  # one SHORT: 1
    return bytes(patched)
