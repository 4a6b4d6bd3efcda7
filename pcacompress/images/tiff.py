"""TIFF in and out, through tifffile: Pillow misreads many kinds of grey and RGB without a word."""

import io
import math
import struct
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from pcacompress.errors import ImageError
from pcacompress.images import exif
from pcacompress.images.formats import cut_to_8_bits
from pcacompress.images.frames import pick_frame
from pcacompress.images.picture import Metadata, Picture, Raw
from pcacompress.images.pillow import from_pillow
from pcacompress.samples.layout import Pixels, check_pixel_limit
from pcacompress.settings.options import ReadSettings
from pcacompress.system.threads import thread_count

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_UNITS_PER_INCH = {2: 1.0, 3: 2.54}
_PREVIEW_OR_MASK = 0b101  # bits of NewSubfileType


def read_tiff(stream: BinaryIO, settings: ReadSettings) -> Raw:
    """Pages, the slices of a volume and the bands of a grey picture all count as frames."""
    with tifffile.TiffFile(stream, name="picture") as tiff:
        pages = [
            page
            for page in tiff.pages
            if isinstance(page, TiffPage) and not page.subfiletype & _PREVIEW_OR_MASK
        ]
        if not pages:
            raise ImageError("this TIFF has no full picture: it is cut short, or a camera's raw")
        frames = [(page, plane) for page in pages for plane in range(_planes(page))]
        count = len(frames) * _pages_in_one(tiff)
        skip, index = divmod(pick_frame(count, settings.frame), len(frames))
        page, plane = frames[index]
        check_pixel_limit(page.imagewidth, page.imagelength * _planes(page), settings.max_pixels)
        if skip:
            page.dataoffsets = tuple(offset + skip * page.nbytes for offset in page.dataoffsets)
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > (
            tiff.filehandle.size
        ):
            raise EOFError("its pixels run past its end")
        if _is_plain(page):
            return _describe(stream, page, *_pixels(page, plane))
        stream.seek(0)
        image = TiffImagePlugin.TiffImageFile(stream)
        image.seek(page.index)
        raw = from_pillow(image)
        return cut_to_8_bits(raw, page.bitspersample) if page.bitspersample > 8 else raw


def _pages_in_one(tiff: tifffile.TiffFile) -> int:
    """ImageJ and MetaMorph may write a stack as one page and the bare pixels of the others."""
    if len(tiff.pages) > 1 or tiff.is_ome or not tiff.series[0].is_truncated:
        return 1
    return int(tiff.series[0].size // tiff.pages.first.size)


def _is_plain(page: TiffPage) -> bool:
    """Whether its samples are grey or RGB values, with no palette or colour space to go through."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return page.compression == COMPRESSION.JPEG
    whole = isinstance(page.bitspersample, int) and page.bitspersample >= 8
    return whole and page.photometric in (*_GREY, PHOTOMETRIC.RGB)


def _bands(page: TiffPage) -> int:
    """How many separate grey pictures its samples make."""
    has_alpha = page.samplesperpixel == 2 and any(page.extrasamples)
    return page.samplesperpixel if page.photometric in _GREY and not has_alpha else 1


def _planes(page: TiffPage) -> int:
    return page.imagedepth * _bands(page)


def _pixels(page: TiffPage, plane: int) -> tuple[Pixels, tuple[str, ...]]:
    """One frame as (H, W, C), with black at the bottom and alpha not premultiplied."""
    depth, band = divmod(plane, _bands(page))
    block = page.asarray(squeeze=False, maxworkers=thread_count())[:, depth]
    pixels = np.moveaxis(block, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    if _bands(page) > 1:
        pixels = pixels[..., band : band + 1]
    colours = 1 if page.photometric in _GREY else 3
    extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    kept = colours + (extra != EXTRASAMPLE.UNSPECIFIED)
    spare = pixels.shape[2] - kept
    pixels = pixels[..., :kept]
    integer = pixels.dtype.kind != "f"
    white = 2 ** (page.bitspersample - (pixels.dtype.kind == "i")) - 1 if integer else 1
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels[..., 0] = white - pixels[..., 0]
    if extra == EXTRASAMPLE.ASSOCALPHA and pixels.shape[2] > colours:
        gain = white / np.where(pixels[..., -1:] > 0, pixels[..., -1:], white)
        straight = pixels[..., :-1] * gain
        pixels[..., :-1] = np.minimum(np.rint(straight), white) if integer else straight
    note = f"left out {spare} of its channels, marked as neither colour nor alpha"
    return pixels, (note,) if spare > 0 else ()


def _describe(stream: BinaryIO, page: TiffPage, pixels: Pixels, notes: tuple[str, ...]) -> Raw:
    value = page.tags.valueof
    xmp = value(Base.XMLPacket)
    metadata = Metadata(icc=page.iccprofile, xmp=xmp if isinstance(xmp, bytes) else None)
    with suppress(Exception):  # damaged tags are no reason to refuse a picture
        tags = Image.Exif()
        tags.bigtiff, tags.endian = page.parent.is_bigtiff, page.parent.byteorder
        tags.load_from_fp(stream, page.offset)
        if page.is_imagej or page.is_ome or page.is_shaped:
            del tags[Base.ImageDescription]  # it describes the storage, and would mislead later
        metadata = replace(metadata, exif=exif.descriptive_block(tags))
    if Base.XResolution in page.tags and (unit := _UNITS_PER_INCH.get(page.resolutionunit)):
        across, down = page.resolution
        metadata = replace(metadata, dpi=(across * unit, down * unit))
    if page.is_geotiff:
        notes += ("its GeoTIFF position on the map was left out",)
    return Raw(pixels, metadata, value(Base.Orientation, 1), notes)


def write_tiff(picture: Picture) -> bytes:
    """A deflated TIFF of any type."""
    metadata = picture.metadata
    tags = exif.parse(metadata.exif or b"")
    groups = {group: tags.get_ifd(group) for group in (IFD.Exif, IFD.GPSInfo) if group in tags}
    extra: list[tuple[int, int, int, Any, bool]] = [
        (tag, tifffile.DATATYPE.ASCII, 0, tags[tag].encode("latin-1"), True)
        for tag in exif.DESCRIPTIVE_TAGS
        if isinstance(tags.get(tag), str)
    ]
    if metadata.xmp:
        extra.append((Base.XMLPacket, tifffile.DATATYPE.BYTE, 0, metadata.xmp, True))
    # tifffile writes no EXIF or GPS directory, so the next tag number holds the place of each.
    extra += [(group + 1, tifffile.DATATYPE.LONG, 1, 0, True) for group in groups]
    stream = io.BytesIO()
    tifffile.imwrite(
        stream,
        picture.to_array(),
        byteorder="<",
        photometric="rgb" if picture.layout.channels == 3 else "minisblack",
        planarconfig=None if picture.alpha is None else "contig",
        extrasamples=None if picture.alpha is None else ["unassalpha"],
        compression="zlib",
        compressionargs={"level": 1},
        predictor=picture.layout.dtype.kind != "f" and picture.layout.dtype.itemsize < 8,
        resolution=metadata.dpi,
        iccprofile=metadata.icc,
        extratags=extra,
        software=False,
        metadata=None,
        maxworkers=thread_count(),
    )
    for group, members in groups.items():
        _append_directory(stream, group, members)
    return stream.getvalue()


def _append_directory(stream: io.BytesIO, group: int, tags: dict[int, Any]) -> None:
    stream.seek(0)
    with tifffile.TiffFile(stream) as tiff:
        placeholder = tiff.pages.first.tags[group + 1].offset
    directory = TiffImagePlugin.ImageFileDirectory_v2(group=group)
    directory.update(exif.writable({tag: tags[tag] for tag in tags if tag != IFD.Interop}, group))
    start = stream.seek(math.ceil(stream.seek(0, io.SEEK_END) / 2) * 2)
    stream.write(directory.tobytes(start))
    stream.seek(placeholder)
    stream.write(struct.pack("<HHII", group, tifffile.DATATYPE.LONG, 1, start))
