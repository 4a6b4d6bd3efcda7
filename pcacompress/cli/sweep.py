"""`pcacompress sweep`."""

import re
from typing import TYPE_CHECKING, Any

import click

from pcacompress.cli import batch, console, figures, params
from pcacompress.errors import OptionError
from pcacompress.settings.methods import Method
from pcacompress.settings.options import (
    MOST_TILES,
    Colour,
    Crop,
    MetadataPolicy,
    Precision,
    ReadSettings,
    Solver,
    rank_text,
)
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.text import plain, psnr_text, size_text

if TYPE_CHECKING:
    from pcacompress.measure.data_set import Measurement
    from pcacompress.measure.decomposition import RankPoint
    from pcacompress.measure.sweep import QualityPoint

_DEFAULT_GRID = (5, 6)


def rank_list(text: str) -> list[int]:
    """1,5,20, "1 5 20" or 1-4,10."""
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


@click.command(cls=figures.FigureCommand)
@click.argument("images", nargs=-1, required=True, metavar="IMAGE|FOLDER...")
@click.option("--grid", type=params.grid, metavar="RxC", help="Rows x columns (default 5x6).")
@click.option(
    "-k", "ranks", type=rank_list, multiple=True, metavar="K,K...", help="Show just these ranks."
)
@click.option("--max-k", type=click.IntRange(1), metavar="K", help="The rank of the last tile.")
@click.option("--linear", is_flag=True, help="Space the ranks evenly, not geometrically.")
@click.option("--original", is_flag=True, help="Add the picture itself as the last tile.")
@click.option("--errors", is_flag=True, help="Show what is lost under each tile.")
@click.option(
    "--exact", is_flag=True, help="Encode each rank on its own, so that none is an estimate."
)
@figures.crop_option
@figures.csv_option
@params.method_option(
    ("rows", "patch"),
    "Sweep the rank of row PCA, which is the default, or the patch codec's quality.",
)
@params.row_options
@params.reading_options
@params.jobs_option
@params.output_options
def sweep(
    images: tuple[str, ...],
    grid: tuple[int, int] | None,
    ranks: tuple[list[int], ...],
    max_k: int | None,
    linear: bool,
    original: bool,
    errors: bool,
    exact: bool,
    crop: Crop | None,
    table: str | None,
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
    """Draw a contact sheet of a picture at many ranks or qualities.

    It goes to NAME.sweep.png. With -o, it may be a PNG, a PDF or an SVG; or an HTML page,
    on which a slider rebuilds the picture at every k. A folder, or several pictures, give the
    mean rate-distortion curve instead, and with --csv a row for each picture and rank.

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
    named = [k for some in ranks for k in some] or None
    count = max(rows * columns - original, 1)  # the original takes a place in the grid
    settings = SweepSettings(
        count,
        max_k,
        linear,
        crop,
        solver,
        not no_center,
        precision,
        named,
        block,
        colour,
        mnf,
        exact,
    )
    reading = ReadSettings(frame, metadata, max_pixels, band_axis, array)
    if figures.is_set(images):
        if method == "patch" or original or errors:
            raise OptionError("--method patch, --original and --errors take one picture, not a set")
        source, output = figures.named_after_folder(images[0], output)
        outputs = figures.Outputs.checked(source, output, "sweep", table, force)
        _sweep_set(images, settings, reading, outputs, jobs, as_json, quiet)
        return
    (image,) = images
    outputs = figures.Outputs.checked(image, output, "sweep", table, force, pages=True)
    if method == "patch" and (named or outputs.is_page):
        what = "-k" if named else "the slider's page"
        raise OptionError(f"{what} belongs to row PCA (--method rows), not the patch method")
    if grid and len(settings.ranks or ()) > count:
        raise OptionError(f"the tiles asked for do not fit in a grid of {rows}x{columns}")

    with batch.cores(jobs), console.progress_bar("sweeping", quiet) as progress:
        if outputs.is_page:
            from pcacompress.plots.slider import slider_page

            page = slider_page(image, settings, reading, title=outputs.title, progress=progress)
            records, notes = [_record(point) for point in page.points], page.notes
            outputs.write_bytes(page.html.encode(), records)
        else:
            from pcacompress.measure.sweep import sweep_qualities, sweep_ranks

            run = sweep_qualities if method == "patch" else sweep_ranks
            with figures.loading_matplotlib():
                result = run(image, settings, reading, progress=progress)
            from pcacompress.plots.sheet import columns_for
            from pcacompress.plots.sweep import sweep_sheet

            records, notes = [_record(point) for point in result.points], result.notes
            if named and not grid:
                columns = columns_for(len(records) + original)
            sheet = sweep_sheet(result, columns, outputs.title, original=original, errors=errors)
            outputs.write(sheet, records)
    record = {**outputs.record, "points": console.json_rows(records)}
    unit = ("rank" if outputs.is_page else "tile") + "s" * (len(records) != 1)
    lines = [f"{outputs.heading} ({len(records)} {unit})"]
    lines += dict.fromkeys(_line(entry) for entry in (records[0], records[-1]))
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
    from pcacompress.measure.data_set import sweep_many

    pictures = outputs.pictures_in(images)
    with console.progress_bar("sweeping", quiet, counted=True) as progress:
        found = sweep_many(pictures, settings, reading, jobs=jobs, progress=progress)
    from pcacompress.plots.data_set import rate_distortion_plot

    rows = [_record(row) for row in found.rows]
    outputs.write(rate_distortion_plot(found, outputs.title), rows)
    record = {
        **outputs.record,
        "points": console.json_rows(rows),
        "mean": [vars(point) for point in found.mean],
        "failures": found.failures,
    }
    heading = f"{outputs.heading} (the mean of {found.averaged} of {len(pictures)} pictures)"
    console.show(record, [heading, *found.table()], found.notes, as_json, quiet, outputs.paths)
    for failure in found.failures:
        console.say(f"Error: {failure}", err=True)
    if found.failures:
        raise click.exceptions.Exit(1)


def _record(point: "RankPoint | QualityPoint | Measurement") -> dict[str, Any]:
    numbers = {name: value for name, value in vars(point).items() if name != "preview"}
    if "ranks" in numbers:
        numbers["ranks"] = rank_text(numbers["ranks"])
    return {"bytes" if name == "size" else name: value for name, value in numbers.items()}


def _line(record: dict[str, Any]) -> str:
    name, about = next(iter(record)), "about " if record.get("estimated") else ""
    size, psnr = size_text(record["bytes"]), psnr_text(record["psnr"])
    return f"  {name} = {record.get('ranks', record[name])}: {about}{size}, {psnr}"
