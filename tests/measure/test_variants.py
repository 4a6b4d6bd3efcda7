"""Sweeps, spectra, components and the slider's factors, for each variant of row PCA."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from pcacompress import (
    SweepSettings,
    components_sheet,
    decode,
    encode,
    principal_components,
    psnr,
    singular_spectrum,
    ssim,
    sweep_many,
    sweep_ranks,
)
from pcacompress.cli import program
from pcacompress.measure.slider import every_rank
from pcacompress.system.progress import no_progress
from tests.pictures import noise, photo, sample
from tests.rows.test_variants import YCBCR, grey_of, noisy_cube

VARIANTS = [
    {"block": 7},
    {"colour": "ycbcr"},
    {"colour": "grey"},
    {"block": 4, "colour": "ycbcr"},
    {"block": 4, "colour": "grey"},
]
each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=str)


def as_option(ranks):
    return ranks if len(set(ranks)) > 1 else ranks[0]


@pytest.mark.parametrize("variant", [{}, *VARIANTS], ids=str)
def test_an_exact_sweep_gives_the_figures_of_encode(variant):
    pixels = photo(150, 200)
    original = np.dstack([grey_of(pixels)] * 3) if variant.get("colour") == "grey" else pixels
    for point in sweep_ranks(pixels, SweepSettings(ranks=[1, 4, 12], exact=True, **variant)).points:
        archive = encode(pixels, as_option(point.ranks), **variant)
        assert (point.size, point.estimated) == (len(archive), False)
        assert point.psnr == pytest.approx(psnr(original, decode(archive)), abs=0.01)


@each_variant
@pytest.mark.parametrize("crop", [None, (13, 9, 30, 21)])
@pytest.mark.parametrize("offset", [0, 5000])
def test_the_sliders_factors_rebuild_what_decode_gives(variant, crop, offset):
    pixels = photo(45, 61) + np.uint16(offset) if offset else photo(45, 61)
    settings = SweepSettings(max_k=6, crop=crop, precision="float32", **variant)
    found = every_rank(pixels, settings, None, no_progress)
    canvas, factors = found.shown_in(10_000)
    for point in found.points:
        decoded = decode(encode(pixels, as_option(point.ranks), precision="float32", **variant))
        shades = (decoded[factors.view.rows, factors.view.columns] - canvas.black) * canvas.gain
        difference = canvas.shown(factors.shades(point.k)) - shades.clip(0, 255)
        assert np.abs(difference).max() <= 0.51 + 0.5 * canvas.gain


def test_the_sliders_factors_rebuild_a_band_under_mnf():
    cube = noisy_cube()[1]
    found = every_rank(cube, SweepSettings(max_k=4, mnf=True), None, no_progress)
    canvas, factors = found.shown_in(10_000)
    band = decode(encode(cube, 3, mnf=True, precision="float32"))[factors.view.band]
    expected = (band - canvas.black) * canvas.gain
    np.testing.assert_allclose(factors.shades(3)[..., 0], expected, atol=0.51 * canvas.gain)


def test_blocks_of_a_large_picture_are_shown_pixel_for_pixel():
    found = every_rank(sample("rocket.jpg"), SweepSettings(max_k=2, block=12), None, no_progress)
    view = found.shown_in(20_000)[1].view
    assert view.rows.start % 12 == view.columns.start % 12 == 0
    assert view.rows.stop - view.rows.start == view.height
    assert 15_000 < view.height * view.width <= 20_000


@pytest.mark.parametrize("center", [True, False])
def test_spectra_agree_with_an_svd(center):
    pixels = photo()
    blocks = pixels.reshape(12, 4, 16, 4, 3).swapaxes(1, 2).reshape(1, -1, 48).mT
    planes = (pixels @ YCBCR.T).transpose(2, 0, 1)
    for variant, matrices in ({"block": 4}, blocks), ({"colour": "ycbcr"}, planes):
        centred = matrices - center * matrices.mean(axis=2, keepdims=True)
        found = singular_spectrum(pixels, center=center, **variant).singular_values
        np.testing.assert_allclose(found, np.linalg.svd(centred, compute_uv=False), atol=0.02)


def test_the_mnf_spectrum_levels_off_at_the_noise():
    cube = noisy_cube()[1]
    (values,) = singular_spectrum(cube, mnf=True).singular_values / cube[0].size ** 0.5
    assert values[3] > 10
    assert 0.75 < values[4:].min() < values[4:].max() < 1.25


def test_components_of_blocks_are_eigen_patches():
    ramp = np.linspace(-1, 1, 8)[:, None] * np.ones(8)
    weights = np.random.default_rng(0).uniform(-100, 100, (6, 9))
    found = principal_components(np.rint(128 + np.kron(weights, ramp)).astype(np.uint8), 2, block=8)
    first = found.components[0]
    assert (found.samples, found.sample_count, first.patch.shape) == ("blocks", 54, (8, 8, 3))
    assert abs(np.corrcoef(first.patch[..., 0].ravel(), ramp.ravel())[0, 1]) > 0.999
    assert "mean block" in [text.get_text() for text in components_sheet(found).texts]


@pytest.mark.parametrize(
    "variant", [{"block": 3}, {"colour": "ycbcr"}, {"colour": "grey"}], ids=str
)
@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 9, 4), (13, 5)], ids=str)
def test_tiny_flat_and_transparent_pictures_can_be_measured(variant, shape):
    for pixels in noise(shape), np.zeros(shape, np.uint8):
        settings = SweepSettings(**variant)
        assert sweep_ranks(pixels, settings).points[-1].psnr == np.inf
        assert every_rank(pixels, settings, None, no_progress).shown_in(100)
        assert singular_spectrum(pixels, **variant).k_for(1) <= 9
        assert principal_components(pixels, **variant).components[-1].variance_kept > 0.999


@pytest.fixture
def photos(folder):
    Path("photos").mkdir()
    pictures = {"photos/a.png": photo(), "photos/b.png": photo(90, 70)}
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(name)
    return pictures


def test_a_folder_gets_a_row_for_each_picture_and_rank(photos, run):
    args = "sweep", "--csv", "photos", "-k", "2,6", "--block", 4, "--exact", "--json"
    record = json.loads(run(*args))
    rows = list(csv.DictReader(Path("photos.sweep.csv").read_text().splitlines()))
    assert [(Path(row["file"]).name, row["k"], row["variant"]) for row in rows] == [
        (name, k, "block 4") for name in ("a.png", "b.png") for k in "26"
    ]
    for row in rows:
        pixels = photos[Path(row["file"]).as_posix()]
        archive = encode(row["file"], int(row["k"]), block=4)
        decoded = decode(archive)
        assert int(row["bytes"]) == len(archive)
        assert float(row["bits_per_pixel"]) == pytest.approx(24 * len(archive) / pixels.size)
        assert float(row["mse"]) == pytest.approx(np.mean((decoded - 1.0 * pixels) ** 2))
        assert float(row["psnr"]) == pytest.approx(psnr(pixels, decoded))
        assert float(row["ssim"]) == pytest.approx(ssim(pixels, decoded))
    mean = np.mean([float(row["psnr"]) for row in rows if row["k"] == "6"])
    assert record["mean"][1]["psnr"] == pytest.approx(mean)
    assert Path("photos.sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_bad_file_is_named_and_a_flat_picture_stays_out_of_the_mean(photos):
    Path("photos/broken.png").write_bytes(b"no picture")
    Image.new("RGB", (30, 20)).save("photos/flat.png")
    found = sweep_many("photos", SweepSettings(ranks=[2, 6]))
    assert (len(found.pictures), found.averaged, len(found.failures)) == (3, 2, 1)
    assert "broken.png" in found.failures[0]
    assert [point.k for point in found.mean if point.psnr < 60] == [2, 6]
    result = CliRunner().invoke(program, ["sweep", "photos", "-k", "2", "--csv"])
    assert (result.exit_code, result.stderr.count("broken.png")) == (1, 1)
    assert Path("photos.sweep.csv").exists()


def test_a_sweep_of_this_folder_does_not_measure_its_own_figure(run):
    for _ in range(2):
        assert "the mean of 1 picture)" in run("sweep", ".", "-k", 2, "-f")


@pytest.mark.parametrize("args", [["--crop"], ["--errors"], ["-o", "page.html"]])
def test_a_folder_refuses_the_options_of_one_picture(photos, run, args):
    run("sweep", "photos", *args, code=2)


@pytest.mark.parametrize("command", [["sweep", "-k", "2"], ["spectrum"], ["components", "-k", "1"]])
def test_figures_print_no_notes_about_metadata(run, command):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 51.0, 30.0)})
    Image.fromarray(photo()).save("tagged.jpg", exif=exif, xmp=b"<not xml")
    assert "GPS" in run("encode", "tagged.jpg", "-k", 2)
    assert "note" not in run(*command, "tagged.jpg")
