"""`pcacompress sweep`."""

import csv
import io
import os
import re
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcacompress.cli import console, params
from pcacompress.cli.framework import Command
from pcacompress.files import check_outputs, output_path, write_outputs
from pcacompress.options import Crop, MetadataPolicy, Precision, ReadSettings, Solver, SweepSettings
from pcacompress.text import psnr_text, size_text

if TYPE_CHECKING:
    from pcacompress.sweep import SweepPoint

_BESIDE_SHEET = ""  # the value of a bare --csv


class _SweepCommand(Command):
    """The values of --crop and --csv are optional, so neither may swallow the picture's name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for index, (arg, following) in enumerate(pairwise(args)):
            is_picture = _names_a_file([following]) and not following.lower().endswith(".csv")
            if arg == "--crop" and not re.fullmatch(r"[\d ,x×+]+|auto", following, re.IGNORECASE):
                args[index] = "--crop=auto"
            elif arg == "--csv" and is_picture and not _names_a_file(args[:index]):
                args[index] = f"--csv={_BESIDE_SHEET}"
        return super().parse_args(ctx, args)


def _names_a_file(args: list[str]) -> bool:
    return any(map(os.path.isfile, args))


@click.command(cls=_SweepCommand)
@click.argument("image")
@click.option(
    "--grid", type=params.grid, default="5x6", metavar="RxC", help="Rows x columns (default 5x6)."
)
@click.option("--max-k", type=click.IntRange(1), metavar="K", help="The rank of the last tile.")
@click.option("--linear", is_flag=True, help="Space the ranks evenly, not geometrically.")
@click.option(
    "--crop",
    type=params.crop,
    is_flag=False,
    flag_value="auto",
    metavar="[X,Y[,W,H]]",
    help="Show a detail at full resolution: the busiest, one centred on X,Y, or a given window.",
)
@click.option(
    "--csv",
    "table",
    is_flag=False,
    flag_value=_BESIDE_SHEET,
    metavar="[PATH]",
    help="Also write the numbers, by default beside the sheet.",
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
    """Draw a contact sheet of a picture at many ranks.

    It goes to NAME.sweep.png. With -o, it may be a PNG, a PDF or an SVG.

    \b
    Examples:
      pcacompress sweep photo.jpg --grid 5x6
      pcacompress sweep photo.jpg --grid 2x4 --max-k 100 --crop --csv -o slide.pdf
    """
    rows, columns = grid
    settings = SweepSettings(rows * columns, max_k, linear, crop, solver, not no_center, precision)
    reading = ReadSettings(frame, metadata, max_pixels)
    sheet = output_path(image, output, ".sweep.png")
    paths = [sheet]
    if table is not None:
        paths.append(output_path(sheet, table or None, ".csv"))
    check_outputs(paths, image, force)
    from pcacompress.plots.figures import check_figure_suffix, figure_bytes
    from pcacompress.plots.sweep import sweep_sheet
    from pcacompress.sweep import sweep_ranks

    check_figure_suffix(sheet.suffix)
    with console.progress_bar("sweeping", quiet) as progress:
        result = sweep_ranks(image, settings, reading, progress=progress)
        drawing = figure_bytes(sweep_sheet(result, columns, Path(image).name), sheet.suffix)
    records = [_record(point) for point in result.points]
    write_outputs(dict(zip(paths, [drawing, _csv(records)], strict=False)), image, force)
    record = {
        "source": image,
        "output": str(sheet),
        "csv": None if table is None else str(paths[1]),
        "points": [entry | {"psnr": console.finite(entry["psnr"])} for entry in records],
    }
    lines = [f"{image} -> {', '.join(map(str, paths))} ({len(records)} tiles)"]
    lines += dict.fromkeys(_line(point) for point in (result.points[0], result.points[-1]))
    console.show(record, lines, result.notes, as_json, quiet)


def _record(point: "SweepPoint") -> dict[str, float]:
    return {
        "k": point.k,
        "textbook_ratio": point.textbook_ratio,
        "bytes": point.size,
        "psnr": point.psnr,
        "variance_kept": point.variance_kept,
        "estimated": point.estimated,
    }


def _line(point: "SweepPoint") -> str:
    about = "about " if point.estimated else ""
    return f"  k = {point.k}: {about}{size_text(point.size)}, {psnr_text(point.psnr)}"


def _csv(records: list[dict[str, float]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()
