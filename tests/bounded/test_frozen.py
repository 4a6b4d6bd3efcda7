"""Bounded archives, which every release must go on reading to the bit. Never regenerate them.
`decoded*.npz` hold what each one gave when it was written."""

from pathlib import Path

import numpy as np
import pytest

from pcacompress import decode
from tests.measurements import assert_same_bits

FROZEN = Path(__file__).with_name("frozen")
DECODED = {}
for path in sorted(FROZEN.glob("decoded*.npz")):
    with np.load(path) as file:
        DECODED |= dict(file)


@pytest.mark.parametrize("case", DECODED)
def test_it_decodes_as_it_did(case):
    assert_same_bits(decode(FROZEN / f"{case}.npz"), DECODED[case])
