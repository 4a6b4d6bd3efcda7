"""`Metadata.science`: what gives the numbers their meaning, in a form that JSON can hold.

Each of its keys may be absent:

    fits        {"units": [{"cards": [...], "data": a table's bytes as Latin-1}], "image": index}
    geotiff     the georeferencing tags, by their numbers
    gdal        GDAL's metadata: [attributes, text] for each item
    imagej      {"fields": its description, and "Labels", "LUTs" and so on from its own tag}
    ome         the OME-XML of one image, whose planes follow each other in the file
    shaped      tifffile's description, without the shape and the axes
    resolution  TIFF's pixels to a unit: [across, down, unit], with fractions as pairs
    display     what TIFF viewers apply to the values: "photometric", "colormap", "orientation"
    pages       how a TIFF's page holds its bands: "samples", "planar", "rgb", "extrasamples"
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pcacompress.errors import ImageError
from pcacompress.formats.frames import Pick
from pcacompress.formats.privacy import Screen
from pcacompress.formats.science import fits, gdal, imagej, ome, shaped
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.stack import Stack
from pcacompress.settings.options import MetadataPolicy

SCIENCE_NAMES = {
    "fits": "FITS header",
    "geotiff": "georeferencing",
    "gdal": "GDAL metadata",
    "imagej": "ImageJ metadata",
    "ome": "OME description",
    "shaped": "tifffile metadata",
    "resolution": "pixel size",
    "display": "display settings",
}
# Each has `screened(value, screen)` and `narrowed(value, pick, samples)`.
_DIALECTS = {"fits": fits, "gdal": gdal, "imagej": imagej, "ome": ome, "shaped": shaped}


def science_kinds(science: Mapping[str, Any]) -> dict[str, str]:
    """The keys that hold something, with their names for people."""
    return {kind: name for kind, name in SCIENCE_NAMES.items() if kind in science}


def screen_science(metadata: Metadata, policy: MetadataPolicy) -> tuple[Metadata, list[str]]:
    """What the policy lets through, and a note on the kinds that `safe` left out."""
    if policy == "all":
        return metadata, []
    screen = Screen(bare=policy == "none")
    science = {
        kind: _DIALECTS[kind].screened(value, screen) if kind in _DIALECTS else value
        for kind, value in metadata.science.items()
    }
    note = (
        f"left out of its metadata: {', '.join(sorted(screen.caught))} (--metadata all keeps all)"
    )
    return _with(metadata, science), [note] if screen.caught and not screen.bare else []


def one_band(metadata: Metadata, stack: Stack, index: int) -> Metadata:
    """The metadata of a stack, made true of band `index` alone, as an (H, W) picture."""
    pick = Pick(stack, index)
    try:
        return one_frame(metadata, pick)
    except MemoryError:
        raise
    except Exception as error:  # from an archive, any value may have any type
        raise ImageError("its scientific metadata is damaged") from error


def one_frame(metadata: Metadata, pick: Pick) -> Metadata:
    """The same for a band or for a colour frame."""
    samples = metadata.science.get("pages", {}).get("samples", 1)
    science = {
        kind: _DIALECTS[kind].narrowed(value, pick, samples) if kind in _DIALECTS else value
        for kind, value in metadata.science.items()
        if kind != "pages"
    }
    of_colours = metadata.icc and metadata.icc[16:20] != b"GRAY" and not pick.colour
    return _with(replace(metadata, icc=None) if of_colours else metadata, science)


def _with(metadata: Metadata, science: Mapping[str, Any]) -> Metadata:
    return replace(metadata, science={kind: value for kind, value in science.items() if value})
