"""`pcacompress compare`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcacompress.cli import batch, console, figures, params
from pcacompress.cli.compare_folders import compare_folders
from pcacompress.errors import OptionError
from pcacompress.settings.options import Crop, ReadSettings, Tune
from pcacompress.system.files import check_outputs

if TYPE_CHECKING:
    from pcacompress.measure.entries import Comparison


@click.command(cls=figures.FigureCommand)
@click.argument("image")
@click.argument("other", required=False)
@click.option(
    "--max-size",
    type=params.size,
    metavar="SIZE",
    help="The size for every codec; by default, about that of a plain encode.",
)
@click.option(
    "--pictures-only",
    is_flag=True,
    help="In a folder, leave out other files, and hidden and linked folders.",
)
@params.tune_option
@figures.crop_option
@figures.csv_option
@params.source_options
@params.array_option
@params.limit_option
@params.jobs_option
@params.output_options
def compare(
    image: str,
    other: str | None,
    max_size: str | None,
    pictures_only: bool,
    tune: Tune | None,
    crop: Crop | None,
    table: str | None,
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
    """Compare PCA with JPEG, WebP, AVIF and JPEG XL at equal size; a cube with SZ3 and SPERR.

    It prints a table, and draws enlarged crops in NAME.compare.png. Given OTHER, an archive or a
    picture, it measures that against IMAGE instead, and draws only with -o, --crop or --csv.
    Given two folders, it checks that the second holds every file of the first, and lists the
    pictures that lost the most.

    \b
    Examples:
      pcacompress compare photo.jpg --max-size 50kB
      pcacompress compare photo.jpg photo.npz
      pcacompress compare photos archives
    """
    if other is not None and max_size is not None:
        raise OptionError("--max-size is for comparing codecs; a second file has its own size")
    if other is not None and tune is not None:
        raise OptionError("--tune is for comparing codecs; a second file is measured as it is")
    reading, outputs = ReadSettings(frame, "all", max_pixels, band_axis, array), None
    if image != "-" and Path(image).is_dir():
        if (output, crop, table, max_size) != (None,) * 4:
            raise OptionError("-o, --crop, --csv and --max-size are for one picture, not a folder")
        compare_folders(image, other or image, reading, pictures_only, jobs, as_json, quiet)
        return
    if pictures_only:
        raise OptionError("--pictures-only is for folders")
    if other is None or (output, crop, table) != (None, None, None):
        outputs = figures.Outputs.checked(image, output, "compare", table, force)
        check_outputs(outputs.paths, other or image, force)
    from pcacompress.measure.compare import compare_codecs, compare_with

    with batch.cores(jobs), console.progress_bar("comparing", quiet) as progress:
        if other is None:
            found = compare_codecs(
                image, max_size, reading, tune=tune, crop=crop or "auto", progress=progress
            )
        else:
            found = compare_with(image, other, reading, crop=crop or "auto")
        rows = _rows(found)
        if outputs:
            from pcacompress.plots.compare import comparison_sheet

            outputs.write(comparison_sheet(found, outputs.title), rows)
    record = {
        **(outputs.record if outputs else {"source": image, "output": None, "csv": None}),
        "other": other,
        "max_size": found.max_size,
        "peak": found.layout.peak,
        "entries": console.json_rows(rows),
    }
    heading = outputs.heading if outputs else image
    heading += f" (against {other})" if other else f" (at most {found.max_size:,} bytes each)"
    paths = outputs.paths if outputs else []
    console.show(record, [heading, *found.table()], found.notes, as_json, quiet, paths)


def _rows(found: "Comparison") -> list[dict[str, object]]:
    return [
        {
            "name": entry.name,
            "setting": entry.setting,
            "bytes": entry.size,
            "psnr": entry.psnr,
            "ssim": console.finite(entry.ssim),
            "max_error": console.finite(entry.max_error),
            "fits": found.fits(entry),
            "ssimulacra2": console.finite(entry.ssimulacra2),
        }
        for entry in found.entries
    ]
