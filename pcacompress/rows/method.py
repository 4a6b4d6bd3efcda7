"""Row PCA's entry points: encode a picture, decode an archive, and describe one."""

from dataclasses import replace

from pcacompress.archive import Archive
from pcacompress.archive.results import Decoded, DecodeRequest, Description, Encoded, RowReport
from pcacompress.picture import Picture
from pcacompress.rows.arrangement import Arrangement
from pcacompress.rows.factors import read_factors, rebuild, stored_ranks
from pcacompress.settings.options import PLAIN, EncodeSettings, rank_text
from pcacompress.system.progress import Progress

_ARRAYS = ("U_k", "coefficients", "mean")


def encode(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.rows.analysis import analyse, ranks_for
    from pcacompress.rows.encoder import RowEncoder
    from pcacompress.rows.targets import TargetSearch

    row_settings = settings.rows
    arrangement = Arrangement.of(picture.layout, row_settings.variant)
    lowest_rank = min(ranks_for(arrangement, row_settings.k or 0))
    if row_settings.variance == 1 or lowest_rank == min(arrangement.shape[1:]):
        # Full rank is meant to give everything back, so keep the hidden colour too.
        picture = replace(picture, hidden=None)
    encoder = RowEncoder.of(picture, row_settings)
    if (max_bytes := settings.most_bytes(picture.source_size)) is not None:
        coded = TargetSearch(encoder, row_settings, progress).to_size(max_bytes)
    elif settings.psnr is not None:
        coded = TargetSearch(encoder, row_settings, progress).to_psnr(settings.psnr)
    else:
        coded = encoder.run(
            analyse(encoder.reference.colour, picture.layout, row_settings, progress)
        )
    analysis = coded.analysis
    factors = coded.analysis.factors
    return Encoded(
        encoder.header,
        coded.data,
        lambda: coded.error,
        RowReport(
            factors.k,
            analysis.variance_kept,
            analysis.solver,
            factors.ranks,
            analysis.textbook_ratio,
        ),
        psnr=None if settings.psnr is None else coded.psnr,
        keeps_hidden=picture.hidden is None,
        notes=arrangement.notes(row_settings.variant),
    )


def decode(archive: Archive, request: DecodeRequest, progress: Progress) -> Decoded:
    arrangement = Arrangement(archive.header.layout, archive.header.variant)
    factors = read_factors(_with_whole_blocks(archive, arrangement).array, arrangement)
    factors = factors.first(request.k or factors.k)
    if request.band is not None and arrangement.variant.mnf:
        factors = factors.of_band(request.band)
    return Decoded(rebuild(factors), factors.k)


def describe(archive: Archive) -> Description:
    arrangement = Arrangement(archive.header.layout, archive.header.variant)
    ranks = stored_ranks(archive.array, arrangement)
    parts = {name: archive.stored_size(name) for name in _ARRAYS}
    parts["scales"] = sum(archive.stored_size(f"{name}_scale") for name in _ARRAYS)
    is_float = archive.array("mean").dtype.kind == "f"
    details: dict[str, object] = {"precision": "float32" if is_float else "quantised"}
    if arrangement.variant != PLAIN:
        details["variant"] = arrangement.variant.name
    if len(set(ranks)) > 1:
        details["ranks"] = rank_text(ranks)
    return Description(details, parts, max(ranks))


def _with_whole_blocks(archive: Archive, arrangement: Arrangement) -> Archive:
    """Widen the archive's layout to whole blocks.

    The layout limits how large a stored array may be, and blocks at the edges are padded.
    """
    height, width = (count * arrangement.side for count in arrangement.grid)
    layout = replace(arrangement.layout, height=height, width=width)
    return replace(archive, header=replace(archive.header, layout=layout))
