"""A picture in memory to an archive in memory: picking the method, and holding it to a target."""

import math
from dataclasses import replace
from importlib import import_module
from typing import cast

import numpy as np

from pcacompress.archive import write_archive
from pcacompress.archive.results import Codec, Encoded
from pcacompress.errors import TargetError
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.methods import METHODS, Method
from pcacompress.settings.options import DEFAULT_QUALITY, EncodeSettings
from pcacompress.system.helpers import kept_threads
from pcacompress.system.progress import Progress, no_progress

# A small lossy file has lost detail of its own, and the default quality would spend bytes on
# copying its artefacts. So the default gives way, to stay under a share of it. The newer formats
# code about as well as we do, and leave less to save.
_SHARES = {"JPEG": 0.8, "HEIC": 0.95, "AVIF": 0.95, "WebP": 0.95}
_LOW_QUALITY = 25  # it goes below this only to stay under the whole file
_LOWEST_QUALITY = 10
_LEAST_PAYLOAD = 512  # bytes; squeezing an icon would save nothing that a disk can count


def codec_of(method: Method) -> Codec:
    """Each is imported when it is used, so that none waits for the others to load."""
    return cast(Codec, import_module(METHODS[method].module))


def encode_picture(
    picture: Picture, settings: EncodeSettings, progress: Progress = no_progress
) -> Encoded:
    """The archive that the settings ask for. A target that cannot be met is an error."""
    encoded = encode_nearest(picture, settings, progress)
    most, size = settings.most_bytes(picture.source_size), len(encoded.data)
    if most is not None and size > most:
        bare = replace(encoded.header, metadata=Metadata(), alpha=None, holes=None, masked=None)
        extras = len(write_archive(encoded.header)) - len(write_archive(bare))
        cause = f", of which {extras:,} are metadata, alpha and masks" if 4 * extras > size else ""
        if cause and (picture.metadata.clip or picture.metadata.gain_map):
            cause += " (--metadata none leaves out a motion clip or a gain map)"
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


@kept_threads()
def encode_nearest(
    picture: Picture, settings: EncodeSettings, progress: Progress = no_progress
) -> Encoded:
    """Like `encode_picture`, but a target that cannot be met gives the nearest archive."""
    is_default = replace(settings, tune=None) == EncodeSettings()  # a tuning is only for photos
    if is_default and not _is_photo(picture):
        settings = EncodeSettings(method="bounded")
    method = settings.method_for(picture.layout.is_cube)
    if method.name == "patch" and gives_way(picture, settings):
        return _under_source(picture, settings, progress)
    encoded = codec_of(method.name).encode(picture, settings, progress)
    if (is_default or encoded.header.guarantee) and _lost_for_nothing(picture, encoded):
        return encode_nearest(picture, EncodeSettings(lossless=True), progress)
    return encoded


def gives_way(picture: Picture, settings: EncodeSettings) -> bool:
    """Whether a photo's quality is ours to lower, to keep it under its lossy source file."""
    is_open = set(settings.given) <= {"tune"} and not picture.layout.is_cube
    return is_open and picture.source_lossy and picture.source_format in _SHARES


def _under_source(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    """Each limit hands over to the next where the two meet, so the size never jumps."""

    def encode(quality: float | None = None, most: int | None = None) -> Encoded:
        chosen = replace(settings, quality=quality, max_size=most)
        return codec_of("patch").encode(picture, chosen, progress)

    encoded, share = encode(DEFAULT_QUALITY), _SHARES[picture.source_format or ""]
    for cap, least in (share, _LOW_QUALITY), (1, _LOWEST_QUALITY):
        if len(encoded.data) <= (most := _cap(picture, encoded, cap)):
            break
        encoded = encode(most=most)
        if (encoded.header.quality or 0) >= least:
            break
        encoded = encode(least)
    return encoded


def _cap(picture: Picture, encoded: Encoded, share: float) -> int:
    """The share is of the source's pixels: the colour does not pay for a clip or a profile."""
    fixed = len(write_archive(encoded.header))
    container = len(write_archive(replace(encoded.header, metadata=Metadata())))
    pixels = (picture.source_size or 0) - (fixed - container)
    return fixed + int(max(share * pixels - container, pixels / 2, _LEAST_PAYLOAD))


def _is_photo(picture: Picture) -> bool:
    """Whether it is for looking at, so that a loss that is hard to see is no loss."""
    layout = picture.layout
    return layout.dtype == np.uint8 and not layout.is_cube and not picture.is_discrete


def _lost_for_nothing(picture: Picture, encoded: Encoded) -> bool:
    """Whether the archive is lossy, and yet larger than a source file that was not."""
    guarantee, source_size = encoded.header.guarantee, picture.source_size
    if picture.source_lossy or source_size is None or (guarantee and guarantee.lossless):
        return False
    return len(encoded.data) > source_size
