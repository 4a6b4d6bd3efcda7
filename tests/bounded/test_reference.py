"""The package must decode as docs/bounded-format.md says, which `reference` follows."""

import io

import numpy as np
import pytest

from pcacompress import decode_picture, encode
from pcacompress.archive import read_archive
from pcacompress.bounded.decoder import decode_block
from pcacompress.bounded.prediction.model import LEFT_TAPS
from tests.bounded import reference
from tests.bounded.blocks import SAMPLES, block_of, syntax_of
from tests.bounded.test_frozen import FROZEN
from tests.measurements import assert_same_bits, cube

PYRAMIDS = "bits", "busy", "components", "frame", "ladder", "one-pixel", "one-row", "table", "wide"


@pytest.mark.parametrize("name", SAMPLES)
def test_both_decoders_give_the_same_bits(name):
    samples, _, data = block_of(name)
    expected = reference.block(reference.Bytes(data), samples.shape, samples.dtype)
    assert_same_bits(decode_block(data, samples.shape, samples.dtype), expected)


def test_those_blocks_use_all_of_the_syntax():
    codes = {name: syntax_of(block_of(name)[2], block_of(name)[0]) for name in SAMPLES}
    assert len(codes["components"].basis) > 1
    assert len(codes["components"].weights.chains()) > 1
    assert len(codes["wavelet"].basis) == len(codes["folded"].basis) == 1
    assert codes["wide"].dtype == codes["spike"].dtype == np.float64
    assert len(codes["background"].mask) and len(codes["no-data"].mask)
    assert codes["dithered"].dithered
    assert codes["long chain"].weights.mixing.any(0).all()
    used = np.vstack([code.weights.stencils for code in codes.values()]).any(0)
    assert used.mean() > 0.8
    assert codes["bits"].weights.stencils.any()  # but only its top row reads to the left
    assert not codes["bits"].weights.stencils[:, :LEFT_TAPS].any()


@pytest.mark.parametrize("name", PYRAMIDS)
def test_both_decoders_read_the_pyramids_of_an_earlier_release(name):
    archive = (FROZEN / f"{name}.npz").read_bytes()
    expected = decode_picture(archive).colour.transpose(2, 0, 1)
    payload = read_archive(io.BytesIO(archive), None).payload
    assert_same_bits(reference.decode(payload, expected.shape, expected.dtype), expected)


def test_special_values_are_scattered_samples():
    array = cube(6, (20, 24), dtype=np.float32)
    array[:, 3:9, 4:15], array[2, 0, 0] = np.nan, -np.inf
    data = reference.Bytes(read_archive(io.BytesIO(encode(array)), None).header.special)
    assert data.varint() == 6 * 66 + 1
    found = np.zeros_like(array)
    reference.Bytes(data.take(data.varint())).paste(found)
    assert_same_bits(found, np.where(np.isfinite(array), 0, array))
