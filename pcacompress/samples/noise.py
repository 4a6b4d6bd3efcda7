"""Estimate the noise of each band of a picture, from the places where that band is quietest.

Taking second differences down and across removes a tile's slopes and straight edges. The median
size of what is left measures the noise, and is not moved by stars or hot pixels. Any structure that
remains can only raise the estimate, so the lowest of several estimates is used. A *sigma* here is a
standard deviation.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.places import draw_places, windows
from pcacompress.samples.special import SpecialValues, Window
from pcacompress.system.threads import map_threads, strips

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]

_TILE = 24
"""The side of a tile, counted in differences."""
_LAG = 2
"""Differences are taken between samples this far apart. Their noise is nearly independent even if
the picture was resampled."""
_MEASURED_TILES = 4
"""How many of a band's quietest tiles are measured in full."""
_LEAST_COUNT = 48
"""The fewest differences that a sigma is estimated from."""
_MEDIAN_OF_NORMAL = 0.6745
"""The median magnitude of a standard normal variable."""
_SMOOTH = 8
"""If adjacent samples show this many times less noise than samples _LAG apart, the tile is smooth
and has no noise."""
_OTHER_BANDS = 8
"""How many neighbouring bands are used to tell a band's texture from its noise."""
_CAUTION, _LEAST_OWN = 1.25, 1 / 36
"""The noise that a regression brings in from the other bands is subtracted _CAUTION times over. At
least _LEAST_OWN of the variance is left, for a band too quiet to be measured by the others."""
_DRAWN, _DARKEST = 1 << 15, 32
"""How many places are drawn in all the bands together. The darkest one in _DARKEST is measured."""
_LONE_SHARE, _LONE_REACHES = 2e-4, (1, 4, 12)
"""A band is sparse if over _LONE_SHARE of its samples have a sentinel value on all four sides, at
one of the distances in _LONE_REACHES."""


def measure_noise(colour: Pixels, layout: Layout, special: SpecialValues) -> Floats:
    """The (C,) sigma of the noise in each of (H, W, C) planes, or 0 where it cannot be measured.

    Padding and saturation are flat and say nothing about the noise, so `special` should cover them.
    """
    return _sigmas(colour, layout, special, _quiet_tiles(colour, layout, special))


def _differences(planes: Floats, lag: int) -> Floats:
    """Second differences along both of the last two axes, scaled so that white noise keeps its
    sigma. An axis that is too short is left as it is."""
    for _ in range(2):
        if planes.shape[-1] > 2 * _LAG:
            middle = planes[..., lag:-lag]
            planes = planes[..., : -2 * lag] + planes[..., 2 * lag :]
            planes -= middle
            planes -= middle
            planes *= 6**-0.5
        planes = planes.swapaxes(-1, -2)
    return planes


def _with_nan(values: Pixels, unknown: NDArray[np.bool_] | None, layout: Layout) -> Floats:
    """The values as floats, with NaN for the `unknown` ones and for the highest value, which may be
    saturation."""
    with np.errstate(invalid="ignore", over="ignore"):
        floats: Floats = values.astype(
            np.float32 if values.itemsize <= 2 else np.float64, order="C"
        )
    floats[floats == layout.high] = np.nan
    if unknown is not None:
        floats[unknown] = np.nan
    return floats


def _margin(side: int) -> int:
    """How many samples `_differences` takes off a side of this length."""
    return 2 * _LAG if side > 2 * _LAG else 0


def _tile_shape(layout: Layout) -> tuple[int, int]:
    """A tile's rows and columns, counted in differences. A thin picture gets long tiles, so that
    they hold as many differences as a square one."""
    rows, columns = (side - _margin(side) for side in layout.shape[:2])
    if rows < columns:
        return min(rows, _TILE), min(columns, _TILE**2 // min(rows, _TILE))
    return min(rows, _TILE**2 // min(columns, _TILE)), min(columns, _TILE)


def _quiet_tiles(colour: Pixels, layout: Layout, special: SpecialValues) -> Indices:
    """The (C, n, 2) tops and lefts of each band's n quietest tiles. Tiles overlap by half."""
    tall, wide = _tile_shape(layout)
    margins = [_margin(side) for side in layout.shape[:2]]
    tops, lefts = (
        np.minimum(np.arange(0, side - margin - size // 2, (size + 1) // 2), side - margin - size)
        for side, margin, size in zip(layout.shape, margins, (tall, wide), strict=False)
    )
    sums, counts = np.empty((2, layout.channels, len(tops), len(lefts)), np.float32)

    def add_up(part: tuple[slice, slice]) -> None:
        """Sum the square roots of the differences in each tile. Roots give outliers less weight."""
        bands, tile_tops = part[0], tops[part[1]]
        window = slice(tile_tops[0], tile_tops[-1] + tall + margins[0]), slice(None), bands
        unknown = special.find(colour, window).transpose(2, 0, 1) if special else None
        roots = np.abs(
            _differences(_with_nan(colour[window].transpose(2, 0, 1), unknown, layout), _LAG)
        )
        missing = np.isnan(np.sqrt(roots, out=roots))
        roots[missing] = 0
        sums[part], counts[part] = (
            _tile_sums(values, tile_tops - tile_tops[0], lefts, tall, wide)
            for values in (roots, ~missing)
        )

    bands = strips(layout.channels, layout.height * layout.width, 1 << 19)
    rows = strips(len(tops), tall * layout.width, 1 << 19)
    map_threads(add_up, product(bands, rows))
    # A tile that is mostly special values would often seem the quietest by chance.
    enough = counts >= np.maximum(counts.max((1, 2), keepdims=True) / 3, _LEAST_COUNT)
    roughness = np.where(enough, sums / np.maximum(counts, 1), np.inf).reshape(layout.channels, -1)
    down, across = np.divmod(roughness.argsort(1)[:, :_MEASURED_TILES], len(lefts))
    return np.stack([tops[down], lefts[across]], axis=2)


def _tile_sums(planes: Pixels, tops: Indices, lefts: Indices, tall: int, wide: int) -> Floats:
    """The (P, tops, lefts) sums over tiles of `tall` by `wide` in (P, H, W) planes."""
    rows = np.stack([planes[:, top : top + tall].sum(1, dtype=np.float32) for top in tops], axis=1)
    return np.asarray(rows[..., lefts[:, None] + np.arange(wide)].sum(3))


def _sigmas(colour: Pixels, layout: Layout, special: SpecialValues, corners: Indices) -> Floats:
    """The (C,) sigmas: the least that any of a band's quiet tiles, or its darkest samples, show."""
    shape = [
        size + _margin(side) for size, side in zip(_tile_shape(layout), layout.shape, strict=False)
    ]
    count = min(_OTHER_BANDS + 1, layout.channels)

    def of_bands(run: slice) -> Floats:
        centres = np.arange(run.start, run.stop)[:, None]
        # For each band, list the band itself and then its neighbours.
        bands = (centres - count // 2).clip(0, layout.channels - count) + np.arange(count)
        bands = np.take_along_axis(bands, np.argsort(bands != centres, 1, kind="stable"), 1)
        rows, columns = (corners[run, :, axis, None] + np.arange(shape[axis]) for axis in (0, 1))
        places = rows[:, :, None, :, None], columns[:, :, None, None], bands[:, None, :, None, None]
        values = colour[places]
        unknown = special.at(colour, places)
        in_tiles = _sigmas_in_tiles(_with_nan(values, unknown, layout).astype(np.float64)).min(1)
        return np.asarray(np.minimum(in_tiles, _sigmas_in_the_dark(colour, layout, special, run)))

    sigmas = np.concatenate(map_threads(of_bands, strips(layout.channels, 1, 32)))
    return np.where(np.isfinite(sigmas) & ~_are_sparse(colour, special), sigmas, 0)


def _sigmas_in_the_dark(
    colour: Pixels, layout: Layout, special: SpecialValues, bands: slice
) -> Floats:
    """The (bands,) sigmas among the darkest samples. These have the least noise, but may not fill a
    tile: they may lie between bright cells, or in one colour of a sensor's mosaic."""
    steps = [np.arange(3 if side > 2 * _LAG else 1) for side in layout.shape[:2]]
    room = [side - _LAG * (len(taps) - 1) for side, taps in zip(layout.shape, steps, strict=False)]
    tops, lefts = draw_places(tuple(room), max(_DRAWN // layout.channels, _DRAWN // 8))
    places = (
        (tops[:, None, None] + _LAG * steps[0][:, None])[..., None],
        (lefts[:, None, None] + _LAG * steps[1])[..., None],
        np.arange(bands.start, bands.stop),
    )
    values, unknown = colour[places], special.at(colour, places)
    stencils = _with_nan(values, unknown, layout).reshape(len(tops), -1, values.shape[3]).T
    down, across = (
        np.array([1, -2, 1]) / 6**0.5 if len(taps) > 1 else np.ones(1) for taps in steps
    )
    weights = np.outer(down, across)
    darkest = stencils.mean(1).argsort(1)[:, : max(len(tops) // _DARKEST, 4 * _LEAST_COUNT)]
    return _robust_sigma(np.take_along_axis(weights.ravel() @ stencils, darkest, 1))


def _sigmas_in_tiles(tiles: Floats) -> Floats:
    """The (bands, tiles) sigmas of (bands, tiles, n, rows, columns) samples. Along the axis of
    length n, the band itself comes first and its neighbours follow."""
    far = _differences(tiles, _LAG).reshape(*tiles.shape[:3], -1)
    sigmas = _robust_sigma(far[:, :, 0])
    near = _robust_sigma(_differences(tiles[:, :, 0], 1).reshape(*tiles.shape[:2], -1))
    sigmas = np.where(_SMOOTH * near < sigmas, 0, np.minimum(sigmas, 2 * near))
    if far.shape[2] > 1:  # Texture looks like noise, but other bands have it too.
        # Try the samples themselves too, since each NaN spoils several differences.
        level = tiles.reshape(*far.shape[:3], -1)
        unshared = np.minimum(_unshared_sigmas(far), _unshared_sigmas(level))
        sigmas = np.where(
            np.isfinite(unshared),
            np.minimum(unshared, sigmas),
            np.where(np.isinf(sigmas), sigmas, 0),
        )
    return sigmas


def _unshared_sigmas(bands: Floats) -> Floats:
    """The (bands, tiles) sigmas of what a band does not share with its neighbours.

    `bands` is (bands, tiles, n, samples), and the first of the n is regressed on the others. The
    residual also holds some of their noise, which is subtracted. Its share of the variance is the
    sum of the squared partial correlations.
    """
    known = np.asarray(~np.isnan(bands).any(2, keepdims=True))
    centred = np.where(known, bands, 0)
    means = centred.sum(3, keepdims=True) / np.maximum(known.sum(3, keepdims=True), 1)
    centred = (centred - means) * known
    sizes = np.abs(centred).max(3, keepdims=True) + 1e-300
    centred /= sizes
    inverse = np.linalg.inv(centred @ centred.swapaxes(2, 3) + 1e-11 * np.eye(bands.shape[2]))
    left = (inverse[:, :, :1] / inverse[:, :, :1, :1] @ centred)[:, :, 0] * sizes[:, :, 0]
    left[~known[:, :, 0]] = np.nan
    diagonal = inverse.diagonal(0, 2, 3)
    let_in = (np.square(inverse[:, :, 0]) / diagonal)[..., 1:].sum(2) / diagonal[..., 0]
    return np.asarray(_robust_sigma(left) * np.sqrt(np.maximum(1 - _CAUTION * let_in, _LEAST_OWN)))


def _robust_sigma(differences: Floats) -> Floats:
    """Estimate a sigma from the median magnitude along the last axis, erring on the low side.

    NaN is ignored. The result is infinite if too few values are left.
    """
    ordered = np.sort(np.abs(differences), -1)
    counts = np.count_nonzero(~np.isnan(ordered), -1)
    medians = np.take_along_axis(ordered, counts[..., None] // 2, -1)[..., 0]
    cautious = medians / _MEDIAN_OF_NORMAL * (1 - 2 / np.sqrt(np.maximum(counts, _LEAST_COUNT)))
    return np.where(counts >= _LEAST_COUNT, cautious, np.inf)


def _are_sparse(colour: Pixels, special: SpecialValues) -> NDArray[np.bool_]:
    """For each of the C bands, whether it has lone samples or spots surrounded by a sentinel value.

    That value is then the dark background of photon counts. The tiles left it out, so they have not
    seen the quietest part of the band, and their estimate cannot be trusted.
    """
    lone, sentinels = np.zeros(colour.shape[2]), special.only_sentinels()

    def count(window: Window) -> Indices:
        is_sentinel = sentinels.find(colour, window)
        counts = np.zeros(is_sentinel.shape[2], np.intp)
        for reach in _LONE_REACHES:
            near, before, after = slice(reach, -reach), slice(-2 * reach), slice(2 * reach, None)
            across = is_sentinel[near, before] & is_sentinel[near, after] & ~is_sentinel[near, near]
            counts += np.count_nonzero(
                across & is_sentinel[before, near] & is_sentinel[after, near], (0, 1)
            )
        return counts

    parts = windows(colour) if sentinels else []
    for window, counts in zip(parts, map_threads(count, parts), strict=True):
        lone[window[2]] += counts
    return np.asarray(lone > _LONE_SHARE * colour.shape[0] * colour.shape[1])
