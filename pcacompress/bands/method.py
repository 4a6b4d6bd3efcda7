"""Band PCA, as the table of methods calls it."""

from functools import partial

from pcacompress.archive import Archive, header_for, room_for_payload, write_archive
from pcacompress.archive.blocks import assemble
from pcacompress.archive.results import Decoded, Description, Encoded, RowReport, Wanted
from pcacompress.bands.payload import Payload
from pcacompress.images.picture import Picture
from pcacompress.settings.options import DEFAULT_QUALITY, EncodeSettings
from pcacompress.system.progress import Progress


def encode(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.bands.encoder import Encoder

    by_rank = (settings.k, settings.variance) != (None, None)
    most, report = settings.most_bytes(picture.source_size), None
    quality = (
        None
        if by_rank or most is not None or settings.psnr
        else settings.quality or DEFAULT_QUALITY
    )
    header, encoder = (
        header_for(picture, "bands", quality),
        Encoder(picture, settings.rows, by_rank),
    )
    if quality:
        trial = encoder.at_quality(quality, progress)
    elif most is not None:
        trial = encoder.to_size(room_for_payload(most, header), progress)
    elif settings.psnr:
        trial = encoder.to_psnr(settings.psnr, progress)
    else:
        (analysis,) = encoder.analyses
        k = min(settings.k or analysis.k_for(settings.variance or 1), analysis.rank)
        trial = encoder.at_rank(k, progress)
        report = RowReport(k, analysis.variance_kept(k), analysis.pca.solver_)
    psnr = trial.distortion().psnr(picture.layout.peak) if settings.psnr else None
    return Encoded(
        header, write_archive(header, payload=trial.payload), trial.distortion, report, psnr
    )


def decode(archive: Archive, wanted: Wanted, progress: Progress) -> Decoded:
    payload = Payload.split(archive.payload, archive.header.layout)
    block = partial(payload.decode, k=wanted.k)
    colour = assemble(payload.blocks, block, payload.layout, wanted.band, progress)
    return Decoded(colour, min(wanted.k or payload.k, payload.k))


def describe(archive: Archive) -> Description:
    payload = Payload.split(archive.payload, archive.header.layout)
    pictures = sum(len(data) for _, data in payload.blocks)
    details: dict[str, object] = {"groups": len(payload.bases), "blocks": len(payload.blocks)}
    parts = {"component pictures": pictures, "basis": len(archive.payload) - pictures}
    return Description(details, parts, payload.k)
