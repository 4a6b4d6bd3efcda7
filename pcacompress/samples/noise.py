"""The noise of each band, measured where it is quietest.

A second difference down and across takes out a tile's slopes and straight edges, and the median of
what is left is not moved by stars or hot pixels. Whatever structure remains can only add to it.
"""

import numpy as np
from numpy.typing import NDArray

from pcacompress.samples.layout import Layout, Pixels
from pcacompress.samples.ranges import draw_places, windows
from pcacompress.samples.special import SpecialValues, Window
from pcacompress.system.threads import map_threads, strips

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]

TILE, LAG = 24, 2
"""Samples two apart have nearly independent noise even where a picture was resampled."""
_LOOKED_AT = 4
"""How many of a band's quietest tiles are measured in full."""
_LEAST_COUNT = 48
_MEDIAN_OF_NORMAL = 0.6745
_SMOOTH = 8
"""If next neighbours show this many times less noise than those LAG apart, there is none."""
_OTHER_BANDS = 8
_CAUTION, _LEAST_OWN = 1.25, 1 / 36
"""A band much quieter than the others cannot be measured by them, so it gets a small share."""
_DRAWN, _DARKEST = 1 << 15, 32
_LONE_SHARE, _LONE_REACHES = 2e-4, (1, 4, 12)


def measure_noise(colour: Pixels, layout: Layout, special: SpecialValues) -> Floats:
    """(C,) the standard deviation in each of (H, W, C) planes, or 0 where it cannot be measured.

    Padding and saturation are flat but say nothing of the noise, so they should be among the holes.
    """
    return _sigmas(colour, layout, special, _quiet_tiles(colour, layout, special))


def _differences(planes: Floats, lag: int) -> Floats:
    """Of (..., rows, columns), scaled so that white noise keeps its size. A side that is too short
    is left as it is."""
    for _ in range(2):
        if planes.shape[-1] > 2 * LAG:
            middle = planes[..., lag:-lag]
            planes = planes[..., : -2 * lag] + planes[..., 2 * lag :]
            planes -= middle
            planes -= middle
            planes *= 6**-0.5
        planes = planes.swapaxes(-1, -2)
    return planes


def _known(values: Pixels, unknown: NDArray[np.bool_] | None, layout: Layout) -> Floats:
    """As floats, with NaN for holes and for the highest value, which may be saturation."""
    with np.errstate(invalid="ignore", over="ignore"):
        floats: Floats = values.astype(
            np.float32 if values.itemsize <= 2 else np.float64, order="C"
        )
    floats[floats == layout.high] = np.nan
    if unknown is not None:
        floats[unknown] = np.nan
    return floats


def _tile_shape(layout: Layout) -> tuple[int, int]:
    """In differences. A thin picture gets long tiles, to hold as many."""
    rows, columns = (side - 2 * LAG * (side > 2 * LAG) for side in layout.shape[:2])
    if rows < columns:
        return min(rows, TILE), min(columns, TILE**2 // min(rows, TILE))
    return min(rows, TILE**2 // min(columns, TILE)), min(columns, TILE)


def _quiet_tiles(colour: Pixels, layout: Layout, special: SpecialValues) -> Indices:
    """(C, n, 2) the corners of each band's quietest tiles."""
    tall, wide = _tile_shape(layout)
    margins = [2 * LAG * (side > 2 * LAG) for side in layout.shape[:2]]
    tops, lefts = (
        np.minimum(np.arange(0, side - margin - size // 2, -(-size // 2)), side - margin - size)
        for side, margin, size in zip(layout.shape, margins, (tall, wide), strict=False)
    )
    sums, counts = np.empty((2, layout.channels, len(tops), len(lefts)), np.float32)

    def rank(part: tuple[slice, slice]) -> None:
        bands, own = part[0], tops[part[1]]
        window = slice(own[0], own[-1] + tall + margins[0]), slice(None), bands
        unknown = special.find(colour, window).transpose(2, 0, 1) if special else None
        roots = np.abs(
            _differences(_known(colour[window].transpose(2, 0, 1), unknown, layout), LAG)
        )
        missing = np.isnan(np.sqrt(roots, out=roots))
        roots[missing] = 0
        sums[part], counts[part] = (
            _tile_sums(values, own - own[0], lefts, tall, wide) for values in (roots, ~missing)
        )

    bands = strips(layout.channels, layout.height * layout.width, 1 << 19)
    rows = strips(len(tops), tall * layout.width, 1 << 19)
    map_threads(rank, [(some, own) for some in bands for own in rows])
    # A tile that is mostly holes would often seem the quietest by chance.
    enough = counts >= np.maximum(counts.max((1, 2), keepdims=True) / 3, _LEAST_COUNT)
    roughness = np.where(enough, sums / np.maximum(counts, 1), np.inf).reshape(layout.channels, -1)
    down, across = np.divmod(roughness.argsort(1)[:, :_LOOKED_AT], len(lefts))
    return np.stack([tops[down], lefts[across]], axis=2)


def _tile_sums(planes: Pixels, tops: Indices, lefts: Indices, tall: int, wide: int) -> Floats:
    rows = np.stack([planes[:, top : top + tall].sum(1, dtype=np.float32) for top in tops], axis=1)
    return np.asarray(rows[..., lefts[:, None] + np.arange(wide)].sum(3))


def _sigmas(colour: Pixels, layout: Layout, special: SpecialValues, corners: Indices) -> Floats:
    shape = [
        size + 2 * LAG * (side > 2 * LAG)
        for size, side in zip(_tile_shape(layout), layout.shape, strict=False)
    ]
    count = min(_OTHER_BANDS + 1, layout.channels)

    def of(some: slice) -> Floats:
        own = np.arange(some.start, some.stop)[:, None]
        bands = (own - count // 2).clip(0, layout.channels - count) + np.arange(count)
        bands = np.take_along_axis(bands, np.argsort(bands != own, 1, kind="stable"), 1)
        rows, columns = (corners[some, :, axis, None] + np.arange(shape[axis]) for axis in (0, 1))
        places = rows[:, :, None, :, None], columns[:, :, None, None], bands[:, None, :, None, None]
        values = colour[places]
        unknown = special.at(colour, places)
        in_tiles = _in_tiles(_known(values, unknown, layout).astype(np.float64)).min(1)
        return np.asarray(np.minimum(in_tiles, _in_the_dark(colour, layout, special, some)))

    sigmas = np.concatenate(map_threads(of, strips(layout.channels, 1, 32)))
    return np.where(np.isfinite(sigmas) & ~_are_sparse(colour, special), sigmas, 0)


def _in_the_dark(colour: Pixels, layout: Layout, special: SpecialValues, bands: slice) -> Floats:
    """(bands,) sigmas among the darkest samples, whose noise is least wherever they lie: between
    bright cells, say, or in one colour of a mosaic."""
    steps = [np.arange(3 if side > 2 * LAG else 1) for side in layout.shape[:2]]
    room = [side - LAG * (len(own) - 1) for side, own in zip(layout.shape, steps, strict=False)]
    tops, lefts = draw_places(tuple(room), max(_DRAWN // layout.channels, _DRAWN // 8))
    places = (
        (tops[:, None, None] + LAG * steps[0][:, None])[..., None],
        (lefts[:, None, None] + LAG * steps[1])[..., None],
        np.arange(bands.start, bands.stop),
    )
    values, unknown = colour[places], special.at(colour, places)
    stencils = _known(values, unknown, layout).reshape(len(tops), -1, values.shape[3]).T
    down, across = (np.array([1, -2, 1]) / 6**0.5 if len(own) > 1 else np.ones(1) for own in steps)
    weights = np.outer(down, across)
    darkest = stencils.mean(1).argsort(1)[:, : max(len(tops) // _DARKEST, 4 * _LEAST_COUNT)]
    return _spread(np.take_along_axis(weights.ravel() @ stencils, darkest, 1))


def _in_tiles(tiles: Floats) -> Floats:
    """(bands, tiles) sigmas from (bands, tiles, the band and its neighbours, rows, columns)."""
    far = _differences(tiles, LAG).reshape(*tiles.shape[:3], -1)
    sigmas = _spread(far[:, :, 0])
    near = _spread(_differences(tiles[:, :, 0], 1).reshape(*tiles.shape[:2], -1))
    sigmas = np.where(_SMOOTH * near < sigmas, 0, np.minimum(sigmas, 2 * near))
    if far.shape[2] > 1:  # Texture looks like noise, but other bands have it too.
        level = tiles.reshape(*far.shape[:3], -1)  # Holes spoil fewer of these than of differences.
        own = np.minimum(_unshared(far), _unshared(level))
        sigmas = np.where(
            np.isfinite(own), np.minimum(own, sigmas), np.where(np.isinf(sigmas), sigmas, 0)
        )
    return sigmas


def _unshared(bands: Floats) -> Floats:
    """The sigma of what the other bands do not explain of the first, less their own noise, which
    the regression lets in: that share is the sum of the squared partial correlations."""
    known = np.asarray(~np.isnan(bands).any(2, keepdims=True))
    whole = np.where(known, bands, 0)
    whole = (
        whole - whole.sum(3, keepdims=True) / np.maximum(known.sum(3, keepdims=True), 1)
    ) * known
    sizes = np.abs(whole).max(3, keepdims=True) + 1e-300
    whole /= sizes
    inverse = np.linalg.inv(whole @ whole.swapaxes(2, 3) + 1e-11 * np.eye(bands.shape[2]))
    left = (inverse[:, :, :1] / inverse[:, :, :1, :1] @ whole)[:, :, 0] * sizes[:, :, 0]
    left[~known[:, :, 0]] = np.nan
    diagonal = inverse.diagonal(0, 2, 3)
    let_in = (np.square(inverse[:, :, 0]) / diagonal)[..., 1:].sum(2) / diagonal[..., 0]
    return np.asarray(_spread(left) * np.sqrt(np.maximum(1 - _CAUTION * let_in, _LEAST_OWN)))


def _spread(differences: Floats) -> Floats:
    """A sigma from the last axis that errs on the low side; infinite if too few are known."""
    ordered = np.sort(np.abs(differences), -1)
    counts = np.count_nonzero(~np.isnan(ordered), -1)
    medians = np.take_along_axis(ordered, counts[..., None] // 2, -1)[..., 0]
    cautious = medians / _MEDIAN_OF_NORMAL * (1 - 2 / np.sqrt(np.maximum(counts, _LEAST_COUNT)))
    return np.where(counts >= _LEAST_COUNT, cautious, np.inf)


def _are_sparse(colour: Pixels, special: SpecialValues) -> NDArray[np.bool_]:
    """(C,) whether lone samples or spots stand in a mark. It is then the dark ground of photon
    counts, whose quiet parts no tile has seen."""
    lone, sentinels = np.zeros(colour.shape[2]), special.only_sentinels()

    def count(window: Window) -> Indices:
        is_sentinel = sentinels.find(colour, window)
        found = np.zeros(is_sentinel.shape[2], np.intp)
        for reach in _LONE_REACHES:
            near, before, after = slice(reach, -reach), slice(-2 * reach), slice(2 * reach, None)
            across = is_sentinel[near, before] & is_sentinel[near, after] & ~is_sentinel[near, near]
            found += np.count_nonzero(
                across & is_sentinel[before, near] & is_sentinel[after, near], (0, 1)
            )
        return found

    parts = windows(colour) if sentinels else []
    for window, found in zip(parts, map_threads(count, parts), strict=True):
        lone[window[2]] += found
    return np.asarray(lone > _LONE_SHARE * colour.shape[0] * colour.shape[1])
