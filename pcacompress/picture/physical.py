"""Converting a picture of stored integers to the physical values that they stand for."""

from dataclasses import replace

import numpy as np

from pcacompress.picture import Picture
from pcacompress.samples.places import windows
from pcacompress.samples.ranges import survey
from pcacompress.system.scratch import large_array, release_pages


def in_physical_units(picture: Picture) -> Picture:
    """The picture with its scaling applied, if it has one, and then with NaN for no data."""
    layout = picture.layout
    metadata = picture.metadata
    scaling = picture.metadata.scaling
    if not scaling:
        return picture
    nodata = metadata.nodata_in(layout.dtype)
    order = np.argsort(picture.colour.strides)[::-1]  # the result keeps this order in memory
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
    """The picture with its range and its special values found again, as the metrics need."""
    nodata = picture.metadata.nodata_in(picture.layout.dtype)
    mask = picture.masked.mask[..., : picture.layout.channels] if picture.masked else None
    layout, special = survey(picture.colour, nodata, mask, picture.hidden)
    return replace(picture, layout=replace(layout, cube=picture.layout.cube), special=special)
