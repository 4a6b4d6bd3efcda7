"""The shipped model is part of the format."""

from importlib.resources import files

import numpy as np
import pytest

from pcacompress.patch.models.model import shipped_models
from pcacompress.patch.models.network import HIDDEN_TOP
from pcacompress.patch.shapes import EDGES, SIZES

both = pytest.mark.parametrize("model", [shipped_models().pick(drawn) for drawn in (False, True)])


def test_the_models_never_change():
    assert [shipped_models().pick(drawn).name.hex() for drawn in (False, True)] == [
        "a560518d3b3f13cc19ac5671554dc57a91d19ebae6395b2a8e34479e51263ff8",
        "91d9ed4c85dd1184204469694e6cad8927253f4607af42dadeac10fd9b68a3bc",
    ]


@both
def test_it_is_small_and_made_of_integers(model):
    assert len(files("pcacompress.patch.models").joinpath("v1.npz").read_bytes()) < 2_000_000
    assert {array.dtype.kind for array in model.arrays.values()} <= {"i", "u"}


@both
@pytest.mark.parametrize("size", SIZES)
def test_each_basis_is_orthonormal(model, size):
    bases = model.bases[size]
    products = bases.rotations @ bases.rotations.swapaxes(1, 2)
    assert np.abs(products - np.eye(products.shape[1])).max() < 2e-6
    assert (np.sort(bases.order) == np.arange(size * size)).all()
    assert (bases.order[:, 0] == 0).all()


@both
def test_no_sum_that_picks_a_stream_can_outgrow_float32(model):
    largest_inputs = {"context_hidden": 255, "context_output": HIDDEN_TOP}
    largest_inputs |= {f"layout_output_{size}": HIDDEN_TOP for size in SIZES}
    for name, largest in largest_inputs.items():
        weights, bias = (
            np.abs(model.arrays[f"{name}_{part}"].astype(int)) for part in ("weights", "bias")
        )
        assert (largest * weights.sum(-2) + bias).max() < 2**24


@both
@pytest.mark.parametrize("size", SIZES)
def test_a_slot_leans_only_on_bands_already_read(model, size):
    bands = np.searchsorted(EDGES, np.arange(size * size), "right")
    assert (bands[model.arrays[f"relatives_{size}"]] < bands)[..., 1:].all()
