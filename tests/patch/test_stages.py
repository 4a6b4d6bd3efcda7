"""Each stage against its inverse, or against a plain statement of what it should do."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pcodec.wrapped import FileCompressor

from pcacompress.entropy.fields import Cursor, fold, unfold
from pcacompress.patch.bitstream import block_vectors as repeats
from pcacompress.patch.bitstream import partition
from pcacompress.patch.bitstream.clustering import Writer
from pcacompress.patch.bitstream.coefficients import NEXT_STATE, Coefficients
from pcacompress.patch.bitstream.streams import (
    CHUNK,
    CONTEXTS,
    FLAGS,
    PCO_HEADER,
    Reader,
    read_streams,
)
from pcacompress.patch.encoder import block_matching as matching
from pcacompress.patch.encoder import quantiser, trellis
from pcacompress.patch.models.model import shipped_models
from pcacompress.patch.models.network import logarithm
from pcacompress.patch.shapes import BLOCK, CHAIN, SIZES
from pcacompress.patch.transform import lapping
from pcacompress.patch.transform.analysis import analyse
from pcacompress.patch.transform.quadtree import COVERED, CUT, doubled, grow
from pcacompress.patch.transform.synthesis import synthesise
from tests.pictures import noise, screenshot

PHOTO, DRAWN = shipped_models().pick(False), shipped_models().pick(True)
seeds, sides = st.integers(0, 2**32 - 1), st.integers(1, 5)


def random_labels(rows, columns, model, random, cut_share=0.5):
    grids, reached = [], np.ones((rows, columns), bool)
    for size in SIZES:
        grid = random.integers(len(model.bases[size]), size=reached.shape).astype(np.int16)
        grid[(random.random(reached.shape) < cut_share) & (size > SIZES[-1])] = CUT
        grids.append(np.where(reached, grid, COVERED))
        reached = doubled(grids[-1] == CUT)
    return tuple(grids)


def reading(writer, model=PHOTO):
    return Reader(read_streams(Cursor(writer.finish(model), "a strip"), 2**30, model), model)


@settings(max_examples=25)
@given(sides, sides, seeds, st.sampled_from([PHOTO, DRAWN]))
def test_synthesis_undoes_analysis_on_any_tree(rows, columns, seed, model):
    random = np.random.default_rng(seed)
    tree = grow(random_labels(rows, columns, model, random), model)
    blocks = random.uniform(-100, 100, (rows * columns, BLOCK**2)).astype(np.float32)
    slots, root = analyse(blocks, tree, model)
    np.testing.assert_allclose(synthesise(slots, root, tree, model), blocks, atol=2e-3)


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


@settings(max_examples=15)
@given(sides, sides, seeds)
def test_any_layout_is_read_back(rows, columns, seed):
    random, writer = np.random.default_rng(seed), Writer()
    labels, offsets = random_labels(rows, columns, PHOTO, random), random.integers(-16, 17, 9)
    partition.exchange_offsets(writer, offsets)
    partition.exchange_labels(writer, labels, PHOTO)
    reader, found = reading(writer), partition.blank_labels(rows * BLOCK, columns * BLOCK)
    assert (partition.exchange_offsets(reader, np.zeros(9, np.intp)) == offsets).all()
    partition.exchange_labels(reader, found, PHOTO)
    reader.finish()
    assert all(np.array_equal(*pair) for pair in zip(found, labels, strict=True))


@pytest.mark.parametrize("count", [1, 300, 40_000, CHUNK + 5])
@pytest.mark.parametrize("mean", [0.02, 3, 500, 1e6])
def test_streams_of_any_length_and_range_are_read_back(count, mean):
    random, writer = np.random.default_rng(0), Writer()
    contexts = random.integers(CONTEXTS if count < CHUNK else 1, size=count).astype(np.uint8)
    symbols = (random.geometric(1 / (1 + mean), count) - 1).astype(np.int32)
    writer.exchange(contexts, symbols)
    assert np.array_equal(reading(writer).exchange(contexts, np.zeros_like(symbols)), symbols)


def test_a_short_stream_costs_little_more_than_its_entropy():
    """Only a stock histogram gets this close."""
    symbols = (np.random.default_rng(0).geometric(0.4, 400) - 1).astype(np.int32)
    writer = Writer()
    writer.exchange(np.full(400, FLAGS + 25, np.uint8), symbols)
    entropy = -np.log2(0.4 * 0.6**symbols).sum() / 8
    assert len(writer.finish(PHOTO)) < entropy + 18


def test_the_trellis_beats_rounding_to_the_same_number_of_levels():
    random = np.random.default_rng(0)
    tree = grow(random_labels(4, 4, PHOTO, random, cut_share=0), PHOTO)
    slots = np.zeros(tree.starts[-1], np.float32)
    values = tree.patches(slots, tree.levels[-len(SIZES)])[:, 1:]
    values[...] = random.normal(0, 40, values.shape)
    found = Coefficients(tree, np.zeros(16, np.intp), 5000, 1, PHOTO)
    quantiser.quantise(slots, 0, found)
    error = np.square(slots - found.levels[0]).sum() / values.size
    assert 0.6 < 10 * np.log10(2**2 / 12 / error) < 1.53  # dB; the latter is the limit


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
def test_repeats_are_exact_and_are_read_back(shape):
    pixels = screenshot(*shape)
    matched, writer = matching.match(pixels, 4.0), Writer()
    assert matched.shifts.any() or min(shape) < 8
    repeats.exchange_shifts(writer, matched.shifts, shape[1])
    partition.exchange_offsets(writer, matched.offsets)
    shifts = repeats.no_shifts(*shape)
    repeats.exchange_shifts(reading(writer, DRAWN), shifts, shape[1])
    repeats.paste(matched.pixels, shifts)
    assert np.array_equal(matched.pixels, pixels)


def test_the_logarithm_follows_its_formula():
    for count in [*range(300), 4095, 65_534, 65_535, 10**9]:
        octave = (count + 1).bit_length() - 1
        expected = min(16 * octave + (16 * (count + 1) >> octave) - 16, 255)
        assert logarithm(np.float32([count]))[0] == expected


@given(st.integers(-(2**40), 2**40))
def test_folding_is_undone(value):
    assert fold(value) >= 0
    assert unfold(fold(value)) == value


def test_the_installed_pcodec_writes_the_format_that_archives_need():
    assert FileCompressor().write_header() == PCO_HEADER
