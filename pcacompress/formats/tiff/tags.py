"""Read the metadata in a TIFF page's tags: a photo's, a map's and a microscope's."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base
from tifffile import DATATYPE, PHOTOMETRIC, RESUNIT, TiffPage

from pcacompress.formats.metadata import exif, profiles
from pcacompress.formats.tiff import gdal, imagej, ome, shaped
from pcacompress.formats.tiff.codes import (
    GDAL_METADATA,
    GDAL_NODATA,
    GEO_TAGS,
    IMAGEJ_METADATA,
    KNOWN_TAGS,
    PRIVATE_TAGS,
    SERIAL_TAGS,
)
from pcacompress.formats.tiff.headers import is_header
from pcacompress.formats.tiff.segments import BYTE_COMPRESSIONS
from pcacompress.picture.metadata import Metadata

_UNITS_PER_INCH = {2: 1.0, 3: 2.54}  # by ResolutionUnit: inches and centimetres
_MICROSCOPIC_DPI = 10_000  # finer than any printer or scanner, so it must be a calibration
# The makers of instruments, by the name of tifffile's `is_...` flag for their pages.
_VENDORS = {
    "lsm": "Zeiss LSM",
    "sem": "Zeiss SEM",
    "stk": "MetaMorph",
    "fluoview": "FluoView",
    "sis": "Olympus SIS",
    "fei": "FEI",
    "tvips": "TVIPS",
    "micromanager": "Micro-Manager",
    "scanimage": "ScanImage",
    "ndpi": "Hamamatsu",
    "mdgel": "MD Gel",
    "nih": "NIH Image",
    "andor": "Andor",
    "metaseries": "MetaSeries",
    "epics": "EPICS",
    "pilatus": "Pilatus",
    "eer": "EER",
    "svs": "Aperio",
    "scn": "Leica",
    "qpi": "PerkinElmer",
    "bif": "Ventana",
    "philips": "Philips",
    "mediacy": "Media Cybernetics",
    "streak": "Hamamatsu",
    "astrotiff": "AstroTIFF",
}
_UNREADABLE_EXIF = b"II*\0"  # stands for damaged EXIF, which the policy treats as a camera's
_FIRST_PRIVATE_TAG = 32768
_EDITOR_TAGS = {32932, 37724, 50341, 59932, 59933}  # written by photo editors and by Windows
_ORDINARY_TAGS = {*Base, *KNOWN_TAGS, *_EDITOR_TAGS}  # no sign of an instrument


def page_meaning(page: TiffPage) -> Hashable:
    """A value that is equal for pages with the same georeferencing, GDAL metadata and no-data.

    It is None if the page has none of those tags.
    """
    codes = [code for code in (*GEO_TAGS, GDAL_METADATA, GDAL_NODATA) if code in page.tags]
    return tuple((code, _tag_bytes(page, code)) for code in codes) or None


def _tag_bytes(page: TiffPage, code: int) -> bytes:
    """A tag's exact bytes. tifffile trims text, which would break GeoTIFF's offsets into it."""
    tag = page.tags[code]
    file = page.parent.filehandle
    file.seek(tag.valueoffset)
    return file.read(tag.valuebytecount)


def read_tags(stream: BinaryIO, page: TiffPage) -> Metadata:
    """Read the metadata that any picture may have: ICC profile, EXIF, XMP, IPTC and dpi."""
    xmp = page.tags.valueof(Base.XMLPacket)
    metadata = Metadata(icc=page.iccprofile, xmp=xmp if isinstance(xmp, bytes) else None)
    if Base.IPTCNAA in page.tags:
        metadata = replace(metadata, iptc=_tag_bytes(page, Base.IPTCNAA))
    try:
        tags = read_exif(stream, page.offset, page.parent.byteorder, page.parent.is_bigtiff)
        metadata = replace(metadata, exif=exif.descriptive_block(tags))
        if not metadata.icc and page.samplesperpixel > 2 and exif.marks_adobe_rgb(tags):
            metadata = replace(metadata, icc=profiles.adobe_rgb())
    except Exception:  # damaged tags are no reason to refuse a picture
        if not metadata.exif and (IFD.Exif in page.tags or IFD.GPSInfo in page.tags):
            metadata = replace(metadata, exif=_UNREADABLE_EXIF)
    return replace(metadata, dpi=_dpi(page))


def without_private_tags(block: bytes | None) -> bytes | None:
    """A measurement's EXIF, without the tags that name a person or a computer."""
    if not block or block == _UNREADABLE_EXIF:
        return block
    tags = exif.parse(block)
    for code in PRIVATE_TAGS & tags.keys():
        del tags[code]
    return exif.descriptive_block(tags)


def read_exif(stream: BinaryIO, offset: int, order: str, is_big: bool) -> Image.Exif:
    """Read a page's tags with Pillow.

    Serial numbers are copied to the EXIF directory, where the metadata policy looks for them.
    """
    tags = Image.Exif()
    tags.bigtiff, tags.endian = is_big, order
    tags.load_from_fp(stream, offset)
    if is_header(str(tags.get(Base.ImageDescription)).encode()):
        del tags[Base.ImageDescription]  # it gives this file's shape, so it must not be copied
    for code in SERIAL_TAGS & tags.keys():
        tags.get_ifd(IFD.Exif).setdefault(code, tags[code])
    return tags


def _vendors(page: TiffPage) -> list[str]:
    """The makers of instruments whose own tags or description the page has."""
    names = [name for flag, name in _VENDORS.items() if getattr(page, f"is_{flag}")]
    has_vendor_tags = any(
        code >= _FIRST_PRIVATE_TAG for code in set(page.tags.keys()) - _ORDINARY_TAGS
    )
    is_from_camera = IFD.Exif in page.tags or IFD.GPSInfo in page.tags
    if names:
        return sorted(set(names))
    return ["vendor's"] if has_vendor_tags and not is_from_camera else []


def _dpi(page: TiffPage) -> tuple[float, float] | None:
    if Base.XResolution in page.tags and (unit := _UNITS_PER_INCH.get(page.resolutionunit)):
        across, down = page.resolution
        return across * unit, down * unit
    return None


def read_nodata(page: TiffPage) -> str | None:
    return str(page.tags.valueof(GDAL_NODATA, "")).strip() or None


def fill_value(page: TiffPage, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """The value of an omitted tile, as GDAL reads it: the closest to the no-data value, or 0."""
    text = (read_nodata(page) or "0").replace(",", ".")
    try:
        value = int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        value = 0
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if isinstance(value, float) and math.isnan(value):
            return np.array(0, dtype)
        return np.array(round(min(max(value, limits.min), limits.max)), dtype)
    most = float(np.finfo(dtype).max)
    return np.array(min(max(value, -most), most) if math.isfinite(value) else value, dtype)


def read_science(
    page: TiffPage, is_described: bool, ome_image: int | None
) -> tuple[dict[str, Any], list[str]]:
    """Read the georeferencing and calibration of the series that starts at this page.

    Returns the entries for `Metadata.science`, and the names of the metadata that they cannot hold.
    """
    first = page.parent.pages.first
    readers: dict[str, Callable[[], Any]] = {
        "geotiff": lambda: _geotiff(page),
        "gdal": lambda: GDAL_METADATA in page.tags and gdal.parse(page.tags[GDAL_METADATA].value),
        "ome": lambda: ome_image is not None and ome.one_image(first.description, ome_image),
        "imagej": lambda: is_described and ome_image is None and _imagej(page),
        "shaped": lambda: shaped.parse(page.shaped_description or ""),
    }
    science: dict[str, Any] = {}
    untranslated = _vendors(first)
    for kind, read in readers.items():
        try:
            if header := read():
                science[kind] = header
        except Exception:  # damaged metadata is no reason to refuse a picture
            untranslated.append(f"damaged {kind}")
    if first.is_ome and ome_image is None:
        untranslated.append("OME")
    if first.is_imagej and not ("imagej" in science or (is_described and ome_image is None)):
        untranslated.append("ImageJ")
    if science or max(_dpi(page) or (0,)) > _MICROSCOPIC_DPI:
        science |= _resolution(page)
    return science, [f"its {kind} metadata" for kind in untranslated]


def _geotiff(page: TiffPage) -> dict[str, Any]:
    return {
        str(code): _tag_bytes(page, code).rstrip(b"\0").decode("latin-1")
        if kind == DATATYPE.ASCII
        else np.ravel(page.tags[code].value).tolist()
        for code, kind in GEO_TAGS.items()
        if code in page.tags
    }


def _imagej(page: TiffPage) -> imagej.Entries | None:
    if page.imagej_description is None:
        return None
    entries = imagej.parse(page.imagej_description, page.tags.valueof(IMAGEJ_METADATA) or {})
    several = entries["fields"].get("images", "1") != "1"
    return entries if several or imagej.has_more_than_shape(entries) else None


def _resolution(page: TiffPage) -> dict[str, Any]:
    """The `resolution` entry, unless the tags are absent or hold only a default such as 1/1."""
    across, down = (page.tags.valueof(code) for code in (Base.XResolution, Base.YResolution))
    fractions = [value for value in (across, down) if isinstance(value, tuple) and len(value) == 2]
    if len(fractions) < 2 or not all((*across, *down)):
        return {}
    if page.resolutionunit not in _UNITS_PER_INCH and len({*across, *down}) == 1:
        return {}
    unit = page.resolutionunit if page.resolutionunit in list(RESUNIT) else RESUNIT.NONE
    return {"resolution": [list(across), list(down), int(unit)]}


def read_storage(page: TiffPage) -> dict[str, Any]:
    """The `pages` and `display` entries, which let a new TIFF show the values in the same way."""
    rgb = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    pages: dict[str, Any] = {"samples": page.samplesperpixel}
    if page.samplesperpixel > 1:
        pages |= {"planar": page.planarconfig == 2, "rgb": rgb}
        if any(page.extrasamples):
            pages["extrasamples"] = [
                int(kind) if kind in (1, 2) else 0 for kind in page.extrasamples
            ]
    display: dict[str, Any] = {}
    if page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED):
        display["photometric"] = int(page.photometric)
    if page.colormap is not None:
        spare = max(0, 256 - page.colormap.shape[1])  # indices of fewer bits are written as 8
        display["colormap"] = np.pad(page.colormap, ((0, 0), (0, spare))).ravel().tolist()
    if (orientation := int(page.tags.valueof(Base.Orientation, 1))) != 1:
        display["orientation"] = orientation
    return {"pages": pages, "display": display} if display else {"pages": pages}


def read_compression(page: TiffPage) -> dict[str, Any]:
    """The `storage` entry: the tiling and lossless compression to use for a frame or a window."""
    kept: dict[str, Any] = {"tile": [page.tilelength, page.tilewidth]} if page.is_tiled else {}
    if page.compression in BYTE_COMPRESSIONS:
        kept |= {"compression": int(page.compression), "predictor": page.predictor != 1}
    return {"storage": kept} if kept else {}
