"""The bytes of a block of codec 0: its plan, its weights and its streams of symbols."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacompress.bounded.decoder.pyramid.levels import CONTEXTS, CUES, PAIRS, Predictor
from pcacompress.bounded.decoder.pyramid.stages import Slab, plan_stages
from pcacompress.bounded.prediction import Numbers
from pcacompress.entropy.fields import Cursor
from pcacompress.entropy.numbers import unpack_integers
from pcacompress.errors import damaged

_MOST_PREDICTORS = 3 * 24
"""In a slab."""


@dataclass(frozen=True)
class SlabCode:
    weights: Numbers
    """(planes, references) whole numbers."""
    predictors: list[Predictor]
    shares: Numbers
    """(2, streams) where its symbols from each stream start and end, among the block's."""


@dataclass(frozen=True)
class BlockCode:
    components: int
    dtype: np.dtype[Any]
    """Of the arithmetic: float32 or float64."""
    slabs: list[Slab]
    stages: list[range]
    centres: Numbers
    steps: Numbers
    """Both (bands,)."""
    exponents: Numbers
    """(2, planes): for each as it is predicted, and as it predicts."""
    stream_of: Numbers
    """(CONTEXTS,)"""
    symbols: Numbers
    """The streams end to end, in the type of the arithmetic."""
    slab_codes: list[SlabCode]


def read_block(cursor: Cursor, shape: tuple[int, ...]) -> BlockCode:
    """For (bands, height, width)."""
    components, depth, reach, wide, stream_count = (cursor.varint() for _ in range(5))
    if components > shape[0] or depth > 8 or wide > 1 or not 0 < stream_count <= CONTEXTS:
        raise damaged("a block's plan is impossible")
    spans = [cursor.varint() for _ in range(stream_count - 1)]
    slabs, stages = plan_stages(shape, components, depth, reach)
    counts = np.array([[cursor.varint() for _ in range(1 + stream_count)] for _ in slabs])
    needed = [len(slab.planes) * shape[1] * shape[2] for slab in slabs]
    if (
        sum(spans) > CONTEXTS
        or counts[:, 0].max() > _MOST_PREDICTORS
        or (counts[:, 1:].sum(1) != needed).any()
    ):
        raise damaged("a block's table of streams is impossible")
    centres, steps = _unpack_list(cursor, shape[0]), _unpack_list(cursor, shape[0])
    sizes = [slab.references.size for slab in slabs]
    weights = np.split(_unpack_list(cursor, sum(sizes)), np.cumsum(sizes))
    exponents = _unpack_list(cursor, 2 * (components + shape[0]) * any(sizes)).reshape(2, -1)
    predictors = iter(_read_predictors(cursor, int(counts[:, 0].sum())))
    dtype, lengths = np.dtype(np.float64 if wide else np.float32), counts[:, 1:].T
    symbols = np.concatenate(
        [unpack_integers(cursor, n) for n in lengths.sum(1).tolist()], dtype=dtype
    )
    ends = lengths.cumsum().reshape(lengths.shape)
    codes = [
        SlabCode(
            weights[n].reshape(slab.references.shape),
            [next(predictors) for _ in range(counts[n, 0])],
            np.array([ends[:, n] - lengths[:, n], ends[:, n]]),
        )
        for n, slab in enumerate(slabs)
    ]
    stream_of = np.arange(stream_count).repeat([*spans, CONTEXTS - sum(spans)])
    return BlockCode(
        components, dtype, slabs, stages, centres, steps, exponents, stream_of, symbols, codes
    )


def _read_predictors(cursor: Cursor, count: int) -> list[Predictor]:
    weights = _unpack_list(cursor, count * (2 * PAIRS + 1)).reshape(count, 2 * PAIRS + 1)
    codes = (_unpack_list(cursor, count * (CUES + 1)).reshape(count, CUES + 1) + 128) % 256
    return list(map(Predictor, weights, codes))


def _unpack_list(cursor: Cursor, count: int) -> Numbers:
    return unpack_integers(cursor, count).astype(np.int64)
