"""Band archives, which every release must go on reading. Never regenerate them.
`decoded.npz` holds what each one gave when it was written."""

from pathlib import Path

import numpy as np
import pytest

from pcacompress import decode

FROZEN = Path(__file__).with_name("frozen")
with np.load(FROZEN / "decoded.npz") as file:
    DECODED = dict(file)


@pytest.mark.parametrize("case", DECODED)
def test_it_decodes_as_it_did(case):
    found, expected = decode(FROZEN / f"{case}.npz"), DECODED[case]
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    level = 0.02 if expected.dtype.kind == "f" else 1
    np.testing.assert_allclose(found.astype(float), expected, rtol=0, atol=level)
