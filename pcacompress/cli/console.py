"""Everything that the commands print."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from pcacompress.options import Progress, no_progress
from pcacompress.text import printable

if TYPE_CHECKING:
    from pcacompress.layout import Layout


def say(line: str, err: bool = False) -> None:
    """Print one line, in which no file's name can act on the terminal or fail to encode."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(printable(line).encode(encoding, "backslashreplace").decode(encoding), err=err)


def show(
    record: Mapping[str, object],
    lines: Iterable[str],
    notes: Iterable[str],
    as_json: bool,
    quiet: bool,
) -> None:
    """Print a result as one line of JSON, as a summary, or not at all."""
    if as_json:
        click.echo(json.dumps({**record, "notes": list(notes)}, allow_nan=False))
    elif not quiet:
        for line in [*lines, *(f"  note: {note}" for note in notes)]:
            say(line)


def finite(value: float) -> float | None:
    """JSON has no infinity, which is the PSNR of a lossless result."""
    return value if math.isfinite(value) else None


def layout_record(layout: "Layout", has_alpha: bool) -> dict[str, object]:
    """The JSON fields that describe a picture."""
    return {
        "width": layout.width,
        "height": layout.height,
        "channels": layout.channels,
        "alpha": has_alpha,
        "dtype": layout.dtype.name,
    }


def layout_text(layout: "Layout", has_alpha: bool) -> str:
    """Such as "768x512 RGB with alpha, uint8"."""
    kind = ("grey" if layout.channels == 1 else "RGB") + " with alpha" * has_alpha
    return f"{layout.width}x{layout.height} {kind}, {layout.dtype.name}"


@contextmanager
def progress_bar(label: str, quiet: bool) -> Iterator[Progress]:
    """A bar on a terminal, which is wiped when the work ends; elsewhere, nothing."""
    if quiet or not sys.stderr.isatty():
        yield no_progress
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(desc=label, total=1, leave=False, bar_format=layout) as bar:

        def advance(done: int, total: int) -> None:
            bar.n, bar.total = done, total
            bar.refresh()

        yield advance
