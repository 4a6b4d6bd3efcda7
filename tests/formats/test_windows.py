"""`decode_file(crop=...)` keeps each pixel in its place, as another library reads the file."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import xarray as xr
from astropy.io import fits
from astropy.wcs import WCS
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from pcacompress import archive_info, decode, decode_file, encode, encode_file
from pcacompress.formats import aux_xml
from pcacompress.formats.frames import Crop
from tests.formats.maps import PLACE, geotiff
from tests.formats.restoring import ramp

pytestmark = pytest.mark.usefixtures("folder")

CUBE = ramp((5, 40, 50), np.int16, 9000)
CROP, WINDOW = (7, 3, 20, 10), np.s_[:, 3:13, 7:27]
UPRIGHT = Affine(30, 0, 5e5, 0, -30, 1e5)
BESIDE = {"driver": "GTiff", "profile": "baseline"}


def on_map(name, **options):
    size = {"width": 50, "height": 40, "count": 5, "dtype": "int16"}
    with rasterio.open(name, "w", **size, **PLACE | options) as out:
        out.write(CUBE)
        out.scales = [0.5] * 5
    return name


def part(source, **options):
    encode_file(source, "a.npz")
    return decode_file("a.npz", "part" + Path(source).suffix, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.tif", {"driver": "GTiff"}),
        ("in.tif", BESIDE),
        ("in.img", {"driver": "ENVI", "transform": UPRIGHT}),
    ],
)
def test_a_map(name, options):
    with (
        rasterio.open(on_map(name, **options)) as whole,
        rasterio.open(part(name, crop=CROP).output) as window,
    ):
        assert np.array_equal(window.read(), CUBE[WINDOW])
        assert window.xy(2, 4) == pytest.approx(whole.xy(5, 11), abs=1e-6)
        assert (window.crs, window.scales) == (whole.crs, whole.scales)


def test_control_points_in_an_aux_xml():
    points = [GroundControlPoint(row, 2 * row + 1, 100 + row, 200) for row in (0, 9, 20)]
    source = on_map("in.tif", **BESIDE, transform=None, gcps=points)
    with rasterio.open(part(source, crop=CROP).output) as window:
        found = [(point.row, point.col, point.x) for point in window.gcps[0]]
    assert found == [(point.row - 3, point.col - 7, point.x) for point in points]


def test_a_frame_keeps_the_position_in_an_aux_xml():
    report = part(on_map("in.tif", **BESIDE), frame=2)
    with rasterio.open(report.output) as band:
        assert (band.transform, band.crs) == (PLACE["transform"], PLACE["crs"])
    assert any("single bands" in note for note in report.notes)


@pytest.mark.parametrize("text", [b"<P", b"<P><GeoTransform>1, 2</GeoTransform></P>"])
def test_an_aux_xml_that_cannot_be_moved_is_left_out(text):
    assert aux_xml.of_part(text, Crop(*CROP), True) is None


def test_fits():
    header = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -0.01, "CDELT2": 0.01}
    header |= {"CRVAL1": 10, "CRVAL2": 20, "CRPIX1": 25, "CRPIX2": 20}
    fits.writeto("in.fits", CUBE, fits.Header(header))
    values, moved = fits.getdata(part("in.fits", crop=CROP).output, header=True)
    assert np.array_equal(values, CUBE[WINDOW])
    expected = WCS(header).wcs_pix2world([[11, 5]], 0)
    assert WCS(moved, naxis=2).wcs_pix2world([[4, 2]], 0) == pytest.approx(expected)


def test_nifti():
    affine = np.array([[2, 0.5, 0, -90], [0, 3, 0, 40], [0.25, 0, 4, 7], [0, 0, 0, 1]])
    volume = CUBE.transpose(1, 2, 0)
    nibabel.save(nibabel.Nifti1Image(volume, affine), "in.nii")
    window = nibabel.load(part("in.nii", crop=CROP).output, mmap=False)
    assert np.array_equal(window.get_fdata(), volume[3:13, 7:27])
    assert window.affine @ [2, 4, 1, 1] == pytest.approx(affine @ [5, 11, 1, 1])


@pytest.mark.parametrize("options", [{"tfw": True}, {}])
def test_xarray_has_the_positions_of_a_sidecar(options):
    with rasterio.open(on_map("in.tif", **BESIDE, transform=UPRIGHT, **options)) as whole:
        x, y = whole.xy(5, 11)
    assert ("GeoTransform" in Path("in.tif.aux.xml").read_text()) != Path("in.tfw").exists()
    encode_file("in.tif", "a.npz")
    with xr.open_dataset("a.npz", engine="pcacompress") as dataset:
        assert (dataset.x[11], dataset.y[5]) == (x, y)


VALID = np.indices(CUBE.shape[1:]).prod(axis=0) % 7 > 1
COLOURS = ramp((3, 40, 50), np.uint8)
MASKED = {
    "one band": (CUBE[:1], {}),
    "interleaved bands": (CUBE, {"compress": "deflate"}),
    "planes": (CUBE, {"interleave": "band"}),
    "colours with overviews": (COLOURS, {"driver": "COG", "blocksize": 16}),
    "JPEG tiles": (COLOURS, {"compress": "jpeg", "tiled": True}),
}


def masked_archive(kind, **settings):
    pixels, options = MASKED[kind]
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        source = geotiff(pixels, lambda out: out.write_mask(VALID), **options)
    Path("a.npz").write_bytes(encode(source, **settings))


@pytest.mark.parametrize("settings", [{"lossless": True}, {"max_error": 3}], ids=str)
@pytest.mark.parametrize("kind", MASKED)
def test_a_window_keeps_its_part_of_the_mask(kind, settings):
    masked_archive(kind, **settings)
    if kind == "JPEG tiles" and "lossless" in settings:
        assert archive_info("a.npz").method == "stored"
    report = decode_file("a.npz", "part.tif", crop=CROP)
    with rasterio.open(report.output) as window:
        assert window.count == len(MASKED[kind][0])
        assert np.array_equal(window.dataset_mask() > 0, VALID[WINDOW[1:]])
    assert "mask" not in " ".join(report.notes)
    assert np.array_equal(decode(encode(report.output, lossless=True)), decode("a.npz", crop=CROP))


def test_a_band_keeps_the_mask():
    masked_archive("planes", max_error=3)
    with rasterio.open(decode_file("a.npz", "part.tif", frame=2).output) as band:
        assert np.array_equal(band.read_masks(1) > 0, VALID)


@pytest.mark.parametrize(("name", "options"), [("a.npy", {}), ("a.tif", {"max_side": 9})])
def test_an_output_without_the_mask_says_so(name, options):
    masked_archive("planes")
    assert "its mask of valid pixels" in " ".join(decode_file("a.npz", name, **options).notes)
