import csv
import json
from pathlib import Path

import numpy as np
import pytest

from pcacompress import archive_info, encode, singular_spectrum, spectrum_plot
from pcacompress.plots.figures import figure_bytes
from tests.pictures import noise, photo


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("pixels", [photo(), photo(70, 20), noise((9, 30, 1), np.int16)])
def test_the_values_are_those_of_an_svd(pixels, center):
    planes = pixels.transpose(2, 0, 1).astype(float)
    expected = np.linalg.svdvals(planes - center * planes.mean(axis=2, keepdims=True))
    found = singular_spectrum(pixels, center=center).singular_values
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("share", [0.9, 0.95, 0.99])
def test_k_is_the_one_that_encode_picks(share):
    spectrum = singular_spectrum(photo())
    assert spectrum.k_for(share) == archive_info(encode(photo(), variance=share)).k
    assert spectrum.k_for(share, "blue") == archive_info(encode(photo()[..., 2], variance=share)).k


@pytest.mark.parametrize("pixels", [np.full((1, 1), 7), np.full((9, 9, 3), 0.1), photo(1, 30)])
def test_pictures_of_rank_one_or_none(pixels):
    spectrum = singular_spectrum(pixels)
    assert spectrum.k_for(0.99) == 1
    assert figure_bytes(spectrum_plot(spectrum), ".png").startswith(b"\x89PNG")


def test_the_label_stays_on_the_plot_beside_a_flat_spectrum():
    figure = spectrum_plot(singular_spectrum(noise((3, 900, 3))))
    figure_bytes(figure, ".png")
    assert figure.axes[0].yaxis.label.get_window_extent().x0 > 0


def test_the_command(run):
    needed = json.loads(run("spectrum", "--csv", "photo.png", "--json"))["k"]
    rows = list(csv.DictReader(Path("photo.spectrum.csv").read_text().splitlines()))
    assert len(rows) == 48
    for channel, column in ("all", "variance_kept"), ("red", "red_variance_kept"):
        first = next(row for row in rows if float(row[column]) >= 0.95)
        assert needed[channel]["95%"] == int(first["k"])


@pytest.mark.parametrize("shape", [(2500, 30), (30, 2500), (40, 40)])
def test_bytes_give_the_spectrum_of_the_same_numbers_as_floats(shape):
    pixels = (np.random.default_rng(0).random(shape) < 0.1) * np.uint8(255)
    exact, usual = (singular_spectrum(own).singular_values for own in (pixels, pixels / 1))
    np.testing.assert_allclose(exact, usual, rtol=1e-9)
