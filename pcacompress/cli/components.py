"""`pcacompress components`."""

from pathlib import Path

import click

from pcacompress.cli import console, figures, params
from pcacompress.settings.options import MOST_TILES, ReadSettings
from pcacompress.settings.sweeps import DEFAULT_COMPONENTS
from pcacompress.system.files import check_outputs


@click.command(cls=figures.FigureCommand)
@click.argument("images", nargs=-1, required=True, metavar="IMAGE|FOLDER...")
@click.option(
    "-k",
    "count",
    type=click.IntRange(1, MOST_TILES),
    metavar="K",
    help=f"How many components to show (default {DEFAULT_COMPONENTS}).",
)
@figures.csv_option
@params.centre_option
@params.source_options
@params.array_option
@params.limit_option
@params.output_options
def components(
    images: tuple[str, ...],
    count: int | None,
    table: str | None,
    no_center: bool,
    frame: int | None,
    band_axis: int | None,
    array: str | None,
    max_pixels: int | None,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Draw the mean and the first components.

    A picture gives its rank-one pictures, a cube each component's spectrum and picture, and a
    folder or several pictures of one size their eigen-images. The sheet goes to
    NAME.components.png. With -o, it may be a PNG, a PDF or an SVG.

    \b
    Examples:
      pcacompress components photo.jpg
      pcacompress components cube.tif -k 4 -o cube.pdf
      pcacompress components faces
    """
    reading = ReadSettings(frame, "all", max_pixels, band_axis, array)
    is_set = len(images) > 1 or Path(images[0]).is_dir()
    source, output = _named_after_folder(images[0], output) if is_set else (images[0], output)
    outputs = figures.Outputs.checked(source, output, "components", table, force)
    from pcacompress.measure.components import principal_components
    from pcacompress.plots.components import components_sheet

    with console.progress_bar("decomposing", quiet) as progress:
        if is_set:
            from pcacompress.batch.eigen_images import eigen_images, pictures_in

            pictures = pictures_in(images)
            for picture in pictures:
                check_outputs(outputs.paths, str(picture), force)
            found = eigen_images(pictures, count, reading, center=not no_center, progress=progress)
        else:
            found = principal_components(
                source, count, reading, center=not no_center, progress=progress
            )
        records = [
            {"k": one.k, "share": one.share, "variance_kept": one.variance_kept}
            for one in found.components
        ]
        outputs.write(components_sheet(found, title=outputs.title), records)
    lines = [f"{outputs.heading} ({found.samples_text})", *found.table()]
    record = {**outputs.record, "samples": found.samples, "components": records}
    console.show(record, lines, found.notes, as_json, quiet, outputs.paths)


def _named_after_folder(first: str, output: str | None) -> tuple[str, str | None]:
    """A set's folder and output. That of "." goes inside it, where people would look for it."""
    folder = Path(first) if Path(first).is_dir() else Path(first).parent
    if folder.name in ("", ".."):
        return str(folder.resolve()), output or str(folder)
    return str(folder), output
