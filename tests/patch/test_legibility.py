"""Faint strokes stay readable, grey stays grey, and noise is not taken for detail."""

import numpy as np
import pytest

from pcacompress import archive_info, decode, encode
from tests.pictures import noise, photo, sample, saved, screenshot

TEXT = np.s_[4:92, 4:156]


def print_mask():
    """(96, 160) lines of made-up letters, 5x7 with thin strokes, so that no font is needed."""
    strokes = np.zeros((7, 7, 5), bool)
    strokes[0, 0] = strokes[1, 3] = strokes[2, 6] = True
    strokes[3, :4, 0] = strokes[4, 3:, 0] = strokes[5, :4, 4] = strokes[6, 3:, 4] = True
    chosen = noise((6, 21, 7)) < 150
    mask = np.zeros((96, 160), bool)
    for row, column in np.ndindex(chosen.shape[:2]):
        top, left = 6 + 15 * row, 6 + 7 * column
        mask[top : top + 7, left : left + 5] = strokes[chosen[row, column]].any(0)
    return mask


def grain(shape, sigma):
    return np.random.default_rng(3).normal(0, sigma, shape)


def as_bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def page(background, ink, sigma=0, beside=None):
    """`ink` is what the print adds to the background colour."""
    pixels = np.add(background, print_mask()[..., None] * np.ones(3) * ink) + grain(
        (96, 160, 1), sigma
    )
    return as_bytes(pixels if beside is None else np.hstack([pixels, beside]))


def misread(pixels, ink):
    """The share of the print's pixels that lie on the wrong side of halfway to the ink."""
    along, mask = pixels[TEXT] @ (np.ones(3) * ink), print_mask()[TEXT]
    halfway = (along[mask].mean() + along[~mask].mean()) / 2
    return np.mean((along > halfway) != mask)


def round_trip(pixels, content):
    archive = encode(pixels, quality=75)
    assert archive_info(archive).details["content"] == content
    return decode(archive)


def interface():
    """Enough black text to make a picture screen content, and a photo."""
    return np.hstack([screenshot(96, 400), photo(96, 64)])


@pytest.mark.parametrize(
    ("background", "ink"),
    [(255, -6), (255, -14), (30, 10), (255, (0, 0, -24)), (200, (24, -10, 0))],
)
@pytest.mark.parametrize("content", ["screen", "photo"])
def test_pale_text_on_a_screen_can_be_read(background, ink, content):
    pixels = page(
        background, ink, beside=interface() if content == "screen" else sample("chelsea.png")[:96]
    )
    assert misread(round_trip(pixels, content), ink) < 0.02


@pytest.mark.parametrize(("ink", "sigma"), [(-8, 1), (-12, 2), (-20, 3)])
def test_faded_print_on_grainy_paper_can_be_read(ink, sigma):
    pixels = page((224, 220, 208), ink, sigma, beside=photo(96, 128))
    assert misread(round_trip(pixels, "photo"), ink) < misread(pixels, ink) + 0.025


@pytest.mark.parametrize("ink", [-12, -40, -120])
def test_grey_text_beside_orange_stays_grey(ink):
    beside = np.maximum(interface(), (250, 90, 0))
    decoded = round_trip(page(255, ink, beside=beside), "screen")
    assert np.ptp(decoded[TEXT], axis=2).max() <= 2


def test_the_grain_around_black_print_is_not_kept():
    clean, grainy = (page(225, -200, sigma, beside=photo(96, 256)) for sigma in (0.6, 2))
    assert len(encode(grainy, quality=75)) < 1.15 * len(encode(clean, quality=75))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("sigma", [0.8, 2.3])
def test_a_blank_page_is_no_larger_than_one_with_print(sigma, channels):
    blank = 235 + grain((192, 320, channels), sigma)
    printed = blank.copy()
    printed[:21, :160][print_mask()[:21]] = 20
    sizes = [len(encode(as_bytes(pixels), quality=75)) for pixels in (blank, printed)]
    assert sizes[0] < sizes[1]


@pytest.mark.parametrize("sigma", [0.7, 2])
def test_a_dark_photo_loses_its_noise_and_keeps_its_subject(sigma):
    scene = sample("chelsea.png") / 10
    dark = as_bytes(scene + grain(scene.shape, sigma))
    archive = encode(dark, quality=75)
    assert 8 * len(archive) < 0.8 * dark[..., 0].size
    assert np.std(decode(archive) - scene) < np.std(dark - scene)


def test_a_dark_grey_exposure_keeps_its_noise_unless_it_was_a_jpeg():
    exposure = as_bytes(12 + grain((128, 128), 3))
    exact, lossy = (encode(saved(exposure, kind), quality=75) for kind in ("PNG", "JPEG"))
    assert np.std(decode(exact) - exposure.astype(float)) < 0.5
    assert 8 * len(lossy) < 1.2 * exposure.size
