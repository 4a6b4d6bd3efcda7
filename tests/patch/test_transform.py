"""Each transform is undone by its inverse."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacompress.patch.shapes import BLOCK, CHAIN
from pcacompress.patch.transform import lapping
from pcacompress.patch.transform.analysis import analyse
from pcacompress.patch.transform.levels import Levels
from pcacompress.patch.transform.quadtree import grow
from pcacompress.patch.transform.synthesis import synthesise
from tests.patch.building import PERCEPTUAL, PHOTO, SCREEN, random_labels
from tests.pictures import noise

seeds, sides = st.integers(0, 2**32 - 1), st.integers(1, 5)


@settings(max_examples=25)
@given(sides, sides, seeds, st.sampled_from([PERCEPTUAL, PHOTO, SCREEN]))
def test_synthesis_undoes_analysis_on_any_tree(rows, columns, seed, model):
    random = np.random.default_rng(seed)
    tree = grow(random_labels(rows, columns, model, random), model)
    blocks = random.uniform(-100, 100, (rows * columns, BLOCK**2)).astype(np.float32)
    plane, tilt = seed % 3, seed % 32
    coefficients, root = analyse(blocks, plane, tilt, tree, model)
    places = np.flatnonzero(coefficients)
    units = tree.owners[places // CHAIN]
    levels = Levels(units, places - tree.starts[units], coefficients[places])
    pixels = synthesise([levels], np.ones(len(tree.kinds), bool), root, plane, tilt, tree, model)
    found = pixels.reshape(rows, BLOCK, columns, BLOCK).swapaxes(1, 2).reshape(blocks.shape)
    np.testing.assert_allclose(found, blocks, atol=2e-3)


def test_lapping_is_undone_and_leaves_flat_areas_flat():
    plane = noise((64, 96), np.float32)
    lapped, flat = plane.copy(), np.ones_like(plane)
    for array in (lapped, flat):
        lapping.lap_columns(array, inverse=False)
        lapping.lap_rows(array, BLOCK, inverse=False)
    assert np.abs(lapped - plane).max() > 0.1
    np.testing.assert_allclose(flat, 1, atol=1e-6)
    lapping.lap_rows(lapped, BLOCK, inverse=True)
    lapping.lap_columns(lapped, inverse=True)
    np.testing.assert_allclose(lapped, plane, atol=1e-5)
