"""Check the encoder's choices against simple statements of what they should be."""

import itertools

import numpy as np
import pytest

from pcacompress.patch.bitstream.block_vectors import exchange_vectors
from pcacompress.patch.bitstream.coefficients import NEXT_STATE, Coefficients
from pcacompress.patch.bitstream.streams import Writer
from pcacompress.patch.bitstream.strip import exchange_step_deltas
from pcacompress.patch.encoder import block_matching, costs, quantiser, trellis
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import CHAIN, SIZES
from pcacompress.patch.transform import block_copy
from pcacompress.patch.transform.quadtree import grow
from tests.patch.building import PHOTO, SCREEN, random_labels, reading
from tests.pictures import noise, screenshot


def test_the_trellis_beats_rounding_to_the_same_number_of_levels():
    random = np.random.default_rng(0)
    tree = grow(random_labels(4, 4, PHOTO, random, cut_share=0), PHOTO)
    coefficients = np.zeros(tree.starts[-1], np.float32)
    values = tree.patches(coefficients, tree.depths[-len(SIZES)])[:, 1:]
    values[...] = random.normal(0, 40, values.shape)
    found = Coefficients(tree, np.zeros(16, np.intp), 5000, 1, PHOTO)
    levels = quantiser.quantise(coefficients.copy(), found)
    error = np.square(coefficients - levels).sum() / values.size
    assert 0.6 < 10 * np.log10(2**2 / 12 / error) < 1.53  # dB; the latter is the limit


def test_a_huge_coefficient_does_not_move_the_end_of_block():
    tree = grow(random_labels(1, 1, PHOTO, np.random.default_rng(0), cut_share=0), PHOTO)
    values = np.zeros(tree.starts[-1], np.float32)
    values[[1, 20]] = 1e6, 3
    assert quantiser._latest_ends(values, tree).tolist() == [8]


def test_the_forward_pass_finds_the_cheapest_path():
    table = noise((4, 50), np.float32)
    entries = np.random.default_rng(1).integers(50, size=(CHAIN, 1)).astype(np.int16)

    def cost(parities):
        state, total = 0, 0
        for entry, parity in zip(entries[:, 0], parities, strict=False):
            total, state = total + table[state % 2 * 2 + parity, entry], NEXT_STATE[state, parity]
        return total

    search = trellis._forward(entries, np.array([8]), table)
    cheapest = min(map(cost, itertools.product((0, 1), repeat=8)))
    assert search.costs[trellis._STOP_INDEX[8]].min() == pytest.approx(cheapest)


@pytest.mark.parametrize("shape", [(48, 200), (131, 67), (3, 90), (90, 5)])
def test_block_copies_are_exact_and_are_read_back(shape):
    pixels = screenshot(*shape)
    matched, writer = block_matching.match(pixels, 4.0), Writer()
    assert matched.vectors.any() or min(shape) < 8
    exchange_vectors(writer, matched.vectors, shape[1])
    exchange_step_deltas(writer, matched.step_deltas)
    vectors = block_copy.no_vectors(*shape)
    exchange_vectors(reading(writer, SCREEN), vectors, shape[1])
    block_copy.paste(matched.pixels, vectors)
    assert np.array_equal(matched.pixels, pixels)


def test_patches_are_priced_in_the_right_bases_when_there_are_over_256():
    more = {key: np.repeat(SCREEN.arrays[key], 8, 0) for key in ("order_4", "rotations_4")}
    spectra = 20 * noise((300, 16), np.float32)
    tried = np.random.default_rng(0).integers(512, size=(300, 2))
    found = costs.in_bases(spectra, tried, 4, Model({**SCREEN.arrays, **more}))
    np.testing.assert_allclose(found, costs.in_bases(spectra, tried // 8, 4, SCREEN), rtol=1e-4)
