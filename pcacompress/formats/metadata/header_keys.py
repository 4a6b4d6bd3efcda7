"""Which keys of a scientific header are private, and which of them a metadata policy removes.

`--metadata safe` removes a fixed list of keys, which docs/metadata.md repeats. With no option,
every key is kept, except those that GDAL has copied from a camera's own metadata.
"""

import re
from dataclasses import dataclass, field

from pcacompress.settings.options import MetadataPolicy

PEOPLE_KEYS = (
    *("OBSERVER", "AUTHOR", "OPERATOR", "PROPOSER", "PI_NAME", "PR_INV_F", "PR_INV_L", "PR_INV_M"),
    *("ARTIST", "EXPERIMENTER", "USER", "USERNAME", "CONTACT", "EMAIL"),
    *("CREATOR_NAME", "CREATOR_EMAIL", "PI-COI_NAME", "PI-COI_ID"),
)
POSITION_KEYS = (
    *("LATITUDE", "LONGITUD", "LONGITUDE", "SITELAT", "SITELON", "SITELONG", "GEOLAT", "GEOLONG"),
    *("OBS-LAT", "OBS-LONG", "LAT-OBS", "LONG-OBS", "EXIF_GPSLATITUDE", "EXIF_GPSLONGITUDE"),
    *("OBSGEO-B", "OBSGEO-L", "OBSGEO-X", "OBSGEO-Y", "OBSGEO-Z", "GEOLON"),
)
DEVICE_KEYS = ("SERIALNO", "SERIAL_NUMBER", "CAMERASN", "HOSTNAME", "HOSTCOMPUTER")


def _normalised(key: str) -> str:
    """A key in upper case, without spaces, hyphens and underscores, for comparing.

    It also loses the prefix that GDAL puts on a TIFF's tags and on a NetCDF file's attributes.
    """
    name = key.upper().rpartition("#")[2].removeprefix("TIFFTAG_")
    return "".join(letter for letter in name if letter not in " -_")


_PRIVATE = {_normalised(key) for key in (*PEOPLE_KEYS, *POSITION_KEYS, *DEVICE_KEYS)}


def _endings(key: str) -> set[str]:
    """A key with and without each of its leading words, normalised.

    In a key such as `ESO OBS OBSERVER`, the leading words are only a namespace.
    """
    words = re.split(r"[ .]+", key)
    return {_normalised("".join(words[start:])) for start in range(len(words))}


def names_position(keys: tuple[str, ...]) -> bool:
    """Whether any of these keys gives the observer's position."""
    positions = set(map(_normalised, POSITION_KEYS))
    return any(_endings(key) & positions for key in keys)


@dataclass
class KeyFilter:
    """Decides which keys of a scientific header stay, and records the private keys that it sees."""

    policy: MetadataPolicy = "all"
    found: set[str] = field(default_factory=set)
    """The private keys seen so far, whether or not they were kept."""
    is_default: bool = False
    """The user chose no policy."""
    from_camera: set[str] = field(default_factory=set)
    """The keys in `found` that the default removes, because they come from a camera."""

    def keeps(self, key: str, needed: bool = False, has_namespace: bool = False) -> bool:
        """Whether the key stays.

        Pass `needed` if the samples mean nothing without the key, as for a unit. Even the policy
        `none` keeps such a key. Pass `has_namespace` if the format lets a key start with the words
        of a namespace, as FITS does.
        """
        names = _endings(key) if has_namespace else {_normalised(key)}
        if names & _PRIVATE:
            self.found.add(key)
            return self.policy == "all"
        return needed or self.policy != "none"

    def keeps_camera_key(self, key: str, identifies_camera: bool) -> bool:
        """Whether to keep a private field that was copied from a photo's EXIF or XMP.

        Only `all` keeps it. The default removes it if `identifies_camera`, which says that the
        fields around it give a position or a serial number.
        """
        self.found.add(key)
        if self.is_default and identifies_camera:
            self.from_camera.add(key)
        return self.policy == "all" and key not in self.from_camera

    def notes(self) -> list[str]:
        """A note that names the removed keys, if there are any. The policy `none` gives no note."""
        if self.policy == "safe" and self.found:
            return [f"removed from its header: {', '.join(sorted(self.found))}"]
        names = ", ".join(sorted(self.from_camera))
        return [f"removed from its header: {names} (--metadata all keeps them)"] if names else []

    @property
    def removes(self) -> bool:
        """Whether the filter may have removed anything."""
        gone = self.found if self.policy == "safe" else self.from_camera
        return self.policy == "none" or bool(gone)
