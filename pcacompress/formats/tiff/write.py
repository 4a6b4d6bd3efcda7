"""Writing a TIFF: with its source's tiling and compression, if it had a TIFF for a source.

Otherwise a picture is deflated, and a stack is uncompressed and written a block at a time.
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
from tifffile import DATATYPE, PHOTOMETRIC

from pcacompress.formats.blocks import block_bytes
from pcacompress.formats.metadata import exif
from pcacompress.formats.tiff import gdal, imagej
from pcacompress.formats.tiff.codes import GDAL_METADATA, GDAL_NODATA, GEO_TAGS
from pcacompress.formats.tiff.segments import OF_BYTES
from pcacompress.picture import Picture
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Pixels
from pcacompress.system.files import Contents
from pcacompress.system.threads import thread_count

Tag = tuple[int, int, int, Any, bool]
"""Its number, type, count and value, and whether only the first page has it."""

_MOST_SAMPLES = 65535  # in a page
_STRIP_BYTES = 1 << 18
_LARGEST_TILE = 4096
_LARGEST_CLASSIC = 2**32 - 2**27  # with room for metadata, and for what deflate may add


def write_tiff(picture: Picture) -> Contents:
    return partial(_write, picture)


def _write(picture: Picture, stream: BinaryIO) -> None:
    """Any type and shape, to a stream that can be read and sought in."""
    metadata, science = picture.metadata, picture.metadata.science
    array, axes = _arranged(picture)
    options, page_axes = _page_options(array, axes, picture)
    count = math.prod(array.shape[: -len(page_axes)])
    tags = exif.parse(metadata.exif or b"")
    groups = {group: tags.get_ifd(group) for group in (IFD.Exif, IFD.GPSInfo) if group in tags}
    extra = [*_picture_tags(metadata, tags), *_science_tags(metadata)]
    description, own_tags = _description(science, array.shape, axes, page_axes)
    directories = count * (512 + sum(_size(tag) for tag in extra if not tag[4]))
    big = array.nbytes + directories > _LARGEST_CLASSIC
    # tifffile writes no EXIF or GPS directory, so the next tag number holds the place of each.
    extra += [(group + 1, DATATYPE.LONG, 1, 0, True) for group in groups]
    options |= _storage(picture, array, page_axes)
    is_bare = picture.layout.cube and not options.keys() & {"compression", "tile"}
    with tifffile.TiffWriter(stream, bigtiff=big, byteorder="<", ome=False) as writer:
        writer.write(
            block_bytes(array, "<") if is_bare else array,
            shape=array.shape,
            dtype=array.dtype,
            description=description,
            iccprofile=metadata.icc,
            extratags=[*extra, *own_tags],
            software=False,
            metadata=None,
            maxworkers=thread_count(),
            **options,
            **_resolution(metadata),
        )
    for group, members in groups.items():
        _append_directory(stream, group, members)


def _storage(picture: Picture, array: Pixels, page_axes: str) -> dict[str, Any]:
    """How tifffile is to cut each page into segments, and compress them."""
    source, options = picture.metadata.science.get("storage", {}), dict[str, Any]()
    can_predict = array.dtype.kind in "iu" and array.itemsize < 8
    if source.get("compression") in OF_BYTES[1:]:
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
    """How tifffile is to cut the array into pages, and a page's axes as it would name them."""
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
    extras = samples - (3 if rgb else 4 if options["photometric"] == PHOTOMETRIC.SEPARATED else 1)
    is_alpha = picture.alpha is not None or (rgb and not pages)
    kinds = [2] * extras if is_alpha else pages.get("extrasamples") or [0] * extras
    options |= {"photometric": "rgb"} if rgb else {}
    options |= {"planarconfig": "separate" if planar else "contig", "extrasamples": kinds or None}
    return options, "SYX" if planar else "YXS"


def _description(
    science: Mapping[str, Any], shape: tuple[int, ...], axes: str, page_axes: str
) -> tuple[bytes | None, tuple[Tag, ...]]:
    """What tells a reader the array's shape, unless its pages do; and the tags that go with it."""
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
        extra += [(tag, DATATYPE.BYTE, 0, tags[tag], True)] * isinstance(tags[tag], bytes)
    for tag in exif.RATING_TAGS & tags.keys():
        extra += [(tag, DATATYPE.SHORT, 1, tags[tag], True)] * (tags[tag] in range(101))
    is_turned = tags.get(Base.Orientation) in range(2, 9)  # a picture on a map is kept as stored
    if is_turned and "orientation" not in metadata.science.get("display", {}):
        extra.append((Base.Orientation, DATATYPE.SHORT, 1, tags[Base.Orientation], True))
    if metadata.iptc:
        extra.append((Base.IPTCNAA, DATATYPE.UNDEFINED, 0, metadata.iptc, True))
    if metadata.xmp:
        extra.append((Base.XMLPacket, DATATYPE.BYTE, 0, metadata.xmp, True))
    return extra


def _science_tags(metadata: Metadata) -> list[Tag]:
    """Each page has these, since GDAL takes each for a dataset of its own."""
    science, display = metadata.science, metadata.science.get("display", {})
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


def _size(tag: Tag) -> int:
    return len(tag[3]) if isinstance(tag[3], bytes) else 8 * tag[2]


def _append_directory(stream: BinaryIO, group: int, tags: dict[int, Any]) -> None:
    stream.seek(0)
    with tifffile.TiffFile(stream, name="picture") as tiff:
        placeholder, big = tiff.pages.first.tags[group + 1].offset, tiff.is_bigtiff
    stream.seek(0)
    directory = TiffImagePlugin.ImageFileDirectory_v2(stream.read(16 if big else 8), group=group)
    directory.update(exif.writable({tag: tags[tag] for tag in tags if tag != IFD.Interop}, group))
    start = stream.seek(math.ceil(stream.seek(0, io.SEEK_END) / 2) * 2)
    stream.write(directory.tobytes(start))
    stream.seek(placeholder)
    entry, kind = ("<HHQQ", DATATYPE.LONG8) if big else ("<HHII", DATATYPE.LONG)
    stream.write(struct.pack(entry, group, kind, 1, start))
