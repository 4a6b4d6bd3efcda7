"""The filters that HDF5 puts each chunk through. None is ever loaded as a plugin."""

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

MOST_FILTERS = 32
_BLOSC_CODECS = ("blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd")


@dataclass(frozen=True)
class _Filter:
    apply: Callable[[bytes, Settings], _Bytes]
    undo: Callable[[bytes, Settings, int], _Bytes]
    """Its last argument is the most bytes that it may return."""


def _transposed(data: bytes, shape: tuple[int, int]) -> bytes:
    count = shape[0] * shape[1]
    return np.frombuffer(data, np.uint8, count).reshape(shape).T.tobytes() + data[count:]


def _fletcher32(data: bytes) -> bytes:
    return imagecodecs.h5checksum_fletcher32(data).to_bytes(4, "little")


def _without_fletcher32(data: bytes, settings: Settings, most: int) -> bytes:
    if _fletcher32(data[:-4]) != data[-4:]:
        raise ValueError("a chunk fails its checksum")
    return data[:-4]


def _szip_settings(settings: Settings) -> tuple[int, int, int, int]:
    """The library divides by these without looking at them."""
    options, block, bits, line = settings
    if block not in range(2, 33, 2) or bits not in (*range(1, 33), 64) or not 0 < line <= 4096:
        raise ValueError("its szip settings are impossible")
    return options, block, bits, line


def _blosc(data: bytes, settings: Settings) -> _Bytes:
    level, shuffle, codec = (*settings[4:7], *(5, 1, 0)[len(settings[4:7]) :])
    return imagecodecs.blosc_encode(
        data,
        level,
        compressor=_BLOSC_CODECS[codec],
        shuffle=shuffle,
        typesize=min(max(settings[2], 1), 255),
        numthreads=1,
    )


def _lzf(data: bytes, settings: Settings) -> _Bytes:
    return imagecodecs.lzf_encode(data, out=2 * len(data) + 64)


_FILTERS = {
    1: _Filter(
        lambda data, own: zlib.compress(data, own[0]),
        lambda data, own, most: imagecodecs.deflate_decode(data, out=most),
    ),
    2: _Filter(  # shuffle, whose setting is the size of a sample
        lambda data, own: _transposed(data, (len(data) // own[0], own[0])),
        lambda data, own, most: _transposed(data, (own[0], len(data) // own[0])),
    ),
    3: _Filter(lambda data, own: data + _fletcher32(data), _without_fletcher32),
    4: _Filter(
        lambda data, own: imagecodecs.szip_encode(
            data, *_szip_settings(own), header=True, out=2 * len(data) + (1 << 16)
        ),
        lambda data, own, most: imagecodecs.szip_decode(
            data[4:], *_szip_settings(own), out=min(int.from_bytes(data[:4], "little"), most)
        ),
    ),
    307: _Filter(
        lambda data, own: bz2.compress(data, *own[:1]),
        lambda data, own, most: bz2.BZ2Decompressor().decompress(data, most),
    ),
    32000: _Filter(_lzf, lambda data, own, most: imagecodecs.lzf_decode(data, out=most)),
    32001: _Filter(
        _blosc, lambda data, own, most: imagecodecs.blosc_decode(data, numthreads=1, out=most)
    ),
    32015: _Filter(  # Zstandard, whose level may be negative
        lambda data, own: imagecodecs.zstd_encode(data, own[0] if own and own[0] < 23 else None),
        lambda data, own, most: imagecodecs.zstd_decode(data, out=most),
    ),
}
KNOWN_FILTERS = frozenset(_FILTERS)


def filter_chunk(data: bytes, pipeline: Pipeline) -> tuple[bytes, int]:
    """The chunk as it is stored, and HDF5's mask of the filters that it skipped.

    An unknown filter is skipped. So is one that makes a chunk much larger, since the index may
    have no room for such a size.
    """
    skipped, most = 0, len(data) + len(data) // 8 + 64
    for place, (number, settings) in enumerate(pipeline):
        result = bytes(_FILTERS[number].apply(data, settings)) if number in _FILTERS else None
        if result is None or len(result) > most:
            skipped |= 1 << place
        else:
            data = result
    return data, skipped


def unfilter_chunk(data: bytes, pipeline: Pipeline, skipped: int, size: int) -> bytes:
    """The `size` bytes of a chunk's samples."""
    most = size if len(pipeline) == 1 else size + size // 8 + 1024
    for place, (number, settings) in reversed(list(enumerate(pipeline))):
        if not skipped >> place & 1:
            data = bytes(_FILTERS[number].undo(data, settings, most))
    if len(data) != size:
        raise ValueError("a chunk has the wrong size")
    return data
