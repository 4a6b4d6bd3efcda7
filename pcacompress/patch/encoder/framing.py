"""Choosing what holds for the whole picture: its model, its colours and its strips."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.frame import COLOUR_UNIT, EXPONENT_UNIT, Frame, coded_shape
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.sampling import differences
from pcacompress.patch.encoder.screen_content import Detector, Shares
from pcacompress.patch.models import PERCEPTUAL, PHOTO, SCREEN, Models
from pcacompress.patch.models.model import CONSTANT_UNIT, Model
from pcacompress.patch.shapes import BLOCK, whole_blocks
from pcacompress.patch.transform.steps import TILT_UNIT
from pcacompress.pca.estimator import PCA
from pcacompress.samples.layout import Layout, Pixels

STRIP_PIXELS = 6_600_000
"""Each strip pays for its own streams and for thousands of NumPy calls, so strips are large."""

_SKIP = {False: ((3, 5, 8, 9), (0, 34, 34, 255)), True: ((4.4, 5.7, 8, 9), (0, 68, 78, 255))}
"""Octaves and skip thresholds, by whether the model is perceptual. The finer the step, the less the
restoration filter finds to mend where little was coded."""
_TILT_OCTAVES, _TILTS = (4.2, 6.3, 7.5), (1, 0.17, 0)
"""At a coarse step, fine detail is lost whatever is spent on it, and shapes count for more."""
_GREY = np.ones(3) / 3**0.5
_HUES = np.array([[1, 0, -1], [1, -2, 1]]) / np.sqrt([[2], [6]])
"""Two unit vectors at right angles to grey and to each other."""


def choose_model(pixels: Pixels, layout: Layout, models: Models, perceptual: bool) -> Model:
    """Screen content has one model under both tunings."""
    detector = Detector(*models.peek(SCREEN, "detector") / CONSTANT_UNIT)
    if detector.accepts(Shares.of(pixels, layout.percentile_span)):
        return models.newest(SCREEN)
    return models.newest(PERCEPTUAL if perceptual else PHOTO)


def choose_frame(pixels: Pixels, layout: Layout, model: Model, light: Light | None = None) -> Frame:
    """The settings, but for `with_step`'s, for (H, W, C) pixels the way up that they are coded."""
    height, width = map(whole_blocks, coded_shape(layout))
    # An even number keeps a pair of cores busy to the end.
    count = 2 * -(-height * width // (2 * STRIP_PIXELS)) if 2 * height * width > STRIP_PIXELS else 1
    rows = max(whole_blocks(height // count), BLOCK)
    if not model.perceptual:
        return Frame(model, 0, _principal_colours(pixels, keep_grey=light is not None), rows, 0)
    light = light or Light()
    return Frame(model, 0, light.cones(layout.channels), rows, 0, light.is_linear)


def with_step(frame: Frame, step_exponent: int) -> Frame:
    """The frame at another step, with the settings that follow from that."""
    octaves, perceptual = step_exponent / EXPONENT_UNIT, frame.model.perceptual
    threshold = round(np.interp(octaves, *_SKIP[perceptual]))
    tilt = round(TILT_UNIT * np.interp(octaves, _TILT_OCTAVES, _TILTS)) * perceptual
    return replace(frame, step_exponent=step_exponent, skip_threshold=threshold, tilt=tilt)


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
    axes = axes * np.where(axes.sum(1, keepdims=True) < 0, -1, 1)
    return np.asarray(np.rint(axes.T * COLOUR_UNIT), np.int8, order="C")


def _principal_axes(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """(d, d) from (n, d), one axis to a row."""
    return np.asarray(PCA(samples.shape[1], center=False).fit(samples).components_)
