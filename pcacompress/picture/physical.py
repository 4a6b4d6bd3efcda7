"""A picture of stored integers, as the physical values that they stand for."""

from dataclasses import replace

import numpy as np

from pcacompress.picture import Picture
from pcacompress.samples.ranges import survey, windows
from pcacompress.system.scratch import large_array, release_pages


def in_physical_units(picture: Picture) -> Picture:
    """With its scaling applied, and NaN for no data. Any other picture stays as it is."""
    layout, metadata, scaling = picture.layout, picture.metadata, picture.metadata.scaling
    if not scaling:
        return picture
    nodata, order = metadata.nodata_in(layout.dtype), np.argsort(picture.colour.strides)[::-1]
    shape = tuple(picture.colour.shape[axis] for axis in order)
    colour = large_array(shape, scaling.dtype).transpose(np.argsort(order))
    for window in windows(colour):
        colour[window] = scaling.physical(picture.colour[window], nodata)
        release_pages()
    low, high = sorted(scaling.physical(np.array([layout.low, layout.high]), None).tolist())
    return replace(
        picture,
        colour=colour,
        layout=replace(layout, dtype=scaling.dtype, low=low, high=high, percentile_range=None),
        metadata=replace(metadata, scaling=None, nodata=None, carried=None),
    )


def surveyed(picture: Picture) -> Picture:
    """With its range and its holes found afresh, as measuring it needs."""
    nodata = picture.metadata.nodata_in(picture.layout.dtype)
    mask = picture.masked.mask[..., : picture.layout.channels] if picture.masked else None
    layout, special = survey(picture.colour, nodata, mask, picture.hidden)
    return replace(picture, layout=replace(layout, cube=picture.layout.cube), special=special)
