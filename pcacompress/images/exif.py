"""EXIF and XMP: what may be passed on, and how to stop a picture being rotated twice."""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from pcacompress.images.picture import Metadata
from pcacompress.images.science.privacy import FREE_FORM, private_text
from pcacompress.settings.options import MetadataPolicy

# The safe policy lists what it keeps, so a tag that it has never heard of cannot leak.
_SAFE_MAIN_TAGS = {
    Base.ImageDescription,
    Base.Make,
    Base.Model,
    Base.Software,
    Base.DateTime,
    Base.Copyright,
    Base.Rating,
}
_SAFE_CAMERA_TAGS = {
    *(tag for tag in Base if Base.ExposureTime <= tag <= Base.SubjectDistanceRange),
    Base.LensSpecification,
    Base.LensMake,
    Base.LensModel,
    Base.Gamma,
} - {
    Base.MakerNote,
    Base.ExifOffset,
    Base.GPSInfo,
    Base.ExifInteroperabilityOffset,
    Base.IPTCNAA,
    Base.ImageResources,
    Base.XPAuthor,
    Base.ExifImageWidth,  # these two would be wrong after a quarter turn
    Base.ExifImageHeight,
}
# The main tags that describe the picture. The others of a TIFF file describe its storage.
DESCRIPTIVE_TAGS = _SAFE_MAIN_TAGS | {Base.Artist, Base.DocumentName, Base.HostComputer}

_XMP_ORIENTATION = re.compile(rb"(tiff:Orientation(?:\s*=\s*[\"']|>)\s*)\d")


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


def has_position(metadata: Metadata) -> bool:
    """Whether the EXIF or the XMP says where the picture was taken."""
    with suppress(Exception):  # damaged EXIF, or none
        position = parse(metadata.exif or b"").get_ifd(IFD.GPSInfo)
        if GPS.GPSLatitude in position or GPS.GPSLongitude in position:
            return True
    return b"GPSLatitude" in (metadata.xmp or b"")


def apply_policy(metadata: Metadata, policy: MetadataPolicy) -> tuple[Metadata, list[str]]:
    """The metadata to store with upright pixels, and notes on what was left out."""
    exif, notes = None, []
    try:
        if metadata.exif:
            tags = parse(metadata.exif)
            if policy == "safe":
                camera = _only(tags.get_ifd(IFD.Exif), _SAFE_CAMERA_TAGS)
                main = _only(tags, _SAFE_MAIN_TAGS)
                notes += _drop_private_text(main)
                exif = _block(main, camera, {})
            elif policy == "all":
                exif = _upright_block(metadata.exif)
    except Exception:  # Pillow's EXIF parser has no error type of its own
        notes.append("its EXIF is damaged and was left out")
    if policy == "all":
        xmp = metadata.xmp and _XMP_ORIENTATION.sub(rb"\g<1>1", metadata.xmp)
        return replace(metadata, exif=exif, xmp=xmp), notes
    if has_position(metadata):
        notes.append("the GPS position was dropped (--metadata all keeps it)")
    return replace(metadata, exif=exif, xmp=None), notes


def _drop_private_text(main: dict[int, Any]) -> list[str]:
    """Instruments fill these two tags with their settings, users and paths among them."""
    notes = []
    for tag, name in (Base.ImageDescription, "description"), (Base.Software, "software tag"):
        text = str(main.get(tag, ""))
        if kind := private_text(text) or (FREE_FORM if text.startswith("<") else None):
            del main[tag]
            notes.append(f"its {name} holds {kind} and was left out (--metadata all keeps it)")
    return notes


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


def _upright_block(block: bytes) -> bytes:
    """The block with orientation 1, patched in place: maker notes break when they are moved."""
    order = "<" if block.startswith(b"II") else ">"
    (start,) = struct.unpack_from(f"{order}I", block, 4)
    (count,) = struct.unpack_from(f"{order}H", block, start)
    patched = bytearray(block)
    for entry in range(start + 2, start + 2 + 12 * count, 12):
        if struct.unpack_from(f"{order}H", block, entry) == (Base.Orientation,):
            struct.pack_into(f"{order}HIHH", patched, entry + 2, 3, 1, 1, 0)  # one SHORT: 1
    return bytes(patched)
