"""Encode one picture in memory with the right method, and check that it meets its target."""

import math
from dataclasses import replace
from importlib import import_module
from typing import cast

from pcacompress.api.bound_units import in_stored_units
from pcacompress.api.choice import EXACT, choose_method, is_loss_pointless
from pcacompress.archive import write_archive
from pcacompress.archive.results import Codec, Encoded
from pcacompress.errors import TargetError
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.methods import METHODS, Method
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.helpers import kept_threads
from pcacompress.system.progress import Progress, no_progress


def codec_of(method: Method) -> Codec:
    """Import a method's module. Each is loaded only when it is used, to keep start-up quick."""
    return cast(Codec, import_module(METHODS[method].module))


def encode_picture(
    picture: Picture,
    settings: EncodeSettings,
    progress: Progress = no_progress,
    other_bytes: int = 0,
) -> Encoded:
    """The archive that the settings ask for. A size or a PSNR that cannot be met is an error.

    `other_bytes` is the room that the source's other arrays will take in the same file. It counts
    towards `max_size`.
    """
    most = settings.most_bytes(picture.source_size)
    if most is not None and other_bytes:
        settings = replace(settings, max_size=max(most - other_bytes, 1))
    encoded = encode_nearest(picture, settings, progress)
    if most is not None and (size := len(encoded.data) + other_bytes) > most:
        cause = _overhead_remark(encoded, other_bytes)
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


def _overhead_remark(encoded: Encoded, other_bytes: int) -> str:
    """An ending for the error message, if metadata and the like take over a quarter of the file."""
    header = encoded.header
    bare = replace(header, metadata=Metadata(), alpha=None, special=None, masked=None)
    extras = len(write_archive(header)) - len(write_archive(bare)) + other_bytes
    if 4 * extras <= len(encoded.data) + other_bytes:
        return ""
    if other_bytes:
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
    method, method_settings = choose_method(picture, settings)
    encoded = codec_of(method).encode(picture, in_stored_units(method_settings, picture), progress)
    if is_loss_pointless(picture, settings, encoded):
        return encode_nearest(picture, EXACT, progress)
    return encoded
