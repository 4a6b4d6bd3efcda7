"""The shipped models are part of the format, and are found by their hash."""

from importlib.resources import files

import numpy as np
import pytest

from pcacompress.errors import ArchiveError, OptionError
from pcacompress.metrics.error import psnr
from pcacompress.patch import decoder, encoder
from pcacompress.patch.models import ROLES, SHIPPED, Models, model_file, shipped_models
from pcacompress.patch.models.model import Model
from pcacompress.patch.models.network import HIDDEN_TOP, logarithm
from pcacompress.patch.shapes import SIZES, SUBBAND_EDGES
from pcacompress.samples.layout import Layout
from tests.patch.building import PALETTE, PERCEPTUAL, PHOTO, SCREEN
from tests.pictures import assert_same, photo, screenshot

FOLDER = files("pcacompress.patch.models")
each = pytest.mark.parametrize("model", [PERCEPTUAL, PHOTO, SCREEN], ids=ROLES[:3])


@pytest.mark.parametrize(
    "name",
    [
        "a560518d3b3f13cc19ac5671554dc57a91d19ebae6395b2a8e34479e51263ff8",
        "91d9ed4c85dd1184204469694e6cad8927253f4607af42dadeac10fd9b68a3bc",
        "ece9de210c3248a50018ad9f923fc046c8d0c8c82b458e6af001a339b05da4c4",
        "8089c5df18e99fa42b2ab118a1e6a06c02ec50c8ec254fe1ff1683d4a28cd80f",
    ],
)
def test_a_released_model_stays_for_ever(name):
    model = shipped_models().find(bytes.fromhex(name)[:4])
    assert model.name.hex() == Model(model.arrays).name.hex() == name


def test_every_model_file_is_listed_and_small():
    sizes = {f.name: len(f.read_bytes()) for f in FOLDER.iterdir() if f.name.endswith(".npz")}
    assert sorted(sizes) == sorted(SHIPPED)
    assert max(sizes.values()) < 2_000_000


@pytest.fixture(scope="module")
def later_file():
    """A later release's file, with a photo model alone."""
    return model_file({"photo": Model({**PHOTO.arrays, "slopes_8": 0 * PHOTO.arrays["slopes_8"]})})


@pytest.mark.usefixtures("no_palette_layer")
def test_a_later_model_codes_new_pictures_and_old_archives_still_open(later_file):
    models, pixels = Models(later_file, *(FOLDER / name for name in SHIPPED)), photo()
    layout = Layout.of(pixels)
    old, new = (
        encoder.encode(pixels, layout, 75, models=given).payload for given in (None, models)
    )
    assert new[:4] == Models(later_file).newest("photo").name[:4] != old[:4]
    assert psnr(pixels, decoder.decode(new, layout, models=models)) > 33
    assert_same(decoder.decode(old, layout, models=models), decoder.decode(old, layout))
    assert encoder.encode(screenshot(), layout, 75, models=models).payload[:4] == SCREEN.name[:4]
    with pytest.raises(ArchiveError, match=f"needs model {new[:4].hex()}"):
        decoder.decode(new, layout)


def test_only_the_model_that_is_wanted_is_loaded(later_file, monkeypatch):
    built = []
    monkeypatch.setattr("pcacompress.patch.models.Model", lambda *a: built.append(a) or Model(*a))
    models = Models(later_file, *(FOLDER / name for name in SHIPPED))
    assert models.find(bytes(4)) is None
    assert models.find(SCREEN.name[:4]) is models.newest("screen")
    assert len(built) == 1


def test_a_missing_role_is_named(later_file):
    with pytest.raises(OptionError, match="no screen model"):
        Models(later_file).newest("screen")


def test_a_payload_cannot_contradict_its_model():
    payload = bytearray(encoder.encode(photo(), Layout.of(photo()), 75).payload)
    payload[6] = 1  # block copy
    with pytest.raises(ArchiveError, match="damaged"):
        decoder.decode(bytes(payload), Layout.of(photo()))


def test_the_logarithm_follows_its_formula():
    for count in [*range(300), 4095, 65_534, 65_535, 10**9]:
        octave = (count + 1).bit_length() - 1
        expected = min(16 * octave + (16 * (count + 1) >> octave) - 16, 255)
        assert logarithm(np.float32([count]))[0] == expected


@each
def test_it_is_made_of_integers(model):
    assert {array.dtype.kind for array in model.arrays.values()} <= {"i", "u"}


@each
@pytest.mark.parametrize("size", SIZES)
def test_each_basis_is_orthonormal(model, size):
    bases = model.bases[size]
    products = bases.rotations @ bases.rotations.swapaxes(1, 2)
    assert np.abs(products - np.eye(products.shape[1])).max(initial=0) < 2e-6
    assert (np.sort(bases.order) == np.arange(size * size)).all()
    assert (bases.order[:, 0] == 0).all()


@each
def test_no_sum_that_picks_a_stream_can_outgrow_float32(model):
    largest_inputs = {"context_hidden": 255, "context_output": HIDDEN_TOP}
    largest_inputs |= {f"layout_output_{size}": HIDDEN_TOP for size in SIZES}
    for name, largest in largest_inputs.items():
        weights, bias = (
            np.abs(model.arrays[f"{name}_{part}"].astype(int)) for part in ("weights", "bias")
        )
        assert (largest * weights.sum(-2) + bias).max() < 2**24


@pytest.mark.parametrize("name", ["indices", "edges"])
def test_nor_can_a_sum_of_the_palette_model(name):
    for layer, largest in (("hidden", 1), ("output", HIDDEN_TOP)):
        weights, bias = (
            np.abs(PALETTE.arrays[f"{name}_{layer}_{part}"]) for part in ("weights", "bias")
        )
        assert (largest * weights.sum(0) + bias).max() < 2**24


@each
@pytest.mark.parametrize("size", SIZES)
def test_context_neighbours_lie_in_subbands_already_read(model, size):
    subbands = np.searchsorted(SUBBAND_EDGES, np.arange(size * size), "right")
    assert (subbands[model.arrays[f"relatives_{size}"]] < subbands)[..., 1:].all()
