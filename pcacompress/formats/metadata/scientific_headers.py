"""Filtering scientific headers, and adapting them to a frame, a window or another format.

`Metadata.science` holds the headers in types that JSON can hold. They are used when an archive is
decoded in part, or to another format than its source's. Each kind of header is a *dialect* in the
table of formats, and docs/skeleton-format.md lists them. A dialect's module has three functions:

    filtered(header, keys)                      the header without the keys that the policy removes
    narrowed(header, pick, samples_per_pixel)   the header for one frame of a cube
    cropped(header, crop)                       the header for a window
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pcacompress.errors import ImageError
from pcacompress.formats.frames import Crop, CubeFrame
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.previews import without_previews
from pcacompress.formats.metadata.profiles import is_grey
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import MOST_CHANNELS, Cube
from pcacompress.settings.formats import DIALECTS, load


def science_kinds(science: Mapping[str, Any]) -> dict[str, str]:
    """The dialects that are there, each with the name that messages give it."""
    return {
        key: dialect.title for key, dialect in DIALECTS.items() if key in science and dialect.title
    }


def filter_science(metadata: Metadata, keys: KeyFilter) -> Metadata:
    """The metadata without the header keys that `keys` removes. `keys` records what it saw."""
    with _as_damage():
        filtered = _each_dialect(metadata, lambda module, header: module.filtered(header, keys))
    return filtered if keys.removes else metadata


def frame_of(cube: Cube, metadata: Metadata, frame: int) -> CubeFrame:
    """One frame of a decoded cube, numbered as `--frame` numbers it when the source is read."""
    with _as_damage():
        pages = metadata.science.get("pages")
        if pages is None:
            in_colour = cube.axes.endswith("S") and cube.shape[-1] <= MOST_CHANNELS
        else:  # a TIFF says whether a pixel's samples are colours and alpha, or bands
            colours = 3 if pages.get("rgb") else 1
            has_alpha = pages["samples"] == colours + 1 and any(pages.get("extrasamples", ()))
            in_colour = "S" in cube.axes and (has_alpha or pages["samples"] == colours == 3)
    return CubeFrame(cube, frame, in_colour)


def one_frame(metadata: Metadata, pick: CubeFrame) -> Metadata:
    """A cube's metadata, adapted to one of its frames. A single band loses a colour profile."""
    with _as_damage():
        samples_per_pixel = metadata.science.get("pages", {}).get("samples", 1)
        without_pages = replace(metadata, science={**metadata.science, "pages": None})
        narrowed_metadata = _each_dialect(
            without_pages, lambda module, header: module.narrowed(header, pick, samples_per_pixel)
        )
    loses_profile = metadata.icc and not is_grey(metadata.icc) and not pick.colour
    return replace(narrowed_metadata, icc=None) if loses_profile else narrowed_metadata


def one_window(metadata: Metadata, crop: Crop) -> Metadata:
    """The metadata adapted to a window.

    A gain map, a clip and previews are dropped, since they show the whole picture. So are a maker's
    own JPEG segments, which may hold a preview or a thermal image in pieces.
    """
    with _as_damage():
        moved = _each_dialect(metadata, lambda module, header: module.cropped(header, crop))
    return replace(without_previews(moved), gain_map=None, clip=None, jpeg_segments=None)


def translated(metadata: Metadata, format_name: str, bands: int) -> Metadata:
    """The metadata with its headers converted for this format, where a translator exists."""
    science: dict[str, Any] = {}
    with _as_damage():
        for key, header in metadata.science.items():
            function = DIALECTS[key].translators.get(format_name) if key in DIALECTS else None
            science |= load(function)(header, bands) if function else {key: header}
    return replace(metadata, science=science)


def _each_dialect(metadata: Metadata, change: Callable[[Any, Any], Any]) -> Metadata:
    """Apply `change(module, header)` to each header that has a module, and drop empty headers."""
    science = {}
    for key, header in metadata.science.items():
        module = DIALECTS[key].module if key in DIALECTS else None
        changed = change(load(module), header) if module else header
        if changed:
            science[key] = changed
    return replace(metadata, science=science)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # the headers come from an archive, so they may hold anything
        raise ImageError("its scientific metadata is damaged") from error
