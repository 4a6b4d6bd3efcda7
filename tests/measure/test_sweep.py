import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcacompress import (
    PCA,
    OptionError,
    SweepSettings,
    decode,
    encode,
    psnr,
    sweep_qualities,
    sweep_ranks,
)
from pcacompress.measure.sweep import spread_ranks
from tests.pictures import noise, photo, sample


@given(st.integers(1, 3000), st.integers(1, 144), st.booleans())
def test_ranks_are_distinct_and_end_at_the_top(top, count, linear):
    ranks = spread_ranks(top, count, linear)
    assert (len(ranks), ranks[-1]) == (min(count, top), top)
    assert all(1 <= low < high for low, high in pairwise(ranks))


def test_spacing():
    assert spread_ranks(64, 7, linear=False) == [1, 2, 4, 8, 16, 32, 64]
    assert spread_ranks(31, 4, linear=True) == [1, 11, 21, 31]


@pytest.mark.parametrize(
    "pixels",
    [sample("camera.png"), photo(), np.eye(200, dtype=np.uint8) * 255],
    ids=["camera", "small", "tied"],
)
def test_figures_agree_with_encode(pixels):
    points = sweep_ranks(pixels).points
    assert len({point.k for point in points}) == 30
    height, width = pixels.shape[:2]
    for point in points[::2]:
        archive, slack = encode(pixels, point.k), 0.02 if point.estimated else 1e-9
        assert point.size == pytest.approx(len(archive), rel=slack)
        assert point.psnr == pytest.approx(psnr(pixels, decode(archive)), rel=slack)
        assert point.textbook_ratio == point.k * (height + width) / (height * width)


def test_one_decomposition_for_each_channel(monkeypatch):
    fits, fit = [], PCA.fit_transform
    monkeypatch.setattr(PCA, "fit_transform", lambda pca, data: fits.append(1) or fit(pca, data))
    sweep_ranks(sample("chelsea.png"))
    assert len(fits) == 3


def test_a_tiny_picture_has_as_many_tiles_as_ranks():
    sweep = sweep_ranks(noise((4, 9)))
    assert [point.k for point in sweep.points] == [1, 2, 3, 4]
    assert "the picture's rank" in sweep.notes[0]


@pytest.mark.parametrize(
    ("crop", "window"), [((30, 20, 50, 40), np.s_[20:60, 30:80]), ((0, 511), np.s_[256:, :384])]
)
def test_a_crop_shows_the_decoded_pixels(crop, window):
    pixels = sample("camera.png")
    (point,) = sweep_ranks(pixels, SweepSettings(1, max_k=100, crop=crop)).points
    assert psnr(decode(encode(pixels, 100))[window], point.preview[..., 0]) > 43


def test_an_automatic_crop_finds_the_detail():
    pixels = np.zeros((900, 1200), np.uint8)
    pixels[600:800, 800:1100] = noise((200, 300))
    view = sweep_ranks(pixels, SweepSettings(1, max_k=1, crop="auto")).view
    assert np.count_nonzero(pixels[view.rows, view.columns]) > 0.98 * np.count_nonzero(pixels)


@pytest.mark.parametrize("crop", [(64, 0), (0, 0, 0, 5), (1, 2, 3), (-1, 0)])
def test_bad_crops(crop):
    with pytest.raises(OptionError):
        sweep_ranks(photo(), SweepSettings(crop=crop))


def test_previews_show_narrow_ranges_and_transparency():
    settings = SweepSettings(1, max_k=48)
    narrow = sweep_ranks(photo()[..., 0].astype(np.uint16) + 1000, settings).points[0].preview
    assert (narrow.min(), narrow.max()) == (0, 255)
    clear = sweep_ranks(np.zeros((32, 32, 4), np.uint8), settings).points[0].preview
    assert set(np.unique(clear)) == {215, 255}


def test_a_sweep_of_qualities_agrees_with_encode():
    pixels = sample("chelsea.png")[:60, :90]
    points = sweep_qualities(pixels, SweepSettings(count=4)).points
    assert [point.quality for point in points] == [1, 34, 67, 100]
    for point in points:
        archive = encode(pixels, quality=point.quality)
        assert (point.size, point.psnr) == (len(archive), psnr(pixels, decode(archive)))
        np.testing.assert_array_equal(point.preview, decode(archive))


@pytest.mark.parametrize("typed", [["1,5,20"], ["20 5, 1,"], ["1", "-k", "5-5;20"]])
def test_ranks_as_people_type_them(run, typed):
    points = json.loads(run("sweep", "photo.png", "-k", *typed, "--json"))["points"]
    assert [point["k"] for point in points] == [1, 5, 20]


@pytest.mark.parametrize(
    "options",
    [
        "-k 0",
        "-k 5-1",
        "-k 1.5",
        "-k 1-999999999",
        "-k 1,2 --max-k 5",
        "-k 1,2 --grid 1x2 --original",
        "-k 1 --method patch",
        "-o a.html --method patch",
    ],
)
def test_bad_usage(run, folder, options):
    run("sweep", "photo.png", *options.split(), code=2)
    assert [path.name for path in folder.iterdir()] == ["photo.png"]


def test_a_rank_above_the_pictures_is_lowered():
    sweep = sweep_ranks(photo(), SweepSettings(ranks=np.array([500, 2, 900])))
    assert [point.k for point in sweep.points] == [2, 48]
    assert repr(sweep).splitlines()[-2].endswith("exact")
    assert "the picture's rank" in sweep.notes[0]


def test_the_original_takes_a_place_in_the_grid(run):
    assert "(5 tiles)" in run("sweep", "photo.png", "--grid", "2x3", "--original", "--errors")
