"""Decide, from a sample, whether an exact block would be smaller in one of the libraries' codecs.

Those win where values repeat in ways that a weighted sum cannot predict, as in drawings and label
images.
"""

import math
from collections.abc import Callable

import numpy as np

from pcacompress.bounded.bitstream.framing import pack_offset, pack_start
from pcacompress.bounded.bitstream.grid import Grid, ordered_bits
from pcacompress.bounded.bitstream.libraries import LIBRARIES, PCODEC, Library
from pcacompress.bounded.encoder.tables import rank, tabulate
from pcacompress.entropy.numbers import pack_numbers
from pcacompress.samples.layout import Pixels

_PROBED = 1 << 15
"""How many samples in a row the quick tests see."""
_CROP_SIDE, _CROP_BANDS = 80, 12
_TINY, _LOW_RATE = 1500, 0.5
"""The libraries are tried on a block below this many bytes, or below this many bits a sample."""
_SHAPED = 0.95
"""If prediction and pcodec are within this ratio of each other, the block holds only noise."""
_REPEATING = 0.93
"""The samples repeat if quick Zstandard needs less than this share of what prediction and pcodec
need."""
_DENSE = 0.6
"""Floats that pcodec cannot shrink below this share of their bytes are mostly noise."""
_CLEARLY, _CLEARLY_IN_CUBES, _LARGE_CUBE = 0.95, 0.6, 1 << 19
"""The libraries are ten times slower, so one is used only if it needs at most this share of
prediction's bytes on a crop."""
_MARGIN = 1.6
"""A codec within this factor of the best is tried too, because a crop is too small to show every
repeat."""


def smallest_exact(
    samples: Pixels,
    predict: Callable[[], bytes],
    predict_crop: Callable[[Pixels], bytes],
    is_drawing: bool,
) -> bytes:
    """The smallest exact block, from `predict` or from a library.

    `predict` codes the whole block and `predict_crop` a part of it. Both return no bytes if the
    samples fit no grid.
    """
    predicted = b"" if _is_mostly_noise(samples, predict_crop) else predict()
    data = predicted or in_library(PCODEC, samples)
    rate, run = len(data) / samples.size, _middle_run(samples)
    start = run[: _PROBED // 4]
    packed_rate = len(pack_numbers(start, patterned=True)) / start.size
    is_only_noise = _SHAPED < rate / packed_rate < 1 / _SHAPED
    is_simple = (is_drawing or 8 * rate < _LOW_RATE) and not is_only_noise
    if is_simple or len(data) < _TINY or _zstd_rate(run) < _REPEATING * min(rate, packed_rate):
        numbers = _best_on_crop(samples, predict_crop)
    else:
        numbers = [PCODEC] if predicted and packed_rate < rate else []
    return min([data, *filter(None, (in_library(number, samples) for number in numbers))], key=len)


def _is_mostly_noise(samples: Pixels, predict_crop: Callable[[Pixels], bytes]) -> bool:
    """Whether the samples are floats that use all their digits, and that pcodec packs better than
    prediction."""
    if samples.dtype.kind != "f" or samples.size < 8 * _PROBED:
        return False
    crop = _crop(samples, _CROP_SIDE // 2)
    packed = len(in_library(PCODEC, crop))
    return crop.nbytes * _DENSE < packed < len(predict_crop(crop))


def _zstd_rate(run: Pixels) -> float:
    """The bytes a sample that Zstandard needs at its quickest level."""
    import imagecodecs

    return len(imagecodecs.zstd_encode(run.tobytes(), level=1)) / run.size


def _middle_run(samples: Pixels) -> Pixels:
    """A run of samples from the middle of the block, in the order in which Zstandard would get
    them."""
    rows = (
        samples.transpose(1, 2, 0) if len(samples) == 3 else samples.reshape(-1, samples.shape[2])
    )
    count = math.ceil(_PROBED / rows[0].size)
    return rows[max(len(rows) - count, 0) // 2 :][:count].ravel()[:_PROBED]


def _crop(samples: Pixels, side: int) -> Pixels:
    """Four squares of some of the bands, side by side. With many bands, the squares are smaller."""
    count, height, width = samples.shape
    side = side if count <= 3 else side // 2
    rows, columns = (
        np.unique((np.array([[size], [2 * size]]) // 3 + np.arange(side) - side // 2) % size)
        for size in (height, width)
    )
    bands = np.arange(count)[max(count - _CROP_BANDS, 0) // 2 :][:_CROP_BANDS]
    return np.ascontiguousarray(samples[np.ix_(bands, rows, columns)])


def _best_on_crop(samples: Pixels, predict: Callable[[Pixels], bytes]) -> list[int]:
    """The numbers of the codecs that do well enough on a crop to be tried on the whole block."""
    crops = _crop(samples, _CROP_SIDE)
    if 2 * crops.size > samples.size:
        return list(LIBRARIES)
    sizes = {number: len(in_library(number, crops)) or np.inf for number in LIBRARIES}
    predicted = len(predict(crops)) or sizes[PCODEC]
    is_large_cube = len(samples) > 3 and samples.size > _LARGE_CUBE
    if min(sizes.values()) > (_CLEARLY_IN_CUBES if is_large_cube else _CLEARLY) * predicted:
        return []
    return [
        number
        for number, size in sizes.items()
        if size <= min(_MARGIN * min(sizes.values()), predicted)
    ]


def in_library(number: int, samples: Pixels) -> bytes:
    """The block's bytes in one library's codec, or no bytes if that codec cannot hold the
    samples."""
    library = LIBRARIES[number]
    if library.levels is None:
        data = library.encode(samples)
    else:
        data = _as_picture(library, library.levels, samples)
    return pack_start(number, samples) + data if data else b""


def _as_picture(library: Library, levels: int, samples: Pixels) -> bytes:
    """Map the samples to whole numbers below `levels`, and code those as an image."""
    count, height, width = samples.shape
    if max(height * (1 if count == 3 else count), width) > library.longest_side:
        return b""
    is_float = samples.dtype.kind == "f"
    whole = ordered_bits(samples) if is_float else samples
    lowest, highest = int(whole.min()), int(whole.max())
    is_wide = highest - lowest >= levels or max(-lowest, highest) >= 2**44
    if tabulated := rank(whole) if is_wide else tabulate(whole):
        table, whole = tabulated
        table = ordered_bits(table).view(samples.dtype) if is_float else table
        grid, lowest, highest = Grid(table[[0, -1]], table=table), 0, len(table) - 1
    elif is_wide:
        return b""
    else:
        grid = Grid(np.array([lowest, highest], whole.dtype).view(samples.dtype))
        lowest = 0 if samples.dtype == np.uint8 else lowest
    if highest - lowest >= levels:
        return b""
    image = (whole - whole.dtype.type(lowest)).astype(np.min_scalar_type(highest - lowest))
    data = library.encode(image)
    return grid.pack() + pack_offset(lowest, image.dtype) + data if data else b""
