"""Print results, errors and progress bars, and format the facts that several commands show."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from pcacompress.settings.methods import Kind
from pcacompress.system.files import STANDARD_OUTPUT, reporting, standard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.text import printable, size_text

if TYPE_CHECKING:
    from tqdm import tqdm

    from pcacompress.api.info import ArchiveInfo
    from pcacompress.api.reports import ArrayReport, EncodeReport
    from pcacompress.archive.guarantee import Guarantee
    from pcacompress.samples.layout import Layout


_bars: list["tqdm[NoReturn]"] = []  # the progress bar now on the terminal, if there is one


def say(line: str, err: bool = False) -> None:
    """Print one line. Control codes and characters that the terminal lacks are escaped."""
    if err and sys.stderr is None:  # whoever closed it wants no messages
        return
    for bar in _bars:
        bar.clear()
    with reporting("write", "standard error" if err else "standard output"):
        encoding = standard(sys.stderr if err else sys.stdout).encoding or "utf-8"
        click.echo(printable(line).encode(encoding, "backslashreplace").decode(encoding), err=err)
    for bar in _bars:
        bar.refresh()


def show(
    record: Mapping[str, object],
    lines: Iterable[str],
    notes: Iterable[str],
    as_json: bool,
    quiet: bool,
    outputs: Sequence[Path] = (),
) -> None:
    """Print a result: `record` under --json, nothing under --quiet, and otherwise `lines`.

    If one of the `outputs` is standard output, the text goes to standard error instead.
    """
    err = STANDARD_OUTPUT in outputs
    if as_json:
        say(json.dumps({**record, "notes": list(notes)}, allow_nan=False), err)
    elif not quiet:
        for line in [*lines, *(f"  note: {note}" for note in notes)]:
            say(line, err)


def json_rows(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, object]]:
    """Prepare the rows of a CSV table for JSON, by replacing each infinite PSNR with None."""
    return [{**row, "psnr": finite(row["psnr"])} for row in rows]


def finite(value: float | None) -> float | None:
    """Replace infinity and NaN with None, as JSON has neither. An exact PSNR is infinite."""
    return value if value is not None and math.isfinite(value) else None


def layout_record(layout: "Layout", has_alpha: bool) -> dict[str, object]:
    """The JSON fields that describe a picture."""
    return {
        "width": layout.width,
        "height": layout.height,
        "channels": layout.channels,
        "alpha": has_alpha,
        "dtype": layout.dtype.name,
        **({"shape": layout.cube.shape, "axes": layout.cube.axes} if layout.cube else {}),
    }


def guarantee_record(guarantee: "Guarantee | None") -> dict[str, object]:
    """The JSON fields that give an archive's error bound."""
    return {
        "guarantee": str(guarantee) if guarantee else None,
        "error_bound": guarantee.bound if guarantee else None,
        "relative_error": (guarantee.relative or None) if guarantee else None,
        "lossless": bool(guarantee and guarantee.lossless),
    }


def array_records(arrays: Iterable["ArrayReport"]) -> list[dict[str, object]]:
    """The JSON that describes an archive's named arrays."""
    return [
        {
            "name": array.name,
            "shape": array.shape,
            "dtype": array.dtype,
            "units": array.units,
            **guarantee_record(array.guarantee),
            "bytes": array.size,
        }
        for array in arrays
    ]


def array_lines(arrays: Sequence["ArrayReport"]) -> list[str]:
    """Describe each array in a line: its name, shape, type, units, size and error bound."""
    lines = []
    for array in arrays:
        facts = ["x".join(map(str, array.shape)), array.dtype]
        if array.units:
            facts.append(f"in {array.units}")
        if array.size:
            facts.append(size_text(array.size))
        facts.append(_bound_text(array.guarantee))
        lines.append(f"  array    {array.name}: {', '.join(filter(None, facts))}")
    if any(array.guarantee and array.guarantee.lossless for array in arrays):
        lines.append("  bound    lossless")
    return lines


def _bound_text(guarantee: "Guarantee | None") -> str:
    """Describe one array's bound. At best it reads "exact": only a whole archive is "lossless"."""
    return str(replace(guarantee, partial=True)) if guarantee else "no bound"


def size_line(report: "EncodeReport | ArchiveInfo") -> str:
    """Describe an archive's size, such as "61,825 bytes, 1.810 bits per pixel"."""
    size = report.size
    layout = report.layout
    bits = report.bits_per_pixel
    if len(report.arrays) > 1:
        return f"{size:,} bytes, {bits / layout.channels:.3f} bits per sample over all the arrays"
    if layout.kind is Kind.CUBE:
        return f"{size:,} bytes, {bits / layout.channels:.3f} bits per sample"
    return f"{size:,} bytes, {bits:.3f} bits per pixel"


def layout_text(layout: "Layout", has_alpha: bool) -> str:
    """Describe a picture or a cube, such as "768x512 RGB with alpha, uint8"."""
    if layout.cube and layout.kind is Kind.CUBE:
        size = f"{layout.width}x{layout.height}, {layout.channels:,} bands"
        return f"{size}, axes {layout.cube.axes}, {layout.dtype.name}"
    kind = "grey" if layout.channels == 1 else "RGB"
    if has_alpha:
        kind += " with alpha"
    return f"{layout.width}x{layout.height} {kind}, {layout.dtype.name}"


@contextmanager
def progress_bar(label: str, quiet: bool, counted: bool = False) -> Iterator[Progress]:
    """Show a progress bar, if standard error is a terminal, and wipe it when the work ends.

    With `counted`, the bar also shows the number of steps and the time that is left.
    """
    if quiet or not (sys.stderr and sys.stderr.isatty()):
        yield no_progress
        return
    from tqdm import tqdm

    tail = "{n}/{total} {elapsed}<{remaining}" if counted else "{elapsed}"
    layout = "{desc} {percentage:3.0f}%|{bar}| " + tail
    with tqdm(desc=label, total=1, leave=False, bar_format=layout) as bar:

        def advance(done: int, total: int) -> None:
            bar.n, bar.total = done, total
            bar.refresh()

        _bars.append(bar)
        try:
            yield advance
        finally:
            _bars.clear()
