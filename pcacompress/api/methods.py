"""A picture in memory to an archive in memory: picking the method, and holding it to a target."""

import math
from dataclasses import replace
from importlib import import_module
from typing import cast

import numpy as np

from pcacompress.archive import write_archive
from pcacompress.archive.results import Codec, Encoded
from pcacompress.errors import TargetError
from pcacompress.formats.band_scales import band_scales, largest_scale
from pcacompress.formats.blocks import blocks
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.scaling import Scaling
from pcacompress.settings.bounds import Amount, error_bound, relative_bound
from pcacompress.settings.formats import FORMATS
from pcacompress.settings.methods import METHODS, Method
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.helpers import kept_threads
from pcacompress.system.progress import Progress, no_progress

EXACT = EncodeSettings(lossless=True)


def codec_of(method: Method) -> Codec:
    """Each is imported when it is used, so that none waits for the others to load."""
    return cast(Codec, import_module(METHODS[method].module))


def is_photo(picture: Picture) -> bool:
    """Whether it is a photo or a drawing. With no option, only those are coded with loss."""
    if picture.is_measurement or picture.is_discrete:
        return False
    source = FORMATS.get(picture.source_format or "")
    return picture.layout.dtype == np.uint8 or bool(source and source.deep_photos)


def encode_picture(
    picture: Picture, settings: EncodeSettings, progress: Progress = no_progress, beside: int = 0
) -> Encoded:
    """The archive that the settings ask for. A target that cannot be met is an error.

    `beside` is how many bytes will be added to it, which count towards a cap on its size.
    """
    most = settings.most_bytes(picture.source_size)
    if most is not None and beside:
        settings = replace(settings, max_size=max(most - beside, 1))
    encoded = encode_nearest(picture, settings, progress)
    if most is not None and (size := len(encoded.data) + beside) > most:
        cause = _why_so_large(encoded, beside)
        raise TargetError(
            f"it does not fit in {most:,} bytes; the smallest archive is {size:,} bytes{cause}",
            size,
        )
    if settings.psnr is not None and encoded.psnr is not None and encoded.psnr < settings.psnr:
        nearest = math.floor(encoded.psnr * 100) / 100
        raise TargetError(
            f"it does not reach {settings.psnr:g} dB; the highest is {nearest} dB", nearest
        )
    return encoded


def _why_so_large(encoded: Encoded, beside: int) -> str:
    header = encoded.header
    bare = replace(header, metadata=Metadata(), alpha=None, special=None, masked=None)
    extras = len(write_archive(header)) - len(write_archive(bare)) + beside
    if 4 * extras <= len(encoded.data) + beside:
        return ""
    if beside:
        return f", of which {extras:,} are its other arrays and metadata (--array picks one array)"
    cause = f", of which {extras:,} are metadata, alpha and masks"
    if header.metadata.clip or header.metadata.gain_map:
        cause += " (--metadata none leaves out a motion clip or a gain map)"
    return cause


@kept_threads()
def encode_nearest(
    picture: Picture, settings: EncodeSettings, progress: Progress = no_progress
) -> Encoded:
    """Like `encode_picture`, but a target that cannot be met gives the nearest archive."""
    is_default = settings.is_default
    if is_default and not is_photo(picture):
        settings = EncodeSettings(method="bounded")
    settings = in_stored_units(settings, picture)
    encoded = codec_of(settings.method_for(picture.layout.kind).name).encode(
        picture, settings, progress
    )
    if (is_default or encoded.header.guarantee) and _lost_for_nothing(picture, encoded):
        return encode_nearest(picture, EXACT, progress)
    return encoded


def in_stored_units(settings: EncodeSettings, picture: Picture) -> EncodeSettings:
    """A user's bound is on physical values, or on the distance between complex ones. A method
    sees stored integers, or real and imaginary parts."""
    settings = _for_band_scales(settings, picture)
    scaling, is_complex = picture.metadata.scaling, picture.metadata.is_complex
    if settings.relative_error is not None and scaling and scaling.offset:
        # A share of a stored value says nothing about the physical one, so the smallest decides.
        absolute = relative_bound(settings.relative_error) * _smallest_physical(picture, scaling)
        settings = replace(settings, relative_error=None, max_error=absolute)
    if settings.max_error is None or not (scaling or is_complex):
        return settings
    bound, amounts = error_bound(settings.max_error), []
    for amount in bound.amounts:
        value = amount.value / math.sqrt(2) if is_complex else amount.value
        if scaling and not amount.is_share:
            value = scaling.stored_bound(value, picture.layout)
        amounts += [replace(amount, value=value)] * (2 if is_complex and bound.per_band else 1)
    return replace(settings, max_error=replace(bound, amounts=tuple(amounts)))


def _for_band_scales(settings: EncodeSettings, picture: Picture) -> EncodeSettings:
    """Some readers apply GDAL's and ENVI's scales and others do not, so a bound holds both ways."""
    if settings.relative_error is not None:
        shifts = {offset / scale for scale, offset in band_scales(picture.metadata)} - {0}
        if not shifts:
            return settings
        readings = (Scaling(1, shift, np.dtype(np.float64)) for shift in (0, *shifts))
        smallest = min(_smallest_physical(picture, reading) for reading in readings)
        absolute = relative_bound(settings.relative_error) * smallest
        return replace(settings, relative_error=None, max_error=absolute)
    if settings.max_error is None or (scale := largest_scale(picture.metadata)) == 1:
        return settings
    bound = error_bound(settings.max_error)
    amounts = (own if own.is_share else Amount(own.value / scale) for own in bound.amounts)
    return replace(settings, max_error=replace(bound, amounts=tuple(amounts)))


def _smallest_physical(picture: Picture, scaling: Scaling) -> float:
    """The smallest magnitude among the picture's values under this scaling."""
    stored = picture.whole.pixels if picture.whole else picture.colour
    nodata = picture.metadata.nodata_in(picture.layout.dtype)
    parts = (np.abs(scaling.physical(stored[key], nodata)) for key in blocks(stored.shape))
    smallest = min(float(np.fmin.reduce(part, None, initial=np.inf)) for part in parts)
    return smallest if math.isfinite(smallest) else 0


def _lost_for_nothing(picture: Picture, encoded: Encoded) -> bool:
    """Whether the archive is lossy, and yet larger than a source file that was not."""
    guarantee, source_size = encoded.header.guarantee, picture.source_size
    if picture.source_lossy or source_size is None or (guarantee and guarantee.exact):
        return False
    return len(encoded.data) > source_size
