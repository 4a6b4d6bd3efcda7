"""Each part of the syntax is read back as it was written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcacompress.entropy.fields import unzigzag, zigzag
from pcacompress.patch.bitstream import partition
from pcacompress.patch.bitstream.channel import CONTEXTS, FLAGS
from pcacompress.patch.bitstream.chunks import CHUNK
from pcacompress.patch.bitstream.coefficients import Coefficients
from pcacompress.patch.bitstream.streams import Writer
from pcacompress.patch.bitstream.strip import exchange_step_deltas
from pcacompress.patch.encoder import quantiser
from pcacompress.patch.shapes import BLOCK
from pcacompress.patch.transform.analysis import analyse
from pcacompress.patch.transform.quadtree import grow
from tests.patch.building import PHOTO, as_rows, random_labels, reading

seeds, sides = st.integers(0, 2**32 - 1), st.integers(1, 5)


@settings(max_examples=15)
@given(sides, sides, seeds)
def test_any_partition_is_read_back(rows, columns, seed):
    random, writer = np.random.default_rng(seed), Writer()
    labels, step_deltas = random_labels(rows, columns, PHOTO, random), random.integers(-16, 17, 9)
    exchange_step_deltas(writer, step_deltas)
    partition.exchange_labels(writer, labels, PHOTO)
    reader, found = reading(writer), partition.blank_labels(rows * BLOCK, columns * BLOCK)
    exchange_step_deltas(reader, deltas := np.zeros(9, np.intp))
    assert (deltas == step_deltas).all()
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
    """Only a static table gets this close."""
    symbols = (np.random.default_rng(0).geometric(0.4, 400) - 1).astype(np.int32)
    writer = Writer()
    writer.exchange(np.full(400, FLAGS + 25, np.uint8), symbols)
    entropy = -np.log2(0.4 * 0.6**symbols).sum() / 8
    assert len(writer.finish(PHOTO)) < entropy + 18


@given(st.integers(-(2**40), 2**40))
def test_zigzag_is_undone(value):
    assert zigzag(value) >= 0
    assert unzigzag(zigzag(value)) == value


def quantised_planes(rehearse):
    """A writer that holds three planes of noise, and their coefficients."""
    random, writer = np.random.default_rng(0), Writer()
    tree = grow(random_labels(2, 2, PHOTO, random), PHOTO)
    found = Coefficients(tree, np.zeros(4, np.intp), 5000, 3, PHOTO)
    for plane in range(3):
        assert found.plane == plane
        blocks = random.normal(0, 2, (4, BLOCK**2)).astype(np.float32)
        levels = quantiser.quantise(analyse(blocks, found.plane, 0, tree, PHOTO)[0], found)
        for _ in range(rehearse):
            list(found.predict(levels))
        found.exchange(writer, levels)
    return writer, found


def test_levels_are_read_back_plane_by_plane():
    writer, written = quantised_planes(0)
    reader, found = reading(writer), Coefficients(written.tree, written.step_deltas, 5000, 3, PHOTO)
    for _ in range(3):
        found.exchange(reader)
    reader.finish()
    assert all(plane.values.any() for plane in written.levels)
    assert np.array_equal(as_rows(found.levels), as_rows(written.levels))
    assert np.array_equal(found.ends, written.ends)


def test_predicting_a_plane_changes_nothing():
    assert quantised_planes(2)[0].finish(PHOTO) == quantised_planes(0)[0].finish(PHOTO)
