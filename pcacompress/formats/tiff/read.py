"""A TIFF as a picture or a stack.

An ordinary picture is read as it looks. A stack, or a picture with georeferencing or calibration,
is a measurement: its values stay as they are stored, and how to show them goes in its metadata.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import BinaryIO, cast

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFrame, TiffPage

from pcacompress.formats.arrays import check_shape, check_type
from pcacompress.formats.frames import Pick, pick_frame
from pcacompress.formats.metadata.iptc import PHOTOSHOP_OTHERS
from pcacompress.formats.pillow import cut_to_8_bits, from_pillow
from pcacompress.formats.raw import Raw
from pcacompress.formats.science import one_frame, science_kinds
from pcacompress.formats.source import SourceFile
from pcacompress.formats.tiff import pixels as stored
from pcacompress.formats.tiff.series import Contents, Series, find_series, list_pages
from pcacompress.formats.tiff.tags import read_nodata, read_science, read_storage, read_tags
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.stack import Stack
from pcacompress.settings.options import ReadSettings

_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
_PHOTOSHOP_TAGS = 34377, 37724
# Told of these, tifffile would go looking for other files.
_THIS_FILE_ONLY = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}

# What tifffile logs would reach a caller's standard error, beside our one line.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(file: SourceFile, settings: ReadSettings) -> Raw:
    """Among several series `frame` picks one, whole; in a single one it picks a page or a band."""
    stream = file.stream
    with tifffile.TiffFile(stream, name="picture", **_THIS_FILE_ONLY) as tiff:  # type: ignore[arg-type]
        contents = list_pages(tiff)
        if settings.frame is None and contents.is_cut_short:
            raise EOFError(
                f"it breaks off after page {len(contents.pages) - 1}; --frame N picks one"
            )
        found, what = find_series(tiff, contents, settings.frame is not None)
        series = found[0]
        if len(found) > 1:
            series = found[pick_frame(len(found), settings.frame, what)]
            settings = replace(settings, frame=None)
        raw = _read_series(stream, series, settings)
        key = series.first
        return replace(
            raw,
            notes=(*raw.notes, *_left_out(contents, series, raw)),
            lossy=key.compression in _JPEG,
            indexed=key.photometric == PHOTOMETRIC.PALETTE or key.bitspersample in (1, 2, 4),
        )


def _left_out(contents: Contents, series: Series, raw: Raw) -> list[str]:
    measured = bool(raw.axes or raw.metadata.science)
    notes = {
        "its link to a further page leads nowhere": contents.broken and not series.described,
        "its separate mask of valid pixels was left out": contents.has_mask,
        f"left out: {PHOTOSHOP_OTHERS}": any(tag in series.first.tags for tag in _PHOTOSHOP_TAGS),
        "its overviews were left out": contents.has_previews and measured,
        "the descriptions of its later pages were left out": raw.axes
        and not series.described
        and len(contents.descriptions - {""}) > 1,
    }
    return [note for note, applies in notes.items() if applies]


def _read_series(stream: BinaryIO, series: Series, settings: ReadSettings) -> Raw:
    key, stack = series.first, series.stack
    if stored.has_colour(key) and key.axes == "YXS" and stack.shape == key.shape:
        stack = Stack(key.shape, key.axes)  # whatever a description calls its colours
    colour = stored.has_colour(key) and "S" in stack.axes
    is_picture = set(stack.axes) == set("YXS" if colour else "YX") and series.count == 1
    first = series.pages[0].aspage()
    science, notes = read_science(first, series.described, series.ome_image)
    metadata = Metadata(nodata=read_nodata(first), science=science)
    if is_picture or settings.frame is not None:
        raw = _read_frame(
            stream, series, Pick(stack, settings.frame or 0, colour), metadata, settings
        )
    else:
        raw = _read_stack(stream, series, metadata, settings)
    return replace(raw, notes=(*raw.notes, *notes))


def _read_stack(stream: BinaryIO, series: Series, known: Metadata, settings: ReadSettings) -> Raw:
    key, stack = series.first, series.stack
    check_shape(stack.shape, stack.axes, settings.max_pixels)
    for page in (*series.pages, series.page(series.count - 1)):
        stored.check_length(page)
    first = series.pages[0].aspage()
    # In a file that says no more, each page may have a palette of its own.
    if not stored.is_plain(key, series.described or key.photometric in stored.GREY):
        return _converted_stack(stream, series, known, settings)
    if key.dtype is not None:
        check_type(key.dtype)
    science = {**known.science, **read_storage(first)}
    metadata = replace(read_tags(stream, first), nodata=known.nodata, science=science)
    return Raw(
        stored.widened(stored.read_series(series), key, _is_map(known)), metadata, axes=stack.axes
    )


def _is_map(metadata: Metadata) -> bool:
    return bool(metadata.nodata) or "geotiff" in metadata.science


def _read_frame(
    stream: BinaryIO, series: Series, pick: Pick, known: Metadata, settings: ReadSettings
) -> Raw:
    key, stack = series.first, pick.stack
    if stack.planes_shape[:2] != (key.imagelength, key.imagewidth):  # its pages are not its planes
        whole = _read_stack(stream, series, known, settings)
        return Raw(whole.pixels[pick.key].copy(), one_frame(whole.metadata, pick))
    check_shape((key.imagelength, key.imagewidth), None, settings.max_pixels)
    check_shape((*key.chunks, 1), "YX".ljust(len(key.chunks) + 1, "Q"), _at_least_a_tile(settings))
    index, depth, sample = _locate(key, pick)
    stored.check_length(series.page(index))
    page = series.page(index).aspage()
    metadata = replace(known, science={**known.science, **read_storage(page)})
    if math.prod(stack.shape) > math.prod(pick.shape):
        metadata = one_frame(metadata, pick)
    measured = bool(metadata.nodata or science_kinds(metadata.science).keys() - {"display"})
    # Floats and signed numbers have no white to be subtracted from, so theirs stays at zero.
    is_unsigned = key.dtype is None or key.dtype.kind in "ub"
    measured |= key.photometric == PHOTOMETRIC.MINISWHITE and not is_unsigned
    if not stored.is_plain(key, measured):
        return _converted(stream, partial(_open_pillow, stream), page, metadata)
    pixels = stored.widened(
        stored.read_plane(series.page(index), depth, sample), key, _is_map(known)
    )
    tags = read_tags(stream, page)
    if sample is not None and key.photometric == PHOTOMETRIC.RGB:
        tags = replace(tags, icc=None)
    if measured:
        metadata = replace(tags, nodata=metadata.nodata, science=metadata.science)
        return Raw(stored.straight(pixels, key), metadata)
    pixels = stored.straight(stored.black_at_zero(pixels, key), key)
    return Raw(pixels, tags, page.tags.valueof(Base.Orientation, 1))


def _at_least_a_tile(settings: ReadSettings) -> int | None:
    """The limit on one strip or tile, which holds all of a pixel's samples and may overhang."""
    return settings.max_pixels and max(4 * settings.max_pixels, 1 << 24)


def _locate(key: TiffPage, pick: Pick) -> tuple[int, int, int | None]:
    """A frame's page, its slice there, and its sample; None for all of them."""
    if pick.colour:
        return *divmod(pick.frame, key.imagedepth), None
    index, plane = divmod(pick.frame, key.imagedepth * key.samplesperpixel)
    if key.shaped[0] > 1:
        sample, depth = divmod(plane, key.imagedepth)
    else:
        depth, sample = divmod(plane, key.samplesperpixel)
    return index, depth, sample


def _open_pillow(stream: BinaryIO) -> TiffImagePlugin.TiffImageFile:
    stream.seek(0)
    return TiffImagePlugin.TiffImageFile(stream)


def _inks_and_alpha(stream: BinaryIO, page: TiffPage) -> Raw:
    """CMYK with a fifth sample, for which Pillow has no mode."""
    planes, tags = (
        stored.read_plane(cast(TiffFrame, page), 0, None)[..., :5],
        read_tags(stream, page),
    )
    planes = stored.straight(planes, page) >> (page.bitspersample - 8)
    inks = Image.frombytes("CMYK", planes.shape[1::-1], planes[..., :4].astype(np.uint8).tobytes())
    inks.info["icc_profile"] = tags.icc
    raw = from_pillow(inks)
    pixels = np.dstack([raw.pixels, planes[..., 4].astype(np.uint8)])
    return Raw(pixels, tags, page.tags.valueof(Base.Orientation, 1), conversions=raw.conversions)


def _converted(
    stream: BinaryIO,
    opened: Callable[[], TiffImagePlugin.TiffImageFile],
    page: TiffPage,
    known: Metadata,
) -> Raw:
    """A page of another colour space, as grey or RGB. Only its place and its scale still hold."""
    if page.photometric == PHOTOMETRIC.SEPARATED and any(page.extrasamples[:1]):
        raw = _inks_and_alpha(stream, page)
    else:
        image = opened()
        image.seek(page.index)
        if image.mode == "P" and page.colormap is not None and page.colormap.max() < 256:
            image.putpalette(page.colormap.T.astype(np.uint8).tobytes())  # as libtiff takes it
        raw = from_pillow(image)
        tags = read_tags(stream, page)
        raw = raw.having(exif=tags.exif, iptc=tags.iptc)
    if isinstance(page.bitspersample, int) and page.bitspersample > 8:
        raw = cut_to_8_bits(raw, page.bitspersample)
    upright = page.tags.valueof(Base.Orientation, 1) == 1
    kept = {
        kind: known.science[kind] for kind in ("geotiff", "resolution") if kind in known.science
    }
    kept = kept if upright else {}
    lost = replace(known, science={k: v for k, v in known.science.items() if k not in kept})
    names = [name for kind, name in science_kinds(lost.science).items() if kind != "display"]
    names += ["no-data value"] * bool(known.nodata)
    notes = [f"left out on the way to grey or RGB: {', '.join(names)}"] * bool(names)
    return replace(raw, metadata=replace(raw.metadata, science=kept), notes=(*raw.notes, *notes))


def _converted_stack(
    stream: BinaryIO, series: Series, known: Metadata, settings: ReadSettings
) -> Raw:
    if series.first.imagedepth > 1 or series.count > len(series.pages):
        raise ValueError("a volume must be grey or RGB")
    opened = cache(partial(_open_pillow, stream))

    def read(number: int) -> Raw:
        return _converted(stream, opened, series.pages[number].aspage(), known)

    first = read(0)
    sizes = zip(series.stack.shape, series.stack.axes, strict=True)
    outer = [(size, axis) for size, axis in sizes if axis not in "YXS"]
    shape = (*(size for size, _ in outer), *first.pixels.shape)
    stack = Stack(shape, "".join(axis for _, axis in outer) + "YXS"[: first.pixels.ndim])
    check_shape(stack.shape, stack.axes, settings.max_pixels)
    pixels = stored.fill(stack, first.pixels.dtype, series.count, lambda n: read(n).pixels, False)
    samples = math.prod(first.pixels.shape[2:])
    pages = {"samples": samples, "rgb": samples > 2, "extrasamples": [2] * (samples % 2 == 0)}
    metadata = replace(first.metadata, science={**first.metadata.science, "pages": pages})
    return Raw(pixels, metadata, notes=first.notes, conversions=first.conversions, axes=stack.axes)
