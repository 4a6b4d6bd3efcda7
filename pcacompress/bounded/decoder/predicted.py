"""From a predicted block's bytes to its whole numbers."""

import numpy as np

from pcacompress.bounded.bitstream.syntax import (
    SlabCode,
    mixing,
    read_block,
    stream_table,
    streams_of,
)
from pcacompress.bounded.prediction.lattice import Numbers
from pcacompress.bounded.prediction.predictor import Known, Predictor
from pcacompress.bounded.prediction.pyramid import Planes, dither, walk
from pcacompress.bounded.prediction.stages import Slab, mixed, plane_steps, run_stages
from pcacompress.entropy.fields import Cursor
from pcacompress.errors import damaged


class _Reader:
    """The decoder's side of a pyramid: deals out a slab's predictors and symbols in turn."""

    def __init__(self, code: SlabCode, table: bytes, dtype: np.dtype) -> None:
        self._predictors, self._left = iter(code.predictors), list(code.streams)
        self._table, self._dtype = table, dtype
        self._numbers = np.arange(len(code.streams), dtype=np.uint8)

    def predictor(self, known: Known, where: tuple[slice, ...]) -> Predictor:
        if (predictor := next(self._predictors, None)) is None:
            raise damaged("a block's weights end early")
        return predictor

    def symbols(self, predictions: Numbers, contexts: Numbers, where: tuple[slice, ...]) -> Numbers:
        streams = streams_of(contexts, self._table)
        order = streams.argsort(kind="stable")
        ends = streams.take(order).searchsorted(self._numbers, "right").tolist()
        found, left = np.empty(len(streams), self._dtype), self._left
        for stream, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if end > start:
                share, left[stream] = left[stream][: end - start], left[stream][end - start :]
                if len(share) < end - start:
                    raise damaged("a stream ends early")
                found[order[start:end]] = share.astype(self._dtype)
        return found.reshape(contexts.shape)


def decode_predicted(cursor: Cursor, shape: tuple[int, ...]) -> tuple[Numbers, Numbers]:
    """(bands, height, width) whole numbers as floats, and the centres that they count from."""
    code, stages = read_block(cursor, shape)
    steps, table = plane_steps(code.plan, code.steps, code.wide), stream_table(code.spans)
    decoded = np.empty((len(steps), *shape[1:]), steps.dtype)

    def read(slab: Slab, guide: Numbers | None, with_errors: bool) -> Planes:
        own = code.slabs[slab.number]
        reader = _Reader(own, table, steps.dtype)
        size, own_steps = (len(slab.planes), *shape[1:]), steps[slab.planes]
        dithered = code.dithered and slab.planes[0] >= code.plan.components
        offsets = dither(slab.planes, size, own_steps) if dithered else None
        found = walk(reader, size, own_steps, guide, with_errors, offsets)
        if own.weights.any():
            weights = mixing(own.weights, slab, code.exponents)
            np.add(found.values, mixed(weights, slab.references, decoded), out=found.values)
        decoded[slab.planes] = found.values
        return found

    run_stages(stages, read)
    return decoded[code.plan.components :], code.centres
