"""Working out the quality and the chroma subsampling that a JPEG was saved with."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pcacompress.formats.jpeg.segments import Segment
from pcacompress.formats.output_quality import record_quality

_QUANTISATION = 0xDB  # the marker of a segment of quantisation tables
# The steps for brightness at quality 50, from the standard's Annex K, in a file's zigzag order.
_STANDARD_STEPS = np.array(
    [
        *(16, 11, 12, 14, 12, 10, 16, 14, 13, 14, 18, 17, 16, 19, 24, 40, 26, 24, 22, 22, 24, 49),
        *(35, 37, 29, 40, 58, 51, 61, 60, 57, 51, 56, 55, 64, 72, 92, 78, 64, 68, 87, 69, 55, 56),
        *(80, 109, 81, 87, 95, 98, 103, 104, 103, 62, 77, 113, 121, 112, 100, 120, 92, 101, 103),
        99,
    ]
)


def coding_of(head: list[Segment], frame: Segment) -> bytes | None:
    """The record for `Metadata.coding`. The quality is the one whose standard table is nearest."""
    # Three bytes for each channel: its ID, its sampling factors, and the number of its table.
    channels = [frame.body[at : at + 3] for at in range(6, len(frame.body) - 2, 3)]
    if not channels or (steps := dict(_tables(head)).get(channels[0][2])) is None:
        return None
    qualities = np.arange(1, 101)
    percents = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)  # as in libjpeg
    tables = np.clip((percents[:, None] * _STANDARD_STEPS + 50) // 100, 1, 255)
    distances = np.square(np.log(tables / np.maximum(steps, 1))).sum(axis=1)
    # The chroma is subsampled in each direction in which its factor is below the brightness's.
    across, down = np.greater(divmod(channels[0][1], 16), divmod(channels[-1][1], 16))
    subsampling = "4:4:4"
    if across:
        subsampling = "4:2:0" if down else "4:2:2"
    return record_quality(int(qualities[distances.argmin()]), subsampling)


def _tables(head: list[Segment]) -> Iterator[tuple[int, NDArray[np.uint16]]]:
    """The number of each quantisation table, and its 64 steps."""
    for body in (segment.body for segment in head if segment.marker == _QUANTISATION):
        at = 0
        while at < len(body):
            # A table's first byte has its precision in the high four bits, and its number in the
            # low.
            width = 2 if body[at] >> 4 else 1
            if at + 1 + 64 * width <= len(body):
                yield body[at] & 15, np.frombuffer(body, f">u{width}", 64, at + 1)
            at += 1 + 64 * width
