"""Read TIFF pages that Pillow has to convert to grey or RGB, such as CMYK and palette pages."""

import math
from dataclasses import replace
from typing import BinaryIO, cast

import numpy as np
from PIL import Image
from PIL.ExifTags import Base
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFrame, TiffPage

from pcacompress.formats.array_io import empty_array
from pcacompress.formats.arrays import check_shape
from pcacompress.formats.metadata.scientific_headers import science_kinds
from pcacompress.formats.pillow import from_pillow
from pcacompress.formats.reader_results import Raw, unpremultiplied
from pcacompress.formats.tiff import gdal_exif
from pcacompress.formats.tiff.pixels import read_plane
from pcacompress.formats.tiff.survey import TiffArray
from pcacompress.formats.tiff.tags import read_tags
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Pixels
from pcacompress.system.scratch import release_pages

_NOTES: dict[int, str] = {
    PHOTOMETRIC.PALETTE: "its palette's indices were replaced by their colours",
    PHOTOMETRIC.YCBCR: "YCbCr was converted to RGB",
}


def open_pillow(stream: BinaryIO) -> TiffImageFile:
    stream.seek(0)
    return TiffImageFile(stream)


def read_converted(
    stream: BinaryIO, page: TiffPage, array: TiffArray, image: TiffImageFile | None = None
) -> Raw:
    """Read one page as 8-bit grey or RGB.

    The array's georeferencing, resolution and copied EXIF are still true after the conversion. The
    rest of its scientific metadata is recorded as left out. `image` is the file opened with Pillow,
    if the caller has it.
    """
    tags = read_tags(stream, page)
    known = array.metadata
    orientation = int(page.tags.valueof(Base.Orientation, 1))
    stays_as_stored = array.is_measured  # a cube's pages and a map are never turned
    if _is_cmyk_with_alpha(page):
        raw = _read_cmyk_with_alpha(page, tags)
    else:
        image = image or open_pillow(stream)
        image.seek(page.index)
        if image.mode == "P" and page.colormap is not None and page.colormap.max() < 256:
            image.putpalette(page.colormap.T.astype(np.uint8).tobytes())  # as libtiff takes it
        raw = from_pillow(image).with_metadata(exif=tags.exif, iptc=tags.iptc)
        if stays_as_stored:
            raw = replace(raw, pixels=_turned_back(raw.pixels, orientation))
    if stays_as_stored:
        raw = replace(raw, orientation=1)
    if not raw.conversions:
        raw = raw.with_conversion(
            _NOTES.get(page.photometric, "its samples were widened to 8 bits")
        )
    is_turned = orientation != 1 and not stays_as_stored
    kinds = known.science.keys() & (() if is_turned else ("geotiff", "resolution"))
    lost = [name for kind, name in science_kinds(known.science).items() if kind not in kinds]
    raw = raw.with_left_out([*lost, "no-data value"] if known.nodata else lost)
    science = {kind: known.science[kind] for kind in sorted(kinds)}
    if stays_as_stored and orientation != 1:
        science["display"] = {"orientation": orientation}
    # The metadata filter must see EXIF that GDAL has copied. Otherwise the file could be stored
    # whole, with a camera's position in it.
    items = known.science.get("gdal", ())
    if copied := [item for item in items if gdal_exif.is_copied(item[0].get("name", ""))]:
        science["gdal"] = copied
    return raw.with_metadata(science=science)


def _turned_back(pixels: Pixels, orientation: int) -> Pixels:
    """The pixels as the file stores them. Pillow applies the orientation whenever it loads."""
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    pixels = pixels[::down, ::across]
    return np.ascontiguousarray(pixels.swapaxes(0, 1) if 5 <= orientation <= 8 else pixels)


def _is_cmyk_with_alpha(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.SEPARATED and any(page.extrasamples[:1])


def _read_cmyk_with_alpha(page: TiffPage, tags: Metadata) -> Raw:
    """Pillow has no mode for CMYK with alpha, so the four inks are converted on their own."""
    planes = read_plane(cast(TiffFrame, page), 0, None)[..., :5]
    if page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:
        unpremultiplied(planes, 255)
    inks = Image.frombytes("CMYK", planes.shape[1::-1], planes[..., :4].tobytes())
    inks.info["icc_profile"] = tags.icc
    raw = from_pillow(inks)
    pixels = np.dstack([raw.pixels, planes[..., 4]])
    return Raw(pixels, tags, page.tags.valueof(Base.Orientation, 1), conversions=raw.conversions)


def read_converted_cube(stream: BinaryIO, array: TiffArray, max_pixels: int | None) -> Raw:
    """Convert every page of the array, and stack the results as a cube."""
    series = array.series
    if array.keyframe.imagedepth > 1 or series.count > len(series.pages):
        raise ValueError("a volume must be grey or RGB")
    image = None if _is_cmyk_with_alpha(array.keyframe) else open_pillow(stream)
    raws = (read_converted(stream, page.aspage(), array, image) for page in series.pages)
    first = next(raws)
    sizes = zip(array.cube.shape, array.cube.axes, strict=True)
    outer = [(size, axis) for size, axis in sizes if axis not in "YXS"]
    counts = tuple(size for size, _ in outer)
    axes = "".join(axis for _, axis in outer) + "YXS"[: first.pixels.ndim]
    cube = Cube((*counts, *first.pixels.shape), axes)
    check_shape(cube.shape, cube.axes, max_pixels)
    pixels = empty_array(cube.shape, cube.axes, first.pixels.dtype)
    for position in np.ndindex(counts):
        pixels[position] = next(raws).pixels if any(position) else first.pixels
        release_pages()
    samples = math.prod(first.pixels.shape[2:])
    extra_samples = [int(EXTRASAMPLE.UNASSALPHA)] if samples in (2, 4) else []
    pages = {"samples": samples, "rgb": samples > 2, "extrasamples": extra_samples}
    first = first.with_metadata(science={**first.metadata.science, "pages": pages})
    if len({page.aspage().tags.valueof(Base.Orientation, 1) for page in series.pages}) > 1:
        first = first.with_left_out(["the orientation tags of its later pages"])
    return replace(first, pixels=pixels, axes=cube.axes)
