"""The patch codec's entry points: encode a picture, decode an archive, and describe one."""

from collections.abc import Callable
from dataclasses import replace

from pcacompress.archive import Archive, header_for, room_for_payload, write_archive
from pcacompress.archive.results import Decoded, DecodeRequest, Description, Encoded
from pcacompress.patch import decoder
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import DEFAULT_QUALITY, EncodeSettings, Tune
from pcacompress.system.progress import Progress

_ICON_SIDE = 64


def default_tune(picture: Picture) -> Tune:
    """Tune for appearance only if the picture is 8-bit, not a measurement and not an icon.

    Deeper pictures are often measurements or are yet to be edited, and icons get enlarged.
    """
    layout = picture.layout
    is_icon = max(layout.height, layout.width) <= _ICON_SIDE
    is_for_looking_at = layout.dtype == "uint8" and not picture.is_measurement
    return "perceptual" if is_for_looking_at and not is_icon else "psnr"


def encode(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.patch import encoder
    from pcacompress.patch.encoder import targets
    from pcacompress.patch.encoder.light import Light
    from pcacompress.patch.encoder.noise_floor import widened

    reference = Reference.of(picture)
    layout = picture.layout
    colour = reference.colour
    quality = settings.quality or DEFAULT_QUALITY
    psnr = None
    header = header_for(picture, "patch", quality)
    tune = settings.tune or (default_tune(picture) if settings.psnr is None else "psnr")
    light = Light.of(picture.metadata) if tune == "perceptual" else None
    layout = widened(picture, colour) if light else layout

    def decibels(decoded: Pixels) -> float:
        return reference.distortion(decoded).psnr(layout.peak)

    def read_back() -> Pixels:
        return decoder.decode(payload, layout)

    pixels: Callable[[], Pixels] = read_back
    if (max_bytes := settings.most_bytes(picture.source_size)) is not None:
        trial = targets.to_size(
            colour, layout, room_for_payload(max_bytes, header), progress, light
        )
        payload, quality = trial.payload, trial.quality
    elif settings.psnr is not None:
        trial = targets.to_psnr(colour, layout, settings.psnr, decibels, progress, light)
        payload, quality, psnr = trial.payload, trial.quality, trial.psnr
    else:
        coded = encoder.encode(colour, layout, quality, progress, light=light)
        payload, pixels = coded.payload, coded.decoded
    header = replace(header, quality=round(quality, 2))
    data = write_archive(header, payload=payload)
    return Encoded(header, data, lambda: reference.distortion(pixels()), psnr=psnr)


def decode(archive: Archive, request: DecodeRequest, progress: Progress) -> Decoded:
    payload = bytes(archive.payload)
    layout = archive.header.layout
    return Decoded(decoder.decode(payload, layout, progress, size=request.least_size))


def describe(archive: Archive) -> Description:
    from pcacompress.patch.decoder.survey import survey

    facts = survey(bytes(archive.payload), archive.header.layout)
    details: dict[str, object] = {
        "model": facts.model,
        "content": "screen" if facts.screen_content else "photo",
        "tune": "perceptual" if facts.perceptual else "psnr",
        "step": facts.step,
        "strips": facts.strips,
    }
    return Description(details, dict(facts.parts))
