"""What a TIFF holds, and how each of its arrays is to be read, before any pixels are.

An ordinary picture is read as it looks. A stack, or a picture with any sign of calibration, is a
measurement: its values stay as they are stored, and how to show them goes in its metadata.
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

from pcacompress.formats.science import science_kinds
from pcacompress.formats.skeleton import Gap
from pcacompress.formats.tiff.codes import PRIVATE
from pcacompress.formats.tiff.series import Contents, Series, find_series, list_pages
from pcacompress.formats.tiff.tags import read_nodata, read_science
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.cube import Cube

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
# Told of these, tifffile would go looking for other files.
_THIS_FILE_ONLY = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}

# What tifffile logs would reach a caller's standard error, beside our one line.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Part:
    """One of the file's arrays."""

    series: Series
    is_on_map: bool
    """The file has a mask of valid pixels, or a sidecar."""

    @property
    def key(self) -> TiffPage:
        return self.series.first

    @cached_property
    def first(self) -> TiffPage:
        """Its first page, with tags of its own."""
        return self.series.pages[0].aspage()

    @cached_property
    def _science(self) -> tuple[Metadata, list[str]]:
        science, unread = read_science(self.first, self.series.described, self.series.ome_image)
        return Metadata(nodata=read_nodata(self.first), science=science), unread

    @property
    def metadata(self) -> Metadata:
        """Its georeferencing and its calibration."""
        return self._science[0]

    @property
    def untranslated(self) -> list[str]:
        """The kinds of scientific metadata that `metadata` lacks, in words."""
        return self._science[1]

    @property
    def bits(self) -> int:
        """Of a sample; 0 if the samples of a pixel differ in that."""
        return self.key.bitspersample if isinstance(self.key.bitspersample, int) else 0

    @cached_property
    def cube(self) -> Cube:
        key, cube = self.key, self.series.cube
        if self._has_colour and key.axes == "YXS" and cube.shape == key.shape:
            return Cube(key.shape, key.axes)  # whatever a description calls its colours
        return cube

    @property
    def _has_colour(self) -> bool:
        """Whether a pixel's samples together are one picture, and not a band each."""
        key = self.key
        if key.photometric in GREY:
            return key.samplesperpixel == 2 and any(key.extrasamples)
        if key.photometric != PHOTOMETRIC.RGB:  # we cannot convert deep inks, or deep Lab
            return key.samplesperpixel > 1 and (self.bits <= 8 or self._is_jpeg_colour)
        is_rgba = key.samplesperpixel == 4 and EXTRASAMPLE.UNSPECIFIED not in key.extrasamples
        return key.samplesperpixel == 3 or is_rgba

    @property
    def _is_jpeg_colour(self) -> bool:
        """JPEG's decoder turns YCbCr into RGB, for us as for any other reader."""
        key = self.key
        is_jpeg = key.compression == COMPRESSION.JPEG and key.planarconfig == 1
        return is_jpeg and key.photometric == PHOTOMETRIC.YCBCR

    @property
    def in_colour(self) -> bool:
        """Whether a frame is all the samples of a page."""
        return self._has_colour and "S" in self.cube.axes

    @property
    def is_picture(self) -> bool:
        axes = set("YXS" if self.in_colour else "YX")
        return set(self.cube.axes) == axes and self.series.count == 1

    @cached_property
    def is_measured(self) -> bool:
        known, key = self.metadata, self.key
        if known.nodata or science_kinds(known.science) or self.untranslated or self.is_on_map:
            return True
        # Floats and signed numbers have no white to be subtracted from.
        is_unsigned = key.dtype is None or key.dtype.kind in "ub"
        return not self.is_picture or (
            key.photometric == PHOTOMETRIC.MINISWHITE and not is_unsigned
        )

    @property
    def is_plain(self) -> bool:
        """Whether its samples are read as stored. Otherwise Pillow makes grey or RGB of them."""
        key = self.key
        if self.bits > 8 or self._is_jpeg_colour:
            return True
        if key.photometric == PHOTOMETRIC.PALETTE:  # in a bare stack, each page has its own
            shares_palette = self.is_picture or self.series.described
            return self.is_measured and shares_palette and key.samplesperpixel == 1
        if self.bits < 8:
            return (
                self.bits > 0 and key.photometric in GREY and key.compression in TIFF.DECOMPRESSORS
            )
        return key.photometric in (*GREY, PHOTOMETRIC.RGB)

    @property
    def stretch(self) -> int:
        """What widens grey of 1, 2 or 4 bits to 8. A map's values are classes, and stay."""
        is_map = self.metadata.nodata or "geotiff" in self.metadata.science
        is_narrow = self.bits in (1, 2, 4) and self.key.photometric in GREY
        return int(255 // (2**self.bits - 1)) if is_narrow and not is_map else 1

    @property
    def white(self) -> int:
        """The value of white, and of solid alpha, once it is stretched."""
        kind = self.key.dtype.kind if self.key.dtype else "u"
        return 1 if kind in "fc" else int(2 ** (self.bits - (kind == "i")) - 1) * self.stretch

    @property
    def is_inverted(self) -> bool:
        """Whether it is a picture with white at zero, which is turned round."""
        return self.key.photometric == PHOTOMETRIC.MINISWHITE and not self.is_measured

    @property
    def orientation(self) -> int:
        """As it is to be applied."""
        return 1 if self.is_measured else int(self.first.tags.valueof(Base.Orientation, 1))

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the array that is read."""
        key = self.key
        samples = key.samplesperpixel
        if not self.is_plain and key.photometric not in GREY:
            samples = 3 + any(key.extrasamples[:1])
        elif not self.is_picture:
            return self.cube.shape
        sizes = zip(self.cube.shape, self.cube.axes, strict=True)
        outer = [size for size, axis in sizes if axis not in "YXS"]
        sides = (key.imagelength, key.imagewidth)[:: -1 if 4 < self.orientation < 9 else 1]
        return (*outer, *sides, samples) if samples > 1 else (*outer, *sides)


@dataclass(frozen=True)
class Survey:
    first: TiffPage
    contents: Contents
    parts: list[Part]

    @property
    def is_measured(self) -> bool:
        """Whether the file is anything but one photo or drawing."""
        part = self.parts[0]
        may_be_photo = part.key.sampleformat == 1 and part.bits <= (16 if part.in_colour else 8)
        return len(self.parts) > 1 or part.is_measured or not may_be_photo

    @property
    def private_tags(self) -> list[Base]:
        """Those that name a person or a computer. A photo has none, for its artist is a credit."""
        return sorted(PRIVATE & self.contents.tags) if self.is_measured else []

    def pixel_ranges(self) -> Iterator[Gap]:
        """Where the arrays' samples are, even those of a stack that has only one directory."""
        for part in self.parts:
            for page in part.series.pages:
                yield from zip(page.dataoffsets, page.databytecounts, strict=False)
            if part.series.count > len(part.series.pages) or part.key.is_contiguous:
                count = part.series.count if len(part.series.pages) == 1 else 1
                yield part.series.pages[0].dataoffsets[0], count * part.key.nbytes


def survey(
    stream: BinaryIO, cleanup: ExitStack, is_picking: bool = False, has_sidecar: bool = False
) -> Survey:
    """Someone who `is_picking` a frame may have any page that is there, even of a damaged file."""
    stream.seek(0)
    tiff = cleanup.enter_context(tifffile.TiffFile(stream, name="picture", **_THIS_FILE_ONLY))  # type: ignore[arg-type]
    contents = list_pages(tiff)
    if contents.is_cut_short and not is_picking:
        raise EOFError(f"it breaks off after page {len(contents.pages) - 1}; --frame N picks one")
    is_on_map = has_sidecar or contents.has_mask
    parts = [Part(series, is_on_map) for series in find_series(tiff, contents, is_picking)]
    return Survey(tiff.pages.first, contents, parts)
