import math

import numpy as np
import pytest

from pcacompress.metrics import ssimulacra
from pcacompress.metrics.ssimulacra import ssimulacra2
from tests.pictures import photo, sample

DAMAGE = {
    "banded": lambda pixels: pixels // 8 * 8 + 4,
    "blocky": lambda pixels: pixels[::2, ::2].repeat(2, 0).repeat(2, 1)[:, : pixels.shape[1]],
    "darker": lambda pixels: pixels - pixels // 32,
}


@pytest.mark.parametrize(
    ("name", "damage", "expected"),
    [
        ("chelsea.png", "banded", 90.2),
        ("chelsea.png", "blocky", 50.0),
        ("chelsea.png", "darker", 84.4),
        ("camera.png", "banded", 74.2),
    ],
)
def test_it_agrees_with_another_implementation(name, damage, expected):
    """The scores are PyPI's ssimulacra2 0.3.0's. It pads the top and the bottom otherwise,
    so those are spared."""
    pixels = np.atleast_3d(sample(name))
    damaged = pixels.copy()
    damaged[96:-96] = DAMAGE[damage](pixels)[96:-96]
    assert ssimulacra2(pixels, damaged) == pytest.approx(expected, abs=0.4)


def test_equal_pictures_score_100_and_tiny_ones_nothing():
    assert ssimulacra2(photo(9, 33), photo(9, 33)) == 100
    assert math.isnan(ssimulacra2(photo(7, 33), photo(7, 33)))


def test_strips_change_nothing(monkeypatch):
    pixels = photo(299, 301)
    cut = ssimulacra2(pixels, DAMAGE["banded"](pixels))
    monkeypatch.setattr(ssimulacra, "strips", lambda count, *_: [slice(0, count)])
    assert ssimulacra2(pixels, DAMAGE["banded"](pixels)) == pytest.approx(cut, abs=1e-3)
