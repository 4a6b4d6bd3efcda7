"""What HEIC and AVIF files hold beside their pixels."""

from pcacompress.formats.boxes import find_box
from pcacompress.formats.metadata.clip import START, as_clip, clip_end
from pcacompress.formats.raw import Raw

# H.273 code points that mean sRGB, or nothing at all.
_PLAIN_PRIMARIES = {0, 1, 2}
_PLAIN_TRANSFERS = {0, 1, 2, 6, 13}


def with_extras(raw: Raw, data: bytes) -> Raw:
    """A HEIC's or an AVIF's motion clip. No library of ours gives their ISO gain map."""
    if box := find_box(data, b"mpvd"):
        if START.match(data, box.body) and (end := clip_end(data, box.body)):
            raw = raw.having(clip=as_clip(data[box.body : end], raw.metadata.xmp))
    has_map = b"tmap" in data[: int.from_bytes(data[:4])] and not raw.metadata.gain_map
    return raw.lacking({"its HDR gain map"} if has_map else set())


def with_colour_space(raw: Raw, primaries: int, transfer: int) -> Raw:
    """Carry a wide-gamut or HDR colour space that is given by H.273 numbers, not by a profile."""
    if raw.metadata.icc or (primaries in _PLAIN_PRIMARIES and transfer in _PLAIN_TRANSFERS):
        return raw
    return raw.having(png_colour={"cICP": bytes([primaries, transfer, 0, 1])})  # RGB, full range
