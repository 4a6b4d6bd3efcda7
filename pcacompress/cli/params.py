"""Parsers for the values that people type, and the options that several commands share.

A parser raises ValueError, which Click reports together with the option's name.
"""

import glob
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_args

import click

from pcacompress.settings.bounds import error_bound, relative_bound
from pcacompress.settings.options import (
    DEFAULT_MAX_PIXELS,
    DEFAULT_MAX_SAMPLES,
    Colour,
    CropOption,
    MetadataPolicy,
    Precision,
    Solver,
    Tune,
    checked_rank,
)
from pcacompress.settings.sizes import size_cap
from pcacompress.system.text import plain

Function = TypeVar("Function", bound=Callable[..., Any])

_PIXEL_UNITS = {"": 1, "k": 1e3, "m": 1e6, "mp": 1e6, "g": 1e9, "gp": 1e9}
_SHELL_EXPANDS = sys.platform != "win32"  # whether the shell expands * and ? for us


def share(text: str) -> float:
    """Parse a share, such as 0.95, 0,95 or 95%."""
    match = re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+) ?(%?)", plain(text))
    if not match:
        raise ValueError(f"{text!r} is not a share such as 0.95 or 95%")
    value = float(match[1].replace(",", ".") + ("e-2" if match[2] else ""))
    if not 0 < value <= 1:
        if 1 < value <= 100 and not match[2]:
            raise ValueError(f"{text} is too large; write {match[1]}% or {value / 100:.10g}")
        raise ValueError(f"{text} must be above 0 and at most 1, or 100%")
    return value


def rank(text: str) -> int | tuple[int, ...] | None:
    """Parse a rank, such as 40, or one for each channel, such as 100,10,10."""
    parts = re.split(r"[\s,;]+", plain(text).strip(",; "))
    if not all(re.fullmatch(r"\d{1,18}", part) for part in parts):
        raise ValueError(f"{text!r} is not a rank such as 40, or three such as 100,10,10")
    return checked_rank([int(part) for part in parts])


def size(text: str) -> str:
    """Check a size, such as 200kB, 2MiB, 150000 or 25%. The library parses it again later."""
    size_cap(text)
    return text


def bounds(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> str | dict[str | None, str] | None:
    """Check the values of --max-error, such as 2, 0.5%, noise, a list, or NAME=2.

    If any names an array, the result maps names to bounds. The key None stands for all other
    arrays.
    """
    by_name: dict[str | None, str] = {}
    for text in texts:
        name, equals, value = text.rpartition("=")
        key = name.strip() if equals else None
        if key in by_name:
            raise click.BadParameter(f"give only one bound for {key or 'the unnamed arrays'}")
        try:
            error_bound(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error
        by_name[key] = value
    return by_name if by_name.keys() - {None} else by_name.get(None)


def relative_error(text: str) -> str:
    """Check a relative error, such as 1% or 0.01. The library parses it again later."""
    relative_bound(text)
    return text


def quality(text: str) -> float:
    """Parse a quality, such as 75, 62.5 or 75%."""
    return _number(text, "%", "a quality from 1 to 100")


def decibels(text: str) -> float:
    """Parse a PSNR, such as 38, 38.5 or 38 dB."""
    return _number(text, "db", "a PSNR such as 38 or 38dB")


def _number(text: str, unit: str, expected: str) -> float:
    match = re.fullmatch(rf"(\d+(?:[.,]\d*)?) ?(?:{unit})?", plain(text))
    if not match:
        raise ValueError(f"{text!r} is not {expected}")
    return float(match[1].replace(",", "."))


def grid(text: str) -> tuple[int, int]:
    """Parse rows and columns, written as 5x6, 5X6, 5×6, 5*6 or 5,6."""
    match = re.fullmatch(r"(\d+) ?[x×*,] ?(\d+)", plain(text))
    if not match or not int(match[1]) or not int(match[2]):
        raise ValueError(f"{text!r} is not rows x columns, such as 5x6")
    return int(match[1]), int(match[2])


def crop(text: str) -> CropOption:
    """Parse a crop: auto, a centre X,Y, or a window written as X,Y,W,H or WxH+X+Y."""
    typed = plain(text).replace(" ", "")
    if typed == "auto":
        return "auto"
    if match := re.fullmatch(r"(\d+)[x×](\d+)\+(\d+)\+(\d+)", typed):
        return tuple(map(int, match.group(3, 4, 1, 2)))
    if re.fullmatch(r"\d+,\d+(,\d+[,x×]\d+)?", typed):
        return tuple(map(int, re.findall(r"\d+", typed)))
    raise ValueError(f"{text!r} is not a centre X,Y or a window X,Y,WIDTH,HEIGHT")


def pixel_count(text: str) -> int:
    """Parse a count, written as 500000000, 500,000,000, 5e8, 500M or 500MP."""
    typed = re.sub(r"[,_ ](?=\d{3})", "", plain(text))
    match = re.fullmatch(r"(\d{1,30}(?:\.\d+)?(?:e\d\d?)?) ?(k|mp?|gp?|)", typed)
    count = round(float(match[1]) * _PIXEL_UNITS[match[2]]) if match else 0
    if count < 1:
        raise ValueError(f"{text!r} is not a number of pixels, such as 500000000 or 500M")
    return count


class _WordChoice(click.Choice[str]):
    """A choice of words that ignores case, and accepts American spellings too."""

    def __init__(self, words: Iterable[str]) -> None:
        super().__init__(list(words), case_sensitive=False)

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return super().normalize_choice(choice, ctx).replace("ized", "ised").replace("gray", "grey")


def together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Combine several decorators, such as options, into one."""

    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def files_argument(name: str, metavar: str) -> Callable[[Function], Function]:
    """An argument of one or more paths. On Windows, whose shell does not, it expands * and ?."""

    def expand(ctx: click.Context, param: click.Parameter, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(match for path in paths for match in _matches(path) or [path])

    return click.argument(name, metavar=metavar, nargs=-1, required=True, callback=expand)


def _matches(path: str) -> list[str]:
    if _SHELL_EXPANDS or not re.search(r"[*?]", path):
        return []
    return sorted(glob.glob(path.replace("[", "[[]")))  # noqa: PTH207 (it may be absolute)


def method_option(names: Iterable[str], description: str) -> Callable[[Function], Function]:
    return click.option("--method", type=_WordChoice(names), help=description)


tune_option = click.option(
    "--tune",
    type=_WordChoice(get_args(Tune)),
    help="Optimise a photo for how it looks (perceptual, the default) or for its PSNR (psnr).",
)
centre_option = click.option(
    "--no-center",
    "--no-centre",
    "no_center",
    is_flag=True,
    help="Do not subtract the mean before the PCA. This gives a plain truncated SVD.",
)
variant_options = together(
    click.option(
        "--block",
        type=click.IntRange(1),
        metavar="N",
        help="Run the PCA on blocks of NxN pixels, in place of the picture's columns.",
    ),
    click.option(
        "--colour",
        "--color",
        "colour",
        type=_WordChoice(get_args(Colour)),
        default="rgb",
        help="Convert a picture to these channels before the PCA. With grey, its colour is lost.",
    ),
    click.option(
        "--mnf",
        is_flag=True,
        help="Divide each band of a cube by its noise before the PCA (minimum noise fraction).",
    ),
)
row_options = together(
    variant_options,
    click.option(
        "--solver",
        type=_WordChoice(get_args(Solver)),
        default="auto",
        help="Choose the algorithm that computes the components. "
        "By default, the quickest for the picture's size and k is used.",
    ),
    centre_option,
    click.option(
        "--precision",
        type=_WordChoice(get_args(Precision)),
        default="quantised",
        help="Store the components and scores as small integers (quantised, the default), "
        "or without rounding them.",
    ),
)
limit_option = click.option(
    "--max-pixels",
    type=pixel_count,
    metavar="N",
    help="Refuse a picture with more than N pixels, or a cube with more than N samples. "
    f"The defaults are {DEFAULT_MAX_PIXELS // 10**6:,} million pixels "
    f"and {DEFAULT_MAX_SAMPLES // 10**6:,} million samples.",
)
frame_option = click.option(
    "--frame",
    type=click.IntRange(0),
    metavar="N",
    help="Use only frame N of an animation, or band N of a cube. The first is number 0.",
)
array_option = click.option(
    "--array", metavar="NAME", help="Use only this array, if the file holds several."
)
source_options = together(
    frame_option,
    click.option(
        "--band-axis",
        type=int,
        metavar="AXIS",
        help="Take this axis as a cube's bands, if the file does not say. The first axis is 0.",
    ),
)
reading_options = together(
    source_options,
    array_option,
    click.option(
        "--metadata",
        type=_WordChoice(get_args(MetadataPolicy)),
        help="Choose what metadata to keep. The default for a photo is safe, which removes its GPS "
        "position and serial numbers. The default for scientific data is all.",
    ),
    limit_option,
)
jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Use at most N processor cores. By default, all are used.",
)
batch_options = together(
    jobs_option,
    click.option(
        "--skip-existing",
        is_flag=True,
        help="Skip files whose output is up to date. Use this to resume an interrupted run.",
    ),
    click.option(
        "--copy-others",
        is_flag=True,
        help="Also copy all other files, hidden ones included, to the output folder.",
    ),
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one line of JSON for each file."
)
quiet_option = click.option("--quiet", is_flag=True, help="Print nothing but errors.")
output_options = together(
    click.option(
        "-o",
        "--output",
        metavar="PATH",
        help="Write to this file or folder. Use - for standard output.",
    ),
    click.option(
        "-f",
        "--force",
        is_flag=True,
        help="Overwrite an output that exists. With many files, an existing output that "
        "could not be made again is renamed, not overwritten.",
    ),
    json_option,
    quiet_option,
)
