"""The public functions that compress a source: `encode` and `encode_file`."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pcacompress.api.choice import is_photo
from pcacompress.api.freshness import refuse_foreign, refuse_stale
from pcacompress.api.info import array_reports
from pcacompress.api.reports import ArrayReport, EncodeReport
from pcacompress.api.whole_source import EncodedSource, encode_source
from pcacompress.archive import read_archive
from pcacompress.archive.results import Encoded, RowReport
from pcacompress.archive.special import count_special
from pcacompress.errors import FileError, OptionError
from pcacompress.formats.metadata.header_keys import names_position
from pcacompress.formats.metadata.summary import GPS_POSITION, metadata_kinds, private_keys
from pcacompress.formats.read import ImageSource
from pcacompress.formats.source import owners_of
from pcacompress.formats.write import PICTURE_SUFFIXES
from pcacompress.metrics.error import Distortion
from pcacompress.picture import Picture
from pcacompress.picture.carried import Carried, main_array
from pcacompress.picture.metadata import Metadata
from pcacompress.settings.bounds import MaxError
from pcacompress.settings.formats import suffix_of
from pcacompress.settings.methods import STORED, Method
from pcacompress.settings.options import (
    Colour,
    EncodeSettings,
    MetadataPolicy,
    Precision,
    Rank,
    ReadSettings,
    Solver,
    Tune,
    rank_text,
)
from pcacompress.system.files import (
    NO_LIMIT,
    STANDARD_OUTPUT,
    Force,
    StrPath,
    as_bytes,
    check_outputs,
    make_folder,
    names_folder,
    output_path,
    status_of,
    write_outputs,
)
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.scratch import scratch_in


@fork_guard()
def encode(
    image: ImageSource,
    k: Rank | None = None,
    *,
    quality: float | None = None,
    variance: float | None = None,
    max_size: int | str | None = None,
    psnr: float | None = None,
    max_error: MaxError | Mapping[str | None, MaxError] | None = None,
    relative_error: float | str | None = None,
    lossless: bool = False,
    tune: Tune | None = None,
    method: Method | None = None,
    solver: Solver = "auto",
    center: bool = True,
    precision: Precision = "quantised",
    block: int | None = None,
    colour: Colour = "rgb",
    mnf: bool = False,
    frame: int | None = None,
    band_axis: int | None = None,
    array: str | None = None,
    metadata: MetadataPolicy | None = None,
    max_pixels: int | None = None,
) -> bytes:
    """Compress a picture or a cube, and return the bytes of a .npz archive.

    Give at most one of `k`, `quality`, `variance`, `max_size`, `psnr`, `max_error`,
    `relative_error` and `lossless`. With none, a photo or a drawing gets quality 75, and
    everything else is kept exactly.

    Args:
        image: a path, the bytes of a picture file, a binary file, a Pillow image, or an array of
            numbers: (H, W), (H, W, C) or a cube. In uint8, a 2nd or 4th channel is alpha.
        k: keep this many components of each channel (row PCA), or across a cube's bands. A number
            above the picture's rank is lowered to the rank. Three numbers, such as (100, 10, 10),
            give each channel its own.
        quality: from 1 to 100. The source is coded as a photo, whatever it is.
        variance: like `k`, with the fewest components that keep this share of the variance.
        max_size: the most that the whole archive may take: bytes, or text such as "200kB" or "25%".
        psnr: make the smallest archive whose PSNR is at least this many dB.
        max_error: no sample comes back further than this from its source. Text such as "0.5%"
            is a share of the percentile range, and "noise" is half of each band's noise. A list
            has one bound for each band, and a dict has one for each named array.
        relative_error: each sample comes back within this share of its own value, such as "1%".
        lossless: every bit comes back, and all metadata.
        tune: what the patch codec spends a photo's bytes on: "perceptual", or "psnr".
        method: "patch", "rows", "bands" or "bounded". Unless another option says how much to keep,
            "rows" keeps 0.95 of the variance.
        solver: how the components are found: "auto", "covariance", "gram", "svd" or "krylov".
        center: subtract the mean column first.
        precision: "quantised", or "float32" for unrounded factors.
        block: take square blocks of this side as the samples, in place of the columns.
        colour: "rgb"; "ycbcr", which runs one PCA on the brightness and one on each of two colour
            differences; or "grey", which leaves the colour out.
        mnf: divide each band of a cube by its noise first (the minimum noise fraction transform).
        frame: which frame of an animation or a cube to encode, from 0.
        band_axis: makes an array a cube, with its bands along this axis.
        array: in a file that holds several arrays, encode only the one of this name.
        metadata: "safe", "all" or "none". By default a photo loses its position and serial
            numbers, and a measurement keeps its headers whole.
        max_pixels: refuse more pixels than this, or in a cube more samples, before reading them.

    Example:
        >>> import pcacompress
        >>> archive = pcacompress.encode("photo.jpg", max_size="20kB")
        >>> len(archive) <= 20_000
        True
    """
    settings = EncodeSettings(
        quality=quality,
        k=k,
        variance=variance,
        max_size=max_size,
        psnr=psnr,
        max_error=max_error,
        relative_error=relative_error,
        lossless=lossless,
        tune=tune,
        method=method,
        solver=solver,
        center=center,
        precision=precision,
        block=block,
        colour=colour,
        mnf=mnf,
    )
    reading = ReadSettings(frame, metadata, max_pixels, band_axis, array)
    with scratch_in(None), encode_source(image, settings, reading) as result:
        return as_bytes(result.write)


@fork_guard()
def encode_file(
    source: StrPath,
    output: StrPath | None = None,
    settings: EncodeSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    force: Force = False,
    skip_if_larger: bool = False,
    measure: bool = True,
    progress: Progress = no_progress,
    **options: Any,
) -> EncodeReport:
    """Compress a file to an archive on disk, and report its size and its error.

    Args:
        source: the file's path.
        output: a path or a folder. By default it is the source's name with .npz.
        settings: how much to keep; the fields are the arguments of `encode`.
        reading: which frame or array to read, and how.
        force: overwrite an output that is there already.
        skip_if_larger: report an archive that is larger than its source, but do not write it.
        measure: work out the report's `psnr` and `max_error`, which takes a decode.
        progress: called with the steps done and the steps in all.
        options: any keyword of `encode`, such as `k` or `metadata`. It replaces the field of that
            name in `settings` or `reading`.

    Example:
        >>> import pcacompress
        >>> report = pcacompress.encode_file("photo.jpg", k=40)
        >>> report.output.name, round(report.psnr)
        ('photo.npz', 31)
    """
    settings, reading = _with_options(
        settings or EncodeSettings(), reading or ReadSettings(), options
    )
    target = output_path(source, output, ".npz")
    make_folder(output)
    if output is None or names_folder(output):
        refuse_foreign(target, force)
    check_outputs([target], source, force)
    if target.is_file() and (owners := owners_of(target)):
        raise FileError(f"{target} belongs with {owners[0].name} and is never overwritten")
    if suffix_of(target.name) in PICTURE_SUFFIXES:
        raise OptionError(f"{target} is a picture's name, but the output is an archive: use .npz")
    source_status = status_of(source)
    with (
        scratch_in(None if target == STANDARD_OUTPUT else target.parent),
        encode_source(source, settings, reading, measure, progress) as result,
    ):
        picture = result.picture
        encoded = result.main
        size = result.size
        header = encoded.header
        source_size = picture.source_size or 0
        error = encoded.measure() if measure else None
        is_larger = size > source_size
        written = not (is_larger and skip_if_larger)
        arrays = _array_reports_if_several(result)
        if written:
            write_outputs({target: result.write}, source, force, source_status)
    if not written:
        refuse_stale(target, source)
    notes = [*result.notes, *_notes(picture, settings, encoded)]
    if not reading.metadata and _has_position(header.metadata):
        notes.append("the archive says where it was taken (use --metadata safe to remove that)")
    if is_larger:
        held_back = "" if written else ", so it was not written"
        notes.append(f"the archive is larger than the source file{held_back}")
    return EncodeReport(
        source=Path(source),
        output=target,
        method=header.method,
        layout=picture.layout,
        has_alpha=picture.alpha is not None,
        size=size,
        source_size=source_size,
        raw_size=result.raw_size,
        psnr=error.psnr(picture.layout.peak) if error else None,
        max_error=error.max_error * header.error_scale if error else None,
        quality=header.quality,
        rows=encoded.rows,
        notes=tuple(notes),
        written=written,
        guarantee=header.stated_guarantee,
        arrays=arrays,
        mse=_mean_squared_error(error, header.metadata) if error else None,
        variant=header.variant,
        main_array=_main_array_name(header.metadata) if arrays else None,
    )


def _with_options(
    settings: EncodeSettings, reading: ReadSettings, options: Mapping[str, Any]
) -> tuple[EncodeSettings, ReadSettings]:
    """Put each keyword of `encode` into the settings that have a field of its name."""
    reading_names = {field.name for field in fields(ReadSettings)} - {"is_lossy"}
    for_reading = {name: value for name, value in options.items() if name in reading_names}
    for_encoding = {name: value for name, value in options.items() if name not in reading_names}
    return replace(settings, **for_encoding), replace(reading, **for_reading)


def _mean_squared_error(error: Distortion, metadata: Metadata) -> float:
    """The mean squared error of a sample, in the units of the values that `decode` returns."""
    scale = metadata.scaling.scale if metadata.scaling else 1
    return error.squared_error / max(error.count, 1) * scale**2


def _array_reports_if_several(result: EncodedSource) -> tuple[ArrayReport, ...]:
    carried = result.main.header.metadata.carried
    if not carried or len(carried.arrays) < 2:
        return ()
    result.stream.seek(0)
    return tuple(array_reports(read_archive(result.stream, NO_LIMIT), NO_LIMIT))


def _main_array_name(metadata: Metadata) -> str:
    arrays = (metadata.carried or Carried()).arrays
    return arrays[main_array(arrays)].name


def _has_position(metadata: Metadata) -> bool:
    return GPS_POSITION in metadata_kinds(metadata) or names_position(private_keys(metadata))


def _rank_notes(asked: Rank, rows: RowReport) -> Iterator[str]:
    """Tell the user if the archive does not have the rank that they asked for."""
    if isinstance(asked, tuple) and len(rows.ranks) == 1:
        yield f"a grey picture has one rank, so k is {rows.k}"
    elif asked != (rows.ranks if isinstance(asked, tuple) else rows.k):
        kept = rank_text(rows.ranks)
        yield f"k was lowered from {rank_text(asked)} to {kept}, the most that this picture has"


def _notes(picture: Picture, settings: EncodeSettings, encoded: Encoded) -> Iterator[str]:
    """What the user should know about how the main array was coded."""
    header = encoded.header
    guarantee = encoded.header.guarantee
    yield from encoded.notes
    if settings.k and encoded.rows:
        yield from _rank_notes(settings.k, encoded.rows)
    if header.method == STORED:
        yield "the archive holds the source file itself; `decode --format source` restores it"
    if settings.is_default and not is_photo(picture) and not picture.is_discrete:
        yield "for a smaller archive, allow some error: --max-error noise, or a bound such as 1%"
    if not guarantee and count_special(header.special):
        yield "no-data and extreme values are kept exactly, and left out of these figures"
    if picture.hidden is not None and not encoded.keeps_hidden:
        yield "the hidden colour of fully transparent pixels was left out (--lossless keeps it)"
