"""The checksum by which decoded samples prove themselves."""

import zlib

import numpy as np

from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import strips

CHECKSUM_BYTES = 4


def checksum(*arrays: Pixels) -> bytes:
    """The CRC-32 of the arrays' little-endian samples, one array after another in reading order."""
    crc = 0
    for array in arrays:
        for part in strips(len(array), array[0].size, 1 << 21):
            little = np.ascontiguousarray(array[part], array.dtype.newbyteorder("<"))
            crc = zlib.crc32(little.data, crc)
    return crc.to_bytes(CHECKSUM_BYTES, "little")
