"""The size at equal quality must not drift. Its tolerance is far above the effect of BLAS."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pcacompress.metrics.error import psnr
from pcacompress.metrics.ssimulacra import ssimulacra2
from pcacompress.patch import decoder, encoder
from pcacompress.patch.decoder.survey import survey
from pcacompress.patch.encoder.light import Light
from pcacompress.samples.layout import Layout
from tests.pictures import SAMPLES

# A file rather than a drawing made here, which would change with Pillow's fonts.
SCREEN = Path(__file__).with_name("screen.png")
TOLERANCE = 0.014
"""It applies both ways, so that a gain must be recorded and cannot hide a later loss of 3%."""

# PSNR, then bytes, at qualities 30, 35, 40; 60, 65, 70; and 85, 88, 91.
CURVES = {
    SAMPLES / "chelsea.png": (
        [32.72, 33.42, 34.05, 36.77, 37.47, 38.17, 42.69, 43.8, 45.53],
        [4146, 4955, 5777, 10050, 11415, 12898, 26409, 31220, 40387],
    ),
    SAMPLES / "camera.png": (
        [32.32, 33.23, 34.2, 37.64, 38.47, 39.33, 45.0, 46.35, 48.35],
        [9489, 11609, 14042, 23114, 25559, 28078, 47861, 53571, 62977],
    ),
    SCREEN: (
        [38.99, 39.87, 40.71, 44.77, 45.88, 46.88, 53.71, 55.39, 58.0],
        [6821, 7220, 7571, 9136, 9524, 9955, 12230, 12699, 13521],
    ),
}
# The same under the perceptual tuning, with SSIMULACRA 2 in place of PSNR.
PERCEPTUAL_CURVES = {
    SAMPLES / "chelsea.png": (
        [54.25, 57.52, 60.89, 73.17, 75.42, 77.84, 86.36, 87.84, 89.85],
        [4104, 4629, 5297, 8741, 9769, 11007, 18736, 20908, 24919],
    ),
    SAMPLES / "camera.png": (
        [51.75, 55.81, 59.62, 71.68, 73.86, 75.84, 84.86, 86.36, 88.75],
        [7393, 8694, 10025, 16521, 18321, 20082, 31942, 34934, 40861],
    ),
}


def coded(path, quality, light):
    with Image.open(path) as image:
        pixels = np.atleast_3d(image)
    layout = Layout.of(pixels)
    payload = encoder.encode(pixels, layout, quality, light=light).payload
    assert survey(payload, layout).screen_content == (path == SCREEN)
    return (ssimulacra2 if light else psnr)(pixels, decoder.decode(payload, layout)), len(payload)


@pytest.mark.parametrize("quality", [35, 65, 88])
@pytest.mark.parametrize(
    ("path", "light"),
    [pytest.param(path, None, id=f"{path.stem} for PSNR") for path in CURVES]
    + [pytest.param(path, Light(), id=path.stem) for path in PERCEPTUAL_CURVES],
)
def test_the_size_at_equal_quality_is_as_recorded(path, light, quality):
    score, size = coded(path, quality, light)
    known_scores, known_sizes = (PERCEPTUAL_CURVES if light else CURVES)[path]
    assert known_scores[0] < score < known_scores[-1]
    expected = np.exp(np.interp(score, known_scores, np.log(known_sizes)))
    assert size == pytest.approx(expected, rel=TOLERANCE)
