"""Each network learns, judged by the codec's own code running the arrays that it exports."""

import numpy as np
import pytest

pytest.importorskip("pytorch_optimizer")

from pcacompress.metrics.error import psnr
from pcacompress.patch.bitstream import contexts
from pcacompress.patch.bitstream.palette import write_layer
from pcacompress.patch.bitstream.partition import exchange_labels
from pcacompress.patch.bitstream.streams import Writer
from pcacompress.patch.decoder import restoration
from pcacompress.patch.encoder import costs, flat_colours, preselection
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import SIZES
from pcacompress.patch.transform.quadtree import COVERED
from pcacompress.training import mixture
from pcacompress.training.corpus import Crop
from pcacompress.training.networks import contexts as context_network
from pcacompress.training.networks import costs as cost_network
from pcacompress.training.networks import palette as palette_network
from pcacompress.training.networks import partition as partition_network
from pcacompress.training.networks import preselection as preselection_network
from pcacompress.training.networks import restoration as restoration_network
from tests.patch.building import PALETTE, PERCEPTUAL, PHOTO
from tests.pictures import drawing, noise, sample


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def projection():
    return Crop(sample("chelsea.png"), 5500).project(PHOTO)


def photo_model_with(arrays):
    return Model({**PHOTO.arrays, **arrays})


def test_the_context_model_learns_flags_and_scales(random):
    """The first input says whether subband 2 is there; the second and a hint give its size."""
    inputs = random.integers(64, size=(6000, contexts.INPUTS), dtype=np.uint8)
    hints = random.integers(32, size=(contexts.HINTS, 6000, 2)).astype(np.float32)
    kept, logarithms = inputs[:, 0] > 32, inputs[:, 1:2] / 32 + hints[1] / 16 - 2
    halves = random.geometric(1 / (1 + np.exp(logarithms))) - 1
    found = context_network.Examples(
        inputs, kept, hints.swapaxes(0, 1).astype(np.float16), 2 * halves.astype(np.float32)
    )
    networks = context_network.fit_plane([{2: found}], 120, random)
    outputs = contexts.predict(inputs, 0, 2, photo_model_with(context_network.export([networks])))
    assert np.mean((outputs[:, contexts.LOGIT] > 0) == kept) > 0.8
    wanted = contexts.SCALE_OF_ONE + contexts.SCALES_PER_NAT * logarithms
    assert np.abs(contexts.scales(outputs, hints) + 0.5 - wanted)[kept].mean() < 1.2


def test_the_partition_learns_that_neighbours_share_a_basis(random):
    def stripes():
        """Blocks that are never cut, with one basis for each row."""
        finer = (
            np.full((16 * 32 // size, 64 * 32 // size), COVERED, np.int16) for size in SIZES[1:]
        )
        return random.integers(32, size=(16, 1), dtype=np.int16).repeat(64, 1), *finer

    rows = np.vstack([partition_network.examples(stripes(), PHOTO)[32] for _ in range(20)])
    model, writer = photo_model_with(partition_network.fit(rows, 32, PHOTO, 150, random)), Writer()
    exchange_labels(writer, stripes(), model)
    # Half of the blocks are coded before their rows' others, and take five bits at best.
    assert 8 * len(writer.finish(model)) / (16 * 64) < 3.5


def test_the_cost_estimate_learns_what_a_straight_line_misses(random):
    sums = random.uniform(0, 30, (3000, 12)).astype(np.float32)
    bits = 20 + 4 * np.abs(sums[:, 0] - sums[:, 1])

    def error(steps):
        model = photo_model_with(cost_network.fit(sums, bits, 4, steps, random))
        return np.abs(costs.estimate(sums, 4, model) - bits).mean()

    assert error(300) < 0.3 * error(0)


def test_the_true_costs_of_patches_are_near_the_shipped_estimate(projection):
    sums, bits = cost_network.examples(projection, projection.header)[16]
    assert np.abs(costs.estimate(sums, 16, PHOTO) - bits).mean() < 0.05 * bits.mean()


def test_preselection_learns_to_name_cheap_bases(projection, random):
    spectra = mixture.mirrored(mixture.examples(projection, 1, random)[8], 8, 2000, random)
    bits = mixture.all_costs(spectra, 8, PHOTO) + costs.basis_bits(8, PHOTO)
    model = photo_model_with(preselection_network.fit(spectra, 8, PHOTO, 100, random))
    named = preselection.candidates(spectra, costs.loads(spectra), 8, 1, model)
    wasted = bits - bits.min(1, keepdims=True)
    # The yardstick is the best single basis, which a bias alone would find.
    assert np.take_along_axis(wasted, named, 1).mean() < 0.5 * wasted.mean(0).min()


@pytest.mark.parametrize("model", [PHOTO, PERCEPTUAL], ids=["photo", "perceptual"])
def test_the_restoration_filter_learns(random, model):
    """The wanted correction halves each pixel's difference from its 2x2."""
    tiles = noise((20, 3, 20, 20), np.float32) / 2 - 0.25
    inner = tiles[..., 2:-2, 2:-2].reshape(20, 3, 8, 2, 8, 2)
    wanted = (inner.mean((3, 5), keepdims=True) - inner) / 2
    side_info = np.zeros((20, 8, 8, 5), np.float32)
    side_info[..., 0] = 1
    examples = restoration_network.Examples(
        tiles, wanted.reshape(20, 3, 16, 16), side_info, np.ones(20, np.float32)
    )
    model = Model({**model.arrays, **restoration_network.fit([examples], model, 250, random)})
    weights = restoration.Weights.of(model, 3)
    planes = len(weights.filters)
    assert planes == (1 if model.perceptual else 3)
    windows = restoration.neighbourhoods(tiles[0][:planes, :, None])
    found = restoration.corrections(windows, side_info[0].swapaxes(1, 2), weights)
    wanted = wanted[0, :planes].transpose(1, 0, 2, 4, 3).reshape(8, -1, 8)
    assert np.square(found - wanted).mean() < 0.2 * np.square(wanted).mean()


def test_the_palette_networks_learn(random):
    pixels = drawing()
    flat, (of_indices, of_edges) = (
        flat_colours.index_map(pixels),
        palette_network.examples(pixels, random),
    )

    def size_and_psnr(steps):
        arrays = palette_network.fit_indices([of_indices], steps, random)
        arrays |= palette_network.fit_edges([of_edges], steps, random)
        model = Model({**PALETTE.arrays, **arrays})
        layer, painted = flat_colours.fitted_layer(pixels, *flat, model.network("edges"))
        return len(write_layer(layer, model)), psnr(pixels, painted)

    (blind_size, blind_psnr), (size, found_psnr) = size_and_psnr(0), size_and_psnr(120)
    assert size < 0.6 * blind_size
    assert found_psnr > blind_psnr + 2
