"""Decode blocks of codec 0, which release 0.2.0 wrote. Each plane is a pyramid, from coarse to
fine."""

import numpy as np

from pcacompress.bounded.decoder.pyramid.levels import Source, decode_planes
from pcacompress.bounded.decoder.pyramid.stages import guide_from, mixed
from pcacompress.bounded.decoder.pyramid.syntax import read_block
from pcacompress.bounded.prediction import Numbers
from pcacompress.entropy.fields import Cursor
from pcacompress.system.threads import map_threads

_COMPONENT_STEP = 7
_LARGEST_GUIDE = 4095


def decode_pyramids(cursor: Cursor, shape: tuple[int, int, int]) -> tuple[Numbers, Numbers]:
    """The grid's (bands, height, width) numbers as floats, and the centres from which they
    count."""
    code = read_block(cursor, shape)
    steps = np.r_[[_COMPONENT_STEP] * code.components, code.steps].astype(code.dtype)
    decoded = np.empty((len(steps), *shape[1:]), code.dtype)
    totals, done = np.zeros(shape[1:], np.float32), 0

    def decode_batch(number: int) -> Numbers:
        batch, stored = code.batches[number], code.batch_codes[number]
        source = Source(
            iter(stored.predictors), code.symbols, code.stream_of, *stored.shares.copy()
        )
        with np.errstate(all="ignore"):  # only damaged data overflows, and its checksum fails
            values, sizes = decode_planes(source, steps[batch.planes], guide)
            if stored.weights.any():
                values += mixed(stored.weights, batch, code.exponents, decoded)
        decoded[batch.planes] = values
        return np.asarray(sizes.clip(0, _LARGEST_GUIDE, out=sizes).sum(0))

    for stage in code.stages:
        guide = guide_from(totals, done)
        totals = sum(map_threads(decode_batch, stage), totals)
        done += sum(len(code.batches[number].planes) for number in stage)
    return decoded[code.components :], code.centres
