"""Band PCA's entry points: encode a cube, decode an archive, and describe one."""

from functools import partial

from pcacompress.archive import Archive, header_for, room_for_payload, write_archive
from pcacompress.archive.blocks import assemble
from pcacompress.archive.results import Decoded, DecodeRequest, Description, Encoded, RowReport
from pcacompress.bands.decoder import Payload
from pcacompress.picture import Picture
from pcacompress.settings.options import DEFAULT_QUALITY, EncodeSettings, highest_rank
from pcacompress.system.progress import Progress

_COSTLY_BASIS = 0.1
"""If the bases take this share of the payload, the bounded method is tried as well."""


def encode(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.bands.encoder import Encoder

    by_rank = (settings.k, settings.variance) != (None, None)
    max_bytes = settings.most_bytes(picture.source_size)
    report = None
    has_target = max_bytes is not None or settings.psnr is not None
    quality = None if by_rank or has_target else settings.quality or DEFAULT_QUALITY
    header = header_for(picture, "bands", quality)
    encoder = Encoder(picture, settings.rows, by_rank)
    if quality:
        coded = encoder.at_quality(quality, progress)
    elif max_bytes is not None:
        coded = encoder.to_size(room_for_payload(max_bytes, header), progress)
    elif settings.psnr:
        coded = encoder.to_psnr(settings.psnr, progress)
    else:
        (analysis,) = encoder.analyses
        asked = highest_rank(settings.k) or analysis.k_for(settings.variance or 1)  # 1 is all of it
        k = min(asked, analysis.rank)
        coded = encoder.at_rank(k, progress)
        ratio = analysis.textbook_ratio(k)
        report = RowReport(k, analysis.variance_kept(k), analysis.pca.solver_, (k,), ratio)
    psnr = coded.distortion().psnr(picture.layout.peak) if settings.psnr else None
    data = write_archive(header, payload=coded.payload)
    encoded = Encoded(header, data, coded.distortion, report, psnr)
    if settings.method or quality or by_rank or coded.basis_share < _COSTLY_BASIS:
        return encoded
    return _better(encoded, picture, settings, progress)


def _better(
    with_bands: Encoded, picture: Picture, settings: EncodeSettings, progress: Progress
) -> Encoded:
    """Try the bounded method on the same target, and return the better archive.

    It can win with few pixels or much noise, because it needs no basis for what the bands do not
    share.
    """
    from pcacompress.bounded import targets

    if settings.psnr:
        bounded = targets.to_psnr(picture, settings.psnr, progress)
        return (
            bounded
            if len(bounded.data) < len(with_bands.data) or (with_bands.psnr or 0) < settings.psnr
            else with_bands
        )
    max_bytes = settings.most_bytes(picture.source_size) or 0
    both = with_bands, targets.to_size(picture, max_bytes, progress)
    # Archives that fit tie on size, so the one with the least error wins.
    return min(
        both,
        key=lambda encoded: (max(len(encoded.data), max_bytes), encoded.measure().squared_error),
    )


def decode(archive: Archive, request: DecodeRequest, progress: Progress) -> Decoded:
    k = highest_rank(request.k)
    payload = Payload.split(archive.payload, archive.header.layout)
    block = partial(payload.decode, k=k)
    colour = assemble(payload.blocks, block, payload.layout, request.band, progress)
    return Decoded(colour, min(k or payload.k, payload.k))


def describe(archive: Archive) -> Description:
    payload = Payload.split(archive.payload, archive.header.layout)
    pictures = sum(len(data) for _, data in payload.blocks)
    details: dict[str, object] = {"groups": len(payload.bases), "blocks": len(payload.blocks)}
    parts = {"component pictures": pictures, "basis": len(archive.payload) - pictures}
    return Description(details, parts, payload.k)
