"""Count each context's symbols, and make the model's probability tables from the counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcacompress.patch.bitstream.channel import (
    CONTEXTS,
    DELTA_CONTEXT,
    FLAGS,
    FLAGS_PER_NAT,
    Symbols,
)
from pcacompress.patch.bitstream.chunks import STATIC_TOTAL, STATIC_VALUES, padded_chunk
from pcacompress.patch.bitstream.contexts import SCALE_OF_ONE, SCALES, SCALES_PER_NAT
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.encoder.projection import Projection
from pcacompress.patch.encoder.quantiser import Quantiser
from pcacompress.patch.encoder.trellis import RATE_UNIT, TABLE_STEPS
from pcacompress.patch.shapes import Bytes, Mask
from pcacompress.training.fixed_point import Arrays, fixed

PRIOR_WEIGHT = 300
"""The prior distribution counts as at least this many symbols in each context."""
RATED_SYMBOLS = TABLE_STEPS // 2 + 4
"""The trellis needs the bits of the symbols below this."""
LEAST_COUNT = 3
"""The least count of a value that a static table allows at all."""


class CountingChannel:
    """A channel that only counts symbols.

    The last column counts all those too large for the others.
    """

    def __init__(self) -> None:
        self.counts = np.zeros((CONTEXTS, STATIC_VALUES + 1), np.int64)

    def exchange(self, contexts: Bytes, symbols: Symbols) -> Symbols:
        cells = contexts * np.intp(STATIC_VALUES + 1) + np.minimum(symbols, STATIC_VALUES)
        np.add.at(self.counts.reshape(-1), cells, 1)
        return symbols

    def exchange_bits(self, bits: Mask) -> Mask:
        return bits


def count(projection: Projection) -> tuple[NDArray[np.int64], Strip]:
    """Quantise a projection.

    Returns the counts of its symbols by context, and the quantised strip.
    """
    tally, quantiser = CountingChannel(), Quantiser(projection, projection.header)
    for _ in projection.unquantised:
        quantiser.exchange_plane(tally)
    return tally.counts, quantiser.strip


def tables(counts: NDArray[Any]) -> Arrays:
    """Make the trellis's table of bits, the order of the contexts, and the static tables."""
    even = np.exp((np.arange(SCALES) + 0.5 - SCALE_OF_ONE) / SCALES_PER_NAT)
    flags = np.exp(-(np.arange(FLAGS)[::-1] + 0.5) / FLAGS_PER_NAT)
    # Where there is little to count, a geometric distribution with the predicted mean stands in.
    means = np.concatenate([flags, even, np.minimum(2 * even, even + 0.4)])[:, None]
    prior = (means / (1 + means)) ** np.arange(STATIC_VALUES + 1) / (1 + means)
    prior[:, -1:] *= 1 + means
    prior[:FLAGS, 1], prior[:FLAGS, 2:] = prior[:FLAGS, 0] * flags, 0
    shares = counts[:DELTA_CONTEXT] + PRIOR_WEIGHT * (1 + means**2) * prior
    shares /= shares.sum(1, keepdims=True)
    bits = -np.log2(shares[FLAGS:, :RATED_SYMBOLS] + 1e-9).reshape(2, SCALES, -1)
    sizes = shares @ np.arange(STATIC_VALUES + 1) + shares[:, -1] * means[:, 0]
    others = np.r_[0, sizes.max() + np.arange(1, CONTEXTS - DELTA_CONTEXT)]
    places = np.argsort(np.argsort(np.r_[sizes, others], kind="stable"))
    static = _static_tables(shares[shares[:, -1] < 0.02, :-1])
    return {"rates": fixed(bits, RATE_UNIT), "context_places": places.astype(np.uint8), **static}


def _static_tables(shares: NDArray[np.float64]) -> Arrays:
    """Make a static table from each row of shares,
    with a thin tail so that rare values still fit."""
    means = shares @ np.arange(STATIC_VALUES)
    tail = np.arange(STATIC_VALUES) < np.where(shares[:, 2] > 0, 6 + 40 * means, 2)[:, None]
    counts = np.maximum(np.rint(shares * STATIC_TOTAL), LEAST_COUNT * tail).astype(np.intp)
    first = np.zeros(1, np.int32)
    found = [padded_chunk(first, row - (np.arange(STATIC_VALUES) == 0))[0] for row in counts]
    padded = b"".join(metadata.ljust(max(map(len, found)), b"\0") for metadata in found)
    return {
        "static_counts": counts.astype(np.int32),
        "stock_metadata": np.frombuffer(padded, np.uint8).reshape(len(found), -1),
    }
