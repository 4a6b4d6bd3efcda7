"""The bytes of a predicted block: its plan, its weights and its streams of symbols."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.bounded.prediction.predictor import CONTEXTS, CUES, PAIRS, Predictor
from pcacompress.bounded.prediction.stages import Plan, Slab
from pcacompress.entropy.fields import Cursor, varint
from pcacompress.entropy.numbers import pack_integers, unpack_integers
from pcacompress.errors import damaged
from pcacompress.system.threads import map_threads

MOST_PREDICTORS = 3 * 24
"""In a slab."""


@dataclass(frozen=True)
class SlabCode:
    """All that the decoder needs for one slab."""

    weights: Numbers
    """(planes, references) whole numbers. See `mixing`."""
    predictors: list[Predictor]
    streams: list[Numbers]
    """Its share of each of the block's streams."""


@dataclass(frozen=True)
class BlockCode:
    """A block of whole numbers, as it is stored."""

    plan: Plan
    wide: bool
    """Whether the arithmetic is in float64, and not float32."""
    dithered: bool
    centres: Numbers
    steps: Numbers
    """Both (bands,)."""
    exponents: Numbers
    """(2, planes): for each as it is predicted, and as it predicts."""
    spans: list[int]
    """How many contexts, in order, each stream serves."""
    slabs: list[SlabCode]


def mixing(weights: Numbers, slab: Slab, exponents: Numbers) -> Numbers:
    """The real weights of a slab's references, from the whole numbers that are stored."""
    shifts = exponents[0, slab.planes, None] - exponents[1, slab.references]
    return np.asarray(np.ldexp(weights.astype(np.float64), shifts.astype(np.int32)))


def stream_table(spans: list[int]) -> bytes:
    """The stream of each context, for `streams_of`."""
    return np.arange(len(spans), dtype=np.uint8).repeat(spans).tobytes().ljust(256, b"\0")


def streams_of(contexts: Numbers, table: bytes) -> Numbers:
    """Flat. `bytes.translate` is several times as quick as `take` with such narrow indices."""
    return np.frombuffer(contexts.tobytes().translate(table), np.uint8)


def write_block(code: BlockCode) -> bytes:
    plan, predictors = code.plan, [one for slab in code.slabs for one in slab.predictors]
    counts = [(len(slab.predictors), *map(len, slab.streams)) for slab in code.slabs]
    flags = code.wide + 2 * code.dithered
    head = plan.components, plan.depth, plan.reach, flags, len(code.spans), *code.spans[:-1]
    weights = np.concatenate([slab.weights.ravel() for slab in code.slabs])
    lists = [
        code.centres,
        code.steps,
        weights,
        code.exponents[:, : code.exponents.shape[1] * bool(len(weights))],
        np.array([(*one.calm, *one.busy, one.bias) for one in predictors]),
        np.array([(*one.cues, one.knee) for one in predictors]) - 128,
    ]
    streams = zip(*(slab.streams for slab in code.slabs), strict=True)
    return b"".join(
        [
            *(varint(int(number)) for row in (head, *counts) for number in row),
            *map(pack_integers, lists),
            *map_threads(lambda shares: pack_integers(np.concatenate(shares)), streams),
        ]
    )


def read_block(cursor: Cursor, shape: tuple[int, ...]) -> tuple[BlockCode, list[list[Slab]]]:
    """Undo `write_block` for (bands, height, width), and give the stages too."""
    components, depth, reach, flags, stream_count = (cursor.varint() for _ in range(5))
    if components > shape[0] or depth > 8 or flags > 3 or not 0 < stream_count <= CONTEXTS:
        raise damaged("a block's plan is impossible")
    plan, spans = Plan(components, depth, reach), [cursor.varint() for _ in range(stream_count - 1)]
    stages = plan.stages(shape)
    slabs = [slab for stage in stages for slab in stage]
    counts = np.array([[cursor.varint() for _ in range(1 + stream_count)] for _ in slabs])
    needed = [len(slab.planes) * shape[1] * shape[2] for slab in slabs]
    if (
        sum(spans) > CONTEXTS
        or counts[:, 0].max() > MOST_PREDICTORS
        or (counts[:, 1:].sum(1) != needed).any()
    ):
        raise damaged("a block's table of streams is impossible")
    centres, steps = _unpack_list(cursor, shape[0]), _unpack_list(cursor, shape[0])
    sizes = [slab.references.size for slab in slabs]
    weights = _cut(_unpack_list(cursor, sum(sizes)), sizes)
    exponents = _unpack_list(cursor, 2 * (components + shape[0]) * any(sizes)).reshape(2, -1)
    predictors = _read_predictors(cursor, counts[:, 0].tolist())
    streams = [_cut(unpack_integers(cursor, sum(own)), own) for own in counts[:, 1:].T.tolist()]
    codes = [
        SlabCode(weights[n].reshape(slab.references.shape), predictors[n], [s[n] for s in streams])
        for n, slab in enumerate(slabs)
    ]
    spans.append(CONTEXTS - sum(spans))
    wide, dithered = bool(flags & 1), bool(flags & 2)
    return BlockCode(plan, wide, dithered, centres, steps, exponents, spans, codes), stages


def _read_predictors(cursor: Cursor, counts: list[int]) -> list[list[Predictor]]:
    total = sum(counts)
    weights = _unpack_list(cursor, total * (2 * PAIRS + 1)).reshape(total, 2 * PAIRS + 1).tolist()
    codes = (_unpack_list(cursor, total * (CUES + 1)).reshape(total, CUES + 1) + 128) % 256
    found = [
        Predictor(tuple(row[:PAIRS]), tuple(row[PAIRS:-1]), row[-1], tuple(cues), knee)
        for row, (*cues, knee) in zip(weights, codes.tolist(), strict=True)
    ]
    return [found[start:stop] for start, stop in pairwise(np.cumsum([0, *counts]))]


def _cut(numbers: Numbers, sizes: list[int]) -> list[Numbers]:
    return np.split(numbers, np.cumsum(sizes[:-1], dtype=np.intp))


def _unpack_list(cursor: Cursor, count: int) -> Numbers:
    return unpack_integers(cursor, count).astype(np.int64)
