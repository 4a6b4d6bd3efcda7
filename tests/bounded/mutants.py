"""Decodes damaged blocks, whole and in part. Run with NUMBA_BOUNDSCHECK=1, a compiled loop that
leaves its arrays raises IndexError."""

import io
import random
import sys
from contextlib import suppress

import numpy as np

from pcacompress import ArchiveError
from pcacompress.archive import read_archive
from pcacompress.archive.blocks import split_blocks
from pcacompress.archive.tiling import window_shape
from pcacompress.bounded.decoder import block_components, decode_block
from pcacompress.entropy.fields import Cursor
from pcacompress.system.compiler import compiled
from pcacompress.system.lanes import load, store
from tests.archive.test_damage import mutate
from tests.bounded.test_frozen import FROZEN


@compiled
def copy_lanes(numbers, start):
    store(numbers, 0, load(numbers, start))


def is_checking_bounds():
    with suppress(IndexError):
        copy_lanes(np.zeros(64, np.float32), 33)
        return False
    return True


def frozen_blocks():
    for path in sorted(set(FROZEN.glob("*.npz")) - set(FROZEN.glob("decoded*"))):
        archive = read_archive(io.BytesIO(path.read_bytes()), None)
        layout = archive.header.layout
        window, data = split_blocks(Cursor(archive.payload, "its data"), layout)[0]
        if data[0] in (0, 6):
            yield bytes(data), window_shape(window), layout.dtype


def refusals(count):
    """How many of `count` mutants of each block are refused, and how many were made."""
    chance, refused, resolved = random.Random(0), 0, 0
    for data, (bands, height, width), dtype in frozen_blocks():
        for _ in range(count):
            # A damaged header can give a sound block the wrong shape.
            shape = bands, height, width if chance.random() < 0.9 else chance.randint(1, 2 * width)
            mutant, resolved = data[:1] + mutate(data[1:], chance), resolved + 1
            try:
                block_components(mutant, shape, dtype, 2)
                decode_block(mutant, shape, dtype, range(bands - 1, bands))
                decode_block(mutant, shape, dtype)
            except ArchiveError:
                refused += 1
    return refused, resolved


if __name__ == "__main__":
    assert is_checking_bounds()
    print(*refusals(int(sys.argv[1])))
