import runpy
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from pcacompress import encode
from tests.pictures import ROOT


def run_example(name):
    return runpy.run_path(str(ROOT / "examples" / name))


def assert_drawn(path):
    with Image.open(path) as image:
        assert np.asarray(image.convert("L")).std() > 10


def test_principal_axes(folder):
    pca = run_example("principal_axes.py")["pca"]
    assert abs(pca.components_[0]) == pytest.approx([0.85, 0.53], abs=0.03)
    assert_drawn("principal_axes.png")


def test_eigen_images(folder):
    pca = run_example("eigen_images.py")["pca"]
    assert (pca.solver_, pca.components_.shape[1]) == ("gram", 70_000)
    assert pca.explained_variance_ratio_.sum() > 0.9
    assert_drawn("eigen_images.png")


def test_a_folder_on_a_local_dask_cluster(folder):
    (folder / "in/deep").mkdir(parents=True)
    (folder / "in/bad.jpg").write_text("no picture")
    (folder / "photo.png").rename("in/deep/photo.png")
    command = [sys.executable, ROOT / "examples/dask_folder.py", "in", "out"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (1, "1 written, 0 skipped, 1 failed\n")
    assert "bad.jpg: not a picture" in result.stderr
    assert (folder / "out/deep/photo.npz").read_bytes() == encode("in/deep/photo.png")


def test_solvers_agree(capsys):
    run_example("solvers_agree.py")
    differences = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(differences) == 4
    assert max(differences) < 1e-9


def test_patch_bases(folder, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["patch_bases.py"])
    columns = np.array(run_example("patch_bases.py")["columns"])
    np.testing.assert_allclose(np.linalg.norm(columns, axis=(2, 3)), 1, atol=1e-5)
    assert_drawn("bases.png")
