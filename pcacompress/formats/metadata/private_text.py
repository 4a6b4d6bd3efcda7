"""Spotting private details in a caption: coordinates, paths, serial numbers and device settings.

Fields for captions usually hold what a person wrote, but devices and programs fill them too.
"""

import re

from pcacompress.formats.metadata.filter import MetadataFilter
from pcacompress.settings.formats import FORMATS

# What notes call each kind of private text.
POSITION = "locations"
PATHS = "file paths"
SERIALS = "serial numbers or UUIDs"
PEOPLE = "people's names"
FREE_FORM = "comments or other free text"

# Such as 48°, 48.858, 48 51.502 or 48 51 29.
_ANGLE = r"\d{1,3}([°º]|\.\d{3}|[ ,:]\d\d?[. :]\d)"
_COORDINATES = re.compile(
    r"\b(gps|geo:)?(lat|lon|lng|latitude|longitude)\s*[:=]\s*[-+]?\d"
    r"|\d\.\d{4,}°?\s*[NS]?[,;\s]\s*[-+]?\d+\.\d{4}"
    r"|\d ?([°º]|deg)\s*[\d.]+['\u2019\u2032].{0,12}[NS]\b"
    rf"|\b[NS] ?{_ANGLE}.{{0,16}}\b[EW] ?{_ANGLE}"
    rf"|\b{_ANGLE}[^a-z]{{0,12}}[NS]\b\W{{1,3}}{_ANGLE}[^a-z]{{0,12}}[EW]\b"
    r"|(?<![\d.])\d\d?\.\d{3}, ?[-+]?\d{1,3}\.\d{3}",
    re.IGNORECASE,
)
# Only a known suffix tells a relative path from a credit such as "Jane Doe/Reuters.com".
_FILE_SUFFIXES = "|".join(
    [
        *(
            suffix.removeprefix(".")
            for file_format in FORMATS.values()
            for suffix in file_format.suffixes
        ),
        "dng|cr[23w]|nef|arw|orf|raf|rw2|pef|ps[db]|xcf|exr|jxl|svg|pdf|mov|mp4|avi",
        "czi|nd2|lif|lsm|dcm|dm[34]|mrc|mat|xmp|xml|json|csv|txt|log|ini|cfg|py|exe|zip|docx?|xlsx?",
    ]
)
_PATH = re.compile(
    r"(?<![\w/)\]*^<])/[\w.~-]+/|(?<!\w)~\w*/|(?<!\w)[a-z]:[\\/]|\w\\[\w .-]{1,80}\\\w|\\\\\w"
    rf"|[/\\][\w.-]*\w\.({_FILE_SUFFIXES})\b"
    r"|\b(file|smb|s3|gs|s?ftp)://|(?<![\w/])(home|users)/\w+/",
    re.IGNORECASE,
)
# Without a colon, the number must be long: "S/N 25" is a signal-to-noise ratio, and "SN 1987A" is a
# supernova.
_SERIAL = re.compile(
    r"(?i:serial.?(number|n[or]\b|#|id\b|[:=]))|\bS/?N ?[:=#] ?\w"
    r"|\b((?i:s/n|serial)\.? ?|SN ?(?![12]\d{3}(?!\d)))(?=[\w-]{5})[\w-]{0,20}\d{4}"
)
# Markup, or a list of name=value. The names in a formula such as "E=mc2 and F=ma" are too short to
# count, and a sentence has words between its pairs.
_SETTINGS = re.compile(
    r"\A\s*(<[?A-Za-z]|\{\s*\")"
    r"|\w{3} ?= ?([^=\s]{1,200} +|[^=]{1,200}[|;,&\n]\s*([\w.]+ )?)[\w.]{3,40} ?= ?\S"
)
# People write lines of "name: value" too, so these are settings only if a name is a device's.
_FIELD_NAME = re.compile(r"^[\w .]{1,40}:", re.MULTILINE)
_LEAST_FIELDS = 3
_OF_DEVICE = re.compile(
    r"\b(scanner|device|instrument|detector|sensor|microscope|firmware|driver|host|computer"
    r"|lamp|laser|gain|offset|binning|voltage|magnification|objective)",
    re.IGNORECASE,
)
_USER = re.compile(
    r"\b(observer|operator|experimenter|owner|patient|user)s?.?(name)?[\"']?\s*[:=]", re.IGNORECASE
)
_WEB_ADDRESS = re.compile(r"https?://[^\s~@]+(?!\S)")
_LONGEST = 1 << 16  # characters; no caption is longer


def private_kind_in(text: str) -> str | None:
    """The kind of private detail in a caption, keyword or credit, if any. Names are allowed."""
    if len(text) > _LONGEST:
        return FREE_FORM
    if _COORDINATES.search(text):
        return POSITION
    text = _WEB_ADDRESS.sub("", text)
    signs = (_PATH, PATHS), (_SERIAL, SERIALS), (_SETTINGS, FREE_FORM)
    kinds = (kind for sign, kind in signs if sign.search(text))
    return next(kinds, FREE_FORM if _lists_device_fields(text) else None)


def _lists_device_fields(text: str) -> bool:
    names = _FIELD_NAME.findall(text)
    return len(names) >= _LEAST_FIELDS and any(map(_OF_DEVICE.search, names))


def names_user(text: str) -> bool:
    """Whether the text has a field such as "Operator: Ann", as an instrument writes it."""
    return bool(_USER.search(text))


def passes(text: str, photo_filter: MetadataFilter) -> bool:
    """Whether the text has no private detail. If it has one, the filter records its kind."""
    if kind := private_kind_in(text):
        photo_filter.left_out.add(kind)
    return not kind


def decoded(text: bytes) -> str:
    """Decode EXIF, IPTC or a comment. These are in UTF-8 or Latin-1, and seldom say which."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")
