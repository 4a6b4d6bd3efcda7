"""`python -m pcacompress.training`, a tool for the codec's own developers."""

from pathlib import Path

import click

from pcacompress.cli import console
from pcacompress.errors import PCACompressError


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", type=Path, default="model.npz", show_default=True)
@click.option("-f", "--force", is_flag=True, help="Overwrite the output.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--effort",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    show_default=True,
    help="Scales the numbers of crops and of steps.",
)
@click.option("--cosines", is_flag=True, help="Keep a fixed DCT in place of the bases.")
def train(folder: Path, output: Path, force: bool, seed: int, effort: float, cosines: bool) -> None:
    """Train a model for the patch codec on the pictures under FOLDER."""
    from pcacompress.system.files import check_outputs, write_outputs
    from pcacompress.training import run

    try:
        check_outputs([output], folder, force)
        pictures = run.read_folder(folder)
        with console.progress_bar("training", False) as bar:
            model = run.train(pictures, seed=seed, effort=effort, cosines=cosines, progress=bar)
        write_outputs({output: model}, folder, force)
    except PCACompressError as error:
        raise click.ClickException(str(error)) from error
    console.say(f"{output}: {len(model):,} bytes, from {len(pictures)} pictures")
