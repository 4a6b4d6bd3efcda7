"""The table of file formats, and the functions that look a format up in it.

A new format is a module or a folder in `formats/`, and a row here; docs/contributing.md has an
example. The table is plain data, so a format's code is imported only when it is used.
"""

import re
from pkgutil import resolve_name
from typing import Any

from pcacompress.settings.format_row import Dialect, Format, Writer

HEAD_BYTES = 4104
"""How many bytes from the start of a file are matched against the signatures."""
# The first bytes of a zip file (with members, or empty), and of a gzip file.
ZIP, GZIP = (b"PK\3\4", b"PK\5\6"), b"\x1f\x8b\x08"


def load(name: str) -> Any:
    """Import the function or the module that a row names."""
    return resolve_name(f"pcacompress.formats.{name}")


def _map_sidecars(*world_suffixes: str) -> tuple[str, ...]:
    """The sidecars of a picture on a map: a world file, a projection, and GDAL's own metadata, mask
    and overviews."""
    beside = [f"{{stem}}.{suffix}" for suffix in (*world_suffixes, "wld", "prj")]
    return (*beside, "{name}.aux.xml", "{name}.msk", "{name}.ovr")


_UP_TO_16_BITS = ("uint8", "uint16")
_INTEGERS = (*_UP_TO_16_BITS, "uint32", "uint64", "int8", "int16", "int32", "int64")
_REAL = (*_INTEGERS, "float32", "float64")
_COMPLEX = ("complex64", "complex128")
_EVERY_TYPE = (*_REAL, "float16", *_COMPLEX)
_PHOTO_METADATA = ("icc", "exif", "xmp")
# A user block of 512 to 4096 bytes may come first. MATLAB's files have one, and are not read.
_HDF5_SIGNATURE = rb"(?!MATLAB \d)(|.{512}|.{1024}|.{2048}|.{4096})\x89HDF\r\n\x1a\n"
_CF_DIALECT = {"cf": Dialect("attributes and coordinates", "hdf5.description")}
_ENVI_HEADERS = ("{stem}.hdr", "{name}.hdr")

# Where two signatures match, the row with the file's suffix wins, and otherwise the earlier row.
_ROWS = (
    Format(
        1,
        "JPEG",
        rb"\xff\xd8\xff",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jps", ".insp", ".thm"),
        "jpeg.read:read_jpeg",
        Writer(
            "jpeg.write:write_jpeg",
            metadata=(
                *_PHOTO_METADATA,
                "dpi",
                "iptc",
                "comment",
                "gain_map",
                "clip",
                "jpeg_segments",
            ),
            longest_side=65500,
            loss="JPEG adds a little loss of its own",
            quality=95,
            states_quality=True,
        ),
        scrubber="jpeg.scrub:scrub_jpeg",
        sidecars=_map_sidecars("jgw", "jpgw"),
    ),
    Format(
        2,
        "PNG",
        rb"\x89PNG\r\n\x1a\n",
        (".png",),
        "png.read:read_png",
        Writer(
            "png.write:write_png",
            _UP_TO_16_BITS,
            alpha=True,
            metadata=(*_PHOTO_METADATA, "dpi", "png_colour", "text", "png_chunks"),
            longest_side=1_000_000,
        ),
        scrubber="png.scrub:scrub_png",
        sidecars=_map_sidecars("pgw", "pngw"),
    ),
    Format(
        3,
        "WebP",
        rb"RIFF....WEBP",
        (".webp",),
        "webp:read_webp",
        Writer(
            "webp:write_webp", alpha=True, metadata=_PHOTO_METADATA, longest_side=16383, quality=95
        ),
        scrubber="webp:scrub_webp",
    ),
    Format(
        4,
        "AVIF",
        rb"....ftyp(....){0,12}avi[fs]",
        (".avif",),
        "heif.avif:read_avif",
        Writer(
            "heif.avif:write_avif",
            alpha=True,
            metadata=(*_PHOTO_METADATA, "cICP"),
            longest_side=32768,
            loss="AVIF adds a little loss of its own, to any alpha too",
            quality=95,
        ),
        scrubber="heif.scrub:scrub_heif",
        deep_photos=True,
    ),
    Format(
        5,
        "HEIC",
        rb"....ftyp(?!(....){0,12}avi[fs])(hei[cxms]|hev[cxms]|mif1|msf1)",
        (".heic", ".heif", ".hif"),
        "heif.heic:read_heic",
        Writer(
            "heif.heic:write_heic",
            alpha=True,
            metadata=(*_PHOTO_METADATA, "cICP"),
            longest_side=16384,
            loss="HEIC adds a little loss of its own, to any alpha too",
            quality=80,
            needs_extra=True,
        ),
        scrubber="heif.scrub:scrub_heif",
        extra="heic",
        packages=("pillow_heif",),
        deep_photos=True,
    ),
    Format(
        6,
        "TIFF",
        rb"II[*+]\0|MM\0[*+]",
        (".tif", ".tiff"),
        "tiff.read:read_tiff",
        Writer(
            "tiff.write:write_tiff",
            _EVERY_TYPE,
            alpha=True,
            holds_cubes=True,
            metadata=(*_PHOTO_METADATA, "dpi", "iptc", "nodata", "axes"),
        ),
        restorer="tiff.restore:restore_tiff",
        scrubber="tiff.scrub:scrub_tiff",
        sidecars=_map_sidecars("tfw", "tifw", "tiffw"),
        dialects={
            "geotiff": Dialect("georeferencing", "tiff.geotiff"),
            "gdal": Dialect("GDAL metadata", "tiff.gdal"),
            "imagej": Dialect("ImageJ metadata", "tiff.imagej"),
            "ome": Dialect("OME description", "tiff.ome"),
            "shaped": Dialect("tifffile metadata", "tiff.shaped"),
            "resolution": Dialect("pixel size"),
            "display": Dialect("display settings"),
            "pages": Dialect(None),
        },
    ),
    Format(
        7,
        "BMP",
        rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        (".bmp",),
        "bmp:read_bmp",
        Writer("bmp:write_bmp", metadata=("dpi",)),
        sidecars=_map_sidecars("bpw"),
    ),
    Format(
        8,
        "GIF",
        rb"GIF8[79]a",
        (".gif",),
        "gif:read_gif",
        Writer("gif:write_gif", longest_side=65535, loss="GIF keeps only 256 colours"),
        sidecars=_map_sidecars("gfw"),
    ),
    Format(
        9,
        "PNM",
        rb"P[1-6fF]\s",
        (".pnm", ".ppm", ".pgm", ".pbm", ".pfm"),
        "pnm:read_pnm",
        Writer("pnm:write_pnm", _UP_TO_16_BITS),
        restorer="pnm:restore_pnm",
    ),
    Format(
        10,
        "JPEG 2000",
        rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
        (".jp2", ".j2k", ".j2c", ".jpx", ".jpf"),
        "jpeg2000.read:read_jpeg2000",
        Writer(
            "jpeg2000.write:write_jpeg2000",
            _UP_TO_16_BITS,
            alpha=True,
            metadata=(*_PHOTO_METADATA, "iptc"),
        ),
        restorer="jpeg2000.write:restore_jpeg2000",
        scrubber="jpeg2000.scrub:scrub_jpeg2000",
        sidecars=_map_sidecars("j2w", "jp2w"),
    ),
    Format(
        11,
        "NumPy",
        rb"\x93NUMPY",
        (".npy",),
        "npy:read_npy",
        Writer("npy:write_npy", _EVERY_TYPE, alpha=True, holds_cubes=True),
        scientific=True,
        unnamed_axes=True,
    ),
    Format(
        12,
        "FITS",
        rb"SIMPLE  = +T",
        (".fits", ".fit", ".fts", ".fz"),
        "fits.read:read_fits",
        Writer("fits.write:write_fits", _REAL, alpha=True, holds_cubes=True, metadata=("axes",)),
        reader_needs_extra=False,
        restorer="fits.restore:restore_fits",
        extra="fits",
        packages=("astropy",),
        dialects={"fits": Dialect("FITS header", "fits.cards")},
        scientific=True,
        gzipped=True,
    ),
    Format(
        13,
        "ENVI",
        rb"(?i)(\xef\xbb\xbf)?\s*ENVI\b",
        (".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".envi"),
        "envi.read:read_envi",
        Writer(
            "envi.write:write_envi",
            (*(name for name in _REAL if name != "int8"), *_COMPLEX),
            holds_cubes=True,
            metadata=("nodata", "axes"),
        ),
        restorer="envi.write:restore_envi",
        sidecars=(*_ENVI_HEADERS, "{stem}.sta", *_map_sidecars()),
        dialects={
            "envi": Dialect("ENVI header", "envi.header", {"TIFF": "envi.geotiff:as_geotiff"})
        },
        scientific=True,
        headers=_ENVI_HEADERS,
    ),
    Format(
        14,
        "HDF5",
        _HDF5_SIGNATURE,
        (".h5", ".hdf5", ".he5", ".hdf", ".nxs"),
        "hdf5.read:read_hdf5",
        Writer(
            "hdf5.write:write_hdf5",
            _EVERY_TYPE,
            alpha=True,
            holds_cubes=True,
            metadata=("nodata", "axes"),
            needs_extra=True,
        ),
        restorer="hdf5.restore:restore_hdf5",
        also_named="NetCDF",
        extra="hdf5",
        packages=("h5py",),
        dialects=_CF_DIALECT,
        scientific=True,
        unnamed_axes=True,
    ),
    Format(
        15,
        "NetCDF",
        rb"CDF[\x01\x02\x05]|" + _HDF5_SIGNATURE,
        (".nc", ".nc4", ".cdf"),
        "netcdf.read:read_netcdf",
        Writer(
            "hdf5.write:write_netcdf",
            _REAL,
            alpha=True,
            holds_cubes=True,
            metadata=("nodata", "axes"),
            needs_extra=True,
        ),
        restorer="hdf5.restore:restore_hdf5",
        also_named="HDF5",
        extra="netcdf",
        packages=("h5py",),
        dialects=_CF_DIALECT,
        scientific=True,
        unnamed_axes=True,
    ),
    Format(
        16,
        "NIfTI",
        rb".{344}n\+1\0|.{4}n\+2\0",
        (".nii",),
        "nifti.read:read_nifti",
        Writer(
            "nifti.write:write_nifti",
            (*_REAL, *_COMPLEX),
            alpha=True,
            holds_cubes=True,
            metadata=("axes",),
            needs_extra=True,
        ),
        restorer="nifti.write:restore_nifti",
        dialects={"nifti": Dialect("NIfTI header and affine", "nifti.header")},
        extra="nifti",
        packages=("nibabel",),
        scientific=True,
        gzipped=True,
    ),
)
FORMATS = {row.name: row for row in _ROWS}
BY_NUMBER = {row.number: row for row in _ROWS}
BY_SUFFIX = {suffix: row for row in _ROWS for suffix in row.suffixes} | {
    suffix + ".gz": row for row in _ROWS if row.gzipped for suffix in row.suffixes
}
DIALECTS = {key: dialect for row in _ROWS for key, dialect in row.dialects.items()}

# Formats that are recognised only so that a refusal can name them.
_UNSUPPORTED = {
    "DICOM": rb".{128}DICM",
    "MRC": rb".{208}MAP[ \0]",
    "GRIB": rb"GRIB...[\x01\x02]",
    "MATLAB (.mat)": rb"MATLAB \d",
    "HDF4": rb"\x0e\x03\x13\x01",
    "two-file NIfTI or Analyze": rb"\x5c\x01\0\0|\0\0\x01\x5c",
    "JPEG XL": rb"\0\0\0\x0cJXL ",
    "OpenEXR": rb"v/1\x01",
}


def identify(head: bytes, suffix: str = "") -> Format | None:
    """The format whose signature matches `head`. The suffix decides only if several match."""
    found = [row for row in _ROWS if row.matches(head)]
    return next((row for row in found if suffix.lower() in row.suffixes), next(iter(found), None))


def unsupported_format_name(head: bytes) -> str | None:
    """The name of a well-known format that this package does not read, if `head` starts one."""
    found = (
        name for name, signature in _UNSUPPORTED.items() if re.match(signature, head, re.DOTALL)
    )
    return next(found, None)


def suffix_of(name: str) -> str:
    """A file's suffix in lower case. That of a gzipped file has two parts, as in ".nii.gz"."""
    found = re.search(r"\.[^.]+(\.gz)?$", name.lower())
    return found[0] if found else ""
