"""Telling files apart by their first bytes, whatever their names."""

import re

HEAD_BYTES = 64

_PATTERNS = {
    "ZIP": rb"PK(\x03\x04|\x05\x06)",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,12}avi[fs]",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "PNM": rb"P[1-6f]\s",
    "JPEG 2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "NumPy": rb"\x93NUMPY",
    "FITS": rb"SIMPLE  = +T",
}
PICTURE_FORMATS = tuple(name for name in _PATTERNS if name != "ZIP")


def identify(head: bytes) -> str | None:
    """The format whose signature starts `head`: "ZIP", one of PICTURE_FORMATS, or None."""
    return next((name for name, sign in _PATTERNS.items() if re.match(sign, head, re.DOTALL)), None)
