"""`pcacompress encode`."""

from typing import TYPE_CHECKING

import click

from pcacompress.cli import console, params
from pcacompress.cli.framework import Command
from pcacompress.options import (
    DEFAULT_QUALITY,
    EncodeSettings,
    MetadataPolicy,
    Method,
    Precision,
    ReadSettings,
    Solver,
)
from pcacompress.text import psnr_text, size_text

if TYPE_CHECKING:
    from pcacompress.reports import EncodeReport


@click.command(cls=Command)
@click.argument("image")
@click.option(
    "-q",
    "--quality",
    type=params.quality,
    metavar="Q",
    help=f"The patch codec at 1 to 100 (default {DEFAULT_QUALITY}).",
)
@click.option(
    "--max-size",
    type=params.size,
    metavar="SIZE",
    help="A cap on the whole archive: 200kB, 1.5MB, or 25% of the source.",
)
@click.option("--psnr", type=params.decibels, metavar="DB", help="A floor on the decoded picture.")
@click.option(
    "-k", type=click.IntRange(1), metavar="K", help="Row PCA with K components for each channel."
)
@click.option(
    "--variance",
    type=params.share,
    metavar="SHARE",
    help="Row PCA with the fewest components that keep this share, such as 95%.",
)
@params.method_option("The patch codec, which is the default, or row PCA.")
@params.row_options
@params.reading_options
@params.output_options
def encode(
    image: str,
    quality: float | None,
    max_size: str | None,
    psnr: float | None,
    k: int | None,
    variance: float | None,
    method: Method | None,
    solver: Solver,
    no_center: bool,
    precision: Precision,
    frame: int | None,
    metadata: MetadataPolicy,
    max_pixels: int,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Compress a picture to a .npz archive.

    \b
    Examples:
      pcacompress encode photo.jpg
      pcacompress encode photo.jpg --max-size 200kB
      pcacompress encode photo.jpg -k 40
      pcacompress encode scan.tif --variance 99% -o small.npz
    """
    settings = EncodeSettings(
        quality=quality,
        k=k,
        variance=variance,
        max_size=max_size,
        psnr=psnr,
        method=method,
        solver=solver,
        center=not no_center,
        precision=precision,
    )
    reading = ReadSettings(frame, metadata, max_pixels)
    from pcacompress.encoding import encode_file

    with console.progress_bar("encoding", quiet) as progress:
        report = encode_file(image, output, settings, reading, force=force, progress=progress)
    console.show(_record(report), _summary(report), report.notes, as_json, quiet)


def _record(report: "EncodeReport") -> dict[str, object]:
    return {
        "source": str(report.source),
        "output": str(report.output),
        "method": report.method,
        **console.layout_record(report.layout, report.has_alpha),
        **(vars(report.rows) if report.rows else {"quality": report.quality}),
        "bytes": report.size,
        "source_bytes": report.source_size,
        "raw_bytes": report.raw_size,
        "ratio_to_source": report.size / report.source_size if report.source_size else None,
        "ratio_to_raw": report.size / report.raw_size,
        "bits_per_pixel": report.bits_per_pixel,
        "psnr": console.finite(report.psnr),
        "peak": report.layout.peak,
        "max_error": report.max_error,
    }


def _summary(report: "EncodeReport") -> list[str]:
    layout = report.layout
    wholes = {"the source file": report.source_size, "the raw pixels": report.raw_size}
    shares = [
        f"{report.size / size:.1%} of {name} ({size_text(size)})"
        for name, size in wholes.items()
        if size
    ]
    lines = [
        f"{report.source} -> {report.output} ({console.layout_text(layout, report.has_alpha)})",
        f"  size     {report.size:,} bytes, {report.bits_per_pixel:.3f} bits per pixel",
        f"  ratio    {', '.join(shares)}",
    ]
    if rows := report.rows:
        lines.append(f"  rank     k = {rows.k}, {rows.variance_kept:.2%} of the variance kept")
    else:
        lines.append(f"  quality  {report.quality:g}, patch method")
    quality = f"peak {layout.peak:.10g}, largest error {report.max_error:.6g}"
    return [*lines, f"  PSNR     {psnr_text(report.psnr)} ({quality})"]
