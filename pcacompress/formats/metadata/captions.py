"""Moving captions, keywords and dates from IPTC and PNG text into XMP.

XMP is the only place that some formats, such as WebP, have for them.
"""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from pcacompress.formats.metadata import iptc, xmp
from pcacompress.formats.metadata.words import decoded
from pcacompress.picture.metadata import Metadata

TEXT_AS_XMP = {
    "title": "dc:title",
    "author": "dc:creator",
    "artist": "dc:creator",
    "description": "dc:description",
    "caption": "dc:description",
    "copyright": "dc:rights",
    "keywords": "dc:subject",
    "rating": "xmp:Rating",
}
"""The keys of PNG text that people fill in, in lower case, and the XMP property for each."""
DATE_KEYS = ("exif:datetimeoriginal", "creation time", "creationtime", "create-date", "date")
_CAPTURE_DATE = "photoshop:DateCreated"

_Fields = dict[str, list[str]]
"""Texts, by the name of their XMP property."""


def with_captions_in_xmp(metadata: Metadata, held: Collection[str]) -> Metadata:
    """Move the IPTC and the text into XMP, if they are not among the kinds that a format holds.

    Whatever has no place in XMP stays where it was, so that a note can name it as left out.
    """
    fields: _Fields = {}
    moved = metadata
    if metadata.iptc and "iptc" not in held and _add_iptc(metadata.iptc, fields):
        moved = replace(moved, iptc=None)
    if "text" not in held:
        moved = replace(moved, text=_add_text(metadata.text, fields))
    if not fields or "xmp" not in held:
        return metadata
    try:
        return replace(moved, xmp=xmp.merged(metadata.xmp, fields))
    except ValueError:  # a damaged packet that `all` kept
        return metadata


def _add_iptc(block: bytes, fields: _Fields) -> bool:
    """Add an IPTC block's datasets to `fields`, and return whether all of them found a place."""
    datasets = list(iptc.datasets(block))
    for key, value in datasets:
        if key in iptc.XMP_NAMES:
            fields.setdefault(iptc.XMP_NAMES[key], []).append(decoded(value))
    placed = {*iptc.XMP_NAMES, *iptc.FRAMING}
    date_and_time = [dict(datasets).get(key, b"") for key in (iptc.DATE, iptc.TIME)]
    if date := iso_date(decoded(b" ".join(date_and_time))):
        fields[_CAPTURE_DATE] = [date]
        placed |= {iptc.DATE, iptc.TIME}
    return all(key in placed for key, _ in datasets)


def _add_text(texts: Mapping[str, str], fields: _Fields) -> dict[str, str]:
    """Add a PNG's text to `fields`, and return the entries that found no place."""
    rest = {}
    for key, text in texts.items():
        if name := TEXT_AS_XMP.get(key.lower()):
            values = re.split(r"\s*[,;\n]\s*", text) if name == "dc:subject" else [text]
            fields.setdefault(name, values)
        elif key.lower() in DATE_KEYS and (date := iso_date(text)):
            fields.setdefault(_CAPTURE_DATE, [date])
        else:
            rest[key] = text
    return rest


def iso_date(text: str) -> str | None:
    """Convert a date from the form of ISO 8601, EXIF or e-mail to ISO 8601. None if it is none."""
    from email.utils import parsedate_to_datetime

    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text.strip())
    # Apple writes a time zone such as GMT+2.
    text = re.sub(r"GMT([-+])(\d\d?)", lambda zone: zone[1] + zone[2].zfill(2), text)
    for parse in datetime.fromisoformat, parsedate_to_datetime:
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.isoformat() if len(text) > len("2020-01-02") else str(moment.date())
    return None
