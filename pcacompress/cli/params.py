"""Values as people type them, and the options that commands share."""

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
    Crop,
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
_SHELL_EXPANDS = sys.platform != "win32"


def share(text: str) -> float:
    """0.95, 0,95 or 95%."""
    match = re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+) ?(%?)", plain(text))
    if not match:
        raise ValueError(f"{text!r} is not a share such as 0.95 or 95%")
    value = float(match[1].replace(",", ".") + ("e-2" if match[2] else ""))
    if not 0 < value <= 1:
        hint = f"; for a percentage write {match[1]}%" if 1 < value <= 100 and not match[2] else ""
        raise ValueError(f"{text} must be above 0 and at most 1, or 100%{hint}")
    return value


def rank(text: str) -> int | tuple[int, ...] | None:
    """40, or 100,10,10 for a rank for each channel."""
    parts = re.split(r"[\s,;]+", plain(text).strip(",; "))
    if not all(re.fullmatch(r"\d{1,18}", part) for part in parts):
        raise ValueError(f"{text!r} is not a rank such as 40, or three such as 100,10,10")
    return checked_rank([int(part) for part in parts])


def size(text: str) -> str:
    """200kB, 1.5MB, 2MiB, 150000 or 25%, checked here so that an error names the option."""
    size_cap(text)
    return text


def bounds(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> str | dict[str | None, str] | None:
    """Each --max-error: 2, 0.5%, noise, a list, or any of those after NAME=."""
    found: dict[str | None, str] = {}
    for text in texts:
        name, equals, value = text.rpartition("=")
        key = name.strip() if equals else None
        if key in found:
            raise click.BadParameter(f"give only one bound for {key or 'the unnamed arrays'}")
        try:
            error_bound(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error
        found[key] = value
    return found if found.keys() - {None} else found.get(None)


def relative_error(text: str) -> str:
    """1% or 0.01, checked here so that an error names the option."""
    relative_bound(text)
    return text


def quality(text: str) -> float:
    """75, 62.5 or 75%."""
    return _number(text, "%", "a quality from 1 to 100")


def decibels(text: str) -> float:
    """38, 38.5 or 38 dB."""
    return _number(text, "db", "a PSNR such as 38 or 38dB")


def _number(text: str, unit: str, expected: str) -> float:
    match = re.fullmatch(rf"(\d+(?:[.,]\d*)?) ?(?:{unit})?", plain(text))
    if not match:
        raise ValueError(f"{text!r} is not {expected}")
    return float(match[1].replace(",", "."))


def grid(text: str) -> tuple[int, int]:
    """5x6, 5X6, 5×6, 5*6 or 5,6."""
    match = re.fullmatch(r"(\d+) ?[x×*,] ?(\d+)", plain(text))
    if not match or not int(match[1]) or not int(match[2]):
        raise ValueError(f"{text!r} is not rows x columns, such as 5x6")
    return int(match[1]), int(match[2])


def crop(text: str) -> Crop:
    """auto, X,Y, X,Y,W,H or WxH+X+Y."""
    typed = plain(text).replace(" ", "")
    if typed == "auto":
        return "auto"
    if match := re.fullmatch(r"(\d+)[x×](\d+)\+(\d+)\+(\d+)", typed):
        return tuple(map(int, match.group(3, 4, 1, 2)))
    if re.fullmatch(r"\d+,\d+(,\d+[,x×]\d+)?", typed):
        return tuple(map(int, re.findall(r"\d+", typed)))
    raise ValueError(f"{text!r} is not a centre X,Y or a window X,Y,WIDTH,HEIGHT")


def pixel_count(text: str) -> int:
    """500000000, 500,000,000, 5e8, 500M or 500MP."""
    typed = re.sub(r"[,_ ](?=\d{3})", "", plain(text))
    match = re.fullmatch(r"(\d{1,30}(?:\.\d+)?(?:e\d\d?)?) ?(k|mp?|gp?|)", typed)
    count = round(float(match[1]) * _PIXEL_UNITS[match[2]]) if match else 0
    if count < 1:
        raise ValueError(f"{text!r} is not a number of pixels, such as 500000000 or 500M")
    return count


class _Words(click.Choice[str]):
    """One of some words, in either case and with American spelling too."""

    def __init__(self, words: Iterable[str]) -> None:
        super().__init__(list(words), case_sensitive=False)

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return super().normalize_choice(choice, ctx).replace("ized", "ised").replace("gray", "grey")


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def files_argument(name: str, metavar: str) -> Callable[[Function], Function]:
    """One or more paths. Where no shell expands * and ?, which no name can hold there, we do."""

    def expand(ctx: click.Context, param: click.Parameter, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(match for path in paths for match in _matches(path) or [path])

    return click.argument(name, metavar=metavar, nargs=-1, required=True, callback=expand)


def _matches(path: str) -> list[str]:
    if _SHELL_EXPANDS or not re.search(r"[*?]", path):
        return []
    return sorted(glob.glob(path.replace("[", "[[]")))  # noqa: PTH207 (it may be absolute)


def method_option(names: Iterable[str], description: str) -> Callable[[Function], Function]:
    return click.option("--method", type=_Words(names), help=description)


tune_option = click.option(
    "--tune",
    type=_Words(get_args(Tune)),
    help="Optimise a photo for how it looks, which is the default, or for its PSNR.",
)
centre_option = click.option(
    "--no-center",
    "--no-centre",
    "no_center",
    is_flag=True,
    help="Do not subtract the mean first. This gives a plain truncated SVD.",
)
variant_options = _together(
    click.option(
        "--block",
        type=click.IntRange(1),
        metavar="N",
        help="Take NxN blocks as the samples, in place of the columns.",
    ),
    click.option(
        "--colour",
        "--color",
        "colour",
        type=_Words(get_args(Colour)),
        default="rgb",
        help="Convert a picture to these channels before the PCA. With grey, its colour is lost.",
    ),
    click.option(
        "--mnf",
        is_flag=True,
        help="Divide each band of a cube by its noise before the PCA (minimum noise fraction).",
    ),
)
row_options = _together(
    variant_options,
    click.option(
        "--solver",
        type=_Words(get_args(Solver)),
        default="auto",
        help="Choose how the components are computed. By default, the shape and k decide.",
    ),
    centre_option,
    click.option(
        "--precision",
        type=_Words(get_args(Precision)),
        default="quantised",
        help="Store the factors as small integers (the default) or unrounded.",
    ),
)
limit_option = click.option(
    "--max-pixels",
    type=pixel_count,
    metavar="N",
    help=f"Refuse a picture with more pixels ({DEFAULT_MAX_PIXELS // 10**6}M by default), "
    f"or a cube with more samples ({DEFAULT_MAX_SAMPLES // 10**9}G).",
)
frame_option = click.option(
    "--frame",
    type=click.IntRange(0),
    metavar="N",
    help="Take only this frame of an animation, or this band of a cube, counted from 0.",
)
array_option = click.option(
    "--array", metavar="NAME", help="Take only this array of a file that holds several."
)
source_options = _together(
    frame_option,
    click.option(
        "--band-axis",
        type=int,
        metavar="AXIS",
        help="Say which axis holds the bands, if the file does not.",
    ),
)
reading_options = _together(
    source_options,
    array_option,
    click.option(
        "--metadata",
        type=_Words(get_args(MetadataPolicy)),
        help="Choose what metadata to keep. By default a photo loses its position and "
        "serial numbers (safe), and a measurement keeps its headers (all).",
    ),
    limit_option,
)
jobs_option = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Use N cores; all by default."
)
batch_options = _together(
    jobs_option,
    click.option("--skip-existing", is_flag=True, help="Skip files whose output is up to date."),
    click.option(
        "--copy-others",
        is_flag=True,
        help="Copy every file that is not converted to the output folder, hidden ones too.",
    ),
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one line of JSON for each file."
)
output_options = _together(
    click.option(
        "-o",
        "--output",
        metavar="PATH",
        help="Write to this file or folder, or with - to standard output.",
    ),
    click.option(
        "-f",
        "--force",
        is_flag=True,
        help="Overwrite an existing output. With many files, what would be lost is moved aside.",
    ),
    json_option,
    click.option("--quiet", is_flag=True, help="Print nothing but errors."),
)
