"""Convert a user's error bound to the units of the samples that a method codes.

A user bounds physical values, or the distance between complex values. A method sees the integers
that a file stores before its scale and offset are applied, or real and imaginary parts.
"""

import math
from dataclasses import replace

import numpy as np

from pcacompress.formats.array_io import blocks
from pcacompress.formats.band_scales import band_scales, largest_scale
from pcacompress.picture import Picture
from pcacompress.picture.scaling import Scaling
from pcacompress.settings.bounds import Amount, error_bound, relative_bound
from pcacompress.settings.options import EncodeSettings


def in_stored_units(settings: EncodeSettings, picture: Picture) -> EncodeSettings:
    """The settings with a bound on the stored samples that keeps the user's bound."""
    settings = _for_band_scales(settings, picture)
    scaling = picture.metadata.scaling
    is_complex = picture.metadata.is_complex
    if settings.relative_error is not None and scaling and scaling.offset:
        # With an offset, a share of a stored value is not that share of the physical value. An
        # absolute bound that is tight enough for the smallest value serves instead.
        absolute = relative_bound(settings.relative_error) * _smallest_physical(picture, scaling)
        settings = replace(settings, relative_error=None, max_error=absolute)
    if settings.max_error is None or not (scaling or is_complex):
        return settings
    bound = error_bound(settings.max_error)
    amounts = []
    for amount in bound.amounts:
        value = amount.value / math.sqrt(2) if is_complex else amount.value
        if scaling and not amount.is_share:
            value = scaling.stored_bound(value, picture.layout)
        amounts.append(replace(amount, value=value))
        if is_complex and bound.per_band:  # the imaginary part is coded as a band of its own
            amounts.append(amounts[-1])
    return replace(settings, max_error=replace(bound, amounts=tuple(amounts)))


def _for_band_scales(settings: EncodeSettings, picture: Picture) -> EncodeSettings:
    """Tighten the bound so that it holds with and without GDAL's or ENVI's scale for each band.

    Some programs apply those scales when they read a file, and others do not.
    """
    if settings.relative_error is not None:
        shifts = {offset / scale for scale, offset in band_scales(picture.metadata)} - {0}
        if not shifts:
            return settings
        scalings = (Scaling(1, shift, np.dtype(np.float64)) for shift in (0, *shifts))
        smallest = min(_smallest_physical(picture, scaling) for scaling in scalings)
        absolute = relative_bound(settings.relative_error) * smallest
        return replace(settings, relative_error=None, max_error=absolute)
    if settings.max_error is None or (scale := largest_scale(picture.metadata)) == 1:
        return settings
    bound = error_bound(settings.max_error)
    amounts = (one if one.is_share else Amount(one.value / scale) for one in bound.amounts)
    return replace(settings, max_error=replace(bound, amounts=tuple(amounts)))


def _smallest_physical(picture: Picture, scaling: Scaling) -> float:
    """The smallest magnitude among the picture's values under this scaling, or 0 if it has none."""
    stored = picture.large.pixels if picture.large else picture.colour
    nodata = picture.metadata.nodata_in(picture.layout.dtype)
    parts = (np.abs(scaling.physical(stored[key], nodata)) for key in blocks(stored.shape))
    smallest = min(float(np.fmin.reduce(part, None, initial=np.inf)) for part in parts)
    return smallest if math.isfinite(smallest) else 0
