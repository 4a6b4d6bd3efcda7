"""Sizes beside the peers' on the same data, with about 3% to spare."""

import imagecodecs
import numpy as np
import pytest

from pcacompress import archive_info, encode
from pcacompress.measure.science_peers import BOUNDED, as_floats
from tests.measurements import cube, frame
from tests.pictures import sample


def best_peer(array, bound):
    floats = as_floats(array.reshape(-1, *array.shape[-2:]))
    return min(len(peer.encode(floats, bound + 0.499)) for peer in BOUNDED.values())


CASES = {
    "frame": lambda: frame((300, 300)),
    "cell": lambda: sample("cell.png").astype(np.uint16) * 16,
    "cube": lambda: cube(100, (80, 80)),
}


@pytest.mark.parametrize(
    ("name", "bound", "share"),
    [
        ("frame", 5, 0.92),
        ("frame", 60, 0.84),
        ("cell", 30, 0.9),
        ("cube", 4, 0.462),
        ("cube", 25, 0.134),
    ],
)
def test_against_sz3_and_sperr(name, bound, share):
    array = CASES[name]()
    assert len(encode(array, max_error=bound)) / best_peer(array, bound) < share


def test_a_very_smooth_field_at_a_tight_bound():
    """Its slopes are many steps a pixel, which must not be taken for noise."""
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(400)] * 2))
    spectrum = np.fft.fft2(np.random.default_rng(1).normal(size=(400, 400)))
    field = np.fft.ifft2(spectrum / (frequency + 0.02) ** 6).real
    field = (2000 * field / field.std()).astype(np.float32)
    assert len(encode(field, max_error=9)) < best_peer(field, 9)


@pytest.mark.parametrize(("name", "share"), [("frame", 0.975), ("cell", 1.01), ("cube", 0.54)])
def test_against_lossless_jpeg_xl(name, share):
    array = CASES[name]()
    planes = array.reshape(-1, *array.shape[-2:])
    theirs = sum(len(imagecodecs.jpegxl_encode(plane, lossless=True, effort=7)) for plane in planes)
    assert len(encode(array, lossless=True)) / theirs < share


@pytest.mark.parametrize("size", [(40, 40), (160, 160)])
@pytest.mark.parametrize("options", [{"max_error": 6}, {"lossless": True}])
def test_unrelated_pages_cost_no_more_than_alone(size, options):
    pages = np.array([frame(size, 5 + 9 * seed, seed=2 * seed) for seed in range(6)])
    assert len(encode(pages, **options)) <= sum(len(encode(page, **options)) for page in pages)


def test_components_are_chosen_by_their_bytes():
    assert archive_info(encode(cube(200, materials=4), max_error=25)).details["components"] in (
        4,
        6,
    )
    white = np.random.default_rng(0).normal(0, 50, (200, 10, 10))
    entropy = white.size * np.log2(4.133) / 8  # at a step of one sigma
    assert len(encode(white, max_error=25)) < 1.03 * entropy + 1000
