"""Read the header, the weights and the streams of symbols of a block of codec 0."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacompress.bounded.decoder.pyramid.levels import CONTEXTS, FEATURES, PAIRS, Predictor
from pcacompress.bounded.decoder.pyramid.stages import Batch, stages_of
from pcacompress.bounded.prediction import Numbers
from pcacompress.entropy.fields import Cursor
from pcacompress.entropy.numbers import unpack_integers
from pcacompress.errors import damaged

_MOST_PREDICTORS = 3 * 24
"""The most that one batch can have: three phases in each of 24 levels."""


@dataclass(frozen=True)
class BatchCode:
    """What is stored for one batch of planes."""

    weights: Numbers
    """(planes, references) whole numbers."""
    predictors: list[Predictor]
    shares: Numbers
    """(2, streams) where the batch's part of each stream starts and ends in `BlockCode.symbols`."""


@dataclass(frozen=True)
class BlockCode:
    components: int
    dtype: np.dtype[Any]
    """The type in which predictions are computed: float32 or float64."""
    batches: list[Batch]
    stages: list[range]
    centres: Numbers
    steps: Numbers
    """`centres` and `steps` are both (bands,)."""
    exponents: Numbers
    """(2, planes) powers of two. A weight is scaled by its target's entry in the first row, over
    its source's in the second."""
    stream_of: Numbers
    """(CONTEXTS,) the stream that each context's symbols are in."""
    symbols: Numbers
    """The streams end to end, in the type of the arithmetic."""
    batch_codes: list[BatchCode]


def read_block(cursor: Cursor, shape: tuple[int, ...]) -> BlockCode:
    """Read a block whose samples have this (bands, height, width)."""
    components, depth, reach, wide, stream_count = (cursor.varint() for _ in range(5))
    if components > shape[0] or depth > 8 or wide > 1 or not 0 < stream_count <= CONTEXTS:
        raise damaged("a block's header is impossible")
    spans = [cursor.varint() for _ in range(stream_count - 1)]
    batches, stages = stages_of(shape, components, depth, reach)
    counts = np.array([[cursor.varint() for _ in range(1 + stream_count)] for _ in batches])
    needed = [len(batch.planes) * shape[1] * shape[2] for batch in batches]
    if (
        sum(spans) > CONTEXTS
        or counts[:, 0].max() > _MOST_PREDICTORS
        or (counts[:, 1:].sum(1) != needed).any()
    ):
        raise damaged("a block's table of streams is impossible")
    centres, steps = _unpack_list(cursor, shape[0]), _unpack_list(cursor, shape[0])
    sizes = [batch.references.size for batch in batches]
    weights = np.split(_unpack_list(cursor, sum(sizes)), np.cumsum(sizes))
    exponent_count = 2 * (components + shape[0]) if any(sizes) else 0
    exponents = _unpack_list(cursor, exponent_count).reshape(2, -1)
    predictors = iter(_read_predictors(cursor, int(counts[:, 0].sum())))
    dtype, lengths = np.dtype(np.float64 if wide else np.float32), counts[:, 1:].T
    symbols = np.concatenate(
        [unpack_integers(cursor, n) for n in lengths.sum(1).tolist()], dtype=dtype
    )
    ends = lengths.cumsum().reshape(lengths.shape)
    codes = [
        BatchCode(
            weights[n].reshape(batch.references.shape),
            [next(predictors) for _ in range(counts[n, 0])],
            np.array([ends[:, n] - lengths[:, n], ends[:, n]]),
        )
        for n, batch in enumerate(batches)
    ]
    stream_of = np.arange(stream_count).repeat([*spans, CONTEXTS - sum(spans)])
    return BlockCode(
        components, dtype, batches, stages, centres, steps, exponents, stream_of, symbols, codes
    )


def _read_predictors(cursor: Cursor, count: int) -> list[Predictor]:
    weights = _unpack_list(cursor, count * (2 * PAIRS + 1)).reshape(count, 2 * PAIRS + 1)
    codes = (_unpack_list(cursor, count * (FEATURES + 1)).reshape(count, FEATURES + 1) + 128) % 256
    return list(map(Predictor, weights, codes))


def _unpack_list(cursor: Cursor, count: int) -> Numbers:
    return unpack_integers(cursor, count).astype(np.int64)
