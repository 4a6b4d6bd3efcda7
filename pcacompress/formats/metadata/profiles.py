"""ICC profiles that a file implies, or that another kind of pixel needs."""

import struct
from typing import Literal

_TABLE_AT = 128
_ENTRY = struct.Struct(">4sII")


def _made(name: Literal["adobergb", "srgb"]) -> bytes:
    import imagecodecs

    profile = imagecodecs.cms_profile(name)
    # With one date for all, so that equal pictures give equal archives.
    return bytes(profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:])


def adobe_rgb() -> bytes:
    return _made("adobergb")


def is_grey(profile: bytes | None) -> bool:
    return profile is not None and profile[16:20] == b"GRAY"


def as_rgb(grey: bytes) -> bytes | None:
    """A profile under which three equal channels look as one did: each has the grey's curve."""
    places, profile = _places(grey), bytearray(_made("srgb"))
    if b"kTRC" not in places:
        return None
    ours = _places(bytes(profile))
    for source, targets in (b"kTRC", (b"rTRC", b"gTRC", b"bTRC")), (b"desc", (b"desc",)):
        if source in places:
            _, start, length = _ENTRY.unpack_from(grey, places[source])
            profile += bytes(-len(profile) % 4)
            for target in targets:
                _ENTRY.pack_into(profile, ours[target], target, len(profile), length)
            profile += grey[start : start + length]
    return len(profile).to_bytes(4) + profile[4:]


def _places(profile: bytes) -> dict[bytes, int]:
    """Where each tag's entry lies."""
    end = _TABLE_AT + 4 + _ENTRY.size * int.from_bytes(profile[_TABLE_AT : _TABLE_AT + 4])
    starts = range(_TABLE_AT + 4, min(end, len(profile) - _ENTRY.size), _ENTRY.size)
    return {profile[at : at + 4]: at for at in starts}
