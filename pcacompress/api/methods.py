"""A picture in memory to an archive in memory: picking the method, and holding it to a target."""

import math
from dataclasses import replace
from importlib import import_module
from typing import cast

import numpy as np

from pcacompress.archive import write_archive
from pcacompress.archive.results import Codec, Encoded
from pcacompress.errors import TargetError
from pcacompress.images.picture import Metadata, Picture
from pcacompress.images.reference import is_exact_art
from pcacompress.settings.methods import METHODS, Method
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.progress import Progress, no_progress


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


def encode_nearest(
    picture: Picture, settings: EncodeSettings, progress: Progress = no_progress
) -> Encoded:
    """Like `encode_picture`, but a target that cannot be met gives the nearest archive."""
    is_default = settings == EncodeSettings()
    if is_default and not _is_photo(picture):
        settings = EncodeSettings(method="bounded")
    method = settings.method_for(picture.layout.is_cube)
    encoded = codec_of(method.name).encode(picture, settings, progress)
    if (is_default or encoded.header.guarantee) and _lost_for_nothing(picture, encoded):
        return encode_nearest(picture, EncodeSettings(lossless=True), progress)
    return encoded


def _is_photo(picture: Picture) -> bool:
    """Whether it is for looking at, so that a loss that is hard to see is no loss."""
    layout = picture.layout
    return layout.dtype == np.uint8 and not layout.is_cube and not is_exact_art(picture)


def _lost_for_nothing(picture: Picture, encoded: Encoded) -> bool:
    """Whether the archive is lossy, and yet larger than a source file that was not."""
    guarantee, source_size = encoded.header.guarantee, picture.source_size
    if picture.source_lossy or source_size is None or (guarantee and guarantee.lossless):
        return False
    return len(encoded.data) > source_size
