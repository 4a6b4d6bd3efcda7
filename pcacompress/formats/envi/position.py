"""Where an ENVI picture lies on the map."""

import math
from dataclasses import dataclass

from pcacompress.formats.envi.text import items_of


@dataclass(frozen=True)
class MapInfo:
    """The `map info` field, as GDAL understands it."""

    items: list[str]
    """The projection, a pixel, its easting and northing, the pixel size, and any zone and datum."""
    options: dict[str, str]
    """The items of the form name=value, in lower case."""
    transform: tuple[float, ...]
    """Easting and northing of the first corner, then their steps by column, then by row."""

    @classmethod
    def parse(cls, value: str) -> "MapInfo":
        """Raises ValueError if its numbers cannot be read."""
        items = items_of(value)
        pairs = (item.lower().partition("=") for item in items if "=" in item)
        options = {name.strip(): text.strip() for name, _, text in pairs}
        column, row, east, north, across, down = map(float, items[1:7])
        degrees = float(options.get("rotation", 0))
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        steps = across * cos, down * sin, across * sin, -down * cos
        if abs(degrees) == 180:  # GDAL's way to say that south is up
            steps = across, 0, 0, down
        corner = east - (column - 1) * across, north + (row - 1) * down
        return cls(items, options, (*corner, *steps))

    def moved(self, left: int, top: int) -> str:
        """The field for a window. Readers differ on a turned picture whose reference pixel is not
        the first, so that pixel stays and its coordinates move."""
        items, (_, _, *steps) = list(self.items), self.transform
        for axis in 0, 1:
            shift = left * steps[axis] + top * steps[axis + 2]
            items[3 + axis] = repr(float(items[3 + axis]) + shift)
        return f"{{{', '.join(items)}}}"
