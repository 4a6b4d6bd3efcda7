"""The command `python -m pcacompress.training`, a tool for the codec's own developers."""

from importlib.util import find_spec
from pathlib import Path

import click

from pcacompress.cli import console
from pcacompress.errors import PCACompressError
from pcacompress.patch.models import ROLES
from pcacompress.system.files import check_outputs, write_outputs
from pcacompress.training.pictures import checked_names, manifest_of, read_folder, read_rgb

_EXTRA = ("torch", "pytorch_optimizer")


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
    help="Multiply the numbers of crops and of training steps by this.",
)
@click.option(
    "--role",
    "roles",
    type=click.Choice(ROLES),
    multiple=True,
    default=ROLES,
    help="Train only this model; may be repeated.",
)
@click.option("--cosines", is_flag=True, help="Keep a fixed DCT in place of the bases.")
@click.option("--manifest", type=Path, help="Use only the pictures listed here, and check them.")
@click.option("--check", is_flag=True, help="Only check FOLDER against --manifest.")
def train(
    folder: Path,
    output: Path,
    force: bool,
    seed: int,
    effort: float,
    roles: tuple[str, ...],
    cosines: bool,
    manifest: Path | None,
    check: bool,
) -> None:
    """Train the patch codec's models on the pictures under FOLDER.

    A manifest of the pictures goes beside the output, with the suffix .sha256.
    """
    if check and not manifest:
        raise click.UsageError("--check needs --manifest")
    try:
        names = checked_names(folder, manifest) if manifest else []
        if check:
            console.say(f"{folder}: all {len(names)} pictures match {manifest}")
            return
        _require_extra()
        from pcacompress.training import run

        listing = output.parent / f"{output.name.removesuffix('.npz')}.sha256"
        check_outputs([output, listing], folder, force)
        pictures = {name: read_rgb(folder / name) for name in names} or read_folder(folder)
        listed = manifest_of(folder, pictures)
        with console.progress_bar("training", False) as bar:
            model = run.train(
                list(pictures.values()),
                seed=seed,
                effort=effort,
                cosines=cosines,
                roles=roles,
                progress=bar,
            )
        write_outputs({output: model, listing: listed}, folder, force)
    except PCACompressError as error:
        raise click.ClickException(str(error)) from error
    console.say(f"{output}: {len(model):,} bytes, from the {len(pictures)} pictures in {listing}")


def _require_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise click.ClickException("training needs PyTorch: pip install 'pcacompress[train]'")
