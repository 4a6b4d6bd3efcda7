"""An archive of each variant, which every release must go on reading. Never regenerate them.
`decoded.npz` holds what each one gave when it was written."""

from pathlib import Path

import numpy as np

from pcacompress import decode

FROZEN = Path(__file__).with_name("frozen")


def test_each_variant_decodes_as_it_did():
    with np.load(FROZEN / "decoded.npz") as decoded:
        assert len(decoded) == 7
        for name, expected in decoded.items():
            found, level = decode(FROZEN / f"{name}.npz"), 1e-6 if expected.dtype.kind == "f" else 1
            assert found.dtype == expected.dtype
            np.testing.assert_allclose(found, expected * 1.0, rtol=0, atol=level, err_msg=name)
