"""A sentinel that no header declares, and that few samples have."""

import numpy as np
import pytest

from pcacompress import decode, encode


@pytest.mark.parametrize("share", [0.0001, 0.0004, 0.002, 0.004])
def test_it_stays_exact_under_a_bound(share):
    random = np.random.default_rng(1)
    samples = random.normal(1000, 50, (500, 500)).astype(np.float32)
    samples[random.random(samples.shape) < share] = -9999
    assert np.array_equal(decode(encode(samples, max_error=5)) == -9999, samples == -9999)
