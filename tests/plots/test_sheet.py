import io
from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from pcacompress import SweepSettings, compare_codecs, comparison_sheet, sweep_ranks, sweep_sheet
from pcacompress.plots.figures import figure_bytes
from tests.pictures import noise, photo


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (12, 12, 2), (300, 60, 3), (40, 900, 3)])
def test_no_text_overlaps_or_leaves_the_sheet(shape):
    sweep = sweep_ranks(noise(shape), SweepSettings(count=4))
    assert_legible(sweep_sheet(sweep, columns=2, title="W" * 250 + ".png"))


def test_captions_stay_apart_under_narrow_tiles():
    assert_legible(comparison_sheet(compare_codecs(photo(10, 7))))


def assert_legible(figure):
    assert Image.open(io.BytesIO(figure_bytes(figure, ".png"))).size == tuple(
        figure.bbox.size.round()
    )
    boxes = [text.get_window_extent() for text in figure.texts]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_each_tile_has_its_figures():
    sweep = sweep_ranks(photo(), SweepSettings(count=2))
    texts = [text.get_text() for text in sweep_sheet(sweep).texts]
    point = sweep.points[0]
    assert texts[:4] == [
        "k = 1",
        f"{point.psnr:.1f} dB",
        "ratio 0.0365",
        f"{point.size / 1e3:.2f} kB",
    ]


@pytest.mark.parametrize("title", [r"price_$5_to_$6 \frac.png", "写真.jpg", "bad\udcff\x1b\n.png"])
@pytest.mark.parametrize(("suffix", "start"), [(".pdf", b"%PDF"), (".svg", b"<?xml")])
def test_any_name_is_drawn_as_text_without_a_warning(title, suffix, start):
    figure = sweep_sheet(sweep_ranks(photo(), SweepSettings(count=1)), title=title)
    assert figure_bytes(figure, suffix).startswith(start)


def test_errors_lie_under_their_tiles_and_the_original_comes_last():
    pixels = np.zeros((64, 96), np.uint8)
    pixels[10:30, 10:30] = pixels[40:50, 50:90] = 200
    sweep = sweep_ranks(pixels, SweepSettings(ranks=[1, 2]))
    figure = sweep_sheet(sweep, original=True, errors=True)
    texts = [text.get_text() for text in figure.texts]
    assert texts.index("100% of variance") < texts.index("original")
    sheet = np.asarray(Image.open(io.BytesIO(figure_bytes(figure, ".png"))))[..., 0]
    lossy, exact = sheet[390:640, 40:416], sheet[390:640, 444:820]
    assert lossy.std() > 5
    assert (exact == 128).all()
