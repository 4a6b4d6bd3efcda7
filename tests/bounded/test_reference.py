"""The package must decode as docs/bounded-format.md says, which `reference` follows."""

import io
from unittest import mock

import numpy as np
import pytest

from pcacompress import decode_picture, encode
from pcacompress.archive import read_archive
from tests.bounded import reference
from tests.measurements import assert_same_bits, cube, frame
from tests.pictures import photo, sample

CASES = {
    "frame": (frame((61, 83)), {"max_error": 5}),
    "busy": (sample("camera.png")[:330, :330], {"max_error": 12}),
    "one row": (frame((1, 900), dtype=np.float32), {"max_error": 0.3}),
    "one pixel": (frame((1, 50))[:, :1], {"max_error": 2}),
    "components": (cube(100, (30, 33)), {"max_error": 20}),
    "ladder": (photo(90, 101), {"lossless": True}),
    "wide": (cube(9, (30, 30), dtype=np.float64), {"max_error": 1e-7}),
    "bits": (frame((40, 40), dtype=np.float32) - 3000, {"lossless": True}),
    "table": (frame((70, 70)) // 16 * 16, {"lossless": True}),
}


@pytest.mark.parametrize("name", CASES)
def test_both_decoders_give_the_same_bits(name):
    array, options = CASES[name]
    with mock.patch("pcacompress.bounded.encoder._exact_codecs", return_value=[0]):
        archive = encode(array, **options)
    expected = decode_picture(archive).colour.transpose(2, 0, 1)
    payload = read_archive(io.BytesIO(archive), None).payload
    assert_same_bits(reference.decode(payload, expected.shape, expected.dtype), expected)


def test_holes_are_scattered_samples():
    array = cube(6, (20, 24), dtype=np.float32)
    array[:, 3:9, 4:15], array[2, 0, 0] = np.nan, -np.inf
    data = reference.Bytes(read_archive(io.BytesIO(encode(array)), None).header.holes)
    assert data.varint() == 6 * 66 + 1
    found = np.zeros_like(array)
    reference.Bytes(data.take(data.varint())).paste(found)
    assert_same_bits(found, np.where(np.isfinite(array), 0, array))
