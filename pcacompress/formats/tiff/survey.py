"""List a TIFF's arrays and decide how to read each, before any pixels are read.

An ordinary picture is read as it looks: upright, with black at zero. A cube, or a picture with any
sign of calibration, is a *measurement*. Its values stay as they are stored, and its metadata says
how to show them.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import tifffile
from PIL.ExifTags import Base
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffPage

from pcacompress.formats.metadata.scientific_headers import science_kinds
from pcacompress.formats.skeleton import Gap
from pcacompress.formats.tiff.codes import PRIVATE_TAGS
from pcacompress.formats.tiff.series import Contents, Series, find_series, list_pages
from pcacompress.formats.tiff.tags import read_nodata, read_science
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import Cube

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
# Without these options, tifffile would look for other files that belong with this one.
_THIS_FILE_ONLY = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}

# Otherwise tifffile's log would appear on standard error, beside our own one-line message.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class TiffArray:
    """One of the file's arrays, and the decisions on how to read it."""

    series: Series
    has_companions: bool
    """The file has a mask of valid pixels, sub-pages or a sidecar. An ordinary photo has none."""

    @property
    def keyframe(self) -> TiffPage:
        return self.series.first

    @cached_property
    def first(self) -> TiffPage:
        """Its first page, with all of that page's own tags."""
        return self.series.pages[0].aspage()

    @cached_property
    def _science_and_untranslated(self) -> tuple[Metadata, list[str]]:
        science, unread = read_science(self.first, self.series.is_described, self.series.ome_image)
        return Metadata(nodata=read_nodata(self.first), science=science), unread

    @property
    def metadata(self) -> Metadata:
        """Its georeferencing and its calibration."""
        return self._science_and_untranslated[0]

    @property
    def untranslated(self) -> list[str]:
        """The kinds of scientific metadata that `metadata` cannot hold, named for a note."""
        return self._science_and_untranslated[1]

    @property
    def bits(self) -> int:
        """Bits per sample; 0 if the samples of a pixel differ in size."""
        return self.keyframe.bitspersample if isinstance(self.keyframe.bitspersample, int) else 0

    @cached_property
    def cube(self) -> Cube:
        keyframe = self.keyframe
        cube = self.series.cube
        if self._has_colour and keyframe.axes == "YXS" and cube.shape == keyframe.shape:
            # Use the page's own axes, since a description may give the colours another letter.
            return Cube(keyframe.shape, keyframe.axes)
        return cube

    @property
    def _has_colour(self) -> bool:
        """Whether a pixel's samples are the colours or alpha of one picture, rather than bands."""
        keyframe = self.keyframe
        if keyframe.photometric in GREY:
            return keyframe.samplesperpixel == 2 and any(keyframe.extrasamples)
        if keyframe.photometric != PHOTOMETRIC.RGB:
            # CMYK and Lab of more than 8 bits cannot be converted, so they are read as bands.
            return keyframe.samplesperpixel > 1 and (self.bits <= 8 or self._is_jpeg_colour)
        is_rgba = (
            keyframe.samplesperpixel == 4 and EXTRASAMPLE.UNSPECIFIED not in keyframe.extrasamples
        )
        return keyframe.samplesperpixel == 3 or is_rgba

    @property
    def _is_jpeg_colour(self) -> bool:
        """Whether it is YCbCr in JPEG, which the JPEG decoder itself turns into RGB."""
        keyframe = self.keyframe
        is_jpeg = keyframe.compression == COMPRESSION.JPEG and keyframe.planarconfig == 1
        return is_jpeg and keyframe.photometric == PHOTOMETRIC.YCBCR

    @property
    def in_colour(self) -> bool:
        """Whether `--frame` picks all the samples of a page, rather than one band."""
        return self._has_colour and "S" in self.cube.axes

    @property
    def is_picture(self) -> bool:
        """Whether it is a single grey or colour picture, rather than a cube."""
        axes = set("YXS" if self.in_colour else "YX")
        return set(self.cube.axes) == axes and self.series.count == 1

    @cached_property
    def is_measured(self) -> bool:
        metadata, keyframe = self.metadata, self.keyframe
        if (
            metadata.nodata
            or science_kinds(metadata.science)
            or self.untranslated
            or self.has_companions
        ):
            return True
        # Min-is-white floats and signed numbers cannot be inverted, since they have no white.
        is_unsigned = keyframe.dtype is None or keyframe.dtype.kind in "ub"
        return not self.is_picture or (
            keyframe.photometric == PHOTOMETRIC.MINISWHITE and not is_unsigned
        )

    @property
    def is_plain(self) -> bool:
        """Whether its samples are read as stored. Otherwise Pillow converts them to grey or RGB."""
        keyframe = self.keyframe
        if self.bits > 8 or self._is_jpeg_colour:
            return True
        if keyframe.photometric == PHOTOMETRIC.PALETTE:  # undescribed pages may each have their own
            shares_palette = self.is_picture or self.series.is_described
            return self.is_measured and shares_palette and keyframe.samplesperpixel == 1
        if self.bits < 8:
            return (
                self.bits > 0
                and keyframe.photometric in GREY
                and keyframe.compression in TIFF.DECOMPRESSORS
            )
        return keyframe.photometric in (*GREY, PHOTOMETRIC.RGB)

    @property
    def stretch(self) -> int:
        """The factor that widens grey of 1, 2 or 4 bits to 8. It is 1 for a map's class numbers."""
        is_map = self.metadata.nodata or "geotiff" in self.metadata.science
        is_narrow = self.bits in (1, 2, 4) and self.keyframe.photometric in GREY
        return int(255 // (2**self.bits - 1)) if is_narrow and not is_map else 1

    @property
    def white(self) -> int:
        """The value of white, and of solid alpha, once it is stretched."""
        kind = self.keyframe.dtype.kind if self.keyframe.dtype else "u"
        if kind in "fc":
            return 1
        value_bits = self.bits - 1 if kind == "i" else self.bits
        return int(2**value_bits - 1) * self.stretch

    @property
    def is_inverted(self) -> bool:
        """Whether it is an ordinary picture with white at zero, which the reader inverts."""
        return self.keyframe.photometric == PHOTOMETRIC.MINISWHITE and not self.is_measured

    @property
    def orientation(self) -> int:
        """The EXIF orientation to apply. A measurement is never turned."""
        return 1 if self.is_measured else int(self.first.tags.valueof(Base.Orientation, 1))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array once it has been read."""
        keyframe = self.keyframe
        samples = keyframe.samplesperpixel
        if not self.is_plain and keyframe.photometric not in GREY:
            samples = 4 if any(keyframe.extrasamples[:1]) else 3  # it is converted to RGBA or RGB
        elif not self.is_picture:
            return self.cube.shape
        sizes = zip(self.cube.shape, self.cube.axes, strict=True)
        outer = [size for size, axis in sizes if axis not in "YXS"]
        sides = keyframe.imagelength, keyframe.imagewidth
        if 5 <= self.orientation <= 8:  # a quarter turn
            sides = sides[1], sides[0]
        return (*outer, *sides, samples) if samples > 1 else (*outer, *sides)


@dataclass(frozen=True)
class Survey:
    """What is known of a TIFF from its tags alone."""

    first: TiffPage
    contents: Contents
    arrays: list[TiffArray]

    @property
    def is_measured(self) -> bool:
        """Whether the file is anything but one photo or drawing."""
        array = self.arrays[0]
        is_unsigned = array.keyframe.sampleformat == 1
        may_be_photo = is_unsigned and array.bits <= (16 if array.in_colour else 8)
        return len(self.arrays) > 1 or array.is_measured or not may_be_photo

    @property
    def private_tags(self) -> list[Base]:
        """Its tags that name a person or a computer. Empty for a photo: its artist is a credit."""
        return sorted(PRIVATE_TAGS & self.contents.tags) if self.is_measured else []

    def pixel_ranges(self) -> Iterator[Gap]:
        """The byte ranges of the arrays' samples, including those of pages with no directory."""
        for array in self.arrays:
            for page in array.series.pages:
                yield from zip(page.dataoffsets, page.databytecounts, strict=False)
            if array.series.count > len(array.series.pages) or array.keyframe.is_contiguous:
                count = array.series.count if len(array.series.pages) == 1 else 1
                yield array.series.pages[0].dataoffsets[0], count * array.keyframe.nbytes


def survey_tiff(
    stream: BinaryIO, cleanup: ExitStack, is_picking: bool = False, has_sidecar: bool = False
) -> Survey:
    """Read the file's tags. A truncated file is refused, unless the user `is_picking` one frame."""
    stream.seek(0)
    tiff = cleanup.enter_context(tifffile.TiffFile(stream, name="picture", **_THIS_FILE_ONLY))  # type: ignore[arg-type]
    contents = list_pages(tiff)
    if contents.is_cut_short and not is_picking:
        raise EOFError(f"it breaks off after page {len(contents.pages) - 1}; --frame N picks one")
    has_companions = has_sidecar or bool(contents.masks) or contents.has_sub_pages
    arrays = [
        TiffArray(series, has_companions) for series in find_series(tiff, contents, is_picking)
    ]
    return Survey(tiff.pages.first, contents, arrays)
