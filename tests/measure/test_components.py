import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.decomposition import PCA as ReferencePCA

from pcacompress import (
    ImageError,
    ReadSettings,
    components_sheet,
    eigen_images,
    principal_components,
    singular_spectrum,
)
from tests.pictures import noise, photo


def shares(found):
    return [component.share for component in found.components]


def test_a_picture_is_its_mean_and_its_rank_one_pictures():
    pixels = photo(12, 20)
    found = principal_components(pixels, 30)
    terms = [np.einsum("cm,cn->mnc", one.vector, one.scores) for one in found.components]
    assert_allclose(found.mean.T[:, None] + sum(terms), pixels, atol=1e-6)
    kept = [one.variance_kept for one in found.components]
    assert_allclose(kept, singular_spectrum(pixels).cumulative_variance())
    assert "k = 12" in found.notes[0]


def test_a_cube_has_spectra_and_pictures_of_scores():
    cube = noise((20, 30, 7), np.uint16)
    found = principal_components(cube, 3, ReadSettings(band_axis=2))
    reference = ReferencePCA(3).fit(cube.reshape(-1, 7))
    assert_allclose(shares(found), reference.explained_variance_ratio_)
    second = found.components[1]
    assert_allclose(abs(second.vector[0]), abs(reference.components_[1]), atol=1e-8)
    assert (
        np.corrcoef((cube @ second.vector[0]).ravel(), second.preview[..., 0].ravel())[0, 1] > 0.99
    )


def test_eigen_images_agree_with_scikit_learn():
    pictures = noise((6, 9, 11, 3))
    found, reference = eigen_images(pictures), ReferencePCA(5).fit(pictures.reshape(6, -1))
    assert_allclose(shares(found), reference.explained_variance_ratio_, rtol=1e-4)
    terms = sum(one.vector * one.scores[4] for one in found.components)
    assert_allclose(found.mean + terms, pictures[4], atol=0.01)
    assert np.abs(found.mean_preview - pictures.mean(axis=0)).max() < 0.51


def test_a_large_set_is_reduced(monkeypatch):
    monkeypatch.setattr("pcacompress.measure.eigen_images._MOST_PIXELS", 400_000)
    assert "reduced to" in eigen_images(noise((3, 500, 600))).notes[0]


@pytest.mark.parametrize(
    "others", [[], [noise((8, 9))], [noise((8, 8), np.uint16)], [noise((5, 8, 8))]]
)
def test_a_set_must_be_alike(others):
    with pytest.raises(ImageError):
        eigen_images([noise((8, 8)), *others])


@pytest.mark.parametrize(
    "pixels",
    [
        noise((1, 1)),
        np.zeros((9, 9, 4), np.uint8),
        np.where(np.eye(9), np.nan, noise((9, 9), "f4")),
    ],
    ids=["one pixel", "clear", "no-data"],
)
def test_odd_pictures_give_finite_shares_and_a_sheet(pixels):
    for found in principal_components(pixels), eigen_images([pixels, pixels[::-1]]):
        assert 0 <= sum(shares(found)) <= 1 + 1e-6
        assert "PC 1" in [text.get_text() for text in components_sheet(found).texts]
        assert repr(found).startswith("Components of")


def test_the_command_names_its_sheet_after_a_picture_or_a_folder(run):
    assert len(json.loads(run("components", "photo.png", "-k", 3, "--json"))["components"]) == 3
    assert Path("photo.components.png").exists()
    Path("set.v2").mkdir()
    for index in range(3):
        Image.fromarray(noise((8, 8), seed=index)).save(f"set.v2/{index}.png")
    Path("set.v2/notes.txt").write_text("no picture")
    assert "3 pictures" in run("components", "--csv", "set.v2/")
    assert Path("set.v2.components.csv").read_text().startswith("k,share,variance_kept\n1,")
    assert "never overwritten" in run("components", "set.v2", "-fo", "set.v2/1.png", code=1)
    assert "photo.png is 64x48" in run("components", "set.v2", "photo.png", "-f", code=1)
    assert "2 pictures" in run("components", "photo.png", "photo.png")
    assert Path(f"{Path.cwd().name}.components.png").exists()
    assert ".svg" in run("components", "photo.png", "-o", "a.html", code=2)


def test_a_set_leaves_out_the_folders_that_encode_leaves_out(tmp_path):
    for index, name in enumerate(["a.png", "sub/b.png", "@eaDir/a.png", ".thumbnails/a.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(noise((8, 8), seed=index)).save(tmp_path / name)
    assert eigen_images(tmp_path).sample_count == 2
