"""The keys of a scientific header that `--metadata safe` removes.

It is a fixed list, which docs/metadata.md repeats. With no option, every key is kept, except
those that GDAL has copied from a camera's own metadata.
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
    """A key is the same in any case, and with or without spaces, hyphens and underscores. GDAL
    puts a prefix on a TIFF's tags and on a NetCDF file's attributes."""
    own = key.upper().rpartition("#")[2].removeprefix("TIFFTAG_")
    return "".join(letter for letter in own if letter not in " -_")


_PRIVATE = {_plain(key) for key in (*PEOPLE_KEYS, *POSITION_KEYS, *DEVICE_KEYS)}


def names_position(keys: tuple[str, ...]) -> bool:
    """Whether any of these keys gives the observer's position."""
    return not set(map(_plain, keys)).isdisjoint(map(_plain, POSITION_KEYS))


@dataclass
class KeyFilter:
    """Decides which keys of a scientific header stay, and remembers the listed keys that it met."""

    policy: MetadataPolicy = "all"
    found: set[str] = field(default_factory=set)
    is_default: bool = False
    """No policy was asked for."""
    from_camera: set[str] = field(default_factory=set)
    """Those of `found` that go even so."""

    def keeps(self, key: str, needed: bool = False) -> bool:
        """`needed` says that the numbers mean nothing without this key, so `none` keeps it."""
        if _plain(key) in _PRIVATE:
            self.found.add(key)
            return self.policy == "all"
        return needed or self.policy != "none"

    def keeps_camera_key(self, key: str, identifies_camera: bool) -> bool:
        """For a photo's field that `safe` removes. With no option it goes too, if the fields
        around it give a position or a serial number."""
        self.found.add(key)
        if self.is_default and identifies_camera:
            self.from_camera.add(key)
        return self.policy == "all" and key not in self.from_camera

    def notes(self) -> list[str]:
        """On the keys that were removed. `none` does not name them."""
        if self.policy == "safe" and self.found:
            return [f"removed from its header: {', '.join(sorted(self.found))}"]
        names = ", ".join(sorted(self.from_camera))
        return [f"removed from its header: {names} (--metadata all keeps them)"] if names else []

    @property
    def removes(self) -> bool:
        """Whether the headers may differ from the source's."""
        gone = self.found if self.policy == "safe" else self.from_camera
        return self.policy == "none" or bool(gone)
