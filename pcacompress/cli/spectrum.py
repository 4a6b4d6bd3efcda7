"""The `spectrum` command, which plots singular values and the variance that each k keeps."""

from typing import TYPE_CHECKING, Any

import click

from pcacompress.cli import console, figures, params
from pcacompress.settings.options import ReadSettings

if TYPE_CHECKING:
    from pcacompress.measure.spectrum import Spectrum


@click.command(cls=figures.FigureCommand)
@click.argument("image")
@params.variant_options
@params.centre_option
@params.source_options
@params.array_option
@params.limit_option
@figures.output_options
def spectrum(
    image: str,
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
    """Find how many components a picture needs.

    The command prints the number of components, k, that keeps 90%, 95% and 99% of the variance.
    A plot of the singular values is written to NAME.spectrum.png.

    \b
    Examples:
      pcacompress spectrum photo.jpg
      pcacompress spectrum photo.jpg --csv -o spectrum.pdf
    """
    reading = ReadSettings(
        frame=frame, metadata="all", max_pixels=max_pixels, band_axis=band_axis, array=array
    )
    outputs = figures.Outputs.checked(image, output, "spectrum", csv_path, force)
    from pcacompress.measure.spectrum import SHARES, singular_spectrum

    with console.progress_bar("decomposing", quiet) as progress:
        with figures.loading_matplotlib():
            result = singular_spectrum(
                image, reading, center=not no_center, progress=progress, **variant
            )
        from pcacompress.plots.spectrum import spectrum_plot

        outputs.write(spectrum_plot(result, outputs.title), _rows(result))
    needed = {
        channel or "all": {f"{share:.0%}": result.k_for(share, channel) for share in SHARES}
        for channel in (*result.channels, None)
    }
    lines = [outputs.heading, *result.table()]
    console.show(
        {**outputs.record, "k": needed}, lines, result.notes, as_json, quiet, outputs.paths
    )


def _rows(result: "Spectrum") -> list[dict[str, object]]:
    """The rows of the CSV table: one for each k."""
    columns = {}
    for channel, values in zip(result.channels, result.singular_values, strict=True):
        columns[f"{channel}_singular_value"] = values.tolist()
        columns[f"{channel}_variance_kept"] = result.cumulative_variance(channel).tolist()
    columns["variance_kept"] = result.cumulative_variance().tolist()
    return [
        {"k": k, **dict(zip(columns, row, strict=True))}
        for k, row in enumerate(zip(*columns.values(), strict=True), 1)
    ]
