"""How far a dark or flat 8-bit photo is worth magnifying.

Quality goes by the ordinary range, so that a dark photo still looks right once it is brightened.
But a range may be narrow because it holds nothing but noise, which is no detail to keep.
"""

from dataclasses import replace

import numpy as np

from pcacompress.patch.encoder.sampling import patches
from pcacompress.picture import Picture
from pcacompress.samples.layout import Layout, Pixels

SPAN_IN_SIGMAS = 125
"""The least span, in standard deviations of the noise. Quality 75 then drops most of the noise."""
BRIGHT = (64, 160)
"""As its darkest part rises through these values, a picture ceases to be one to brighten."""
_SIDE, _LAG = 12, 2
_ROUNDING = 12**-0.5
"""The noise that rounding to whole values adds."""


def widened(picture: Picture, pixels: Pixels) -> Layout:
    """Its layout, with an ordinary range that is wide enough to hide the noise of its `pixels`.

    A dark grey picture that never was a JPEG or the like may come from a microscope or a telescope.
    Its faint signal looks like noise, so that is kept.
    """
    layout = picture.layout
    if layout.dtype != np.uint8 or not layout.percentile_range:
        return layout
    span = max(layout.percentile_span, float(np.interp(layout.black, BRIGHT, (0, layout.span))))
    if layout.channels > 1 or picture.source_lossy:
        span = min(max(span, SPAN_IN_SIGMAS * _sigma(pixels)), layout.span)
    black = min(layout.black, layout.high - span)
    return replace(layout, percentile_range=(black, black + span))


def _sigma(pixels: Pixels) -> float:
    """The noise of brightness in a quiet patch of (H, W, C) pixels that is not quite flat.

    Second differences take out slopes and straight edges. They skip a pixel, because cameras and
    scanners blur their noise.
    """
    found = patches(pixels, _SIDE).mean(3)
    for _ in range(2):
        found = found[:, : -2 * _LAG] - 2 * found[:, _LAG:-_LAG] + found[:, 2 * _LAG :]
        found = found.swapaxes(1, 2)
    sigmas = np.sqrt(np.square(found).mean((1, 2))) / 6
    varying = sigmas[sigmas > _ROUNDING / 4]
    return float(np.hypot(np.quantile(varying, 0.25) if len(varying) else 0, _ROUNDING))
