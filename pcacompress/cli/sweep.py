"""`pcacompress sweep`."""

from typing import TYPE_CHECKING, Any

import click

from pcacompress.cli import console, figures, params
from pcacompress.settings.methods import Method
from pcacompress.settings.options import (
    Crop,
    MetadataPolicy,
    Precision,
    ReadSettings,
    Solver,
)
from pcacompress.settings.sweeps import SweepSettings
from pcacompress.system.text import psnr_text, size_text

if TYPE_CHECKING:
    from pcacompress.measure.sweep import QualityPoint, SweepPoint


@click.command(cls=figures.FigureCommand)
@click.argument("image")
@click.option(
    "--grid", type=params.grid, default="5x6", metavar="RxC", help="Rows x columns (default 5x6)."
)
@click.option("--max-k", type=click.IntRange(1), metavar="K", help="The rank of the last tile.")
@click.option("--linear", is_flag=True, help="Space the ranks evenly, not geometrically.")
@figures.crop_option
@figures.csv_option
@params.method_option(
    ("rows", "patch"),
    "Sweep the rank of row PCA, which is the default, or the patch codec's quality.",
)
@params.row_options
@params.reading_options
@params.output_options
def sweep(
    image: str,
    grid: tuple[int, int],
    max_k: int | None,
    linear: bool,
    crop: Crop | None,
    table: str | None,
    method: Method | None,
    solver: Solver,
    no_center: bool,
    precision: Precision,
    frame: int | None,
    band_axis: int | None,
    metadata: MetadataPolicy,
    max_pixels: int | None,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Draw a contact sheet of a picture at many ranks or qualities.

    It goes to NAME.sweep.png. With -o, it may be a PNG, a PDF or an SVG.

    \b
    Examples:
      pcacompress sweep photo.jpg --grid 5x6
      pcacompress sweep photo.jpg --grid 2x4 --max-k 100 --crop --csv -o slide.pdf
      pcacompress sweep photo.jpg --grid 2x4 --method patch
    """
    rows, columns = grid
    settings = SweepSettings(rows * columns, max_k, linear, crop, solver, not no_center, precision)
    reading = ReadSettings(frame, metadata, max_pixels, band_axis)
    outputs = figures.Outputs.checked(image, output, "sweep", table, force)
    from pcacompress.measure.sweep import sweep_qualities, sweep_ranks
    from pcacompress.plots.sweep import sweep_sheet

    with console.progress_bar("sweeping", quiet) as progress:
        run = sweep_qualities if method == "patch" else sweep_ranks
        result = run(image, settings, reading, progress=progress)
        records = [_record(point) for point in result.points]
        outputs.write(sweep_sheet(result, columns, outputs.title), records)
    record = {**outputs.record, "points": console.json_rows(records)}
    lines = [f"{outputs.heading} ({len(records)} tiles)"]
    lines += dict.fromkeys(_line(entry) for entry in (records[0], records[-1]))
    console.show(record, lines, result.notes, as_json, quiet, outputs.paths)


def _record(point: "SweepPoint | QualityPoint") -> dict[str, Any]:
    numbers = {name: value for name, value in vars(point).items() if name != "preview"}
    return {"bytes" if name == "size" else name: value for name, value in numbers.items()}


def _line(record: dict[str, Any]) -> str:
    name, about = next(iter(record)), "about " if record.get("estimated") else ""
    size, psnr = size_text(record["bytes"]), psnr_text(record["psnr"])
    return f"  {name} = {record[name]}: {about}{size}, {psnr}"
