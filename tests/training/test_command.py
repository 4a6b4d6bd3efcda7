import hashlib
import io
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from pcacompress.metrics.error import psnr
from pcacompress.patch import decoder, encoder
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.models import Models
from pcacompress.samples.layout import Layout
from pcacompress.training.command import train
from pcacompress.training.pictures import manifest_of, read_folder
from tests.patch.building import PALETTE, PERCEPTUAL, PHOTO, SCREEN
from tests.pictures import photo, screenshot


def command(*args):
    result = CliRunner().invoke(train, args, catch_exceptions=False)
    return result.exit_code, result.output


@pytest.fixture
def pictures(folder):
    """photo.png, more/screen.png and a file that is no picture."""
    Path("more").mkdir()
    Image.fromarray(screenshot(64, 96)).save("more/screen.png")
    Path("notes.txt").write_text("not a picture")
    Path("list.sha256").write_bytes(manifest_of(folder, read_folder(folder)))


@pytest.fixture
def trained(pictures, monkeypatch):
    """Train a few bases very briefly, and return the model file."""
    pytest.importorskip("pytorch_optimizer")
    for name in ("PERCEPTUAL_BASES", "PHOTO_BASES", "SCREEN_BASES"):
        monkeypatch.setattr(f"pcacompress.training.run.{name}", {32: 1, 16: 2, 8: 4, 4: 2})

    def trained(name, *options):
        code, output = command(".", "-o", f"{name}.npz", "--effort", "0.004", *options)
        assert code == 0
        assert f"the 2 pictures in {name}.sha256" in output
        return Path(f"{name}.npz").read_bytes()

    return trained


def test_training_repeats_from_its_manifest_and_its_seed(trained):
    first = trained("a")
    assert trained("b", "--seed", "1") != first
    Image.fromarray(photo(40, 40)).save("later.png")
    assert trained("c", "--manifest", "a.sha256") == first
    assert Path("c.sha256").read_bytes() == Path("list.sha256").read_bytes()


def test_training_gives_a_working_codec(trained):
    models = Models(trained("a"))
    for pixels, light in ((photo(), None), (photo(), Light()), (screenshot(), None)):
        layout = Layout.of(pixels)
        payload = encoder.encode(pixels, layout, 75, models=models, light=light).payload
        assert psnr(pixels, decoder.decode(payload, layout, models=models)) > 30
    for role, shipped in (
        ("perceptual", PERCEPTUAL),
        ("photo", PHOTO),
        ("screen", SCREEN),
        ("palette", PALETTE),
    ):
        missing = set(shipped.arrays) - set(models.newest(role).arrays)
        assert all(key.startswith("preselection") for key in missing)
    # No photo is cut down to 4x4, so that size keeps its cosines whatever was asked for.
    assert models.newest("photo").bases[4].rotations.shape == (1, 0, 0)
    assert len(models.newest("screen").bases[4]) == 2


def test_one_role_can_be_trained_alone(trained):
    with np.load(io.BytesIO(trained("a", "--role", "screen"))) as arrays:
        assert {key.partition("_")[0] for key in arrays} == {"screen"}


def test_a_folder_without_pictures_is_one_line(tmp_path):
    pytest.importorskip("pytorch_optimizer")
    found = command(str(tmp_path), "-o", str(tmp_path / "m.npz"))
    assert found == (1, f"Error: {tmp_path} holds no pictures\n")


@pytest.mark.parametrize("module", ["torch", "pytorch_optimizer"])
def test_a_missing_extra_is_one_line(folder, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert command(".") == (1, "Error: training needs PyTorch: pip install 'pcacompress[train]'\n")


def test_a_manifest_holds_checksums_and_relative_names(pictures):
    assert Path("list.sha256").read_text().splitlines() == [
        f"{hashlib.sha256(Path(name).read_bytes()).hexdigest()}  {name}"
        for name in ("more/screen.png", "photo.png")
    ]


def test_a_folder_is_checked_against_a_manifest(pictures):
    check = ".", "--check", "--manifest", "list.sha256"
    assert command(*check) == (0, ".: all 2 pictures match list.sha256\n")
    Image.fromarray(photo(9, 9)).save("photo.png")
    assert command(*check) == (1, "Error: . does not match list.sha256: photo.png has changed\n")
    Path("more/screen.png").unlink()
    assert command(*check)[1].endswith("more/screen.png is missing, and 1 more\n")


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--manifest", "notes.txt"], 1, "not a list of SHA-256"),
        (["--manifest", "absent"], 1, "absent"),
        (["--check"], 2, "needs --manifest"),
    ],
)
def test_a_bad_manifest_is_refused(pictures, options, code, cause):
    found, output = command(".", *options)
    assert found == code
    assert cause in output


def test_the_shipped_manifest_lists_its_126_pictures(folder):
    manifest = files("pcacompress.patch.models") / "v1.sha256"
    output = command(".", "--check", "--manifest", str(manifest))[1]
    assert output.endswith("cid22_000.png is missing, and 125 more\n")
