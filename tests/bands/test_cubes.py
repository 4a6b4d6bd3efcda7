"""Cubes through every function and command."""

import json
import tracemalloc

import numpy as np
import pytest
import tifffile

import pcacompress
from pcacompress import ImageError, LimitError, TargetError, archive_info, decode, encode, psnr
from pcacompress.archive import tiling
from pcacompress.measure.science_peers import PcaJpeg2000
from pcacompress.system.threads import single_thread
from tests.measurements import assert_same_bits, cube, errors, frame

EVERY_WAY = [{}, {"max_error": 20}, {"lossless": True}, {"quality": 90}, {"k": 4}, {"psnr": 45}]


@pytest.mark.parametrize("options", EVERY_WAY, ids=str)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_the_shape_comes_back_and_one_band_is_that_band(axis, options):
    array = np.moveaxis(cube(dtype=np.float32), 0, axis)
    array[3, 4, 5], array[7] = np.inf, np.nan
    archive = encode(array, band_axis=axis, **options)
    decoded = decode(archive)
    assert_same_bits(decoded[~np.isfinite(array)], array[~np.isfinite(array)])
    assert np.nanmax(errors(array, decoded)[np.isfinite(array)]) < 400
    assert np.nanmean(errors(array, decoded)[np.isfinite(array)]) < 15
    for band in 4, 7:
        assert_same_bits(decode(archive, frame=band), decoded.take(band, axis))


def test_a_band_that_is_not_there():
    with pytest.raises(ImageError, match="numbered 0 to 39"):
        decode(encode(cube()), frame=40)


def test_k_components_are_as_good_as_the_exact_ones():
    array = cube(materials=8)
    spectra = array.reshape(40, -1).T
    exact = pcacompress.PCA(3).fit(spectra)
    ideal = psnr(array, exact.inverse_transform(exact.transform(spectra)).T.reshape(array.shape))
    archive = encode(array, k=3)
    assert (archive_info(archive).method, archive_info(archive).k) == ("bands", 3)
    assert ideal - 0.15 < psnr(array, decode(archive)) <= ideal
    assert psnr(array, decode(encode(array, k=8), k=3)) == pytest.approx(ideal, abs=0.05)
    needed = pcacompress.singular_spectrum(array).k_for(0.9)
    assert (
        archive_info(encode(array, variance=0.9)).k
        == needed
        == pcacompress.PCA(0.9).fit(spectra).n_components_
    )


@pytest.mark.parametrize("least", [30, 44, 60])
def test_a_psnr_is_met_closely(least):
    assert 0 <= psnr(cube(), decode(encode(cube(), psnr=least, method="bands"))) - least < 0.1


@pytest.mark.parametrize("most", [2000, 9000, 50_000])
def test_a_size_is_met_closely(most):
    assert 0.95 * most < len(encode(cube(), max_size=most)) <= most


def test_a_size_out_of_reach_names_one_that_works():
    with pytest.raises(TargetError) as caught:
        encode(cube(), max_size=100)
    assert len(encode(cube(), max_size=caught.value.nearest)) <= caught.value.nearest


def test_a_basis_that_costs_more_than_it_saves_is_not_used():
    series = cube(250, (16, 16), sigma=60)
    archive = encode(series, psnr=50)
    assert psnr(series, decode(archive)) >= 50
    assert len(archive) < 0.8 * len(encode(series, psnr=50, method="bands"))


def test_it_is_smaller_than_pca_with_jpeg_2000_at_equal_error():
    array = cube(60, (96, 96), materials=8)
    size, _, decoded = PcaJpeg2000(array).run(60)
    assert len(encode(array, psnr=psnr(array, decoded))) < 0.95 * size


def test_the_limit_counts_samples():
    archive = encode(cube())
    for call in encode, decode:
        with pytest.raises(LimitError, match="107,520 samples"):
            call(cube() if call is encode else archive, max_pixels=100_000)


@pytest.mark.parametrize("options", [{"max_error": 10}, {"k": 4}], ids=str)
def test_one_band_is_decoded_without_room_for_the_cube(monkeypatch, options):
    monkeypatch.setattr(tiling, "_BLOCK_SAMPLES", 100_000)
    array = cube(100, (200, 200), dtype=np.float64)
    archive = encode(array, **options)
    decode(archive, frame=0)
    with single_thread():
        tracemalloc.start()
        decode(archive, frame=5)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < array.nbytes / 4


def test_the_commands(run):
    array = cube().reshape(4, 10, 48, 56)
    tifffile.imwrite("cells.tif", array, imagej=True, metadata={"axes": "TZYX", "unit": "um"})
    assert "40 bands, axes TZYX" in run("encode", "cells.tif", "--max-error", 5)
    assert json.loads(run("info", "cells.npz", "--json"))["shape"] == [4, 10, 48, 56]
    run("decode", "cells.npz")
    with tifffile.TiffFile("cells.decoded.tif") as found:
        assert (found.series[0].axes, found.imagej_metadata["unit"]) == ("TZYX", "um")
        assert errors(array, found.asarray()).max() == 5
    run("decode", "cells.npz", "--frame", 13, "-o", "one.npy")
    assert errors(array[1, 3], np.load("one.npy")).max() == 5
    assert "cannot hold a cube" in run("decode", "cells.npz", "-o", "all.png", code=1)
    assert (
        json.loads(run("compare", "cells.tif", "cells.npz", "--json"))["entries"][0]["max_error"]
        == 5
    )
    assert "--frame" in run("encode", "cells.tif", "--method", "rows", "-f", code=2)


def test_the_figures(run):
    np.save("cube.npy", cube().transpose(1, 2, 0))
    assert (
        json.loads(run("spectrum", "cube.npy", "--band-axis", 2, "--json"))["k"]["bands"]["99%"]
        == 4
    )
    points = json.loads(run("sweep", "cube.npy", "--band-axis", 2, "--grid", "1x3", "--json"))[
        "points"
    ]
    assert points[-1]["bytes"] == len(encode("cube.npy", k=3, band_axis=2))
    found = json.loads(run("compare", "cube.npy", "--band-axis", 2, "--max-size", "20kB", "--json"))
    decibels = {entry["name"]: entry["psnr"] for entry in found["entries"] if entry["fits"]}
    assert min(decibels["band PCA"], decibels["bounded PCA"]) > max(
        decibels["SZ3"], decibels["SPERR"]
    )
    assert decibels["band PCA"] > decibels["PCA + JPEG 2000"]


def test_a_stack_of_one_band_keeps_its_shape():
    for options in {}, {"k": 5}, {"quality": 80}:
        assert decode(encode(frame()[None], **options)).shape == (1, 96, 120)
