"""Encode one block: by prediction, or in a library's codec where that is smaller.

The encoder rebuilds what the decoder will produce, checks each sample against its bound, and stores
the few that fail as exact *corrections*.
"""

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
"""How often a grid's limit may be moved inwards to get it off a reserved value."""


@dataclass(frozen=True)
class BlockSettings:
    """The bounds that a block must keep, and which of its samples do not matter."""

    bounds: Numbers
    """(bands,), of which 0 means exact."""
    free: Mask | None = None
    """(bands, height, width) the samples that may come back as anything."""
    is_reserved: Callable[[Pixels], Mask] | None = None
    """Says which of some (bands, height, width) values are sentinels. No ordinary sample may come
    back as one."""
    dithered: bool = False
    is_drawing: bool = False
    """Whether it is a drawing or a label image, on which the libraries' codecs often win."""


def encode_block(samples: Pixels, settings: BlockSettings) -> bytes:
    """The bytes for contiguous (bands, height, width) samples.

    Every decoded sample lies within the range of the samples that are not free.
    """
    bounds, free = settings.bounds, settings.free
    masked = choose_mask(samples, free, not bounds.any())
    if free is not None:
        # Give the free samples the value of a coded one, which keeps the range and the table small.
        coded = ~free if masked is None or masked is free else masked & ~free
        stand_in = samples.flat[coded.argmax()] if coded.any() else 0
        samples = samples.copy()
        np.copyto(samples, stand_in, where=free)
    if bounds.any() and (data := _scanned(samples, settings, masked)):
        return data
    return smallest_exact(
        samples, lambda: _scanned(samples, settings, masked), _scanned_crop, settings.is_drawing
    )


def _scanned_crop(crop: Pixels) -> bytes:
    return _scanned(crop, BlockSettings(np.zeros(len(crop))), choose_mask(crop, None, True))


def _scanned(samples: Pixels, settings: BlockSettings, masked: Mask | None) -> bytes:
    """The block in codec 6, or no bytes if its samples fit no grid."""
    bounds = settings.bounds
    turned = _turned if is_turned(samples.shape) else np.asarray
    scanned, mask = turned(samples), None if masked is None else turned(masked)
    gridded = on_grid(scanned, bounds, mask) or on_grid(scanned, np.zeros_like(bounds), mask)
    if gridded is None:
        return b""
    if mask is None and settings.free is not None:
        repeat_before(gridded.flat, turned(settings.free))
    dithered, grid = settings.dithered and bool(bounds.any()), _avoiding_reserved(gridded, settings)
    data = encode_scanned(_planes(gridded, mask), gridded.centres, dithered)
    decoded = turned(to_samples(grid, gridded.numbers, gridded.centres))
    background = samples.ravel()[:0] if masked is None else samples.ravel()[[masked.argmax()]]
    if masked is not None:
        np.putmask(decoded, masked, background)
    wrong = _correct(decoded, samples, settings)
    parts = grid.pack(), data, pack_numbers(background), pack_scattered(samples, wrong)
    return b"".join([pack_start(SCANNED, decoded), *parts])


def _planes(gridded: Gridded, mask: Mask | None) -> Planes:
    flat_mask, (count, height, width) = NO_MASK, gridded.numbers.shape
    if mask is not None:
        flat_mask, shaped = with_spare_lanes(mask.shape, np.uint8)
        shaped[...] = mask
    return Planes((count, height, width), gridded.flat, gridded.steps.astype(np.float64), flat_mask)


def _avoiding_reserved(gridded: Gridded, settings: BlockSettings) -> Grid:
    """The grid, with its limits moved in a little if they are reserved values.

    Many samples are clipped to a limit, and each of them would otherwise need a correction.
    """
    if not settings.is_reserved or gridded.steps.min() == 1:
        return gridded.grid
    limits = gridded.grid.limits.copy()
    for _ in range(_MOST_NUDGES):
        is_taken = settings.is_reserved(np.tile(limits, (len(settings.bounds), 1, 1))).any((0, 1))
        if not is_taken.any() or limits[0] == limits[1]:
            break
        end = int(is_taken.argmax())
        if limits.dtype.kind == "f":
            limits[end] = np.nextafter(limits[end], limits[1 - end])
        else:
            limits[end] = int(limits[end]) + (1 if end == 0 else -1)
    return replace(gridded.grid, limits=limits)


def _correct(decoded: Pixels, samples: Pixels, settings: BlockSettings) -> Mask:
    """Replace the decoded samples that are out of bounds or reserved, and return their places."""
    wrong = _out_of_bounds(samples, decoded, settings.bounds)
    if settings.is_reserved and settings.bounds.any():
        wrong |= settings.is_reserved(decoded)
    if settings.free is not None:
        wrong &= ~settings.free
    if wrong.any():
        np.copyto(decoded, samples, where=wrong)
    return wrong


def _turned(planes: Pixels) -> Pixels:
    return np.ascontiguousarray(planes.transpose(0, 2, 1))


def _out_of_bounds(samples: Pixels, decoded: Pixels, bounds: Numbers) -> Mask:
    """Which decoded samples break their bound. The guarantee rests on this check alone."""
    is_huge = samples.dtype.kind != "f" and samples.itemsize == 8 and not _fits(samples)
    if is_huge or not bounds.any():
        bits = f"u{samples.itemsize}"
        return np.asarray(samples.view(bits) != decoded.view(bits))
    if is_counts(samples) and is_counts(decoded):
        bounds = np.floor(np.minimum(bounds, 2.0**50)) + 0.5
    wrong = np.empty(samples.shape, np.bool_)
    true, rebuilt = (compilable(part).reshape(len(part), -1) for part in (samples, decoded))
    _find_errors(true, rebuilt, bounds.astype(np.float64), wrong.reshape(true.shape))
    return wrong


def _fits(samples: Pixels) -> bool:
    """Whether float64 holds these integers, and their differences, exactly."""
    return max(-int(samples.min()), int(samples.max())) < 2**52


@compiled
def _find_errors(samples: Pixels, decoded: Pixels, bounds: Numbers, wrong: Mask) -> None:
    """Mark the samples whose error is not strictly below the bound. The difference may be rounded,
    so equal is not safe."""
    for band in range(len(samples)):
        bound = bounds[band]
        for place in range(samples.shape[1]):
            error = np.float64(samples[band, place]) - np.float64(decoded[band, place])
            wrong[band, place] = not abs(error) < bound
