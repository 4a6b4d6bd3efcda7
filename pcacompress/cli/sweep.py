"""The `sweep` command, which shows a picture at many ranks or qualities."""

import re
from typing import TYPE_CHECKING, Any

import click

from pcacompress.cli import batch, console, figures, params
from pcacompress.errors import OptionError
from pcacompress.settings.methods import Method
from pcacompress.settings.options import (
    MOST_TILES,
    Colour,
    CropOption,
    MetadataPolicy,
    Precision,
    ReadSettings,
    Solver,
    rank_text,
)
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.text import count_text, plain, psnr_text, size_text

if TYPE_CHECKING:
    from pcacompress.measure.data_set import Measurement
    from pcacompress.measure.decomposition import RankPoint
    from pcacompress.measure.sweep import QualityPoint

_DEFAULT_GRID = (5, 6)  # rows, columns
# The headings in --help, each with the first option under it.
_SECTIONS = {
    "Which ranks to show": "grid",
    "What to show": "original",
    "The method": "method",
    "Reading the source": "frame",
    "Output": "output",
}


def rank_list(text: str) -> list[int]:
    """Parse a list of ranks, such as 1,5,20, "1 5 20" or 1-4,10."""
    ranks: list[int] = []
    for part in re.split(r"[\s,;]+", plain(text).strip(",; ")):
        match = re.fullmatch(r"(\d{1,9})(?:(?:-|\.\.)(\d{1,9}))?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span or not span.start:
            raise ValueError(f"{text!r} is not a list of ranks from 1 up, such as 1,5,20 or 1-4,10")
        if len(ranks) + len(span) > MOST_TILES:
            raise ValueError(f"a sweep has at most {MOST_TILES} tiles")
        ranks += span
    return ranks


@click.command(cls=figures.FigureCommand, sections=_SECTIONS)
@click.argument("images", nargs=-1, required=True, metavar="IMAGE|FOLDER...")
@click.option(
    "--grid",
    type=params.grid,
    metavar="RxC",
    help="Draw R rows and C columns of tiles. The default is 5x6.",
)
@click.option(
    "-k",
    "ranks",
    type=rank_list,
    multiple=True,
    metavar="K,K...",
    help="Show only these ranks, such as 1,5,20 or 1-4,10.",
)
@click.option(
    "--max-k",
    type=click.IntRange(1),
    metavar="K",
    help="End the sheet, or the slider, at this rank.",
)
@click.option(
    "--linear",
    is_flag=True,
    help="Space the ranks evenly. By default, the steps between them grow.",
)
@click.option("--original", is_flag=True, help="Add the original picture as the last tile.")
@click.option(
    "--errors", is_flag=True, help="Under each tile, show how it differs from the original."
)
@click.option(
    "--exact",
    is_flag=True,
    help="Encode each rank separately, so that no size or PSNR is an estimate. This is slower.",
)
@figures.crop_option
@params.method_option(
    ("rows", "patch"),
    "Vary the rank of row PCA (rows, the default) or the quality of the photo codec (patch).",
)
@params.row_options
@params.reading_options
@figures.output_options
@params.jobs_option
def sweep(
    images: tuple[str, ...],
    grid: tuple[int, int] | None,
    ranks: tuple[list[int], ...],
    max_k: int | None,
    linear: bool,
    original: bool,
    errors: bool,
    exact: bool,
    crop: CropOption | None,
    csv_path: str | None,
    method: Method | None,
    block: int | None,
    colour: Colour,
    mnf: bool,
    solver: Solver,
    no_center: bool,
    precision: Precision,
    frame: int | None,
    band_axis: int | None,
    array: str | None,
    metadata: MetadataPolicy | None,
    max_pixels: int | None,
    jobs: int | None,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Show a picture at many ranks or qualities.

    The rank, k, is the number of principal components that are kept. The command draws a contact
    sheet with one tile for each rank, and writes it to NAME.sweep.png. If -o names an .html file,
    it writes a web page instead, on which a slider rebuilds the picture at every k.

    For a folder, or several pictures, it plots their mean PSNR and SSIM against bits per pixel.
    --csv then writes a row for each picture and rank.

    \b
    Examples:
      pcacompress sweep photo.jpg --grid 5x6
      pcacompress sweep photo.jpg -o photo.html
      pcacompress sweep photo.jpg -k 1,5,20 --original --errors
      pcacompress sweep photo.jpg --grid 2x4 --max-k 100 --crop --csv -o slide.pdf
      pcacompress sweep photo.jpg --grid 2x4 --method patch
      pcacompress sweep photos --block 16 --csv
    """
    rows, columns = grid or _DEFAULT_GRID
    given_ranks = [k for listed in ranks for k in listed] or None
    extra_tiles = 1 if original else 0
    count = max(rows * columns - extra_tiles, 1)
    settings = SweepSettings(
        count=count,
        max_k=max_k,
        linear=linear,
        crop=crop,
        solver=solver,
        center=not no_center,
        precision=precision,
        ranks=given_ranks,
        block=block,
        colour=colour,
        mnf=mnf,
        exact=exact,
    )
    reading = ReadSettings(frame, metadata, max_pixels, band_axis, array)
    if figures.is_set(images):
        if method == "patch" or original or errors:
            raise OptionError("--method patch, --original and --errors take one picture, not a set")
        source, output = figures.named_after_folder(images[0], output)
        outputs = figures.Outputs.checked(source, output, "sweep", csv_path, force)
        _sweep_set(images, settings, reading, outputs, jobs, as_json, quiet)
        return
    (image,) = images
    outputs = figures.Outputs.checked(image, output, "sweep", csv_path, force, pages=True)
    if method == "patch" and (given_ranks or outputs.is_page):
        what = "-k" if given_ranks else "the slider's page"
        raise OptionError(f"{what} belongs to row PCA (--method rows), not the patch method")
    if grid and len(settings.ranks or ()) > count:
        raise OptionError(f"the tiles asked for do not fit in a grid of {rows}x{columns}")

    with batch.cores(jobs), console.progress_bar("sweeping", quiet) as progress:
        if outputs.is_page:
            from pcacompress.plots.slider import slider_page

            page = slider_page(image, settings, reading, title=outputs.title, progress=progress)
            records = [_record(point) for point in page.points]
            notes = page.notes
            outputs.write_bytes(page.html.encode(), records)
        else:
            from pcacompress.measure.sweep import sweep_qualities, sweep_ranks

            run = sweep_qualities if method == "patch" else sweep_ranks
            with figures.loading_matplotlib():
                result = run(image, settings, reading, progress=progress)
            from pcacompress.plots.sheet import columns_for
            from pcacompress.plots.sweep import sweep_sheet

            records = [_record(point) for point in result.points]
            notes = result.notes
            if given_ranks and not grid:
                columns = columns_for(len(records) + extra_tiles)
            sheet = sweep_sheet(result, columns, outputs.title, original=original, errors=errors)
            outputs.write(sheet, records)
    record = {**outputs.record, "points": console.json_rows(records)}
    unit = "rank" if outputs.is_page else "tile"
    lines = [f"{outputs.heading} ({count_text(len(records), unit)})"]
    lines.append(f"  first {unit}: {_point_text(records[0])}")
    if len(records) > 1:
        lines.append(f"  last {unit}:  {_point_text(records[-1])}")
    console.show(record, lines, notes, as_json, quiet, outputs.paths)


def _sweep_set(
    images: tuple[str, ...],
    settings: SweepSettings,
    reading: ReadSettings,
    outputs: figures.Outputs,
    jobs: int | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Measure a set of pictures, and plot their mean rate-distortion curve."""
    from pcacompress.measure.data_set import sweep_many

    pictures = outputs.pictures_in(images)
    with console.progress_bar("sweeping", quiet, counted=True) as progress:
        result = sweep_many(pictures, settings, reading, jobs=jobs, progress=progress)
    from pcacompress.plots.data_set import rate_distortion_plot

    rows = [_record(row) for row in result.rows]
    outputs.write(rate_distortion_plot(result, outputs.title), rows)
    record = {
        **outputs.record,
        "points": console.json_rows(rows),
        "mean": [vars(point) for point in result.mean],
        "failures": result.failures,
    }
    averaged = count_text(len(pictures), "picture")
    if result.averaged < len(pictures):
        averaged = f"{result.averaged:,} of {averaged}"
    heading = f"{outputs.heading} (the mean of {averaged})"
    console.show(record, [heading, *result.table()], result.notes, as_json, quiet, outputs.paths)
    for failure in result.failures:
        console.say(f"Error: {failure}", err=True)
    if result.failures:
        raise click.exceptions.Exit(1)


def _record(point: "RankPoint | QualityPoint | Measurement") -> dict[str, Any]:
    """One point as a row for --csv and --json."""
    numbers = {name: value for name, value in vars(point).items() if name != "preview"}
    if "ranks" in numbers:
        numbers["ranks"] = rank_text(numbers["ranks"])
    return {"bytes" if name == "size" else name: value for name, value in numbers.items()}


def _point_text(record: dict[str, Any]) -> str:
    """Summarise a record, whose first field is either its k or its quality."""
    name = next(iter(record))
    about = "about " if record.get("estimated") else ""
    size = size_text(record["bytes"])
    psnr = psnr_text(record["psnr"])
    return f"{name} = {record.get('ranks', record[name])}: {about}{size}, {psnr}"
