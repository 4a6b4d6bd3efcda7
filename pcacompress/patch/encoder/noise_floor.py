"""Keep a dark or flat 8-bit photo from getting so fine a step that its noise is preserved.

The step is a share of the percentile range, so that a dark photo still looks right once it is
brightened. But a range may be narrow because it holds nothing but noise, which is not worth
keeping.
"""

from dataclasses import replace

import numpy as np

from pcacompress.patch.encoder.sampling import patches
from pcacompress.picture import Picture
from pcacompress.samples.layout import Layout, Pixels

SPAN_IN_SIGMAS = 125
"""The narrowest range, in standard deviations of the noise. Quality 75 then drops most noise."""
BRIGHT = (64, 160)
"""A picture whose darkest part is above these values will not be brightened. Between them, the
narrowest range grows to the whole range."""
_SIDE, _LAG = 12, 2
"""The side of the patches in which noise is measured,
and the distance of the differences in them."""
_ROUNDING = 12**-0.5
"""The standard deviation of the noise that rounding to whole values adds."""


def widened(picture: Picture, pixels: Pixels) -> Layout:
    """The picture's layout, with its percentile range widened enough to hide the noise in `pixels`.

    The noise is ignored in a grey picture whose source is not lossy. That may come from a
    microscope or a telescope, whose faint signal looks like noise and must be kept.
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
    """Estimate the noise in the brightness of (H, W, C) pixels, from quiet but not flat patches.

    Second differences take out slopes and straight edges. They skip a pixel, because cameras and
    scanners blur their noise.
    """
    brightness = patches(pixels, _SIDE).mean(3)
    for _ in range(2):
        brightness = (
            brightness[:, : -2 * _LAG] - 2 * brightness[:, _LAG:-_LAG] + brightness[:, 2 * _LAG :]
        )
        brightness = brightness.swapaxes(1, 2)
    sigmas = np.sqrt(np.square(brightness).mean((1, 2))) / 6  # The differences multiply noise by 6.
    varying = sigmas[sigmas > _ROUNDING / 4]
    return float(np.hypot(np.quantile(varying, 0.25) if len(varying) else 0, _ROUNDING))
