"""Refuse a picture or a cube that is over the size limit, before memory is allocated for it."""

import math
from collections.abc import Sequence

from pcacompress.errors import LimitError
from pcacompress.samples.cube import Cube
from pcacompress.settings.options import DEFAULT_MAX_PIXELS, DEFAULT_MAX_SAMPLES

MOST_BANDS = 1_000_000


def check_pixel_limit(width: int, height: int, max_pixels: int | None) -> None:
    """Refuse a picture that is over the limit. Call this before allocating anything for it."""
    _check_limit(f"{width}x{height}", width * height, "pixels", max_pixels or DEFAULT_MAX_PIXELS)


def check_sample_limit(cube: Cube, max_pixels: int | None) -> None:
    """Refuse a cube that is over the limit, counting the samples of every band."""
    height, width, bands = cube.planes_shape
    if bands > MOST_BANDS:
        raise LimitError(f"it has {bands:,} bands, and an archive holds at most {MOST_BANDS:,}")
    size = "x".join(map(str, cube.shape))
    _check_limit(size, height * width * bands, "samples", max_pixels or DEFAULT_MAX_SAMPLES)


def samples_allowed(max_pixels: int | None, file_size: int, ratio: int) -> int:
    """The limit on samples for data that is never all in memory.

    By default it grows to `ratio` samples for each byte of the file. So a large file is accepted,
    but a small one that claims to be huge is not.
    """
    return max_pixels or max(DEFAULT_MAX_SAMPLES, ratio * file_size)


def check_total_limit(shapes: Sequence[tuple[int, ...]], max_pixels: int | None) -> None:
    """Refuse a file whose arrays, of these shapes, are over the limit together."""
    count = sum(map(math.prod, shapes))
    what = f"the sum of its {len(shapes):,} arrays" if len(shapes) > 1 else "its array"
    _check_limit(what, count, "samples", max_pixels or DEFAULT_MAX_SAMPLES)


def _check_limit(size: str, count: int, unit: str, most: int) -> None:
    if count > most:
        raise LimitError(
            f"{size} is {count:,} {unit}, over the limit of {most:,}; raise it with --max-pixels"
        )
