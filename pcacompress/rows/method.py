"""Row PCA, as the table of methods calls it."""

from dataclasses import replace

from pcacompress.archive import Archive, header_for
from pcacompress.archive.results import Decoded, Description, Encoded, RowReport, Wanted
from pcacompress.picture import Picture
from pcacompress.picture.reference import Reference
from pcacompress.rows.factors import read_factors, rebuild, stored_rank
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.progress import Progress

_ARRAYS = ("U_k", "coefficients", "mean")


def encode(picture: Picture, settings: EncodeSettings, progress: Progress) -> Encoded:
    from pcacompress.rows.analysis import analyse
    from pcacompress.rows.targets import Search
    from pcacompress.rows.trials import Trials

    if settings.variance == 1 or (settings.k or 0) >= min(picture.layout.shape[:2]):
        picture = replace(picture, hidden=None)  # full rank is asked for to get everything back
    header, reference, rows = header_for(picture, "rows"), Reference.of(picture), settings.rows
    trials = Trials(reference, picture.layout, rows.precision, header)
    if (most := settings.most_bytes(picture.source_size)) is not None:
        trial = Search(trials, rows, progress).to_size(most)
    elif settings.psnr is not None:
        trial = Search(trials, rows, progress).to_psnr(settings.psnr)
    else:
        trial = trials.run(analyse(reference.colour, picture.layout, rows, progress))
    analysis = trial.analysis
    report = RowReport(analysis.factors.k, analysis.variance_kept, analysis.solver)
    psnr = None if settings.psnr is None else trial.psnr
    return Encoded(header, trial.data, lambda: trial.error, report, psnr, picture.hidden is None)


def decode(archive: Archive, wanted: Wanted, progress: Progress) -> Decoded:
    factors = read_factors(archive.array, archive.header.layout)
    factors = factors.first(wanted.k or factors.k)
    return Decoded(rebuild(factors, archive.header.layout), factors.k)


def describe(archive: Archive) -> Description:
    k = stored_rank(archive.array, archive.header.layout)
    parts = {name: archive.stored_size(name) for name in _ARRAYS}
    parts["scales"] = sum(archive.stored_size(f"{name}_scale") for name in _ARRAYS)
    is_float = archive.array("mean").dtype.kind == "f"
    return Description({"precision": "float32" if is_float else "quantised"}, parts, k)
