"""From rows of a picture to the blocks that are searched: in planes, padded, and lapped."""

import numpy as np

from pcacompress.patch.bitstream.frame import Frame
from pcacompress.patch.shapes import BLOCK, Floats, whole_blocks
from pcacompress.patch.transform import lapping
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.threads import strips

OVERSHOOT = 0.75
"""In steps."""


def _overshoot(lightness: Floats, pixels: Pixels, layout: Layout, frame: Frame) -> None:
    """Aim beyond flat black and white, so that the decoder clips small errors away."""
    ends = np.full_like(pixels[:1, :1], layout.low), np.full_like(pixels[:1, :1], layout.high)
    black, white = frame.colour_space.to_planes(np.hstack(ends), layout)[0, 0]
    near = (white - black) * np.float32(1e-4)
    for is_pure, aim in (
        (lightness < black + near, black - OVERSHOOT),
        (lightness > white - near, white + OVERSHOOT),
    ):
        if is_pure.any():
            for apart in (1, 2):  # A few such pixels among others would only become noise.
                padded = np.pad(is_pure, ((0, 0), (apart, apart)), "edge")
                is_pure = is_pure & padded[:, : -2 * apart] & padded[:, 2 * apart :]
            np.putmask(lightness, is_pure, aim)


def _lapped_planes(pixels: Pixels, rows: slice, layout: Layout, frame: Frame) -> Floats:
    """(planes, rows, padded width). The picture's last row and column fill the padding."""
    height, width, _ = pixels.shape
    reach = lapping.REACH * frame.model.lapped  # Lapping looks this far beyond the rows.
    top, bottom = max(rows.start - reach, 0), rows.stop + reach * (rows.stop < height)
    planes = frame.colour_space.to_planes(pixels[top:bottom], layout)
    if frame.model.perceptual:
        _overshoot(planes[0], pixels, layout, frame)
    padding = (0, 0), (0, bottom - top - planes.shape[1]), (0, whole_blocks(width) - width)
    if np.any(padding):
        planes = np.pad(planes, padding, "edge")
    if frame.model.lapped:
        for plane in planes:
            lapping.lap_columns(plane, inverse=False)
            lapping.lap_rows(plane, rows.start - top or BLOCK, inverse=False)
    return np.asarray(planes[:, rows.start - top : rows.stop - top])


def to_blocks(pixels: Pixels, rows: slice, layout: Layout, frame: Frame) -> list[Floats]:
    """Each plane's (block rows, block columns, BLOCK^2) in steps, made a piece at a time."""
    shape = (rows.stop - rows.start) // BLOCK, whole_blocks(pixels.shape[1]) // BLOCK
    blocks = [np.empty((*shape, BLOCK**2), np.float32) for _ in range(layout.channels)]
    for part in strips(shape[0], shape[1] * BLOCK**2, 1 << 17):
        own = slice(rows.start + BLOCK * part.start, rows.start + BLOCK * part.stop)
        for out, plane in zip(blocks, _lapped_planes(pixels, own, layout, frame), strict=True):
            lines = plane.reshape(-1, BLOCK, shape[1], BLOCK).swapaxes(1, 2)
            out[part].reshape(lines.shape)[...] = lines
    return blocks
