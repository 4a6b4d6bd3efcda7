"""Telling what a person wrote about a picture from what a device or a program put in its place."""

import re

from pcacompress.formats.metadata.filter import MetadataFilter

POSITION, PATHS, SERIALS = "places", "paths", "serial numbers or UUIDs"
PEOPLE, FREE_FORM = "people's names", "free-form text"

_COORDINATES = re.compile(
    r"\b(gps|geo:)?(lat|lon|lng|latitude|longitude)\s*[:=]\s*[-+]?\d"
    r"|\d\.\d{4,}°?\s*[NS]?[,;\s]\s*[-+]?\d+\.\d{4}|\d°\s*\d+['\u2032].{0,12}[NS]\b"
    r"|\b[NS] ?\d+(\.\d{3}|°).{0,16}\b[EW] ?\d|\d ?deg ?\d+['\u2032].{0,12}[NS]\b"
    r"|(?<![\d.])\d\d?\.\d{3}, ?[-+]?\d{1,3}\.\d{3}",
    re.IGNORECASE,
)
_PATH = re.compile(
    r"(?<![\w/)\]*^<])/[\w.~-]+/|(?<!\w)~\w*/|(?<!\w)[a-z]:[\\/]|\w\\\w|\\\\\w"
    r"|/[\w.-]*\w\.[a-z]\w{1,4}\b|\b(file|smb|s3|gs|s?ftp)://|(?<![\w/])(home|users)/\w+/",
    re.IGNORECASE,
)
_SERIAL = re.compile(r"(?i:serial.?(number|n[or]\b|#|id\b|[:=]))|\bS/?N ?[:=#] ?\w")
# Markup, a list of name=value, or three lines of name: value. The names in a formula such as
# "E=mc2 and F=ma" are too short to count, and a sentence has words between its pairs.
_SETTINGS = re.compile(
    r"\A\s*(<[?A-Za-z]|\{\s*\")"
    r"|\w{3} ?= ?([^=\s]{1,200} +|[^=]{1,200}[|;,&\n]\s*([\w.]+ )?)[\w.]{3,40} ?= ?\S"
    r"|(^[\w .]{1,40}:.*\n){2}[\w .]{1,40}:",
    re.MULTILINE,
)
_USER = re.compile(
    r"\b(observer|operator|experimenter|owner|patient|user)s?.?(name)?[\"']?\s*[:=]", re.IGNORECASE
)
_WEB_ADDRESS = re.compile(r"https?://[^\s~@]+(?!\S)")
_LONGEST = 1 << 16  # characters; no caption is longer


def private_words(text: str) -> str | None:
    """The kind of private thing in a caption, a keyword or a credit. Those may name people."""
    if len(text) > _LONGEST:
        return FREE_FORM
    if _COORDINATES.search(text):
        return POSITION
    text = _WEB_ADDRESS.sub("", text)
    signs = (_PATH, PATHS), (_SERIAL, SERIALS), (_SETTINGS, FREE_FORM)
    return next((kind for sign, kind in signs if sign.search(text)), None)


def names_user(text: str) -> bool:
    """Whether it has a field such as "Operator: Ann", as an instrument writes it."""
    return bool(_USER.search(text))


def passes(text: str, policy: MetadataFilter) -> bool:
    return policy.allows(private_words(text))


def decoded(text: bytes) -> str:
    """IPTC and JPEG comments are in UTF-8 or in Latin-1, and seldom say which."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")
