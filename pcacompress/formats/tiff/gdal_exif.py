"""Recognise the EXIF that GDAL copies from a photo, under names such as "EXIF_GPSLatitude"."""

import re
from collections.abc import Iterable

from pcacompress.formats.metadata.private_text import private_kind_in

_COPIED = re.compile(r"(?:EXIF|DNG)_(.*)", re.IGNORECASE | re.DOTALL)
_IDENTIFIES_CAMERA = re.compile(r"GPS(Lat|Long)|Serial|MakerNote", re.IGNORECASE)
_PRIVATE = re.compile(r"GPS|Serial|MakerNote|Owner|UniqueID|Comment", re.IGNORECASE)
_NUMBERS = re.compile(r"[-+\d\s().:e]*|(0x\w\w ?){1,4}")
_HARMLESS_TEXT_TAGS = re.compile(r"(Lens)?(Make|Model)|ImageDescription|Software|Copyright|Artist")


def is_copied(name: str) -> bool:
    """Whether an item of this name came from a photo's EXIF."""
    return bool(_COPIED.match(name))


def identifies_camera(names: Iterable[str]) -> bool:
    """Whether any of these items gives a position, a serial number or a maker note."""
    return any(is_copied(name) and _IDENTIFIES_CAMERA.search(name) for name in names)


def is_safe(name: str, text: str) -> bool:
    """Whether `--metadata safe` keeps this item.

    As in a photo, it keeps numbers, dates and a few kinds of text.
    """
    tag = name.partition("_")[2]
    if _HARMLESS_TEXT_TAGS.fullmatch(tag):
        return not private_kind_in(text)
    return bool(_NUMBERS.fullmatch(text)) and not _PRIVATE.search(tag)
