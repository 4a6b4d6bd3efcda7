"""What the commands that draw share: optional values, and writing a figure with its numbers."""

import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcacompress.cli import params
from pcacompress.cli.framework import Command
from pcacompress.errors import OptionError
from pcacompress.system.files import (
    STANDARD_OUTPUT,
    check_outputs,
    output_path,
    status_of,
    write_outputs,
)
from pcacompress.system.helpers import helped_by

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pcacompress.formats.read import ImageSource

_FIGURE_SUFFIXES, _PAGE_SUFFIXES = (".png", ".pdf", ".svg"), (".html", ".htm")
_BESIDE_FIGURE = ""  # the value of a bare --csv

csv_option = click.option(
    "--csv",
    "table",
    is_flag=False,
    flag_value=_BESIDE_FIGURE,
    metavar="[PATH]",
    help="Also write the numbers, by default beside the figure.",
)
crop_option = click.option(
    "--crop",
    type=params.crop,
    is_flag=False,
    flag_value="auto",
    metavar="[X,Y[,W,H]]",
    help="The detail to show: the busiest, one centred on X,Y, or a given window.",
)


class FigureCommand(Command):
    """A command whose --crop and --csv may be given without a value.

    Click would take the next word as the value, even if that word names an input.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_folders = ctx.command.name in ("components", "sweep")
        for index, (arg, following) in enumerate(pairwise(args)):
            if arg == "--crop" and not re.fullmatch(r"[\d ,x×+]+|auto", following, re.IGNORECASE):
                args[index] = "--crop=auto"
            elif arg == "--csv" and _is_input(following, args[:index], takes_folders):
                args[index] = f"--csv={_BESIDE_FIGURE}"
        return super().parse_args(ctx, args)


def _is_input(word: str, earlier: Sequence[str], takes_folders: bool) -> bool:
    """Whether the word after --csv names an input, and not the place for the table."""
    path, is_first_file = Path(word), not any(map(os.path.isfile, earlier))
    if os.path.isdir(path):  # noqa: PTH112 (it never raises)
        return takes_folders and is_first_file and not any(map(os.path.isdir, earlier))
    if not os.path.isfile(path) or word.lower().endswith(".csv"):  # noqa: PTH113
        return False
    from pcacompress.formats.folders import is_archive
    from pcacompress.formats.source import format_of

    # Taken for the table, a picture or an archive would be overwritten under --force.
    return is_first_file or format_of(path) is not None or is_archive(path)


def loading_matplotlib() -> AbstractContextManager[None]:
    """It is imported on another thread during this block, whose work leaves Python mostly idle."""
    return helped_by(partial(import_module, "pcacompress.plots.figures"), 1)


def is_set(images: Sequence[str]) -> bool:
    """Whether the arguments name a folder or several pictures."""
    return len(images) > 1 or Path(images[0]).is_dir()


def named_after_folder(first: str, output: str | None) -> tuple[str, str | None]:
    """A set's folder and output. That of "." goes inside it, where people would look for it."""
    folder = Path(first) if Path(first).is_dir() else Path(first).parent
    if folder.name in ("", ".."):
        return str(folder.resolve()), output or str(folder)
    return str(folder), output


@dataclass(frozen=True)
class Outputs:
    """Where a command's figure and numbers go."""

    source: str
    figure: Path
    table: Path | None
    force: bool

    @classmethod
    def checked(
        cls,
        source: str,
        output: str | None,
        kind: str,
        table: str | None,
        force: bool,
        pages: bool = False,
    ) -> "Outputs":
        """Name them after the source and `kind`, and refuse bad ones before the work."""
        # A folder's name has no suffix to drop, whatever follows a dot in it.
        named = f"{source}.folder" if source != "-" and Path(source).is_dir() else source
        figure = output_path(named, output, f".{kind}.png")
        beside = "-" if figure == STANDARD_OUTPUT else figure
        numbers = None if table is None else output_path(beside, table or None, ".csv")
        outputs = cls(source, figure, numbers, force)
        check_outputs(outputs.paths, source, force)
        suffixes = _FIGURE_SUFFIXES + _PAGE_SUFFIXES * pages
        if outputs._suffix not in suffixes:
            raise OptionError(f"the figure's name must end in one of {' '.join(suffixes)}")
        return outputs

    def pictures_in(self, images: Sequence[str]) -> list["ImageSource"]:
        """The pictures of a set, without the figures of earlier runs. None may be overwritten."""
        from pcacompress.measure.eigen_images import pictures_in

        pictures = pictures_in(images)
        for picture in pictures:
            check_outputs(self.paths, str(picture), self.force)
        return pictures

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.figure, self.table) if path]

    @property
    def title(self) -> str:
        return "Standard input" if self.source == "-" else Path(self.source).name

    @property
    def heading(self) -> str:
        return f"{self.source} -> {', '.join(map(str, self.paths))}"

    @property
    def record(self) -> dict[str, object]:
        return {
            "source": self.source,
            "output": str(self.figure),
            "csv": self.table and str(self.table),
        }

    @property
    def _suffix(self) -> str:
        return ".png" if self.figure == STANDARD_OUTPUT else self.figure.suffix.lower()

    @property
    def is_page(self) -> bool:
        return self._suffix in _PAGE_SUFFIXES

    def write(self, figure: "Figure", rows: Sequence[Mapping[str, object]]) -> None:
        from pcacompress.plots.figures import figure_bytes

        self.write_bytes(figure_bytes(figure, self._suffix), rows)

    def write_bytes(self, figure: bytes, rows: Sequence[Mapping[str, object]]) -> None:
        contents = {self.figure: figure}
        if self.table:
            contents[self.table] = _csv(rows)
        write_outputs(contents, self.source, self.force, status_of(self.source), dated=False)


def _csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    for row in rows:
        # A spreadsheet would run a name such as =1+1.png as a formula.
        is_formula = str(row.get("file", "")).startswith(("=", "+", "-", "@", "\t", "\r"))
        writer.writerow({**row, "file": f"./{row['file']}"} if is_formula else row)
    return text.getvalue().encode(errors="backslashreplace")
