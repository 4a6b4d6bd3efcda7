"""Blocks that between them use all of the scanned syntax."""

from functools import cache
from unittest import mock

import numpy as np

from pcacompress.bounded.bitstream.framing import unpack_start
from pcacompress.bounded.bitstream.grid import Grid
from pcacompress.bounded.bitstream.libraries import PCODEC
from pcacompress.bounded.bitstream.syntax import is_turned, read_block
from pcacompress.bounded.encoder.block import BlockSettings, encode_block
from pcacompress.bounded.encoder.libraries import in_library
from pcacompress.entropy.fields import Cursor
from tests.measurements import cube, frame, smooth
from tests.pictures import photo, sample


def only_codec(number):
    """Inside this block, every block goes through one library."""
    return mock.patch(
        "pcacompress.bounded.encoder.encode_block", lambda samples, _: in_library(number, samples)
    )


def without_libraries():
    return mock.patch(
        "pcacompress.bounded.encoder.block.smallest_exact",
        lambda samples, predict, *_: predict() or in_library(PCODEC, samples),
    )


def head(shape=(5, 40, 45)):
    """Where an ellipsoid is."""
    return sum(np.square(axis) for axis in np.ogrid[tuple(slice(-1, 1, n * 1j) for n in shape)]) < 1


def with_a_spike(array):
    array[0, 9, 9] += 2**38
    return array


SAMPLES = {
    "frame": lambda: (frame((75, 83))[None], 5, {}),
    "edges": lambda: (sample("camera.png")[None, 100:190, 150:260], 2, {}),
    "one row": lambda: (frame((1, 900), dtype=np.float32)[None], 0.3, {}),
    "one column": lambda: (frame((300, 1))[None], 3, {}),
    "one pixel": lambda: (frame((1, 50))[None, :, :1], 2, {}),
    "components": lambda: (cube(70, (21, 33)), 20, {}),
    "wavelet": lambda: (smooth((1, 61, 90)).astype(np.float32), 0.05, {}),
    "folded": lambda: (smooth((1, 1, 1280), width=20).astype(np.float32), 0.05, {}),
    "colours": lambda: (photo(40, 64).transpose(2, 0, 1), 0, {}),
    "long chain": lambda: (cube(40, (9, 34)), 1, {}),
    "wide": lambda: (cube(5, (20, 30), dtype=np.float64), 1e-7, {}),
    "bits": lambda: (frame((30, 40), dtype=np.float32)[None] - 3000, 0, {}),
    "table": lambda: (frame((70, 70))[None] // 16 * 16, 0, {}),
    "spike": lambda: (with_a_spike(frame((20, 40), dtype=np.int64)[None]), 1, {}),
    "background": lambda: (cube(5, (40, 45)) * head(), 0, {}),
    "no-data": lambda: (cube(5, (40, 21), dtype=np.float32), 2, {"free": ~head((5, 40, 21))}),
    "dithered": lambda: (cube(3, (30, 40)), 4, {"dithered": True}),
    "reserved": lambda: (cube(6, (20, 40)), 3, {"is_reserved": lambda found: found % 50 == 0}),
}


@cache
def block_of(name):
    """The samples, what was asked of them, and the block."""
    samples, bound, options = SAMPLES[name]()
    samples = np.ascontiguousarray(samples)
    settings = BlockSettings(np.full(len(samples), float(bound)), **options)
    with without_libraries():
        return samples, settings, encode_block(samples, settings)


def syntax_of(data, samples):
    cursor, (bands, *size) = Cursor(data, "a block"), samples.shape
    unpack_start(cursor)
    Grid.unpack(cursor, samples.shape, samples.dtype)
    return read_block(cursor, (bands, *(size[::-1] if is_turned(samples.shape) else size)))
