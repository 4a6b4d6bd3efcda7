"""The checksum that shows whether exact samples were decoded correctly."""

from typing import Any

import numpy as np

from pcacompress.samples.layout import Pixels
from pcacompress.system.threads import strips

CHECKSUM_BYTES = 4


def checksum(*arrays: Pixels) -> bytes:
    """The CRC-32 of the arrays' little-endian samples, one array after another in reading order."""
    from imagecodecs import deflate_crc32  # ten times as fast as zlib's

    crc = 0
    for array in arrays:
        for part in strips(len(array), array[0].size, 1 << 21):
            little = np.ascontiguousarray(array[part], array.dtype.newbyteorder("<"))
            data: Any = little.reshape(-1).view(np.uint8)  # older stubs take no array
            crc = int(deflate_crc32(data, crc))
    return crc.to_bytes(CHECKSUM_BYTES, "little")
