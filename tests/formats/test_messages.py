"""What people are told when a source or an output is not what they expected."""

import io
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from astropy.io import fits

import pcacompress
from pcacompress import ArchiveError, ImageError, decode_file, encode
from tests.formats.hierarchies import field, weather

pytestmark = pytest.mark.usefixtures("folder")


def notes_of(source, output, **options):
    Path("a.npz").write_bytes(encode(source))
    return "; ".join(decode_file("a.npz", output, **options).notes)


def test_a_dataset_needs_a_variable_picked():
    with pytest.raises(ImageError, match=r"pick a variable, as in dataset\['heat'\]"):
        encode(xr.Dataset({"heat": (("t", "y", "x"), field())}))


def test_an_hdu_without_a_name():
    table = fits.BinTableHDU(np.zeros(2, [("a", "i4")]))
    fits.HDUList([fits.PrimaryHDU(field()), table]).writeto(stream := io.BytesIO())
    assert "lacks HDU1" in notes_of(stream.getvalue(), "out.tif")


def test_netcdf_is_named_as_the_format_that_keeps_all():
    said = notes_of(weather("in.nc"), "out.tif", array="sea")
    assert "decode to .nc to keep everything" in said
    assert ".h5" not in said


def test_a_file_without_the_mask():
    assert "the NumPy file cannot hold the mask" in notes_of(
        np.ma.masked_less(field(), 50), "out.npy"
    )


def test_an_archive_in_memory_is_named_once():
    data = bytearray(encode(field()))
    data[len(data) // 2] ^= 1
    with pytest.raises(ArchiveError) as caught:
        np.asarray(pcacompress.open(bytes(data)))
    assert str(caught.value).count("the archive") == 1


def test_a_npy_file_comes_back_little_endian_and_in_c_order():
    values = np.asfortranarray(field(dtype=">i2"))
    np.save("in.npy", values)
    notes_of("in.npy", "out.npy")
    back = np.load("out.npy")
    assert np.array_equal(back, values)
    assert (back.dtype.str, back.flags.c_contiguous) == ("<i2", True)
