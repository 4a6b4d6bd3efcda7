"""Work out each band's bound from the user's settings, and the guarantee that the archive
records."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pcacompress.archive.guarantee import Guarantee
from pcacompress.picture import Picture
from pcacompress.samples.discrete import is_discrete
from pcacompress.samples.histogram import Floats, Histograms, with_common_values
from pcacompress.samples.layout import Kind, Layout, are_whole
from pcacompress.samples.noise import measure_noise
from pcacompress.samples.places import draw_places, windows
from pcacompress.samples.ranges import limits_of, survey
from pcacompress.samples.snapping import TIGHTEST_FOR_TABLES, snapped_relative
from pcacompress.samples.special import SpecialValues
from pcacompress.settings.bounds import Amount, ErrorBound, error_bound, relative_bound
from pcacompress.settings.options import EncodeSettings

_RARE = 3e-4
"""Outliers are stored as special values up to this share of the samples. More of them are the tail
of the distribution, which costs less to code as usual."""
_REACH = 2.0**18
"""A sample this many bounds beyond the fences is stored as a special value even if it is part of a
tail."""
_NARROW = 1.5
"""Where a band's magnitudes are within this factor, one absolute bound can serve a relative one."""
_SMALL = 1 << 12
"""An array of up to this many samples is also coded exactly. Fixed costs decide which archive is
smaller, and both are quick."""
_LEAST_SAVING = 0.7
"""If a bound seems to save fewer bits a sample than this, it may really save nothing."""
_PATTERNED = 0.6
"""Samples follow an exact pattern if this share of the nearly right predictions are exactly
right."""
_PROBED, _CHANCE_HITS = 1 << 11, 8
"""How many samples are tested for a pattern, and how many hits are put down to chance."""
_CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1]])[..., None]
"""How far up and to the left a sample and its three neighbours are."""


@dataclass(frozen=True)
class ResolvedBounds:
    """The picture to code, its bounds in stored units, and the guarantee that they give."""

    picture: Picture
    bounds: Floats
    """(C,), of which 0 means exact."""
    guarantee: Guarantee
    least_exact_size: float = math.inf
    """A low estimate of an exact archive's bytes, or infinity if that cannot be the smaller one."""


def resolve_bounds(picture: Picture, settings: EncodeSettings) -> ResolvedBounds:
    """Turn an absolute, relative or noise-based bound into one number for each band. With no bound,
    all are 0."""
    bound = error_bound(0 if settings.max_error is None else settings.max_error)
    share = relative_bound(settings.relative_error or 0)
    if not share and bound == error_bound(0):
        return _exact(picture, drops_hidden=not settings.given and _can_drop_hidden(picture))
    histograms = Histograms.of_bands(picture.colour, picture.special)
    special = with_common_values(picture.colour, picture.special, histograms)
    with_sentinels, histograms = replace(picture, special=special), histograms.without(special)
    if share:
        resolved, typical = _relative(with_sentinels, share), share * histograms.typical_sizes()
    else:
        typical = _from_noise(with_sentinels) if bound.from_noise else _stated(picture, bound)
        resolved = _absolute(with_sentinels, typical, bound.from_noise)
    if resolved.guarantee.exact:
        return _exact(picture)
    if 0 < share < 2 * TIGHTEST_FOR_TABLES and not resolved.bounds.any():
        return replace(resolved, least_exact_size=0)  # So fine a grid may save nothing.
    return replace(
        resolved, least_exact_size=_least_exact_size(with_sentinels, histograms, typical)
    )


def _exact(picture: Picture, drops_hidden: bool = False) -> ResolvedBounds:
    layout = picture.layout
    unit = layout.percentile_span if layout.dtype.kind == "f" else 1
    if not picture.is_discrete:
        special = _without_tails(picture, _REACH * unit)
    elif layout.kind is Kind.CUBE:  # A low-rank decode must know where there is no data.
        special = replace(
            picture.special, fences=picture.special.fences and limits_of(layout.dtype)
        )
    else:  # Among labels, any value is just one more label.
        special = SpecialValues()
    coded = replace(picture, special=special, hidden=picture.hidden if drops_hidden else None)
    guarantee = Guarantee(0, 0, visible_only=drops_hidden, partial=picture.is_partial)
    return ResolvedBounds(coded, np.zeros(layout.channels), guarantee)


def _can_drop_hidden(picture: Picture) -> bool:
    """Whether it is an 8-bit drawing whose fully transparent pixels hold mere leftovers, and no
    picture of their own."""
    is_drawing = picture.is_discrete and not picture.is_measurement
    if picture.hidden is None or picture.layout.dtype != np.uint8 or not is_drawing:
        return False
    return not (picture.source_indexed or is_discrete(picture.colour, True, picture.special))


def _absolute(picture: Picture, bounds: Floats, from_noise: bool = False) -> ResolvedBounds:
    largest, smallest = float(bounds.max()), float(bounds.min())
    coded = replace(picture, special=_without_tails(picture, _REACH * largest), hidden=None)
    return ResolvedBounds(
        coded, bounds, Guarantee(largest, smallest, from_noise, partial=picture.is_partial)
    )


def _relative(picture: Picture, share: float) -> ResolvedBounds:
    """Keep a bound that is a `share` of each sample's own magnitude.

    Usually the samples are rounded to a geometric grid and then coded exactly. But if they are all
    of a similar size, as kelvins are, an absolute bound serves and gives a far smaller archive.
    """
    layout, smallest = picture.layout, _smallest_if_narrow(picture)
    if smallest is not None:
        bounds = share * (1 - 2.0**-40) * smallest
        resolved = _absolute(
            picture, np.array([_usable(Amount(bound), layout) for bound in bounds])
        )
        # Extreme values had no say in these bounds, so all of them stay special values.
        resolved = replace(resolved, picture=replace(picture, hidden=None))
    else:
        special = _without_tails(picture, np.inf)
        colour, furthest = snapped_relative(picture.colour, layout, special, share)
        resolved = ResolvedBounds(
            replace(picture, colour=colour, special=special, hidden=None),
            np.zeros(layout.channels),
            Guarantee(furthest, furthest, partial=picture.is_partial),
        )
    return replace(resolved, guarantee=replace(resolved.guarantee, relative=share))


def _smallest_if_narrow(picture: Picture) -> Floats | None:
    """The (C,) smallest magnitude in each band, or None if some band also has much larger ones.
    Special values do not count."""
    colour = picture.colour
    smallest, largest = np.full(colour.shape[2], np.inf), np.zeros(colour.shape[2])
    for window in windows(colour, 1 << 17):
        bands, known = window[2], ~picture.special.find(colour, window)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            sizes = np.abs(colour[window], dtype=np.float64)
        smallest[bands] = np.fmin(smallest[bands], sizes.min((0, 1), initial=np.inf, where=known))
        largest[bands] = np.fmax(largest[bands], sizes.max((0, 1), initial=0, where=known))
        if (largest > _NARROW * smallest).any():
            return None
    return np.asarray(np.minimum(smallest, largest))


def _stated(picture: Picture, bound: ErrorBound) -> Floats:
    """The user's bounds in the data's units, as (C,). In a list of bounds, a percentage is of that
    band's own range."""
    layout = picture.layout
    amounts = bound.for_bands(layout.channels, picture.alpha is not None)
    if not bound.per_band:
        return np.full(layout.channels, _usable(amounts[0], layout))
    nodata, mask = picture.metadata.nodata_in(layout.dtype), picture.special.mask

    def of_band(band: int) -> float:
        plane = np.s_[:, :, band : band + 1]
        surveyed = survey(picture.colour[plane], nodata, None if mask is None else mask[plane])
        return _usable(amounts[band], surveyed[0])

    return np.array([of_band(band) for band in range(layout.channels)])


def _usable(amount: Amount, layout: Layout) -> float:
    """One bound in the data's units. It is rounded down for integers, and is 0 if it is too small
    for the float type to resolve."""
    has_range = layout.low < layout.high
    bound = amount.value
    if amount.is_share:
        bound *= layout.percentile_span if has_range else 0
    if layout.dtype.kind != "f":
        return float(np.floor(bound))
    usual = max(abs(layout.black), abs(layout.black + layout.percentile_span)) if has_range else 0
    return bound if bound > usual * float(np.finfo(layout.dtype).eps) / 16 else 0.0


def _from_noise(picture: Picture) -> Floats:
    """(C,) bounds whose errors add a twelfth to the noise's variance, which is 4% to its size."""
    layout, special = picture.layout, picture.special
    if picture.is_discrete:  # Labels differ from their neighbours, but that is not noise.
        return np.zeros(layout.channels)
    if picture.hidden is not None:
        mask = picture.hidden[..., None] | (special.mask is not None and special.mask)
        special = replace(special, mask=np.broadcast_to(mask, layout.shape))
    sigmas = measure_noise(picture.colour, layout, special)
    drawn = picture.colour[draw_places(layout.shape, 1 << 10)]
    is_whole = are_whole(drawn[~special.among(drawn)])
    bounds = np.floor((np.hypot(sigmas, 1) - 1) / 2) if is_whole else sigmas / 2
    return np.array([_usable(Amount(bound), layout) for bound in bounds.tolist()])


def _without_tails(picture: Picture, reach: float) -> SpecialValues:
    """The picture's special values, with the fences moved out by `reach` if many samples lie beyond
    them."""
    special, layout = picture.special, picture.layout
    if not special.fences:
        return special
    lowest, highest = limits_of(layout.dtype)
    fences = max(special.fences[0] - reach, lowest), min(special.fences[1] + reach, highest)
    wider = replace(special, fences=fences)
    drawn = picture.colour[draw_places(layout.shape, 1 << 16)]
    return wider if np.mean(special.among(drawn) & ~wider.among(drawn)) > _RARE else special


def _least_exact_size(picture: Picture, histograms: Histograms, bounds: Floats) -> float:
    """A low estimate of an exact archive's size, or infinity if it cannot beat these (C,) bounds.

    Exact coding can win where the values are already about a step apart, as when floats were
    unpacked from integers. It can also win where they follow a pattern that small errors would
    spoil.
    """
    size, steps = picture.colour.size, 2 * bounds + (picture.layout.dtype.kind != "f")
    if picture.is_discrete or size <= _SMALL or histograms.bits_saved(steps) < _LEAST_SAVING:
        return 0
    exact, near = _predicted_shares(picture, bounds)
    # A sample that is not predicted exactly costs a bit for its sign, and one or more to find it.
    return (1 - exact) * size * 2 / 8 if exact > _PATTERNED * near else math.inf


def _predicted_shares(picture: Picture, bounds: Floats) -> tuple[float, float]:
    """The shares of samples that three neighbours predict exactly, and to within the bound."""
    height, width, _ = picture.layout.shape
    rows, columns, bands = draw_places(picture.layout.shape, _PROBED)
    if min(height, width) > 1:
        places = rows - _CORNERS[0], columns - _CORNERS[1], bands
    else:  # A line through the two before it stands in for the plane.
        back = _CORNERS.sum(0)
        places = (rows - back) % height, (columns - back) % width, bands
    is_known = ~picture.special.at(picture.colour, places).any(0)
    here, up, left, diagonal = picture.colour[places][:, is_known].astype(np.float64)
    errors = np.abs((here - up) - (left - diagonal))
    exact, near = (np.count_nonzero(errors <= most) for most in (0, bounds[bands[is_known]]))
    # A few more are counted as near, so that a handful of chance hits cannot make a pattern.
    return exact / max(len(errors), 1), (near + _CHANCE_HITS) / max(len(errors), 1)
