import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from pcacompress.patch import decoder, encoder
from pcacompress.patch.decoder import restoration as restore
from pcacompress.patch.models.model import Model, Models
from pcacompress.samples.layout import Layout
from pcacompress.samples.metrics import psnr
from pcacompress.training import mixture, run
from pcacompress.training.command import train
from pcacompress.training.networks import costs as estimates
from pcacompress.training.networks import descent as learning
from pcacompress.training.networks import restoration as restoring
from tests.pictures import noise, photo, screenshot


@pytest.fixture
def few_bases(monkeypatch):
    for name in ("PHOTO_BASES", "DRAWN_BASES"):
        monkeypatch.setattr(run, name, {32: 1, 16: 2, 8: 4, 4: 2})


def test_training_repeats_and_gives_a_working_codec(few_bases, folder):
    Image.fromarray(screenshot(64, 96)).save("screen.png")
    (folder / "notes.txt").write_text("not a picture")
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        options = [".", "-o", f"{name}.npz", "--effort", "0.004", "--seed", str(seed)]
        result = CliRunner().invoke(train, options, catch_exceptions=False)
        assert "from 2 pictures" in result.output
    first, same, other = ((folder / f"{name}.npz").read_bytes() for name in "abc")
    assert first == same != other
    for pixels in (photo(), screenshot()):
        layout, models = Layout.of(pixels), Models(first)
        payload = encoder.encode(pixels, layout, 75, models=models)
        assert psnr(pixels, decoder.decode(payload, layout, models=models)) > 30


def test_a_folder_without_pictures_is_one_line(tmp_path):
    result = CliRunner().invoke(train, [str(tmp_path), "-o", str(tmp_path / "m.npz")])
    assert (result.exit_code, result.stderr) == (1, f"Error: {tmp_path} holds no pictures\n")


def test_a_mixture_finds_the_shapes_that_patches_are_made_of():
    random = np.random.default_rng(0)
    shapes = np.linalg.qr(random.standard_normal((15, 2)))[0].T
    spectra = random.normal(0, 0.1, (4000, 16))
    spectra[:, 1:] += random.normal(0, 9, (4000, 1)) * shapes[random.integers(2, size=4000)]
    arrays = {"lapped": np.array(0)}
    for size in (32, 16, 8, 4):
        arrays |= mixture.cosine_basis(size) | estimates.untrained(size)
    bases = Model(mixture.grow(spectra.astype(np.float32), 4, 2, arrays)).bases[4]
    matches = [
        shapes[:, order[1:] - 1] @ rotation[:, 0]
        for order, rotation in zip(bases.order, bases.rotations, strict=True)
    ]
    assert np.abs(matches).max(0).min() > 0.98


def test_the_decoder_runs_the_filter_that_was_trained():
    """Both learn and apply a correction that halves each pixel's difference from its window."""
    planes = noise((3, 64, 64), np.float32) / 2
    windows = restore.neighbourhoods(planes[:, :, None])
    level = windows - windows.mean(2, keepdims=True)
    wanted = -level[:, :, [14, 15, 20, 21]].swapaxes(0, 1).reshape(30, 12, 30) / 2
    inputs = level.transpose(1, 3, 0, 2).reshape(900, -1)
    rows = np.hstack(
        [inputs, np.zeros((900, 4)), wanted.swapaxes(1, 2).reshape(900, -1), np.ones((900, 1))]
    )
    arrays = restoring.fit(rows.astype(np.float16), 250, np.random.default_rng(0))
    clues = np.zeros((30, 5, 30), np.float32)
    clues[:, 0] = 1
    found = restore.corrections(windows, clues, Model({"lapped": np.array(0), **arrays}))
    assert np.square(found - wanted).mean() < 0.1 * np.square(wanted).mean()


def test_an_exact_layer_is_shrunk_rather_than_overflow():
    arrays = learning.exact_layer(
        "layer", np.full((64, 2), [0.01, 50], np.float32), np.zeros(2, np.float32), 1023
    )
    assert 1023 * arrays["layer_weights"].astype(int).sum(0).max() < 2**24
    assert (arrays["layer_weights"][:, 0] == 3).all()
