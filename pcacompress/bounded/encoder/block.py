"""One block's bytes: on its grid and predicted, or in a library's codec where that is smaller."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcacompress.bounded.bitstream.conversion import to_samples
from pcacompress.bounded.bitstream.framing import pack_start
from pcacompress.bounded.bitstream.grid import Grid
from pcacompress.bounded.bitstream.libraries import SCANNED
from pcacompress.bounded.bitstream.syntax import NO_MASK, is_turned
from pcacompress.bounded.encoder.gridding import Gridded, compilable, is_counts, on_grid
from pcacompress.bounded.encoder.libraries import smallest_exact
from pcacompress.bounded.encoder.masking import choose_mask, repeat_before
from pcacompress.bounded.encoder.planes import Planes
from pcacompress.bounded.encoder.scanned import encode_scanned
from pcacompress.bounded.prediction import Numbers
from pcacompress.bounded.prediction.workspace import with_spare_lanes
from pcacompress.entropy.numbers import pack_numbers
from pcacompress.entropy.scattered import pack_scattered
from pcacompress.samples.layout import Mask, Pixels
from pcacompress.system.compiler import compiled

_MOST_NUDGES = 12


@dataclass(frozen=True)
class Demands:
    """What is asked of a block."""

    bounds: Numbers
    """(bands,), of which 0 means exact."""
    free: Mask | None = None
    """(bands, height, width) the samples that may come back as anything."""
    is_reserved: Callable[[Pixels], Mask] | None = None
    """Finds the values in (bands, height, width) that no other sample may come back as."""
    dithered: bool = False
    is_drawn: bool = False


def encode_block(samples: Pixels, demands: Demands) -> bytes:
    """For contiguous (bands, height, width) samples. All come back within the range of those that
    are not free."""
    bounds, free = demands.bounds, demands.free
    masked = choose_mask(samples, free, not bounds.any())
    if free is not None:  # Any real value will do, and it keeps the range and the table small.
        kept = ~free if masked is None or masked is free else masked & ~free
        samples, stand_in = samples.copy(), samples.flat[kept.argmax()] if kept.any() else 0
        np.copyto(samples, stand_in, where=free)
    if bounds.any() and (data := _scanned(samples, demands, masked)):
        return data
    return smallest_exact(
        samples, lambda: _scanned(samples, demands, masked), _scanned_crop, demands.is_drawn
    )


def _scanned_crop(crop: Pixels) -> bytes:
    return _scanned(crop, Demands(np.zeros(len(crop))), choose_mask(crop, None, True))


def _scanned(samples: Pixels, demands: Demands, masked: Mask | None) -> bytes:
    """Nothing if the samples fit no grid."""
    bounds, turned = demands.bounds, _turned if is_turned(samples.shape) else np.asarray
    lying, mask = turned(samples), None if masked is None else turned(masked)
    if (gridded := on_grid(lying, bounds, mask) or on_grid(lying, 0 * bounds, mask)) is None:
        return b""
    if mask is None and demands.free is not None:
        repeat_before(gridded.flat, turned(demands.free))
    dithered, grid = demands.dithered and bool(bounds.any()), _off_reserved(gridded, demands)
    data = encode_scanned(_planes(gridded, mask), gridded.centres, dithered)
    decoded = turned(to_samples(grid, gridded.numbers, gridded.centres))
    background = samples.ravel()[:0] if masked is None else samples.ravel()[[masked.argmax()]]
    if masked is not None:
        np.putmask(decoded, masked, background)
    wrong = _correct(decoded, samples, demands)
    parts = grid.pack(), data, pack_numbers(background), pack_scattered(samples, wrong)
    return b"".join([pack_start(SCANNED, decoded), *parts])


def _planes(gridded: Gridded, mask: Mask | None) -> Planes:
    flat_mask, (count, height, width) = NO_MASK, gridded.numbers.shape
    if mask is not None:
        flat_mask, shaped = with_spare_lanes(mask.shape, np.uint8)
        shaped[...] = mask
    return Planes((count, height, width), gridded.flat, gridded.steps.astype(np.float64), flat_mask)


def _off_reserved(gridded: Gridded, demands: Demands) -> Grid:
    """The grid, with its limits moved in a little if they are reserved values. Many samples are
    clipped to a limit, and each of them would need a correction."""
    if not demands.is_reserved or gridded.steps.min() == 1:
        return gridded.grid
    limits = gridded.grid.limits.copy()
    for _ in range(_MOST_NUDGES):
        is_taken = demands.is_reserved(np.tile(limits, (len(demands.bounds), 1, 1))).any((0, 1))
        if not is_taken.any() or limits[0] == limits[1]:
            break
        end = int(is_taken.argmax())
        is_float = limits.dtype.kind == "f"
        limits[end] = (
            np.nextafter(limits[end], limits[1 - end])
            if is_float
            else int(limits[end]) + 1 - 2 * end
        )
    return replace(gridded.grid, limits=limits)


def _correct(decoded: Pixels, samples: Pixels, demands: Demands) -> Mask:
    """Put in the true samples where the decoded ones will not do, and return those places."""
    wrong = _out_of_bounds(samples, decoded, demands.bounds)
    if demands.is_reserved and demands.bounds.any():
        wrong |= demands.is_reserved(decoded)
    if demands.free is not None:
        wrong &= ~demands.free
    if wrong.any():
        np.copyto(decoded, samples, where=wrong)
    return wrong


def _turned(planes: Pixels) -> Pixels:
    return np.ascontiguousarray(planes.transpose(0, 2, 1))


def _out_of_bounds(samples: Pixels, decoded: Pixels, bounds: Numbers) -> Mask:
    """The guarantee rests on this check of the decoder's own output, and on no argument."""
    if not bounds.any() or (
        samples.dtype.kind != "f" and samples.itemsize == 8 and not _fits(samples)
    ):
        bits = f"u{samples.itemsize}"
        return np.asarray(samples.view(bits) != decoded.view(bits))
    if is_counts(samples) and is_counts(decoded):
        bounds = np.floor(np.minimum(bounds, 2.0**50)) + 0.5
    wrong = np.empty(samples.shape, np.bool_)
    true, found = (compilable(part).reshape(len(part), -1) for part in (samples, decoded))
    _find_errors(true, found, bounds.astype(np.float64), wrong.reshape(true.shape))
    return wrong


def _fits(samples: Pixels) -> bool:
    """Whether float64 holds these integers, and their differences, exactly."""
    return max(-int(samples.min()), int(samples.max())) < 2**52


@compiled
def _find_errors(samples: Pixels, decoded: Pixels, bounds: Numbers, wrong: Mask) -> None:
    """An error must be strictly less than its bound, as the difference may be rounded."""
    for band in range(len(samples)):
        bound = bounds[band]
        for place in range(samples.shape[1]):
            error = np.float64(samples[band, place]) - np.float64(decoded[band, place])
            wrong[band, place] = not abs(error) < bound
