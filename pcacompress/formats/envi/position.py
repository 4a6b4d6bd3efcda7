"""Parse and shift ENVI's `map info` field, which places a picture on a map."""

import math
from dataclasses import dataclass

from pcacompress.formats.envi.text import items_of


@dataclass(frozen=True)
class MapInfo:
    """The `map info` field, as GDAL understands it."""

    items: list[str]
    """The projection, a reference pixel, its easting and northing, the pixel size, and more."""
    options: dict[str, str]
    """The items of the form name=value, in lower case."""
    transform: tuple[float, ...]
    """The easting and northing of the top left corner; their steps per column; then per row."""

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
        """The field's text for a window that starts at this column and row.

        We keep the reference pixel and change its coordinates. Moving the pixel would be unsafe,
        because programs disagree about a rotated picture whose reference pixel is not the first.
        """
        _, _, east_by_column, north_by_column, east_by_row, north_by_row = self.transform
        projection, column, row, east, north, *others = self.items
        east = repr(float(east) + (left * east_by_column + top * east_by_row))
        north = repr(float(north) + (left * north_by_column + top * north_by_row))
        return "{" + ", ".join([projection, column, row, east, north, *others]) + "}"
