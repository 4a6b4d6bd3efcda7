"""Patch archives, which every release must go on reading. Never regenerate
them. The `decoded` files hold what each one gave when it was written."""

from pathlib import Path

import numpy as np
import pytest

from pcacompress import decode
from pcacompress.samples.layout import DTYPES

FROZEN = Path(__file__).with_name("frozen")
CASES = [
    *(dtype.name for dtype in DTYPES),
    "coarse",
    "exact-16-bit",
    "repeats",
    "strips",
    "offsets",
    "transposed",
    *(f"alpha-{predictor}" for predictor in range(3)),
    *(f"perceptual-{case}" for case in ("colour", "grey", "coarse", "linear", "16-bit", "strips")),
    *(f"palette-{case}" for case in ("colour", "grey", "repeats")),
]


@pytest.mark.parametrize("case", CASES)
def test_it_decodes_as_it_did(case):
    results = "decoded-v2.npz" if case.startswith(("perceptual", "palette")) else "decoded.npz"
    with np.load(FROZEN / results) as decoded:
        expected = decoded[case]
    found = decode(FROZEN / f"{case}.npz")
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    level = np.spacing(expected.max()) if expected.dtype.kind == "f" else 1
    differences = np.abs(found.astype(np.float64) - expected)
    # Planes are float32, which is coarser than one level of the widest types.
    assert differences.max() <= max(level, 2e-6 * np.ptp(expected.astype(np.float64)))
    if case.startswith("alpha"):
        assert not differences[..., -1].any()
