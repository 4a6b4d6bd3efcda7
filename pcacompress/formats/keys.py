"""The keys of a scientific header that `--metadata safe` removes.

It is a fixed list, which docs/metadata.md repeats. With no option, every key is kept.
"""

from dataclasses import dataclass, field

from pcacompress.settings.options import MetadataPolicy

PEOPLE_KEYS = (
    *("OBSERVER", "AUTHOR", "OPERATOR", "PROPOSER", "PI_NAME", "PR_INV_F", "PR_INV_L", "PR_INV_M"),
    *("ARTIST", "EXPERIMENTER", "USER", "USERNAME", "CONTACT", "EMAIL"),
    *("CREATOR_NAME", "CREATOR_EMAIL"),
)
POSITION_KEYS = (
    *("LATITUDE", "LONGITUD", "LONGITUDE", "SITELAT", "SITELON", "SITELONG", "GEOLAT", "GEOLONG"),
    *("OBS-LAT", "OBS-LONG", "LAT-OBS", "LONG-OBS", "EXIF_GPSLATITUDE", "EXIF_GPSLONGITUDE"),
    *("OBSGEO-B", "OBSGEO-L", "OBSGEO-X", "OBSGEO-Y", "OBSGEO-Z"),
)
DEVICE_KEYS = ("SERIALNO", "SERIAL_NUMBER", "CAMERASN", "HOSTNAME", "HOSTCOMPUTER")


def _plain(key: str) -> str:
    """A key is the same in any case, and with or without spaces, hyphens and underscores."""
    return "".join(letter for letter in key.upper() if letter not in " -_")


_PRIVATE = {_plain(key) for key in (*PEOPLE_KEYS, *POSITION_KEYS, *DEVICE_KEYS)}


def names_position(keys: tuple[str, ...]) -> bool:
    """Whether any of these keys gives the observer's position."""
    return not set(map(_plain, keys)).isdisjoint(map(_plain, POSITION_KEYS))


@dataclass
class KeyFilter:
    """Decides which keys of a scientific header stay, and remembers the listed keys that it met."""

    policy: MetadataPolicy = "all"
    found: set[str] = field(default_factory=set)

    def keeps(self, key: str, needed: bool = False) -> bool:
        """`needed` says that the numbers mean nothing without this key, so `none` keeps it."""
        if _plain(key) in _PRIVATE:
            self.found.add(key)
            return self.policy == "all"
        return needed or self.policy != "none"

    @property
    def removes(self) -> bool:
        """Whether the headers may differ from the source's."""
        return self.policy == "none" or (self.policy == "safe" and bool(self.found))
