"""Telling files apart by their first bytes, whatever their names."""

from pcacompress.settings import formats
from pcacompress.settings.formats import HEAD_BYTES as HEAD_BYTES

PICTURE_FORMATS = tuple(formats.FORMATS)


def identify(head: bytes) -> str | None:
    """The format whose signature starts `head`: "ZIP", one of PICTURE_FORMATS, or None."""
    row = formats.identify(head)
    return "ZIP" if head.startswith(formats.ZIP) else row.name if row else None
