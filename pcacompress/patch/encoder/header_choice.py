"""Choose the payload's header: the model, the colour axes and the height of the strips.

The model depends on whether the picture is a photo or *screen content*, which has flat areas with
hard edges that lapping would smear.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.header import (
    COLOUR_UNIT,
    EXPONENT_UNIT,
    PayloadHeader,
    coded_shape,
)
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.sampling import differences
from pcacompress.patch.models import PERCEPTUAL, PHOTO, SCREEN, Models
from pcacompress.patch.models.model import CONSTANT_UNIT, Model
from pcacompress.patch.shapes import BLOCK, whole_blocks
from pcacompress.patch.transform.steps import TILT_UNIT
from pcacompress.pca.estimator import PCA
from pcacompress.samples.layout import Layout, Pixels

STRIP_PIXELS = 6_600_000
"""The most pixels in a strip. Each strip costs its own histograms and thousands of NumPy calls, so
strips are large."""

_SKIP = {False: ((3, 5, 8, 9), (0, 34, 34, 255)), True: ((4.4, 5.7, 8, 9), (0, 68, 78, 255))}
"""The skip threshold at each of four steps, which are given in octaves, by whether the model is
perceptual. The finer the step, the less the restoration filter finds to mend where little was
coded."""
_TILT_OCTAVES, _TILTS = (4.2, 6.3, 7.5), (1, 0.17, 0)
"""The tilt at each of three steps. At a coarse step, fine detail is lost whatever is spent on it,
so the bits are better spent on shapes."""
_GREY = np.ones(3) / 3**0.5
_HUES = np.array([[1, 0, -1], [1, -2, 1]]) / np.sqrt([[2], [6]])
"""Two unit vectors at right angles to grey and to each other."""


class JumpShares(NamedTuple):
    """The shares of a picture's pixels that differ from their neighbours by nothing, by very
    little, by a little and by a lot."""

    flat: float
    nearly_flat: float
    soft: float
    hard: float

    @classmethod
    def of(cls, pixels: Pixels, peak: float) -> "JumpShares":
        """Measure a sample of (H, W, C) pixels, whose percentile range is `peak` wide."""
        jumps = np.abs(differences(pixels, 1)).max((0, 2)) / peak
        classes = jumps == 0, jumps < 0.01, (jumps > 0.012) & (jumps < 0.08), jumps > 0.15
        return cls(*np.mean(classes, axis=1))


class ScreenDetector(NamedTuple):
    """Thresholds that tell screen content from photos. Training fits them.

    Screen content must be flat enough, and have enough hard jumps for each soft one. There is one
    pair of thresholds for clean pictures, and one for pictures with a little noise.
    """

    flat: float
    hardness_if_flat: float
    nearly_flat: float
    hardness_if_nearly_flat: float

    def accepts(self, shares: JumpShares) -> bool:
        """Whether the picture is screen content."""
        flat, nearly_flat, soft, hard = shares
        clean = flat > self.flat and hard > self.hardness_if_flat * soft
        noisy = nearly_flat > self.nearly_flat and hard > self.hardness_if_nearly_flat * soft
        return bool(clean or noisy)


def choose_model(pixels: Pixels, layout: Layout, models: Models, perceptual: bool) -> Model:
    """Pick the model for a picture. Screen content has the same one under both tunings."""
    detector = ScreenDetector(*models.peek(SCREEN, "detector") / CONSTANT_UNIT)
    if detector.accepts(JumpShares.of(pixels, layout.percentile_span)):
        return models.newest(SCREEN)
    return models.newest(PERCEPTUAL if perceptual else PHOTO)


def choose_header(
    pixels: Pixels, layout: Layout, model: Model, light: Light | None = None
) -> PayloadHeader:
    """Choose the header for (H, W, C) pixels from `coded_view`. `with_step` sets its step later."""
    height, width = map(whole_blocks, coded_shape(layout))
    count = 1
    if 2 * height * width > STRIP_PIXELS:  # An even number keeps two cores busy to the end.
        count = 2 * math.ceil(height * width / (2 * STRIP_PIXELS))
    rows = max(whole_blocks(height // count), BLOCK)
    if model.perceptual:
        light = light or Light()
        colours, is_linear = light.cones(layout.channels), light.is_linear
    else:
        colours, is_linear = _principal_colours(pixels, keep_grey=light is not None), False
    return PayloadHeader(
        model,
        step_exponent=0,
        colours=colours,
        strip_rows=rows,
        skip_threshold=0,
        is_linear=is_linear,
    )


def with_step(header: PayloadHeader, step_exponent: int) -> PayloadHeader:
    """A copy of the header with another step, and with the skip threshold and tilt that suit it."""
    octaves = step_exponent / EXPONENT_UNIT
    perceptual = header.model.perceptual
    threshold = round(np.interp(octaves, *_SKIP[perceptual]))
    tilt = round(TILT_UNIT * np.interp(octaves, _TILT_OCTAVES, _TILTS)) if perceptual else 0
    return replace(header, step_exponent=step_exponent, skip_threshold=threshold, tilt=tilt)


def _principal_colours(pixels: Pixels, keep_grey: bool) -> NDArray[np.int8]:
    """(channels, planes) the axes along which nearby pixels differ, strongest first.

    With `keep_grey`, the first axis is grey and the others are at right angles to it. Grey then
    lies in the first plane alone, so no error in coding it can give it a colour.
    """
    channels = pixels.shape[2]
    # The rows of zeros give even a single pixel as many samples as there are axes.
    samples = np.vstack([*differences(pixels, 2), np.zeros((channels, channels))])
    if keep_grey and channels == len(_GREY):
        axes = np.vstack([_GREY, _principal_axes(samples @ _HUES.T) @ _HUES])
    else:
        axes = _principal_axes(samples)
    # An axis may point either way. Choose the way in which its shares add up to 0 or more.
    axes = axes * np.where(axes.sum(1, keepdims=True) < 0, -1, 1)
    return np.asarray(np.rint(axes.T * COLOUR_UNIT), np.int8, order="C")


def _principal_axes(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (d, d) principal axes of (n, d) samples, one in each row."""
    return np.asarray(PCA(samples.shape[1], center=False).fit(samples).components_)
