"""Write a picture or a cube as a new TIFF.

If the source was a TIFF, its tiling and compression are used again. Otherwise a picture is
deflated, and a cube is left uncompressed so that it can be written a piece at a time.
"""

import io
import json
import math
import struct
from collections.abc import Mapping
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base
from tifffile import DATATYPE, EXTRASAMPLE, PHOTOMETRIC

from pcacompress.formats.array_io import block_bytes
from pcacompress.formats.metadata import exif
from pcacompress.formats.tiff import gdal, imagej
from pcacompress.formats.tiff.codes import GDAL_METADATA, GDAL_NODATA, GEO_TAGS
from pcacompress.formats.tiff.segments import BYTE_COMPRESSIONS
from pcacompress.formats.tiff.structure import LARGEST_CLASSIC
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.system.files import Contents
from pcacompress.system.threads import thread_count

Tag = tuple[int, int, int, Any, bool]
"""An extra tag for tifffile: (number, type, count, value, only on the first page)."""

_MOST_SAMPLES = 65535  # per pixel; TIFF holds the count in 16 bits
_STRIP_BYTES = 1 << 18
_LARGEST_TILE = 4096  # pixels on a side
_DIRECTORY_BYTES = 512  # a generous size for a page's directory, without our extra tags
# tifffile's options for a page that GDAL takes as the mask of the page before it.
_MASK_OPTIONS: dict[str, Any] = {
    "subfiletype": tifffile.FILETYPE.MASK,
    "photometric": PHOTOMETRIC.MASK,
    "compression": "zlib",
    "software": False,
    "metadata": None,
}


def write_tiff(picture: Picture) -> Contents:
    return partial(_write, picture)


def _write(picture: Picture, stream: BinaryIO) -> None:
    """Write an array of any type and shape. The stream must also be readable and seekable."""
    metadata = picture.metadata
    science = picture.metadata.science
    array, axes = _arranged(picture)
    options, page_axes = _page_options(array, axes, picture)
    count = math.prod(array.shape[: -len(page_axes)])
    tags = exif.parse(metadata.exif or b"")
    groups = {group: tags.get_ifd(group) for group in (IFD.Exif, IFD.GPSInfo) if group in tags}
    extra = [*_picture_tags(metadata, tags), *_science_tags(metadata)]
    description, description_tags = _description(science, array.shape, axes, page_axes)
    directory_bytes = count * (_DIRECTORY_BYTES + sum(map(_bytes_on_each_page, extra)))
    mask_bytes = 0 if picture.valid is None else picture.valid.size // 8
    is_big = array.nbytes + mask_bytes + directory_bytes > LARGEST_CLASSIC
    # tifffile refuses the tags for EXIF and GPS directories. Each gets a placeholder with the next
    # tag number, which `_append_directory` overwrites.
    extra += [(group + 1, DATATYPE.LONG, 1, 0, True) for group in groups]
    options |= _segment_options(picture, array, page_axes)
    is_streamed = picture.layout.cube and not options.keys() & {"compression", "tile"}
    with tifffile.TiffWriter(stream, bigtiff=is_big, byteorder="<", ome=False) as writer:
        writer.write(
            block_bytes(array, "<") if is_streamed else array,
            shape=array.shape,
            dtype=array.dtype,
            description=description,
            iccprofile=metadata.icc,
            extratags=[*extra, *description_tags],
            software=False,
            metadata=None,
            maxworkers=thread_count(),
            **options,
            **_resolution(metadata),
        )
        if picture.valid is not None:
            writer.write(picture.valid, **_MASK_OPTIONS)
    for group, members in groups.items():
        _append_directory(stream, group, members)


def _segment_options(picture: Picture, array: Pixels, page_axes: str) -> dict[str, Any]:
    """tifffile's options for cutting each page into segments and compressing them."""
    source = picture.metadata.science.get("storage", {})
    options = dict[str, Any]()
    can_predict = array.dtype.kind in "iu" and array.itemsize < 8
    if source.get("compression") in BYTE_COMPRESSIONS[1:]:  # any of them but NONE
        can_predict |= array.dtype.kind == "f"
        options = {"compression": source["compression"]}
        options |= {"predictor": can_predict and bool(source["predictor"])}
    elif "compression" not in source and not picture.layout.cube:
        options = {"compression": "zlib", "compressionargs": {"level": 1}, "predictor": can_predict}
    tile = tuple(source.get("tile", ()))
    if len(tile) == 2 and all(side in range(16, _LARGEST_TILE + 1, 16) for side in tile):
        return options | {"tile": tile}
    row_bytes = math.prod(array.shape[-len(page_axes.lstrip("S")) + 1 :]) * array.itemsize
    return options | {"rowsperstrip": max(1, _STRIP_BYTES // row_bytes)}


def _arranged(picture: Picture) -> tuple[Pixels, str]:
    """The array to store, and its axes."""
    array = picture.values() if picture.metadata.is_complex else picture.to_array()
    if picture.layout.cube:
        return array, picture.layout.cube.axes[: array.ndim]
    if array.ndim == 3 and picture.metadata.science.get("pages", {}).get("planar"):
        return np.moveaxis(array, 2, 0), "SYX"
    return array, "YXS"[: array.ndim]


def _page_options(array: Pixels, axes: str, picture: Picture) -> tuple[dict[str, Any], str]:
    """tifffile's options for cutting the array into pages, and its letters for a page's axes."""
    pages, display = (picture.metadata.science.get(kind, {}) for kind in ("pages", "display"))
    options = {"photometric": display.get("photometric", "minisblack")}
    if "colormap" in display:
        options["colormap"] = np.reshape(display["colormap"], (3, -1))
    planar = bool(pages.get("planar")) and array.shape[-3:-2] == (pages["samples"],)
    samples = array.shape[-3 if planar else -1]
    if not (planar or (axes[-3:-1] == "YX" and 1 < samples <= _MOST_SAMPLES)):
        if options["photometric"] == PHOTOMETRIC.SEPARATED:  # one ink
            options["photometric"] = "miniswhite"
        return options, "YX"
    rgb = pages.get("rgb", "S" in axes and samples in (3, 4))
    inks = 4 if options["photometric"] == PHOTOMETRIC.SEPARATED else 1
    extras = samples - (3 if rgb else inks)
    is_alpha = picture.alpha is not None or (rgb and not pages)
    if is_alpha:
        kinds = [EXTRASAMPLE.UNASSALPHA] * extras
    else:
        kinds = pages.get("extrasamples") or [EXTRASAMPLE.UNSPECIFIED] * extras
    if rgb:
        options["photometric"] = "rgb"
    options |= {"planarconfig": "separate" if planar else "contig", "extrasamples": kinds or None}
    return options, "SYX" if planar else "YXS"


def _description(
    science: Mapping[str, Any], shape: tuple[int, ...], axes: str, page_axes: str
) -> tuple[bytes | None, tuple[Tag, ...]]:
    """The description that gives the array's shape, and any tags that go with it.

    There is none if the pages alone make the shape clear.
    """
    if "ome" in science:
        return science["ome"].encode(), ()
    if "imagej" in science:
        description, entries = imagej.serialise(science["imagej"])
        return description, tifffile.imagej_metadata_tag(entries, "<")
    plain = axes == page_axes or (axes == "I" + page_axes and shape[0] > 1)
    if plain and "shaped" not in science:
        return None, ()
    return json.dumps({"shape": shape, "axes": axes, **science.get("shaped", {})}).encode(), ()


def _resolution(metadata: Metadata) -> dict[str, Any]:
    if "resolution" not in metadata.science:
        return {"resolution": metadata.dpi}
    across, down, unit = metadata.science["resolution"]
    return {"resolution": (tuple(across), tuple(down)), "resolutionunit": unit}


def _picture_tags(metadata: Metadata, tags: Image.Exif) -> list[Tag]:
    extra: list[Tag] = [
        (tag, DATATYPE.ASCII, 0, tags[tag].encode("latin-1"), True)
        for tag in exif.DESCRIPTIVE_TAGS
        if isinstance(tags.get(tag), str)
    ]
    for tag in exif.WINDOWS_TAGS & tags.keys():
        if isinstance(tags[tag], bytes):
            extra.append((tag, DATATYPE.BYTE, 0, tags[tag], True))
    for tag in exif.RATING_TAGS & tags.keys():
        if tags[tag] in range(101):
            extra.append((tag, DATATYPE.SHORT, 1, tags[tag], True))
    is_turned = tags.get(Base.Orientation) in range(2, 9)  # a picture on a map is kept as stored
    if is_turned and "orientation" not in metadata.science.get("display", {}):
        extra.append((Base.Orientation, DATATYPE.SHORT, 1, tags[Base.Orientation], True))
    if metadata.iptc:
        extra.append((Base.IPTCNAA, DATATYPE.UNDEFINED, 0, metadata.iptc, True))
    if metadata.xmp:
        extra.append((Base.XMLPacket, DATATYPE.BYTE, 0, metadata.xmp, True))
    return extra


def _science_tags(metadata: Metadata) -> list[Tag]:
    """The tags for maps. They go on every page, since GDAL opens each as a dataset of its own."""
    science = metadata.science
    display = metadata.science.get("display", {})
    tags: list[Tag] = []
    for name, value in science.get("geotiff", {}).items():
        kind = GEO_TAGS[int(name)]
        value = value.encode("latin-1") if kind == DATATYPE.ASCII else value
        tags.append((int(name), kind, len(value), value, False))
    if "gdal" in science:
        tags.append((GDAL_METADATA, DATATYPE.ASCII, 0, gdal.serialise(science["gdal"]), False))
    if metadata.nodata:
        tags.append((GDAL_NODATA, DATATYPE.ASCII, 0, metadata.nodata.encode(), False))
    if "orientation" in display:
        tags.append((Base.Orientation, DATATYPE.SHORT, 1, display["orientation"], False))
    return tags


def _bytes_on_each_page(tag: Tag) -> int:
    """An upper limit on the bytes in a tag's value, or 0 if only the first page has the tag."""
    _, _, count, value, is_on_first_only = tag
    if is_on_first_only:
        return 0
    return len(value) if isinstance(value, bytes) else 8 * count


def _append_directory(stream: BinaryIO, group: int, tags: dict[int, Any]) -> None:
    """Append an EXIF or GPS directory to the file, and make its placeholder tag point there."""
    stream.seek(0)
    with tifffile.TiffFile(stream, name="picture") as tiff:
        placeholder = tiff.pages.first.tags[group + 1].offset
        big = tiff.is_bigtiff
    stream.seek(0)
    directory = TiffImagePlugin.ImageFileDirectory_v2(stream.read(16 if big else 8), group=group)
    directory.update(exif.writable({tag: tags[tag] for tag in tags if tag != IFD.Interop}, group))
    end = stream.seek(0, io.SEEK_END)
    start = stream.seek(end + end % 2)  # a directory starts at an even offset
    stream.write(directory.tobytes(start))
    stream.seek(placeholder)
    entry, kind = ("<HHQQ", DATATYPE.LONG8) if big else ("<HHII", DATATYPE.LONG)
    stream.write(struct.pack(entry, group, kind, 1, start))
