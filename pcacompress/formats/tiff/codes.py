"""The kinds of tag that a TIFF may have, by their numbers."""

import re
from collections.abc import Iterable
from contextlib import suppress

from PIL.ExifTags import IFD, Base
from tifffile import DATATYPE

from pcacompress.formats.metadata import exif
from pcacompress.formats.metadata.iptc import PHOTOSHOP_OTHERS
from pcacompress.formats.skeleton import Gap
from pcacompress.formats.tiff.coding import LERC_PARAMETERS
from pcacompress.formats.tiff.structure import Directory, Structure

GEO_TAGS = {
    33550: DATATYPE.DOUBLE,  # pixel scale
    33920: DATATYPE.DOUBLE,  # the transformation, in its older form
    33922: DATATYPE.DOUBLE,  # tie points
    34264: DATATYPE.DOUBLE,  # transformation
    34735: DATATYPE.SHORT,  # keys
    34736: DATATYPE.DOUBLE,  # the keys' numbers
    34737: DATATYPE.ASCII,  # the keys' text
    50844: DATATYPE.DOUBLE,  # rational polynomial coefficients
}
GDAL_METADATA, GDAL_NODATA, IMAGEJ_LENGTHS, IMAGEJ_METADATA = 42112, 42113, 50838, 50839
SCIENCE = {*GEO_TAGS, GDAL_METADATA, GDAL_NODATA, IMAGEJ_LENGTHS, IMAGEJ_METADATA}

STORAGE = {
    *(*range(254, 267), 273, 274, *range(277, 285), 286, 287, *range(290, 294), 296, 297, 301),
    *(317, *range(320, 329), 330, 332, 334, 336, *range(338, 343), 347, *range(512, 516)),
    *(*range(529, 533), *range(32995, 32999), Base.InterColorProfile, LERC_PARAMETERS),
}
"""These say how the pixels are stored and shown, and nothing about anyone."""
CAMERA_STORAGE = {IFD.Interop, Base.ExifImageWidth, Base.ExifImageHeight}
BLOCK_TYPES: dict[int, int] = {Base.XMLPacket: DATATYPE.BYTE, Base.IPTCNAA: DATATYPE.UNDEFINED}

_PHOTOSHOP = {34377, 37724}  # these can hold a second copy of the EXIF
SERIALS = {Base.CameraSerialNumber, Base.BodySerialNumber, Base.LensSerialNumber}
OF_CAMERA = {
    *(IFD.GPSInfo, Base.MakerNote, Base.DNGPrivateData, Base.CameraOwnerName, Base.ImageUniqueID),
    *SERIALS,
    *_PHOTOSHOP,
}
"""In a page's own directory, those that may hold a camera's position or its serial number."""
PRIVATE = {Base.Artist, Base.HostComputer}
"""In a measurement, these are keys of its header that `--metadata safe` removes."""
MAY_NAME_CAMERA = {IFD.Exif, IFD.GPSInfo, Base.XMLPacket, *SERIALS}
TRANSLATED = {*STORAGE, *SCIENCE, *BLOCK_TYPES, *exif.DESCRIPTIVE_TAGS, IFD.Exif, IFD.GPSInfo}
"""Those that a new file gets too, or has no need of."""

_CANNOT_POINT = (2, 3, 5, 8, 10, 11, 12)  # text, 16-bit integers, fractions and floats
_GHOST = re.compile(rb"GDAL_STRUCTURAL_METADATA_SIZE=(\d{6}) bytes\n")
_GHOST_LINE = 43


def describe(code: int) -> str:
    """A tag that is not translated, in words."""
    if code in _PHOTOSHOP:
        return PHOTOSHOP_OTHERS
    return "serial numbers" if code in SERIALS else "other programs' tags"


def has_unknown_pointers(directories: Iterable[Directory]) -> bool:
    """Whether a tag may hold offsets that we cannot correct, as a maker note does."""
    return any(
        entry.code not in TRANSLATED
        and entry.code not in _PHOTOSHOP
        and entry.kind not in _CANNOT_POINT
        and (directory.is_page or entry.code == Base.MakerNote)
        for directory in directories
        for entry in directory.entries
    )


def ghost_header(structure: Structure) -> list[Gap]:
    """Where a cloud-optimised GeoTIFF describes its layout, which no tag points to."""
    start = 16 if structure.is_big else 8
    with suppress(ValueError):
        if found := _GHOST.match(structure.read(start, _GHOST_LINE)):
            return [(start, _GHOST_LINE + int(found[1]))]
    return []
