"""The `encode` command, which compresses pictures and cubes to archives."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from pcacompress.cli import batch, console, params
from pcacompress.cli.framework import Command
from pcacompress.settings.methods import CHOICES
from pcacompress.settings.options import (
    DEFAULT_QUALITY,
    PLAIN,
    EncodeSettings,
    MetadataPolicy,
    ReadSettings,
    rank_text,
)
from pcacompress.system.text import psnr_text, size_text

if TYPE_CHECKING:
    from pcacompress.api.reports import EncodeReport


# The headings in --help, each with the first option under it.
_SECTIONS = {
    "How much to keep (give at most one)": "quality",
    "The method": "method",
    "Row PCA": "block",
    "Reading the source": "frame",
    "Many files": "jobs",
    "Output": "output",
}


@click.command(cls=Command, sections=_SECTIONS)
@params.files_argument("images", "IMAGE...")
@click.option(
    "-q",
    "--quality",
    type=params.quality,
    metavar="Q",
    help="Compress with some loss, at a quality from 1 to 100. "
    f"Photos and drawings get {DEFAULT_QUALITY} by default.",
)
@click.option(
    "--max-size",
    type=params.size,
    metavar="SIZE",
    help="Make the best archive that is no larger than this: 200kB, 1.5MB, or 25% of the source.",
)
@click.option(
    "--psnr",
    type=params.decibels,
    metavar="DB",
    help="Make the smallest archive whose PSNR is at least this many dB.",
)
@click.option(
    "--max-error",
    multiple=True,
    callback=params.bounds,
    metavar="E",
    help="Keep every sample within E of its original value. E is a number, a percentage of the "
    "data's range (from the 1st to the 99th percentile), the word noise (half of each band's "
    "noise), or a list with a bound for each band. In a file with several arrays, NAME=E bounds "
    "the array called NAME.",
)
@click.option(
    "--relative-error",
    type=params.relative_error,
    metavar="SHARE",
    help="Keep the error of each sample within this share of its value, such as 1%.",
)
@click.option("--lossless", is_flag=True, help="Keep every sample exactly, and all metadata.")
@click.option(
    "-k",
    type=params.rank,
    metavar="K",
    help="Keep K principal components of each channel, or K components of a cube. "
    "Three numbers, such as 100,10,10, give each channel its own K.",
)
@click.option(
    "--variance",
    type=params.share,
    metavar="SHARE",
    help="Keep the fewest components that hold this share of the variance, such as 95%.",
)
@params.method_option(
    CHOICES,
    "Choose the compression method: patch for photos, rows for textbook PCA, bands for PCA across "
    "a cube's bands, or bounded for an error bound. By default, the options and the source decide.",
)
@params.tune_option
@params.row_options
@params.reading_options
@params.batch_options
@click.option(
    "--skip-if-larger", is_flag=True, help="Do not write an archive that is larger than its source."
)
@params.output_options
def encode(
    images: tuple[str, ...],
    no_center: bool,
    frame: int | None,
    band_axis: int | None,
    array: str | None,
    metadata: MetadataPolicy | None,
    max_pixels: int | None,
    jobs: int | None,
    skip_existing: bool,
    copy_others: bool,
    skip_if_larger: bool,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
    **chosen: Any,
) -> None:
    """Compress pictures and cubes to .npz archives.

    Each IMAGE is a picture, a scientific file, a folder, or - for standard input. A cube is an
    array with many bands, such as a hyperspectral scene, a volume or a time series. With no option,
    photos and drawings lose a little detail, and everything else is kept exactly.

    \b
    Examples:
      pcacompress encode photo.jpg
      pcacompress encode photo.jpg --max-size 200kB
      pcacompress encode photo.jpg -k 40
      pcacompress encode photo.jpg -k 40 --block 16
      pcacompress encode photo.jpg -k 100,10,10 --colour ycbcr
      pcacompress encode cube.tif --max-error 1%
      pcacompress encode scan.tif --variance 99% -o small.npz
      pcacompress encode photos -o archives -q 60 --skip-existing
    """
    settings = EncodeSettings(center=not no_center, **chosen)
    reading = ReadSettings(frame, metadata, max_pixels, band_axis, array)
    if batch.is_batch(images, skip_existing or copy_others):
        from pcacompress.batch.run import encode_many

        encode_all = partial(
            encode_many,
            images,
            output,
            settings,
            reading,
            force=force,
            skip_existing=skip_existing,
            copy_others=copy_others,
            skip_if_larger=skip_if_larger,
            measure=as_json,
            jobs=jobs,
        )
        batch.run_batch("encoding", encode_all, _record, as_json, quiet)
        return
    from pcacompress.api.encoding import encode_file

    with batch.cores(jobs), console.progress_bar("encoding", quiet) as progress:
        report = encode_file(
            images[0],
            output,
            settings,
            reading,
            force=force,
            skip_if_larger=skip_if_larger,
            measure=as_json or not quiet,
            progress=progress,
        )
    console.show(_record(report), _summary(report), report.notes, as_json, quiet, [report.output])


def _record(report: "EncodeReport") -> dict[str, object]:
    return {
        "source": str(report.source),
        "output": str(report.output) if report.written else None,
        "method": report.method,
        **console.layout_record(report.layout, report.has_alpha),
        **(vars(report.rows) if report.rows else {"quality": report.quality}),
        **({"variant": report.variant.name} if report.method == "rows" else {}),
        **console.guarantee_record(report.guarantee),
        "arrays": console.array_records(report.arrays),
        "bytes": report.size,
        "source_bytes": report.source_size,
        "raw_bytes": report.raw_size,
        "ratio_to_source": report.size / report.source_size,
        "ratio_to_raw": report.size / report.raw_size,
        "bits_per_pixel": report.bits_per_pixel,
        "psnr": console.finite(report.psnr),
        "mse": console.finite(report.mse),
        "peak": report.layout.peak,
        "max_error": report.max_error,
    }


def _summary(report: "EncodeReport") -> list[str]:
    layout = report.layout
    other_sizes = {"the source file": report.source_size, "the raw pixels": report.raw_size}
    shares = [
        f"{report.size / size:.1%} of {name} ({size_text(size)})"
        for name, size in other_sizes.items()
    ]
    output = report.output if report.written else "not written"
    lines = [
        f"{report.source} -> {output} ({console.layout_text(layout, report.has_alpha)})",
        f"  size     {console.size_line(report)}",
        f"           {', '.join(shares)}",
    ]
    if rows := report.rows:
        variant = "" if report.variant == PLAIN else f" ({report.variant.name})"
        # Rounded down, so that it reads 99.00% only if that much is kept.
        kept = math.floor(rows.variance_kept * 10_000 + 1e-6) / 10_000
        lines += [
            f"  rank     k = {rank_text(rows.ranks)}{variant}, {kept:.2%} of the variance kept",
            f"  ratio    {rows.textbook_ratio:#.3g} numbers stored for each number in the picture"
            " (the textbook ratio)",
        ]
    if report.quality:
        lines.append(f"  quality  {report.quality:g}, {report.method} method")
    if report.arrays:
        lines += console.array_lines(report.arrays)
    elif report.guarantee:
        lines.append(f"  bound    {report.guarantee}")
    if report.psnr is not None and not (report.guarantee and report.guarantee.exact):
        measured = "infinite" if report.psnr == math.inf else psnr_text(report.psnr)
        if report.arrays:
            measured += f" for {report.main_array}"
        if report.variant.colour == "grey":
            measured += " against the grey picture"
        peak = f"{layout.peak:.6g}" if layout.dtype.kind == "f" else f"{layout.peak:.10g}"
        details = f"peak {peak}, largest error {report.max_error:.6g}"
        lines.append(f"  PSNR     {measured} ({details})")
        if report.rows:
            lines.append(f"  MSE      {report.mse:.6g}")
    return lines
