"""In a folder, a file and its sidecars are one job, and scientific formats are found by content."""

import gzip
import io
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

from pcacompress import (
    EncodeSettings,
    FileError,
    ReadSettings,
    compare_many,
    decode,
    decode_file,
    decode_many,
    encode_many,
)
from tests.batch.test_batch import files
from tests.batch.test_library import command
from tests.batch.test_no_loss import contents, mirror, picture, put
from tests.pictures import noise, photo, saved

WORLD = b"30\n0\n0\n-30\n500000\n4000000\n"
CUBE = np.arange(5 * 40 * 40, dtype="<u2").reshape(5, 40, 40)
HEADER = b"""ENVI
samples = 40
lines = 40
bands = 5
header offset = 0
data type = 12
interleave = bsq
byte order = 0
"""


def faults():
    return [(one.source.name, one.status) for one in compare_many("in", "out", jobs=1).faults]


def restore(**options):
    return decode_many("out", "back", format="source", copy_others=True, jobs=1, **options)


def fits_file(*names):
    planes = [fits.ImageHDU(noise((40, 40), "i2", seed=1) // 64, name=name) for name in names]
    fits.HDUList([fits.PrimaryHDU(), *planes]).writeto(stream := io.BytesIO())
    return stream.getvalue()


@pytest.fixture
def maps(folder):
    put("in/a.bmp", picture())
    put("in/a.wld", WORLD)
    put("in/a.bmp.aux.xml", b"<PAMDataset/>")


def test_a_carried_sidecar_is_accounted_for_and_not_copied(maps):
    assert mirror().passed_over == 0
    totals = mirror(copy_others=True, skip_existing=True)
    assert (totals.skipped, totals.copied, files("out"), faults()) == (1, 0, ["a.npz"], [])
    assert not restore().failures
    assert (files("back"), Path("back/a.wld").read_bytes()) == (files("in"), WORLD)


def test_a_missing_sidecar_is_restored_by_the_next_run(maps):
    mirror()
    restore()
    assert restore(skip_existing=True).skipped == 1
    Path("back/a.wld").unlink()
    assert (restore(skip_existing=True).written, files("back")) == (1, files("in"))


def test_files_that_are_moved_aside_together_still_belong_together(maps):
    mirror()
    put("back/a.kept-1.wld", b"taken")
    for name in files("in"):
        put(f"back/{name}", b"mine")
    before = contents()
    assert restore().failures and contents() == before
    moved = sorted(path.name for path in restore(force=True).moved_aside.values())
    assert moved == ["a.kept-2.bmp", "a.kept-2.bmp.aux.xml", "a.kept-2.wld"]


def test_an_archive_with_the_only_copy_of_a_sidecar_is_kept(maps):
    mirror()
    Path("in/a.wld").unlink()
    assert faults() == [("a.bmp", "changed")]
    assert "sidecars" in mirror(skip_existing=True).failures[0].reason
    mirror(force=True)
    assert files("out") == ["a.kept-1.npz", "a.npz"]


def test_an_archive_made_before_there_were_sidecars_is_replaced(folder):
    put("in/a.bmp", picture())
    mirror()
    put("in/a.wld", WORLD)
    assert faults() == [("a.bmp", "changed")]
    assert (mirror(skip_existing=True, force=True).written, files("out")) == (1, ["a.npz"])


def test_the_original_is_spared_after_a_sidecar_has_changed(maps):
    mirror()
    put("in/a.bmp.aux.xml", b"<PAMDataset>statistics</PAMDataset>")
    before = contents()
    with pytest.raises(FileError, match="is the original"):
        decode_file("out/a.npz", "in/a.bmp", force=True)
    assert contents() == before


def test_a_copied_picture_takes_its_sidecars_along_even_if_they_are_shared(maps):
    put("in/a.tif", saved(photo(2, 2), "TIFF"))
    put("in/a.png", saved(photo(2, 2), "PNG"))
    assert not mirror(copy_others=True).failures
    assert (files("out"), faults()) == (["a.bmp.npz", "a.png", "a.tif", "a.wld"], [])
    assert not restore().failures
    assert files("back") == files("in")
    Path("out/a.wld").unlink()
    assert faults() == [("a.png", "missing"), ("a.tif", "missing")]
    assert (mirror(copy_others=True, skip_existing=True).copied, faults()) == (1, [])


def test_a_shapefile_keeps_its_projection(maps):
    put("in/a.prj", b"GEOGCS[]")
    put("in/a.shp", b"shapes")
    mirror(copy_others=True)
    assert (files("out"), faults()) == (["a.npz", "a.prj", "a.shp"], [])
    assert not restore().failures
    assert files("back") == files("in")


@pytest.mark.parametrize("sources", ["in", ["in/cube.hdr", "in/cube.img"]])
def test_an_envi_pair_is_one_job(folder, sources):
    put("in/cube.img", CUBE.tobytes())
    put("in/cube.hdr", HEADER)
    totals = encode_many(sources, "out", copy_others=True, jobs=1)
    assert (totals.written, totals.failures, files("out"), faults()) == (1, (), ["cube.npz"], [])
    restore()
    assert contents("back") == contents("in")


def test_one_band_never_replaces_the_header_of_its_cube(folder):
    put("in/cube.img", CUBE.tobytes())
    put("in/cube.hdr", HEADER)
    mirror(None, ReadSettings(frame=1))
    with pytest.raises(FileError, match="may be the original"):
        decode_file("out/cube.npz", "in/cube.dat", force=True)
    assert Path("in/cube.hdr").read_bytes() == HEADER


def test_files_with_common_suffixes_and_zarr_stores_are_no_bad_pictures(folder):
    for name in "a.dat", "a.img", "a.bin", "a.hdf", "a.nc", "a.tar.gz", "store/zarr.json":
        put(f"in/{name}", b"something else")
    put("in/store/c/0", picture())
    totals = mirror()
    assert (totals.written, totals.failures, totals.passed_over) == (0, (), 7)
    mirror(copy_others=True)
    assert (contents("out"), faults()) == (contents("in"), [])
    assert "this is a Zarr folder" in command("encode", "in/store", code=1).stderr


def test_a_gzipped_file_loses_both_suffixes(folder):
    put("in/a.fits.gz", gzip.compress(fits_file("SCI"), 0))
    mirror(None)
    restore()
    assert (files("out"), files("back"), faults()) == (["a.npz"], ["a.fits.gz"], [])


def test_an_archive_of_one_array_never_passes_for_the_file(folder):
    whole = put("in/a.fits", fits_file("ONE", "TWO"))
    two = ReadSettings(array="TWO")
    mirror(None, two)
    assert mirror(None, two, skip_existing=True).skipped == 1
    assert "only one frame or array" in mirror(None, skip_existing=True).failures[0].reason
    assert faults() == [("a.fits", "partial")]
    command("compare", "in", "out", "--array=TWO", "--pictures-only", "-j1")
    command("decode", "out/a.npz", "-o", "in/a.fits", "--force", code=1)
    assert Path("in/a.fits").read_bytes() == whole


def test_every_array_counts(folder):
    put("in/a.fits", fits_file("ONE", "TWO"))

    def bounds(most):
        return EncodeSettings(max_error={"TWO": most})

    mirror(bounds(40))
    assert mirror(bounds(40), skip_existing=True).skipped == 1
    for tighter in bounds(39), EncodeSettings(max_error=1), EncodeSettings(lossless=True):
        assert mirror(tighter, skip_existing=True).failures
    (finding,) = compare_many("in", "out", jobs=1).findings
    assert (finding.status, np.isfinite(finding.psnr)) == ("sound", True)
    decode_many("out", "back", array="TWO", format="npy", jobs=1)
    assert np.array_equal(np.load("back/a.decoded.npy"), decode("out/a.npz", array="TWO"))
    Path("in/a.fits").unlink()
    Path("out/a.npz").rename("out/renamed")
    np.savez("out/foreign.npz", a0=[1])
    audit = compare_many("in", "out", jobs=1)
    assert (audit.faults, audit.orphans) == ([], (Path("out/renamed"),))


def test_a_stored_file_is_lossless_and_can_be_restored_twice(folder):
    data = put("in/a.jpg", saved(photo(), "JPEG"))
    lossless = EncodeSettings(lossless=True)
    mirror(lossless)
    assert (mirror(lossless, skip_existing=True).skipped, faults()) == (1, [])
    for _ in range(2):
        assert (restore(force=True).written, contents("back")) == (1, {"a.jpg": data})
