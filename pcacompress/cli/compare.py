"""The `compare` command, which measures codecs against each other, or one file against another."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcacompress.cli import batch, console, figures, params
from pcacompress.cli.compare_folders import compare_folders
from pcacompress.errors import OptionError
from pcacompress.settings.options import CropOption, ReadSettings, Tune
from pcacompress.system.files import check_outputs

if TYPE_CHECKING:
    from pcacompress.measure.entries import Comparison

# The headings in --help, each with the first option under it.
_SECTIONS = {"Reading the source": "frame", "Output": "output"}


@click.command(cls=figures.FigureCommand, sections=_SECTIONS)
@click.argument("image")
@click.argument("other", required=False)
@click.option(
    "--max-size",
    type=params.size,
    metavar="SIZE",
    help="Give every codec this size, such as 50kB. "
    "The default is about the size at quality 75, or for a cube at an error bound of 1%.",
)
@click.option(
    "--pictures-only",
    is_flag=True,
    help="When comparing folders, check only the pictures, and skip hidden and linked folders.",
)
@params.tune_option
@figures.crop_option
@params.jobs_option
@params.source_options
@params.array_option
@params.limit_option
@figures.output_options
def compare(
    image: str,
    other: str | None,
    max_size: str | None,
    pictures_only: bool,
    tune: Tune | None,
    crop: CropOption | None,
    csv_path: str | None,
    frame: int | None,
    band_axis: int | None,
    array: str | None,
    max_pixels: int | None,
    jobs: int | None,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Compare codecs, or check archives against their sources.

    Given only IMAGE, compress it to the same file size with each of PCA, JPEG, WebP, AVIF and
    JPEG XL. For a cube, the other codecs are SZ3, SPERR and JPEG 2000. The errors are printed as a
    table, and an enlarged detail from each codec is drawn in NAME.compare.png.

    If you also give OTHER (an archive or a picture), measure how much it differs from IMAGE, and
    check any error bound. A figure is then drawn only with -o, --crop or --csv.

    Given two folders, check that the second holds an archive or a copy of every file in the first,
    list the pictures that lost the most, and count the metadata that the archives lack. Given one
    folder, look for each archive beside its picture.

    \b
    Examples:
      pcacompress compare photo.jpg --max-size 50kB
      pcacompress compare photo.jpg photo.npz
      pcacompress compare photos archives
    """
    if other is not None and max_size is not None:
        raise OptionError(
            "--max-size is for comparing codecs; a second file has its own size already"
        )
    if other is not None and tune is not None:
        raise OptionError("--tune is for comparing codecs; a second file is measured as it is")
    reading = ReadSettings(
        frame=frame, metadata="all", max_pixels=max_pixels, band_axis=band_axis, array=array
    )
    outputs = None
    if image != "-" and Path(image).is_dir():
        if any(option is not None for option in (output, crop, csv_path, max_size, tune)):
            raise OptionError(
                "-o, --crop, --csv, --max-size and --tune are for one picture, not a folder"
            )
        compare_folders(image, other or image, reading, pictures_only, jobs, as_json, quiet)
        return
    if pictures_only:
        raise OptionError("--pictures-only is for folders")
    if other is None or (output, crop, csv_path) != (None, None, None):
        outputs = figures.Outputs.checked(image, output, "compare", csv_path, force)
        if other:  # no output may overwrite the second file either
            check_outputs(outputs.paths, other, force)
    from pcacompress.measure.compare import compare_codecs, compare_with

    with batch.cores(jobs), console.progress_bar("comparing", quiet) as progress:
        if other is None:
            comparison = compare_codecs(
                image, max_size, reading, tune=tune, crop=crop or "auto", progress=progress
            )
        else:
            comparison = compare_with(image, other, reading, crop=crop or "auto")
        rows = _rows(comparison)
        if outputs:
            from pcacompress.plots.compare import comparison_sheet

            outputs.write(comparison_sheet(comparison, outputs.title), rows)
    record = {
        **(outputs.record if outputs else {"source": image, "output": None, "csv": None}),
        "other": other,
        "max_size": comparison.max_size,
        "peak": comparison.layout.peak,
        "guarantee": str(comparison.guarantee) if comparison.guarantee else None,
        "guarantee_held": comparison.guarantee_held,
        "entries": console.json_rows(rows),
    }
    heading = outputs.heading if outputs else image
    heading += f" (against {other})" if other else f" (at most {comparison.max_size:,} bytes each)"
    paths = outputs.paths if outputs else []
    console.show(record, [heading, *comparison.table()], comparison.notes, as_json, quiet, paths)


def _rows(comparison: "Comparison") -> list[dict[str, object]]:
    """The entries as rows for --csv and --json. `Comparison.table` formats them for people."""
    return [
        {
            "name": entry.name,
            "setting": entry.setting,
            "bytes": entry.size,
            "psnr": entry.psnr,
            "ssim": console.finite(entry.ssim),
            "max_error": console.finite(entry.max_error),
            "fits": comparison.fits(entry),
            "ssimulacra2": console.finite(entry.ssimulacra2),
        }
        for entry in comparison.entries
    ]
