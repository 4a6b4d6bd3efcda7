"""Pictures to archives."""

from collections.abc import Iterator
from pathlib import Path

from pcacompress.api.freshness import archive_fault
from pcacompress.api.methods import encode_picture, gives_way
from pcacompress.api.reports import EncodeReport
from pcacompress.archive.holes import count_holes
from pcacompress.archive.results import Encoded
from pcacompress.errors import OptionError, StaleOutputError
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.formats.write import PICTURE_SUFFIXES
from pcacompress.picture import Picture
from pcacompress.settings.methods import Method
from pcacompress.settings.options import (
    DEFAULT_QUALITY,
    EncodeSettings,
    MetadataPolicy,
    Precision,
    ReadSettings,
    Solver,
    Tune,
)
from pcacompress.system.files import (
    STANDARD_OUTPUT,
    StrPath,
    check_outputs,
    make_folder,
    naming,
    output_path,
    status_of,
    write_outputs,
)
from pcacompress.system.forks import undivided
from pcacompress.system.progress import Progress, no_progress


@undivided()
def encode(
    image: ImageSource,
    k: int | None = None,
    *,
    quality: float | None = None,
    variance: float | None = None,
    max_size: int | str | None = None,
    psnr: float | None = None,
    max_error: float | str | None = None,
    lossless: bool = False,
    tune: Tune | None = None,
    method: Method | None = None,
    solver: Solver = "auto",
    center: bool = True,
    precision: Precision = "quantised",
    frame: int | None = None,
    band_axis: int | None = None,
    metadata: MetadataPolicy = "safe",
    max_pixels: int | None = None,
) -> bytes:
    """Compress a picture or a cube, and return the bytes of a .npz archive.

    Give at most one of `k`, `quality`, `variance`, `max_size`, `psnr`, `max_error` and `lossless`.
    With none, an 8-bit photo gets quality 75, a label mask or palette art is kept exactly, and
    deeper data and cubes are kept to within half of their own noise.

    Args:
        image: a path, the bytes of a picture file, a binary file, a Pillow image, or an array of
            integers or floats: (H, W), (H, W, C) with any 2nd or 4th channel as alpha, or a cube.
        k: row PCA with this many components a channel, or as many across a cube's bands. One
            above the rank is lowered to it.
        quality: treat it as a photo, at 1 to 100.
        variance: like `k`, with the fewest components that keep this share of the variance.
        max_size: a cap on the whole archive: bytes, or text such as "200kB" or "25%".
        psnr: a floor on the decoded picture, in dB.
        max_error: no sample comes back further than this from its source. Text such as "0.5%"
            is a share of the ordinary range.
        lossless: every bit comes back.
        tune: what the patch codec spends a photo's bytes on: "perceptual", or "psnr".
        method: "patch", "rows", "bands" or "bounded". With no amount given, rows keeps 0.95 of
            the variance.
        solver: "auto", "covariance", "gram", "svd" or "krylov".
        center: subtract the mean column first.
        precision: "quantised", or "float32" for unrounded factors.
        frame: which frame of an animation or a stack, from 0.
        band_axis: makes an array a cube, with its bands along this axis.
        metadata: "safe" drops position, serial numbers, paths and vendors' text; "all"; or "none".
        max_pixels: refuse more pixels than this, or in a cube more samples, before reading them.
    """
    settings = EncodeSettings(
        quality=quality,
        k=k,
        variance=variance,
        max_size=max_size,
        psnr=psnr,
        max_error=max_error,
        lossless=lossless,
        tune=tune,
        method=method,
        solver=solver,
        center=center,
        precision=precision,
    )
    picture = read_picture(image, ReadSettings(frame, metadata, max_pixels, band_axis))
    return encode_picture(picture, settings).data


@undivided()
def encode_file(
    source: StrPath,
    output: StrPath | None = None,
    settings: EncodeSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    force: bool = False,
    skip_if_larger: bool = False,
    measure: bool = True,
    progress: Progress = no_progress,
) -> EncodeReport:
    """Compress a picture file to `output` (by default, its own name with .npz) and report.

    With `skip_if_larger`, an archive that exceeds its source is reported but not written.
    Without `measure`, the report has no `psnr` or `max_error`, which saves a decode.
    """
    settings = settings or EncodeSettings()
    target = output_path(source, output, ".npz")
    make_folder(output)
    check_outputs([target], source, force)
    if target.suffix.lower() in PICTURE_SUFFIXES:
        raise OptionError(f"{target} is a picture's name, but the output is an archive: use .npz")
    like = status_of(source)
    picture = read_picture(source, reading)
    source_size = picture.source_size or 0
    with naming(source):
        encoded = encode_picture(picture, settings, progress)
    error = encoded.measure() if measure else None
    larger = len(encoded.data) > source_size
    written = not (larger and skip_if_larger)
    if written:
        write_outputs({target: encoded.data}, source, force, like)
    elif target != STANDARD_OUTPUT and target.exists():
        _refuse_stale(target, source)
    notes = [*picture.notes, *_notes(picture, settings, encoded)]
    if larger:
        held_back = "" if written else ", so it was not written"
        notes.append(f"the archive is larger than the source file{held_back}")
    return EncodeReport(
        source=Path(source),
        output=target,
        method=encoded.header.method,
        layout=picture.layout,
        has_alpha=picture.alpha is not None,
        size=len(encoded.data),
        source_size=source_size,
        psnr=error.psnr(picture.layout.peak) if error else None,
        max_error=error.max_error if error else None,
        quality=encoded.header.quality,
        rows=encoded.rows,
        notes=tuple(notes),
        written=written,
        guarantee=encoded.header.guarantee,
    )


def _refuse_stale(target: Path, source: StrPath) -> None:
    """An archive that `force` was to replace must not go on passing for the picture's."""
    if fault := archive_fault(target, source) if status_of(source) else "is of an earlier picture":
        raise StaleOutputError(
            f"{source}: its archive would be larger, but the old {target} {fault}; "
            "remove that, or leave out --skip-if-larger"
        )


def _notes(picture: Picture, settings: EncodeSettings, encoded: Encoded) -> Iterator[str]:
    guarantee = encoded.header.guarantee
    if settings.k and encoded.rows and encoded.rows.k < settings.k:
        yield f"k was lowered from {settings.k} to {encoded.rows.k}, the picture's rank"
    if guarantee and set(settings.given) <= {"tune"} and not picture.is_discrete:
        yield "-q treats the picture as a photo instead: smaller, but with no bound on any sample"
    elif not guarantee and count_holes(encoded.header.holes):
        yield "no-data and extreme values are kept exactly, and left out of these figures"
    if gives_way(picture, settings) and (encoded.header.quality or 100) < DEFAULT_QUALITY:
        yield "the quality was lowered to stay under the size of the source file (-q sets it)"
    if picture.hidden is not None and not encoded.keeps_hidden:
        yield "the colour under alpha 0 was left out (--lossless keeps it)"
