"""A picture in memory to an archive in memory, by either method and to any target.

Each codec is imported when it is used, so that neither waits for the other to load.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from pcacompress.api.reports import RowReport
from pcacompress.archive import Header, header_for, write_archive
from pcacompress.errors import TargetError
from pcacompress.images.picture import Picture
from pcacompress.samples.metrics import Distortion, distortion
from pcacompress.settings.options import DEFAULT_QUALITY, EncodeSettings
from pcacompress.settings.sizes import size_cap
from pcacompress.system.progress import Progress, no_progress

# A JPEG that is already small has lost detail of its own, and the default quality would spend
# bytes on copying its artefacts. So the default gives way, up to a point, to stay under this share.
_SHARE_OF_JPEG = 0.8
_LOWEST_DEFAULT = 25


@dataclass(frozen=True)
class Encoded:
    """An archive in memory. Measuring it costs a decode, so that waits until it is wanted."""

    header: Header
    data: bytes
    measure: Callable[[], Distortion]
    rows: RowReport | None = None
    psnr: float | None = None  # known already when it was the target


def encode_picture(
    picture: Picture, settings: EncodeSettings, progress: Progress = no_progress
) -> Encoded:
    """The archive that the settings ask for. A target that cannot be met is an error."""
    encoded = encode_nearest(picture, settings, progress)
    most, size = _most_bytes(picture, settings), len(encoded.data)
    if most is not None and size > most:
        bare = Header(encoded.header.method, picture.layout, quality=encoded.header.quality)
        extras = len(write_archive(encoded.header)) - len(write_archive(bare))
        cause = f", of which {extras:,} are metadata and alpha" if 4 * extras > size else ""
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
    encoder = _encode_rows if settings.chosen_method == "rows" else _encode_patch
    return encoder(picture, settings, progress)


def _most_bytes(picture: Picture, settings: EncodeSettings) -> int | None:
    if settings.max_size is None:
        return None
    return size_cap(settings.max_size).bytes_for(picture.source_size)


def _encode_rows(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.rows.analysis import analyse
    from pcacompress.rows.targets import Search
    from pcacompress.rows.trials import Trials

    header = header_for(picture, "rows")
    colour, layout, rows = picture.colour, picture.layout, settings.rows
    trials = Trials(colour, layout, rows.precision, header)
    if (most := _most_bytes(picture, settings)) is not None:
        trial = Search(trials, rows, progress).to_size(most)
    elif settings.psnr is not None:
        trial = Search(trials, rows, progress).to_psnr(settings.psnr)
    else:
        trial = trials.run(analyse(colour, layout, rows, progress))
    analysis = trial.analysis
    report = RowReport(analysis.factors.k, analysis.variance_kept, analysis.solver)
    psnr = None if settings.psnr is None else trial.psnr
    return Encoded(header, trial.data, lambda: trial.error, report, psnr)


def _room(most: int, header: Header) -> int:
    """The payload that fits. The member's length is written out in digits, which take room too."""
    return most - len(write_archive(header)) - (len(str(most)) - 1)


def _encode_patch(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.patch import decoder, encoder
    from pcacompress.patch.encoder import targets

    colour, layout = picture.colour, picture.layout
    quality, psnr = settings.quality or DEFAULT_QUALITY, None
    header = header_for(picture, "patch", quality)
    if (most := _most_bytes(picture, settings)) is not None:
        trial = targets.to_size(colour, layout, _room(most, header), progress)
        payload, quality = trial.payload, trial.quality
    elif settings.psnr is not None:
        trial = targets.to_psnr(
            colour,
            layout,
            settings.psnr,
            lambda decoded: distortion(colour, decoded).psnr(layout.peak),
            progress,
        )
        payload, quality, psnr = trial.payload, trial.quality, trial.psnr
    else:
        payload = encoder.encode(colour, layout, quality, progress)
        room = _room(int(_SHARE_OF_JPEG * (picture.source_size or 0)), header)
        if settings.quality is None and picture.source_format == "JPEG" and 0 < room < len(payload):
            trial = targets.to_size(colour, layout, room, progress)
            if trial.quality >= _LOWEST_DEFAULT:
                payload, quality = trial.payload, trial.quality
    header = replace(header, quality=round(quality, 2))
    data = write_archive(header, payload=payload)

    def measure() -> Distortion:
        return distortion(colour, decoder.decode(payload, layout))

    return Encoded(header, data, measure, psnr=psnr)
