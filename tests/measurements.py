"""Made scientific data, whose noise is known."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from scipy.ndimage import gaussian_filter

from pcacompress.archive import chunks
from pcacompress.system import scratch


def smooth(shape, seed=0, width=6):
    """A field of unit variance, smooth along its last two axes."""
    field = np.random.default_rng(seed).standard_normal(shape)
    field = gaussian_filter(field, width, axes=(-2, -1), mode="wrap")
    return field / field.std()


def frame(shape=(96, 120), sigma=20, dtype=np.uint16, seed=0):
    """A sensor's frame, around a level of 3000."""
    values = (
        3000 + 400 * smooth(shape, seed) + np.random.default_rng(seed + 1).normal(0, sigma, shape)
    )
    return (values if np.dtype(dtype).kind == "f" else np.rint(values)).astype(dtype)


def cube(bands=40, size=(48, 56), sigma=8, dtype=np.uint16, materials=4):
    """Mixtures of a few smooth spectra. `sigma` may be one for each band."""
    random = np.random.default_rng(0)
    spectra = 300 * np.cos(np.outer(np.linspace(0, 3, bands), np.arange(materials)) + 0.3)
    values = 4000 + np.tensordot(spectra, smooth((materials, *size), width=0.8), 1)
    values += random.standard_normal(values.shape) * np.reshape(sigma, (-1, 1, 1))
    return (values if np.dtype(dtype).kind == "f" else np.rint(values)).astype(dtype)


def errors(original, decoded):
    assert (decoded.shape, decoded.dtype) == (original.shape, original.dtype)
    with np.errstate(invalid="ignore"):
        return np.abs(np.asarray(decoded, np.float64) - np.asarray(original, np.float64))


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert np.asarray(actual).tobytes() == np.asarray(expected).tobytes()


@contextmanager
def small_chunks(samples=4000):
    """Inside this block, small arrays are treated as very large ones are."""
    with (
        mock.patch.multiple(
            chunks, CHUNKED_FROM=samples, CHUNK_SAMPLES=samples, _STRIP_BYTES=6 * samples
        ),
        mock.patch.object(scratch, "LARGE_BYTES", samples),
    ):
        yield
