"""A picture of stored integers, as the physical values that they stand for."""

from dataclasses import replace

from pcacompress.picture import Picture
from pcacompress.samples.ranges import survey


def in_physical_units(picture: Picture) -> Picture:
    """With its scaling applied, and NaN for no data. Any other picture stays as it is."""
    metadata = picture.metadata
    if not metadata.scaling:
        return picture
    colour = metadata.scaling.physical(picture.colour, metadata.nodata_in(picture.layout.dtype))
    layout, holes = survey(colour)
    return replace(
        picture,
        colour=colour,
        layout=replace(layout, stack=picture.layout.stack),
        metadata=replace(metadata, scaling=None, nodata=None, carried=None),
        holes=holes,
    )
