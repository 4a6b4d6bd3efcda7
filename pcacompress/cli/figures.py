"""The options and the output files that `sweep`, `spectrum`, `components` and `compare` share."""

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

_FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
_PAGE_SUFFIXES = (".html", ".htm")
_BESIDE_FIGURE = ""  # the value of a bare --csv

output_options = params.together(
    click.option(
        "-o",
        "--output",
        metavar="PATH",
        help="Write the figure to this file or folder. Use - for standard output. "
        "The suffix chooses the format: .png, .pdf or .svg.",
    ),
    click.option(
        "--csv",
        "csv_path",
        is_flag=False,
        flag_value=_BESIDE_FIGURE,
        metavar="[PATH]",
        help="Also write the numbers to a CSV file. Without a PATH, it goes beside the figure.",
    ),
    click.option("-f", "--force", is_flag=True, help="Overwrite a figure or CSV file that exists."),
    params.json_option,
    params.quiet_option,
)
crop_option = click.option(
    "--crop",
    type=params.crop,
    is_flag=False,
    flag_value="auto",
    metavar="[X,Y[,W,H]]",
    help="Show only a detail of the picture. With two numbers, X,Y is its centre. With four, X,Y "
    "is its top left corner and W,H its size. With none, the part with the most contrast is shown.",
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
    path = Path(word)
    is_first_file = not any(map(os.path.isfile, earlier))
    if path.is_dir():
        return takes_folders and is_first_file and not any(map(os.path.isdir, earlier))
    if not path.is_file() or word.lower().endswith(".csv"):
        return False
    from pcacompress.formats.folders import is_archive
    from pcacompress.formats.source import format_of

    # If a picture or an archive were taken for the table's path, --force would overwrite it.
    return is_first_file or format_of(path) is not None or is_archive(path)


def loading_matplotlib() -> AbstractContextManager[None]:
    """Import matplotlib on another thread while the block runs. NumPy's work leaves Python idle."""
    return helped_by(partial(import_module, "pcacompress.plots.figures"), 1)


def is_set(images: Sequence[str]) -> bool:
    """Whether the arguments name a set of pictures: a folder, or several files."""
    return len(images) > 1 or Path(images[0]).is_dir()


def named_after_folder(first: str, output: str | None) -> tuple[str, str | None]:
    """The folder that a set's figure is named after, and the output to use.

    The figure normally goes beside the folder. For "." and ".." it goes inside, where people would
    look for it.
    """
    folder = Path(first) if Path(first).is_dir() else Path(first).parent
    if folder.name in ("", ".."):
        return str(folder.resolve()), output or str(folder)
    return str(folder), output


@dataclass(frozen=True)
class Outputs:
    """The files that a command writes: its figure, and with --csv a table of its numbers."""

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
        """Choose the files' names, and refuse any that cannot be written before the work starts.

        By default the figure is NAME.`kind`.png. With `pages`, it may also be an HTML page.
        """
        # `output_path` drops the last suffix. A folder such as "set.v2" must keep its whole name.
        named = f"{source}.folder" if source != "-" and Path(source).is_dir() else source
        figure = output_path(named, output, f".{kind}.png")
        beside = "-" if figure == STANDARD_OUTPUT else figure
        numbers = None if table is None else output_path(beside, table or None, ".csv")
        outputs = cls(source, figure, numbers, force)
        check_outputs(outputs.paths, source, force)
        suffixes = _FIGURE_SUFFIXES + _PAGE_SUFFIXES if pages else _FIGURE_SUFFIXES
        if outputs._suffix not in suffixes:
            raise OptionError(f"the figure's name must end in one of {' '.join(suffixes)}")
        return outputs

    def pictures_in(self, images: Sequence[str]) -> list["ImageSource"]:
        """List the pictures of a set, and refuse to go on if an output would overwrite one."""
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
            "csv": str(self.table) if self.table else None,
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
