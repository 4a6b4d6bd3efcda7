"""Moving captions, keywords and dates from IPTC and PNG text into XMP.

XMP is the only place that some formats, such as WebP, have for them.
"""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from pcacompress.formats.metadata import iptc, xmp
from pcacompress.formats.metadata.private_text import decoded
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
_CAPTURE_DATE, _KEYWORDS = "photoshop:DateCreated", "dc:subject"


@dataclass
class _NewFields:
    """The texts to add to an XMP packet, by the name of their property."""

    in_packet: Mapping[str, xmp.Values]
    texts: dict[str, list[str]] = field(default_factory=dict)

    def add(self, name: str, texts: list[str]) -> bool:
        """Offer texts for a property, and return whether the packet will have them.

        Keywords are combined. Any other property keeps the first value that it had.
        """
        if name == _KEYWORDS:
            self.texts.setdefault(name, []).extend(texts)
            return True
        first = self.texts.setdefault(name, texts)
        kept = [_comparable(text) for _, text in self.in_packet.get(name, ())]
        kept = kept or [_comparable(text) for text in first]
        # IPTC limits the length of a text, so it may have only the start of the one in XMP.
        return all(any(held.startswith(_comparable(text)) for held in kept) for text in texts)


def _comparable(text: str) -> str:
    return " ".join(text.rstrip("\0").split())


def with_captions_in_xmp(metadata: Metadata, held: Collection[str]) -> Metadata:
    """Move the IPTC and the text into XMP, if they are not among the kinds that a format holds.

    Whatever has no place in XMP stays where it was, so that a note can name it as left out.
    """
    block = None if "iptc" in held else metadata.iptc
    texts = {} if "text" in held else metadata.text
    if "xmp" not in held or not (block or texts):
        return metadata
    try:
        fields = _NewFields(xmp.read(metadata.xmp) if metadata.xmp else {})
        moved = metadata
        if block and _add_iptc(block, fields):
            moved = replace(moved, iptc=None)
        if texts:
            moved = replace(moved, text=_add_text(texts, fields))
        if not fields.texts:
            return metadata
        return replace(moved, xmp=xmp.merged(metadata.xmp, fields.texts))
    except ValueError:  # a damaged packet that `all` kept
        return metadata


def _add_iptc(block: bytes, fields: _NewFields) -> bool:
    """Add an IPTC block's datasets to `fields`, and return whether all of them found a place."""
    datasets = list(iptc.datasets(block))
    placed = set(iptc.FRAMING)
    for key, name in iptc.XMP_NAMES.items():
        values = [decoded(value) for other, value in datasets if other == key]
        if values and fields.add(name, values):
            placed.add(key)
    date_and_time = [dict(datasets).get(key, b"") for key in (iptc.DATE, iptc.TIME)]
    if date := iso_date(decoded(b" ".join(date_and_time))):
        fields.add(_CAPTURE_DATE, [date])
        placed |= {iptc.DATE, iptc.TIME}
    return all(key in placed for key, _ in datasets)


def _add_text(texts: Mapping[str, str], fields: _NewFields) -> dict[str, str]:
    """Add a PNG's text to `fields`, and return the entries that found no place."""
    rest = {}
    for key, text in texts.items():
        if name := TEXT_AS_XMP.get(key.lower()):
            values = re.split(r"\s*[,;\n]\s*", text) if name == _KEYWORDS else [text]
            if not fields.add(name, values):
                rest[key] = text
        elif key.lower() in DATE_KEYS and (date := iso_date(text)):
            fields.add(_CAPTURE_DATE, [date])  # one capture date is enough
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
