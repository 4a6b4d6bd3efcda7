"""Apply and undo the filters, such as deflate and shuffle, that HDF5 puts each chunk through.

We never load one of HDF5's filter plugins.
"""

import bz2
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import imagecodecs
import numpy as np

Settings = Sequence[int]
Pipeline = Sequence[tuple[int, Settings]]
"""Each filter's registered number and its settings, in the order in which they are applied."""

_Bytes = bytes | bytearray | memoryview

MOST_FILTERS = 32  # the mask of skipped filters has 32 bits
_BLOSC_CODECS = ("blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd")
_BLOSC_DEFAULTS = (5, 1, 0)  # the level, the shuffle and the codec


@dataclass(frozen=True)
class _Filter:
    apply: Callable[[bytes, Settings], _Bytes]
    undo: Callable[[bytes, Settings, int], _Bytes]
    """Takes the data, the settings, and the most bytes that it may return."""


def _transposed(data: bytes, shape: tuple[int, int]) -> bytes:
    """Transpose the bytes as a matrix of this shape. Any left over stay at the end."""
    count = shape[0] * shape[1]
    return np.frombuffer(data, np.uint8, count).reshape(shape).T.tobytes() + data[count:]


def _fletcher32(data: bytes) -> bytes:
    return imagecodecs.h5checksum_fletcher32(data).to_bytes(4, "little")


def _without_fletcher32(data: bytes, settings: Settings, max_bytes: int) -> bytes:
    if _fletcher32(data[:-4]) != data[-4:]:
        raise ValueError("a chunk fails its checksum")
    return data[:-4]


def _szip_settings(settings: Settings) -> tuple[int, int, int, int]:
    """Check the settings, because the szip library divides by them without checking."""
    options, block, bits, line = settings
    if block not in range(2, 33, 2) or bits not in (*range(1, 33), 64) or not 0 < line <= 4096:
        raise ValueError("its szip settings are impossible")
    return options, block, bits, line


def _blosc(data: bytes, settings: Settings) -> _Bytes:
    given = settings[4:7]  # these three are optional
    level, shuffle, codec = (*given, *_BLOSC_DEFAULTS[len(given) :])
    return imagecodecs.blosc_encode(
        data,
        level,
        compressor=_BLOSC_CODECS[codec],
        shuffle=shuffle,
        typesize=min(max(settings[2], 1), 255),  # the bytes in a sample
        numthreads=1,
    )


def _lzf(data: bytes, settings: Settings) -> _Bytes:
    return imagecodecs.lzf_encode(data, out=2 * len(data) + 64)


def _szip(data: bytes, settings: Settings) -> _Bytes:
    max_bytes = 2 * len(data) + (1 << 16)
    return imagecodecs.szip_encode(data, *_szip_settings(settings), header=True, out=max_bytes)


def _undo_szip(data: bytes, settings: Settings, max_bytes: int) -> _Bytes:
    size = min(int.from_bytes(data[:4], "little"), max_bytes)
    return imagecodecs.szip_decode(data[4:], *_szip_settings(settings), out=size)


def _zstd(data: bytes, settings: Settings) -> _Bytes:
    """A negative level is stored as a huge unsigned number, and gets the default instead."""
    return imagecodecs.zstd_encode(data, settings[0] if settings and settings[0] < 23 else None)


_FILTERS = {
    1: _Filter(  # deflate
        lambda data, settings: zlib.compress(data, settings[0]),
        lambda data, _, max_bytes: imagecodecs.deflate_decode(data, out=max_bytes),
    ),
    2: _Filter(  # shuffle, whose setting is the size of a sample
        lambda data, settings: _transposed(data, (len(data) // settings[0], settings[0])),
        lambda data, settings, _: _transposed(data, (settings[0], len(data) // settings[0])),
    ),
    3: _Filter(lambda data, _: data + _fletcher32(data), _without_fletcher32),
    4: _Filter(_szip, _undo_szip),
    307: _Filter(  # bzip2
        lambda data, settings: bz2.compress(data, *settings[:1]),
        lambda data, _, max_bytes: bz2.BZ2Decompressor().decompress(data, max_bytes),
    ),
    32000: _Filter(_lzf, lambda data, _, max_bytes: imagecodecs.lzf_decode(data, out=max_bytes)),
    32001: _Filter(
        _blosc,
        lambda data, _, max_bytes: imagecodecs.blosc_decode(data, numthreads=1, out=max_bytes),
    ),
    32015: _Filter(_zstd, lambda data, _, max_bytes: imagecodecs.zstd_decode(data, out=max_bytes)),
}
KNOWN_FILTERS = frozenset(_FILTERS)


def filter_chunk(data: bytes, pipeline: Pipeline) -> tuple[bytes, int]:
    """Apply the filters. Returns the bytes to store, and HDF5's mask of the filters skipped.

    An unknown filter is skipped. So is one that makes a chunk much larger, since the index may
    have no room for such a size.
    """
    skipped = 0
    max_bytes = len(data) + len(data) // 8 + 64
    for place, (number, settings) in enumerate(pipeline):
        filtered = bytes(_FILTERS[number].apply(data, settings)) if number in _FILTERS else None
        if filtered is None or len(filtered) > max_bytes:
            skipped |= 1 << place
        else:
            data = filtered
    return data, skipped


def unfilter_chunk(data: bytes, pipeline: Pipeline, skipped: int, size: int) -> bytes:
    """Undo the filters that were not `skipped`. The result must be `size` bytes long."""
    max_bytes = size if len(pipeline) == 1 else size + size // 8 + 1024
    for place, (number, settings) in reversed(list(enumerate(pipeline))):
        if not skipped & (1 << place):
            data = bytes(_FILTERS[number].undo(data, settings, max_bytes))
    if len(data) != size:
        raise ValueError("a chunk has the wrong size")
    return data
