"""The `components` command, which draws the mean and the first principal components."""

from typing import Any

import click

from pcacompress.cli import console, figures, params
from pcacompress.errors import OptionError
from pcacompress.settings.options import MOST_TILES, PLAIN, ReadSettings, Variant
from pcacompress.settings.sweeps import DEFAULT_COMPONENTS


@click.command(cls=figures.FigureCommand)
@click.argument("images", nargs=-1, required=True, metavar="IMAGE|FOLDER...")
@click.option(
    "-k",
    "count",
    type=click.IntRange(1, MOST_TILES),
    metavar="K",
    help=f"Show the first K components. The default is {DEFAULT_COMPONENTS}.",
)
@params.variant_options
@params.centre_option
@params.source_options
@params.array_option
@params.limit_option
@figures.output_options
def components(
    images: tuple[str, ...],
    count: int | None,
    csv_path: str | None,
    no_center: bool,
    frame: int | None,
    band_axis: int | None,
    array: str | None,
    max_pixels: int | None,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
    **variant: Any,
) -> None:
    """Draw the mean and the first principal components.

    For a picture, each tile shows what one component adds to it. With --block, each tile shows a
    component as a small block of pixels (an eigen-patch). For a cube, each tile shows a component's
    spectrum and its score at every pixel. For a folder, or several pictures of one size, each tile
    is an eigen-image, as in eigenfaces.

    The figure is written to NAME.components.png.

    \b
    Examples:
      pcacompress components photo.jpg
      pcacompress components photo.jpg --block 16 -k 23
      pcacompress components cube.tif -k 4 -o cube.pdf
      pcacompress components faces
    """
    reading = ReadSettings(
        frame=frame, metadata="all", max_pixels=max_pixels, band_axis=band_axis, array=array
    )
    is_set = figures.is_set(images)
    if is_set and Variant(**variant) != PLAIN:
        raise OptionError("--block, --colour and --mnf take one picture or cube, not a set of them")
    source = images[0]
    if is_set:
        source, output = figures.named_after_folder(source, output)
    outputs = figures.Outputs.checked(source, output, "components", csv_path, force)
    from pcacompress.measure.components import principal_components
    from pcacompress.plots.components import components_sheet

    with console.progress_bar("decomposing", quiet) as progress:
        if is_set:
            from pcacompress.measure.eigen_images import eigen_images

            pictures = outputs.pictures_in(images)
            result = eigen_images(pictures, count, reading, center=not no_center, progress=progress)
        else:
            result = principal_components(
                source, count, reading, center=not no_center, progress=progress, **variant
            )
        records = [
            {"k": one.k, "share": one.share, "variance_kept": one.variance_kept}
            for one in result.components
        ]
        outputs.write(components_sheet(result, title=outputs.title), records)
    lines = [f"{outputs.heading} ({result.samples_text})", *result.table()]
    record = {**outputs.record, "samples": result.samples, "components": records}
    console.show(record, lines, result.notes, as_json, quiet, outputs.paths)
