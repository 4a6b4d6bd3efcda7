"""The samples that a lossy method is given, and that its result is measured against."""

from dataclasses import dataclass

import numpy as np

from pcacompress.metrics.error import Distortion, distortion, ignoring
from pcacompress.picture import Picture
from pcacompress.samples.infill import filled
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.samples.special import EVERYTHING, Window


@dataclass(frozen=True, eq=False)
class Reference:
    """(H, W, C) planes in which special values and hidden colour are smoothly filled in.

    `ignored` is True at those samples, which do not count towards the error.
    """

    colour: Pixels
    ignored: Mask | None

    @classmethod
    def of(cls, picture: Picture, window: Window = EVERYTHING) -> "Reference":
        ignored = left_out(picture, window)
        layout = picture.layout
        colour = filled(picture.colour[window], ignored, layout.black)
        if ignored is not None:  # rounding may have put a filled sample outside the range
            colour.clip(*map(layout.dtype.type, (layout.low, layout.high)), out=colour)
        return cls(colour, ignored)

    @property
    def original(self) -> Pixels:
        """The planes as the metrics take them, with the ignored samples masked."""
        return ignoring(self.colour, self.ignored)

    def distortion(self, decoded: Pixels) -> Distortion:
        return distortion(self.original, decoded)


def left_out(picture: Picture, window: Window = EVERYTHING) -> Mask | None:
    """A mask of the special values and the hidden colour in a window, or None if it has none.

    A codec need not keep these samples.
    """
    mask = picture.special.find(picture.colour, window) if picture.special else None
    if picture.hidden is not None:
        hidden = np.broadcast_to(
            picture.hidden[window[:2]][..., None], picture.colour[window].shape
        )
        mask = hidden.copy() if mask is None else mask | hidden
    return mask if mask is not None and mask.any() else None
