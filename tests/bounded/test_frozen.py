"""Bounded archives, which every release must go on reading to the bit. Never regenerate them.
`decoded*.npz` hold what each one gave when it was written."""

from pathlib import Path

import numpy as np
import pytest

from pcacompress import archive_info, decode
from tests.measurements import assert_same_bits

FROZEN = Path(__file__).with_name("frozen")
DECODED = {}
for path in sorted(FROZEN.glob("decoded*.npz")):
    with np.load(path) as file:
        DECODED |= dict(file)


@pytest.mark.parametrize("case", DECODED)
def test_it_decodes_as_it_did(case):
    assert_same_bits(decode(FROZEN / f"{case}.npz"), DECODED[case])


def many_small_planes():
    bands, rows, columns = np.indices((600, 5, 6))
    return (bands * (rows + 1) + columns**2 + bands * 7919 % 13).astype(np.uint16)


def test_blocks_of_more_than_256_bands():
    assert archive_info(FROZEN / "scan-many-bands.npz").details["blocks"] == 2
    found = decode(FROZEN / "scan-many-bands.npz")
    assert np.abs(found.astype(int) - many_small_planes()).max() == 2
