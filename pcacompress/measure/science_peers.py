"""The scientific compressors that cubes are compared with: SZ3, SPERR, and PCA with JPEG 2000.

They take (bands, height, width) samples.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from pcacompress.pca.estimator import PCA
from pcacompress.samples.layout import Pixels

_SCORE_RANGE = 32000  # scores are scaled to this magnitude, so that they fit in int16
_MOST_COMPONENTS = 1024


@dataclass(frozen=True)
class BoundedPeer:
    """Another project's compressor that keeps every sample within a bound. It takes only floats.

    `encode` takes the samples and the bound. `decode` takes the bytes and an array of the same
    shape.
    """

    name: str
    encode: Callable[[Pixels, float], bytes]
    decode: Callable[[bytes, Pixels], Pixels]


def as_floats(planes: Pixels) -> Pixels:
    """Convert samples to the floats that the peers take. A single band becomes a 2-D array."""
    floats = np.ascontiguousarray(planes, np.result_type(planes.dtype, np.float32))
    return floats[0] if len(floats) == 1 else floats


def as_samples(floats: Pixels, like: Pixels) -> Pixels:
    """Undo `as_floats`. Integers are rounded, so a peer may be given 0.499 above their bound."""
    is_float = like.dtype.kind == "f"
    limits = np.finfo(like.dtype) if is_float else np.iinfo(like.dtype)
    floats = (floats if is_float else np.rint(floats)).clip(float(limits.min), float(limits.max))
    return floats.astype(like.dtype).reshape(like.shape)


def _sz3_encode(floats: Pixels, bound: float) -> bytes:
    return bytes(imagecodecs.sz3_encode(floats, mode="abs", abs=bound))


def _sperr_encode(floats: Pixels, bound: float) -> bytes:
    return bytes(imagecodecs.sperr_encode(floats, bound, "pwe"))


SZ3 = BoundedPeer(
    "SZ3", _sz3_encode, lambda data, like: imagecodecs.sz3_decode(data, like.shape, like.dtype)
)
SPERR = BoundedPeer("SPERR", _sperr_encode, lambda data, like: imagecodecs.sperr_decode(data))
BOUNDED = {peer.name: peer for peer in (SZ3, SPERR)}


class PcaJpeg2000:
    """The method of JPEG 2000 Part 2: PCA across the bands, then JPEG 2000 on the score images.

    The score images make one codestream, so that its rate control shares the bytes among them. The
    basis is counted as deflated float16.
    """

    name = "PCA + JPEG 2000"

    def __init__(self, planes: Pixels) -> None:
        self._like = planes
        self._spectra = planes.reshape(len(planes), -1).T
        self._pca = PCA(min(*self._spectra.shape, _MOST_COMPONENTS), dtype=np.float64).fit(
            self._spectra
        )

    def run(self, error: float) -> tuple[int, int, Pixels]:
        """Compress with about this RMS error per component. Return the size, k and samples."""
        k = max(int(np.count_nonzero(self._pca.explained_variance_ > error**2)), 1)
        basis = self._pca.components_[:k].astype(np.float16)
        mean = self._pca.mean_
        basis_size = len(zlib.compress(basis.tobytes() + mean.astype(np.float32).tobytes(), 9)) + 8
        scores = (self._spectra - mean) @ np.linalg.pinv(basis.astype(np.float64))
        unit = float(np.abs(scores).max()) / _SCORE_RANGE or 1.0
        integers = np.rint(scores / unit).astype(np.int16).reshape(*self._like.shape[1:], k)
        decibels: Any = min(max(20 * math.log10(65535 * unit / error), 2), 200)
        data = imagecodecs.jpeg2k_encode(
            integers, decibels, codecformat="j2k", reversible=False, mct=False, planar=False
        )
        scores_back = imagecodecs.jpeg2k_decode(data, planar=False).reshape(-1, k)
        spectra = scores_back @ (basis.astype(np.float64) * unit) + mean
        return len(data) + basis_size, k, as_samples(spectra.T, self._like)
