"""One block's bytes: on its grid and predicted, or in whichever library's codec is smaller."""

from collections.abc import Iterable

import numpy as np

from pcacompress.bounded.bitstream.framing import pack_offset, pack_start
from pcacompress.bounded.bitstream.libraries import LIBRARIES, PREDICTED, Library
from pcacompress.bounded.encoder.gridding import is_counts, on_grid
from pcacompress.bounded.encoder.predicted import encode_predicted
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.entropy.scattered import pack_scattered
from pcacompress.samples.infill import fill
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.system.threads import map_threads, strips

ANY_SAMPLES = 4
"""The number of a codec that takes whatever the others cannot."""


def encode_block(
    samples: Pixels,
    bounds: Numbers,
    free: Mask | None,
    codecs: Iterable[int],
    nodata: float | None = None,
    dithered: bool = False,
) -> bytes:
    """The smallest that any of `codecs` makes of contiguous (bands, height, width) samples.

    Each comes back within its band's bound, and never as `nodata`, unless it is `free`.
    """
    if free is not None:  # Any real value will do, and it keeps the range and the table small.
        samples = np.where(free, 0 if free.all() else samples.flat[free.argmin()], samples)
    found = [coded(number, samples, bounds, free, nodata, dithered) for number in codecs]
    return min(filter(None, found), key=len, default=b"") or coded(ANY_SAMPLES, samples, bounds)


def coded(
    number: int,
    samples: Pixels,
    bounds: Numbers,
    free: Mask | None = None,
    nodata: float | None = None,
    dithered: bool = False,
) -> bytes:
    """The block in one codec, or nothing if that cannot take it."""
    if number == PREDICTED:
        data, decoded = _predicted(samples, bounds, free, nodata, dithered)
    else:
        data, decoded = _through(LIBRARIES[number], samples), samples
    return data and pack_start(number, decoded) + data


def _predicted(
    samples: Pixels, bounds: Numbers, free: Mask | None, nodata: float | None, dithered: bool
) -> tuple[bytes, Pixels]:
    if (gridded := on_grid(samples, bounds) or on_grid(samples, 0 * bounds)) is None:
        return b"", samples
    if free is not None and len(free) > 1:  # They are never coded, but components are made of them.
        fill(gridded.numbers, free)
        np.rint(gridded.numbers, out=gridded.numbers)
    data, numbers = encode_predicted(
        gridded.numbers, gridded.centres, gridded.steps, free, dithered
    )
    decoded = gridded.grid.samples(numbers, gridded.centres)
    if samples.dtype.kind == "f" and bounds.any() and is_counts(samples) and is_counts(decoded):
        bounds = np.floor(bounds) + 0.5  # A float's error must be strictly less.
    wrong = np.empty(samples.shape, np.bool_)

    def check(bands: slice) -> None:
        wrong[bands] = _out_of_bounds(samples[bands], decoded[bands], bounds[bands], nodata)

    map_threads(check, strips(len(samples), samples[0].size, 1 << 19))
    if free is not None:
        wrong &= ~free
    np.copyto(decoded, samples, where=wrong)
    return gridded.grid.pack() + data + pack_scattered(samples, wrong), decoded


def _out_of_bounds(samples: Pixels, decoded: Pixels, bounds: Numbers, nodata: float | None) -> Mask:
    """The guarantee rests on this check of the decoder's own output, and on no argument."""
    bits = f"u{samples.itemsize}"
    if not bounds.any():
        return np.asarray(samples.view(bits) != decoded.view(bits))
    if samples.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            errors = np.abs(np.subtract(samples, decoded, dtype=np.float64))
        wrong = ~(errors < bounds[:, None, None])  # strictly, as the difference may be rounded
    else:
        errors = (np.maximum(samples, decoded) - np.minimum(samples, decoded)).view(bits)
        wrong = (
            errors > np.minimum(bounds, min(np.iinfo(bits).max, 2**52)).astype(bits)[:, None, None]
        )
    return np.asarray(wrong if nodata is None else wrong | (decoded == nodata))


def _through(library: Library, samples: Pixels) -> bytes:
    if library.levels is None:
        return library.encode(samples)
    count, height, width = samples.shape
    if max(height * (1 if count == 3 else count), width) > library.longest_side:
        return b""
    for tabled in (False, True):
        gridded = on_grid(samples, np.zeros(count), tabled)
        if gridded is None:
            continue
        numbers = gridded.numbers + gridded.centres[:, None, None]
        lowest = 0 if samples.dtype == np.uint8 else int(numbers.min())
        if (highest := int(numbers.max()) - lowest) < library.levels:
            levels = (numbers - lowest).astype(np.min_scalar_type(highest))
            data = library.encode(levels)
            return data and gridded.grid.pack() + pack_offset(lowest, levels.dtype) + data
    return b""
