"""Telling what a person wrote about a picture from what a device or a program put in its place."""

import re

from pcacompress.formats.privacy import FREE_FORM, PEOPLE, Screen, private_text

POSITION = "places"

_COORDINATES = re.compile(
    r"\b(gps|geo:)?(lat|lon|lng|latitude|longitude)\s*[:=]\s*[-+]?\d"
    r"|\d\.\d{4,}°?\s*[NS]?[,;\s]\s*[-+]?\d+\.\d{4}|\d°\s*\d+['\u2032].{0,12}[NS]\b"
    r"|\b[NS] ?\d+(\.\d{3}|°).{0,16}\b[EW] ?\d|\d ?deg ?\d+['\u2032].{0,12}[NS]\b"
    r"|(?<![\d.])\d\d?\.\d{3}, ?[-+]?\d{1,3}\.\d{3}",
    re.IGNORECASE,
)
# Markup, two settings as name=value, or three lines as name: value.
_SETTINGS = re.compile(
    r"\A\s*(<[?\w]|\{\s*\")|\w ?= ?\S[^=]{0,200}\w ?= ?\S|(^[\w .]{1,40}:.*\n){2}[\w .]{1,40}:"
    r"|\bS/?N ?[:=#] ?\w",
    re.MULTILINE,
)
_WEB_ADDRESS = re.compile(r"https?://\S+")
_LONGEST = 1 << 16  # characters; no caption is longer


def private_words(text: str) -> str | None:
    """The kind of private thing in a caption, a keyword or a credit. Those may name people."""
    if len(text) > _LONGEST:
        return FREE_FORM
    if _COORDINATES.search(text):
        return POSITION
    if (kind := private_text(text)) not in (None, PEOPLE):
        return kind
    return FREE_FORM if _SETTINGS.search(_WEB_ADDRESS.sub("", text)) else None


def passes(text: str, screen: Screen) -> bool:
    return screen.allows(private_words(text))


def decoded(text: bytes) -> str:
    """IPTC and JPEG comments are in UTF-8 or in Latin-1, and seldom say which."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")
