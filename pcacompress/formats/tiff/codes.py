"""TIFF tag numbers, grouped by how the tags are treated."""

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
SCIENCE_TAGS = {*GEO_TAGS, GDAL_METADATA, GDAL_NODATA, IMAGEJ_LENGTHS, IMAGEJ_METADATA}

STORAGE_TAGS = {
    *(*range(254, 267), 273, 274, *range(277, 285), 286, 287, *range(290, 294), 296, 297, 301),
    *(317, *range(320, 329), 330, 332, 334, 336, *range(338, 343), 347, *range(512, 516)),
    *(*range(529, 533), *range(32995, 32999), Base.InterColorProfile, LERC_PARAMETERS),
}
"""Tags that say how the pixels are stored and shown. They hold nothing private."""
EXIF_STORAGE_TAGS = {IFD.Interop, Base.ExifImageWidth, Base.ExifImageHeight}
"""Tags of the same kind in the EXIF directory."""
BLOCK_TYPES: dict[int, int] = {Base.XMLPacket: DATATYPE.BYTE, Base.IPTCNAA: DATATYPE.UNDEFINED}
"""The data type with which an XMP packet, and a block of IPTC records, is written."""

_PHOTOSHOP = {34377, 37724}  # these can hold a second copy of the EXIF
SERIAL_TAGS = {Base.CameraSerialNumber, Base.BodySerialNumber, Base.LensSerialNumber}
CAMERA_TAGS = {
    *(IFD.GPSInfo, Base.MakerNote, Base.DNGPrivateData, Base.CameraOwnerName, Base.ImageUniqueID),
    *SERIAL_TAGS,
    *_PHOTOSHOP,
}
"""Tags in a page's own directory that may hold a camera's position or serial number."""
PRIVATE_TAGS = {Base.Artist, Base.HostComputer}
"""Tags that name a person or a computer. `--metadata safe` removes them from a measurement."""
MAY_IDENTIFY_CAMERA = {IFD.Exif, IFD.GPSInfo, Base.XMLPacket, *SERIAL_TAGS}
"""A page with any of these tags is searched for a camera's position and serial number."""
KNOWN_TAGS = {
    *(*STORAGE_TAGS, *SCIENCE_TAGS, *BLOCK_TYPES),
    *(*exif.DESCRIPTIVE_TAGS, IFD.Exif, IFD.GPSInfo),
}
"""Tags that are carried over to a new file, or that it does not need.

Only a skeleton keeps the others.
"""

_CANNOT_BE_OFFSETS = (2, 3, 5, 8, 10, 11, 12)  # text, 16-bit integers, fractions and floats
_GHOST_HEADER = re.compile(rb"GDAL_STRUCTURAL_METADATA_SIZE=(\d{6}) bytes\n")
_GHOST_LINE_BYTES = 43  # the length of that first line


def describe(code: int) -> str:
    """The words that a note uses for a tag that is not in `KNOWN_TAGS`."""
    if code in _PHOTOSHOP:
        return PHOTOSHOP_OTHERS
    return "serial numbers" if code in SERIAL_TAGS else "other programs' tags"


def has_unknown_pointers(directories: Iterable[Directory]) -> bool:
    """Whether a tag may hold offsets that we cannot correct, as a maker note does."""
    return any(
        entry.code not in KNOWN_TAGS
        and entry.code not in _PHOTOSHOP
        and entry.kind not in _CANNOT_BE_OFFSETS
        and (directory.is_page or entry.code == Base.MakerNote)
        for directory in directories
        for entry in directory.entries
    )


def ghost_header(structure: Structure) -> list[Gap]:
    """Find the text in which a cloud-optimised GeoTIFF describes its layout.

    No tag points to this text, so GDAL calls it the ghost header. The list has one range or none.
    """
    start = 16 if structure.is_big else 8
    with suppress(ValueError):
        if match := _GHOST_HEADER.match(structure.read(start, _GHOST_LINE_BYTES)):
            return [(start, _GHOST_LINE_BYTES + int(match[1]))]
    return []
