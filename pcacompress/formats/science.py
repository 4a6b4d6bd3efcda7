"""`Metadata.science`: what gives the numbers their meaning, in a form that JSON can hold.

It serves when an archive is decoded in part, or to another format than its source's. Each key is
a dialect in the table of formats, and docs/format.md lists them. A dialect's module has:

    filtered(value, keys: KeyFilter)             the value without the keys that are to go
    narrowed(value, pick: Pick, samples: int)    the value, made true of one frame of a stack
    cropped(value, crop: Crop)                   the value, made true of a window
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pcacompress.errors import ImageError
from pcacompress.formats.frames import Crop, Pick
from pcacompress.formats.keys import KeyFilter
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import MOST_CHANNELS, Cube
from pcacompress.settings.formats import DIALECTS, load


def science_kinds(science: Mapping[str, Any]) -> dict[str, str]:
    """The keys that hold something, with their names for people."""
    return {key: own.title for key, own in DIALECTS.items() if key in science and own.title}


def filter_science(metadata: Metadata, keys: KeyFilter) -> Metadata:
    """What the filter lets through. It learns which of its keys are there."""
    with _as_damage():
        filtered = _each_dialect(metadata, lambda module, value: module.filtered(value, keys))
    return filtered if keys.removes else metadata


def frame_of(cube: Cube, metadata: Metadata, frame: int) -> Pick:
    """A frame of a decoded stack, numbered as `--frame` numbers it when the stack is read."""
    with _as_damage():
        pages = metadata.science.get("pages")
        if pages is None:
            in_colour = cube.axes.endswith("S") and cube.shape[-1] <= MOST_CHANNELS
        else:  # a TIFF says whether a pixel's samples are colours and alpha, or bands
            colours = 3 if pages.get("rgb") else 1
            has_alpha = pages["samples"] == colours + 1 and any(pages.get("extrasamples", ()))
            in_colour = "S" in cube.axes and (has_alpha or pages["samples"] == colours == 3)
    return Pick(cube, frame, in_colour)


def one_frame(metadata: Metadata, pick: Pick) -> Metadata:
    """The metadata of a stack, made true of one band or one colour frame."""
    with _as_damage():
        samples = metadata.science.get("pages", {}).get("samples", 1)
        whole = replace(metadata, science={**metadata.science, "pages": None})
        narrow = _each_dialect(whole, lambda module, value: module.narrowed(value, pick, samples))
    of_colours = metadata.icc and metadata.icc[16:20] != b"GRAY" and not pick.colour
    return replace(narrow, icc=None) if of_colours else narrow


def one_window(metadata: Metadata, crop: Crop) -> Metadata:
    """The metadata of a picture or a stack, made true of a window of it."""
    with _as_damage():
        moved = _each_dialect(metadata, lambda module, value: module.cropped(value, crop))
    return replace(moved, gain_map=None, clip=None)


def translated(metadata: Metadata, format_name: str, bands: int) -> Metadata:
    """With each dialect that can be put into those of this format replaced by them."""
    science: dict[str, Any] = {}
    with _as_damage():
        for key, value in metadata.science.items():
            function = DIALECTS[key].translators.get(format_name) if key in DIALECTS else None
            science |= load(function)(value, bands) if function else {key: value}
    return replace(metadata, science=science)


def _each_dialect(metadata: Metadata, change: Callable[[Any, Any], Any]) -> Metadata:
    science = {}
    for key, value in metadata.science.items():
        module = DIALECTS[key].module if key in DIALECTS else None
        if changed := change(load(module), value) if module else value:
            science[key] = changed
    return replace(metadata, science=science)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # from an archive, any value may have any type
        raise ImageError("its scientific metadata is damaged") from error
