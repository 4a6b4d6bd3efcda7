"""Pictures to archives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pcacompress.archive import Header, header_for, write_archive
from pcacompress.errors import OptionError
from pcacompress.files import StrPath, check_outputs, naming, output_path, write_outputs
from pcacompress.images.picture import Picture
from pcacompress.images.read import ImageSource, read_picture
from pcacompress.images.write import PICTURE_SUFFIXES
from pcacompress.metrics import Distortion
from pcacompress.options import (
    DEFAULT_MAX_PIXELS,
    MetadataPolicy,
    Precision,
    Progress,
    ReadSettings,
    RowSettings,
    Solver,
    no_progress,
)
from pcacompress.reports import EncodeReport, RowReport
from pcacompress.rows.analysis import Analysis, analyse
from pcacompress.rows.factors import measure, read_factors
from pcacompress.rows.quantise import quantise


@dataclass(frozen=True)
class Encoded:
    """An archive in memory. Measuring it costs a decode, so that waits until it is wanted."""

    header: Header
    data: bytes
    measure: Callable[[], Distortion]
    rows: RowReport | None = None


def encode(
    image: ImageSource,
    k: int | None = None,
    *,
    variance: float | None = None,
    solver: Solver = "auto",
    center: bool = True,
    precision: Precision = "quantised",
    frame: int | None = None,
    metadata: MetadataPolicy = "safe",
    max_pixels: int = DEFAULT_MAX_PIXELS,
) -> bytes:
    """Compress a picture, and return the bytes of a .npz archive.

    Args:
        image: a path, the bytes of a picture file, a binary file, a Pillow image, or an
            (H, W) or (H, W, C) array of integers or floats whose 2nd or 4th channel is alpha.
        k: components for each channel. One above the picture's rank is lowered to it.
        variance: instead of `k`, the share of variance to keep; 0.95 when neither is given.
        solver: "auto", "covariance", "gram", "svd" or "krylov".
        center: subtract the mean column first.
        precision: "quantised", or "float32" for unrounded factors.
        frame: which frame of an animation or a stack, from 0.
        metadata: "safe" drops position, serial numbers and owner; or "all", or "none".
        max_pixels: refuse a larger picture before decoding it.
    """
    settings = RowSettings(k, variance, solver, center, precision)
    picture = read_picture(image, ReadSettings(frame, metadata, max_pixels))
    return encode_picture(picture, settings).data


def encode_file(
    source: StrPath,
    output: StrPath | None = None,
    settings: RowSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    force: bool = False,
    progress: Progress = no_progress,
) -> EncodeReport:
    """Compress a picture file to `output` (by default, its own name with .npz) and report."""
    settings = settings or RowSettings()
    target = output_path(source, output, ".npz")
    check_outputs([target], source, force)
    if target.suffix.lower() in PICTURE_SUFFIXES:
        raise OptionError(f"{target} is a picture's name, but the output is an archive: use .npz")
    picture = read_picture(source, reading)
    source_size = Path(source).stat().st_size
    with naming(source):
        encoded = encode_picture(picture, settings, progress)
    error = encoded.measure()
    write_outputs({target: encoded.data}, source, force)
    notes = list(picture.notes)
    if settings.k and encoded.rows and encoded.rows.k < settings.k:
        notes.append(f"k was lowered from {settings.k} to {encoded.rows.k}, the picture's rank")
    if len(encoded.data) > source_size > 0:  # a pipe has no size
        notes.append("the archive is larger than the source file")
    return EncodeReport(
        source=Path(source),
        output=target,
        method=encoded.header.method,
        layout=picture.layout,
        has_alpha=picture.alpha is not None,
        size=len(encoded.data),
        source_size=source_size,
        psnr=error.psnr(picture.layout.peak),
        max_error=error.max_error,
        rows=encoded.rows,
        notes=tuple(notes),
    )


def encode_picture(
    picture: Picture, settings: RowSettings, progress: Progress = no_progress
) -> Encoded:
    """Run the codec that the settings belong to."""
    analysis = analyse(picture.colour, picture.layout, settings, progress)
    return encode_analysis(picture, header_for(picture, "rows"), analysis, settings.precision)


def encode_analysis(
    picture: Picture, header: Header, analysis: Analysis, precision: Precision
) -> Encoded:
    """The row archive of an analysis. Trying another k needs only `analysis.first(k)`."""
    colour, layout = picture.colour, picture.layout
    arrays = quantise(analysis, colour, layout, precision)
    return Encoded(
        header,
        write_archive(header, arrays=arrays),
        lambda: measure(read_factors(arrays.__getitem__, layout), layout, colour),
        RowReport(analysis.factors.k, analysis.variance_kept, analysis.solver),
    )
