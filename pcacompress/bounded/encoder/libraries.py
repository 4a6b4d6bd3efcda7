"""Choosing from a sample which of the libraries' codecs to try on an exact block.

They win where values repeat in ways that no weighted sum foretells, as in drawings and labels.
"""

from collections.abc import Callable

import numpy as np

from pcacompress.bounded.bitstream.framing import pack_offset, pack_start
from pcacompress.bounded.bitstream.grid import Grid, ordered_bits
from pcacompress.bounded.bitstream.libraries import LIBRARIES, PCODEC, Library
from pcacompress.bounded.encoder.tables import rank, tabulate
from pcacompress.entropy.numbers import pack_numbers
from pcacompress.samples.layout import Pixels

_PROBED = 1 << 15
_TRIAL_SIDE, _TRIAL_BANDS = 80, 12
_TINY, _LOW_RATE = 1500, 0.5
"""Below so many bytes fixed costs decide, and below so many bits a sample the shapes do."""
_SHAPED = 0.95
"""Where prediction and pcodec are within this share of each other, there is only noise to find."""
_REPEATING = 0.93
"""They repeat if quick Zstandard takes less than this share of what both do."""
_DENSE = 0.6
"""Samples that keep this share of their bytes are mostly noise."""
_CLEARLY, _CLEARLY_IN_CUBES, _LARGE_CUBE = 0.95, 0.6, 1 << 19
"""The libraries are ten times slower, so one must do this well beside prediction on a crop."""
_MARGIN = 1.6
"""A codec this near the best is tried too, as a crop is too small to show all that repeats."""


def smallest_exact(
    samples: Pixels,
    predict: Callable[[], bytes],
    predict_crop: Callable[[Pixels], bytes],
    is_drawn: bool,
) -> bytes:
    """The exact block, from `predict` or from a library. Both functions give nothing if the samples
    fit no grid. `is_drawn` says that they are a drawing or labels."""
    predicted = b"" if _is_mostly_noise(samples, predict_crop) else predict()
    data = predicted or in_library(PCODEC, samples)
    rate, run = len(data) / samples.size, _middle_run(samples)
    start = run[: _PROBED // 4]
    packed_rate = len(pack_numbers(start, patterned=True)) / start.size
    is_simple = (
        is_drawn or 8 * rate < _LOW_RATE
    ) and not _SHAPED < rate / packed_rate < 1 / _SHAPED
    if is_simple or len(data) < _TINY or _zstd_rate(run) < _REPEATING * min(rate, packed_rate):
        numbers = _best_on_crop(samples, predict_crop)
    else:
        numbers = [PCODEC] if predicted and packed_rate < rate else []
    return min([data, *filter(None, (in_library(number, samples) for number in numbers))], key=len)


def _is_mostly_noise(samples: Pixels, predict_crop: Callable[[Pixels], bytes]) -> bool:
    """Whether they are floats that use all their digits, and whose bits pcodec packs better."""
    if samples.dtype.kind != "f" or samples.size < 8 * _PROBED:
        return False
    crop = _crop(samples, _TRIAL_SIDE // 2)
    packed = len(in_library(PCODEC, crop))
    return crop.nbytes * _DENSE < packed < len(predict_crop(crop))


def _zstd_rate(run: Pixels) -> float:
    """Bytes a sample, at the quickest level."""
    import imagecodecs

    return len(imagecodecs.zstd_encode(run.tobytes(), level=1)) / run.size


def _middle_run(samples: Pixels) -> Pixels:
    """Some samples in a row, as Zstandard would get them."""
    rows = (
        samples.transpose(1, 2, 0) if len(samples) == 3 else samples.reshape(-1, samples.shape[2])
    )
    count = -(-_PROBED // rows[0].size)
    return rows[max(len(rows) - count, 0) // 2 :][:count].ravel()[:_PROBED]


def _crop(samples: Pixels, side: int) -> Pixels:
    """Four squares of some of the bands, side by side. With many bands, the squares are smaller."""
    count, height, width = samples.shape
    side = side if count <= 3 else side // 2
    rows, columns = (
        np.unique((np.array([[size], [2 * size]]) // 3 + np.arange(side) - side // 2) % size)
        for size in (height, width)
    )
    bands = np.arange(count)[max(count - _TRIAL_BANDS, 0) // 2 :][:_TRIAL_BANDS]
    return np.ascontiguousarray(samples[np.ix_(bands, rows, columns)])


def _best_on_crop(samples: Pixels, predict: Callable[[Pixels], bytes]) -> list[int]:
    crops = _crop(samples, _TRIAL_SIDE)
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
    """The block in one codec, or nothing if that cannot take it."""
    library = LIBRARIES[number]
    data = (
        library.encode(samples)
        if library.levels is None
        else _as_picture(library, library.levels, samples)
    )
    return data and pack_start(number, samples) + data


def _as_picture(library: Library, levels: int, samples: Pixels) -> bytes:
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
    return data and grid.pack() + pack_offset(lowest, image.dtype) + data
