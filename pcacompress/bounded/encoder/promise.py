"""From the settings to each band's bound, and to the guarantee that states them."""

from dataclasses import replace

import numpy as np

from pcacompress.archive.guarantee import Guarantee
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.picture import Picture
from pcacompress.samples.discrete import is_discrete
from pcacompress.samples.holes import Holes
from pcacompress.samples.layout import Layout, are_whole
from pcacompress.samples.noise import measure_noise
from pcacompress.samples.ranges import draw_places, limits_of
from pcacompress.settings.bounds import error_bound
from pcacompress.settings.options import EncodeSettings

_RARE = 3e-4
"""Extreme values up to this share stay holes. More are a tail, which costs less if coded."""
_REACH = 2.0**18
"""In bounds. Beyond this, even a tail is stored as it is."""


def promise(picture: Picture, settings: EncodeSettings) -> tuple[Picture, Numbers, Guarantee]:
    """The picture as it is to be coded, its (C,) bounds, and what they guarantee."""
    layout, bounds = picture.layout, np.zeros(picture.layout.channels)
    shown = picture
    bound = None if settings.max_error is None else error_bound(settings.max_error)
    if bound and not bound.from_noise:
        has_range = layout.low < layout.high
        amounts = bound.for_bands(layout.channels, picture.alpha is not None)
        bounds += [a.value * (layout.peak * has_range if a.is_share else 1) for a in amounts]
    elif not settings.lossless and not picture.is_discrete:
        mask = picture.holes.mask
        if picture.hidden is not None:
            mask = np.broadcast_to(
                picture.hidden[..., None] | (mask is not None and mask), layout.shape
            )
        sigmas, holes = measure_noise(picture.colour, layout, replace(picture.holes, mask=mask))
        bounds, shown = (
            _from_noise(sigmas, picture),
            replace(picture, holes=replace(holes, mask=picture.holes.mask)),
        )
    bounds = _within_reach(bounds, layout)
    from_noise = not settings.given and bool(bounds.any())
    drops_hidden = not settings.given and _hides_much(picture, bounds)
    holes = _fewer_holes(shown, bounds)
    coded = replace(picture, holes=holes, hidden=picture.hidden if drops_hidden else None)
    return (
        coded,
        bounds,
        Guarantee(bounds.max(), bounds.min(), from_noise, drops_hidden, picture.is_partial),
    )


def _from_noise(sigmas: Numbers, picture: Picture) -> Numbers:
    """Bounds whose errors add a twelfth to the noise's variance, which is 4% to its size."""
    drawn = picture.colour[draw_places(picture.layout.shape, 1 << 10)]
    if not are_whole(drawn[~picture.holes.among(drawn)]):
        return np.asarray(sigmas / 2)
    return np.asarray(np.floor((np.hypot(sigmas, 1) - 1) / 2))


def _within_reach(bounds: Numbers, layout: Layout) -> Numbers:
    """Whole numbers for integers, and 0 where the type cannot tell such a bound from none."""
    if layout.dtype.kind != "f":
        return np.asarray(np.floor(bounds))
    usual = (
        max(abs(layout.black), abs(layout.black + layout.peak)) if layout.low < layout.high else 0
    )
    return np.where(bounds > usual * float(np.finfo(layout.dtype).eps) / 16, bounds, 0)


def _hides_much(picture: Picture, bounds: Numbers) -> bool:
    """Whether to drop the colour under alpha 0. Exact art keeps it, if it is art too."""
    if picture.hidden is None:
        return False
    return bool(bounds.any()) or not (
        picture.source_indexed or is_discrete(picture.colour, True, picture.holes)
    )


def _fewer_holes(picture: Picture, bounds: Numbers) -> Holes:
    holes, layout = picture.holes, picture.layout
    if not bounds.any() and picture.is_discrete:
        return Holes()  # Any value is just one more name.
    if not holes.fences:
        return holes
    reach = _REACH * (bounds.max() or (1 if layout.dtype.kind != "f" else layout.peak))
    lowest, highest = limits_of(layout.dtype)
    fences = max(holes.fences[0] - reach, lowest), min(holes.fences[1] + reach, highest)
    wider = replace(holes, fences=fences)
    drawn = picture.colour[draw_places(layout.shape, 1 << 16)]
    return wider if np.mean(holes.among(drawn) & ~wider.among(drawn)) > _RARE else holes
