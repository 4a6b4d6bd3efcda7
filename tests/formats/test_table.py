"""The table of formats."""

import gzip
import io
from pathlib import Path

import numpy as np
import pytest

from pcacompress import ImageError, encode
from pcacompress.formats import libraries
from pcacompress.settings.formats import DIALECTS, FORMATS, load

STORED_NUMBERS = (
    "JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP, GIF, PNM, JPEG 2000, NumPy, FITS, ENVI, HDF5, NetCDF, "
    "NIfTI"
)


def test_the_numbers_that_archives_record_never_change():
    numbered = {row.number: row.name for row in FORMATS.values()}
    assert len(numbered) == len(FORMATS)
    assert numbered.items() >= dict(enumerate(STORED_NUMBERS.split(", "), 1)).items()


@pytest.mark.parametrize("row", FORMATS.values(), ids=list(FORMATS))
def test_each_row_names_functions_that_exist(row):
    names = row.reader, row.writer and row.writer.function, row.restorer, row.scrubber
    assert all(callable(load(name)) for name in names if name)
    for module in (load(own.module) for own in row.dialects.values() if own.module):
        assert all(hasattr(module, name) for name in ("filtered", "narrowed", "cropped"))
    assert row.dialects.keys() <= DIALECTS.keys()


def foreign_npz():
    np.savez(stream := io.BytesIO(), a=np.eye(3))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (bytes(128) + b"DICM" + bytes(99), "DICOM"),
        (b"\1" * 208 + b"MAP " + bytes(99), "MRC"),
        (b"GRIB\0\0\0\2" + bytes(99), "GRIB"),
        (b"MATLAB 5.0 MAT-file" + bytes(200), r"\.mat"),
        (b"MATLAB 7.3 MAT-file".ljust(512) + b"\x89HDF\r\n\x1a\n" + bytes(200), r"\.mat"),
        (foreign_npz(), r"another program's \.npz"),
        (gzip.compress(b"text"), "gzip"),
    ],
    ids=range(7),
)
def test_an_unsupported_format_is_refused_by_its_name(data, name):
    with pytest.raises(ImageError, match=name):
        encode(data)


def test_a_zarr_folder_is_refused_by_its_name(run):
    Path("a.zarr").mkdir()
    Path("a.zarr/zarr.json").write_text("{}")
    with pytest.raises(ImageError, match="Zarr folder"):
        encode("a.zarr")
    with pytest.raises(ImageError, match="Zarr folder"):
        encode(Path("a.zarr/"), k=1)


@pytest.mark.parametrize(
    ("head", "extra"),
    [
        (b"CDF\1", "netcdf"),
        (b"\x89HDF\r\n\x1a\n", "hdf5"),
        (b"....n+2\0", "nifti"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, head, extra):
    monkeypatch.setattr(libraries, "find_spec", lambda name: None)
    with pytest.raises(ImageError, match=rf'pip install "\.\[{extra}\]"'):
        encode(head + bytes(600))
