"""The patch codec, as the table of methods calls it."""

from dataclasses import replace

from pcacompress.archive import Archive, header_for, room_for_payload, write_archive
from pcacompress.archive.results import Decoded, Description, Encoded, Wanted
from pcacompress.images.picture import Picture
from pcacompress.images.reference import Reference
from pcacompress.patch import decoder
from pcacompress.samples.layout import Pixels
from pcacompress.settings.options import DEFAULT_QUALITY, EncodeSettings
from pcacompress.system.progress import Progress

# A JPEG that is already small has lost detail of its own, and the default quality would spend
# bytes on copying its artefacts. So the default gives way, up to a point, to stay under this share.
_SHARE_OF_JPEG = 0.8
_LOWEST_DEFAULT = 25


def encode(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.patch import encoder
    from pcacompress.patch.encoder import targets

    reference, layout = Reference.of(picture), picture.layout
    colour, quality, psnr = reference.colour, settings.quality or DEFAULT_QUALITY, None
    header = header_for(picture, "patch", quality)

    def decibels(decoded: Pixels) -> float:
        return reference.distortion(decoded).psnr(layout.peak)

    if (most := settings.most_bytes(picture.source_size)) is not None:
        trial = targets.to_size(colour, layout, room_for_payload(most, header), progress)
        payload, quality = trial.payload, trial.quality
    elif settings.psnr is not None:
        trial = targets.to_psnr(colour, layout, settings.psnr, decibels, progress)
        payload, quality, psnr = trial.payload, trial.quality, trial.psnr
    else:
        payload = encoder.encode(colour, layout, quality, progress)
        room = room_for_payload(int(_SHARE_OF_JPEG * (picture.source_size or 0)), header)
        if settings.quality is None and picture.source_format == "JPEG" and 0 < room < len(payload):
            trial = targets.to_size(colour, layout, room, progress)
            if trial.quality >= _LOWEST_DEFAULT:
                payload, quality = trial.payload, trial.quality
    header = replace(header, quality=round(quality, 2))
    data = write_archive(header, payload=payload)
    return Encoded(
        header, data, lambda: reference.distortion(decoder.decode(payload, layout)), psnr=psnr
    )


def decode(archive: Archive, wanted: Wanted, progress: Progress) -> Decoded:
    return Decoded(decoder.decode(bytes(archive.payload), archive.header.layout, progress))


def describe(archive: Archive) -> Description:
    from pcacompress.patch.decoder.survey import survey

    found = survey(bytes(archive.payload), archive.header.layout)
    details: dict[str, object] = {
        "model": found.model,
        "content": "screen" if found.screen_content else "photo",
        "step": found.step,
        "strips": found.strips,
    }
    return Description(details, dict(found.parts))
