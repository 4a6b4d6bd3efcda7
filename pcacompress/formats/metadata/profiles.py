"""Making ICC profiles: Adobe RGB for cameras that embed none, and an RGB form of a grey one."""

import struct
from typing import Literal

# A profile's table of tags follows its header. Each entry is a name, an offset and a length.
_TABLE_AT = 128
_ENTRY = struct.Struct(">4sII")


def _standard_profile(name: Literal["adobergb", "srgb"]) -> bytes:
    import imagecodecs

    profile = imagecodecs.cms_profile(name)
    # Replace its creation time with a fixed one, so that equal pictures give equal archives.
    return bytes(profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:])


def adobe_rgb() -> bytes:
    return _standard_profile("adobergb")


def is_grey(profile: bytes | None) -> bool:
    return profile is not None and profile[16:20] == b"GRAY"


def as_rgb(grey: bytes) -> bytes | None:
    """An RGB profile in which each channel has the grey profile's curve. None without a curve."""
    places = _entry_offsets(grey)
    profile = bytearray(_standard_profile("srgb"))
    if b"kTRC" not in places:
        return None
    ours = _entry_offsets(bytes(profile))
    for source, targets in (b"kTRC", (b"rTRC", b"gTRC", b"bTRC")), (b"desc", (b"desc",)):
        if source in places:
            _, start, length = _ENTRY.unpack_from(grey, places[source])
            profile += bytes(-len(profile) % 4)
            for target in targets:
                _ENTRY.pack_into(profile, ours[target], target, len(profile), length)
            profile += grey[start : start + length]
    return len(profile).to_bytes(4) + profile[4:]


def _entry_offsets(profile: bytes) -> dict[bytes, int]:
    """The offset of each tag's entry in the profile's table."""
    end = _TABLE_AT + 4 + _ENTRY.size * int.from_bytes(profile[_TABLE_AT : _TABLE_AT + 4])
    starts = range(_TABLE_AT + 4, min(end, len(profile) - _ENTRY.size), _ENTRY.size)
    return {profile[at : at + 4]: at for at in starts}
