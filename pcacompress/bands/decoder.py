"""Decode a cube that was compressed by PCA across its bands.

The bands are split into *groups*, each with its own basis. A *block* holds the scores of one group
in one rectangle of pixels. The payload is all the blocks, and then each group's basis.
"""

from dataclasses import dataclass

import numpy as np

from pcacompress.archive.blocks import Block, split_blocks
from pcacompress.archive.tiling import window_shape
from pcacompress.bands.basis import MEAN_UNIT, Basis, unpack_basis
from pcacompress.entropy.fields import Buffer, Cursor
from pcacompress.entropy.numbers import unpack_numbers
from pcacompress.errors import damaged
from pcacompress.patch import decoder as patch_decoder
from pcacompress.samples.layout import Layout, Pixels, range_fault
from pcacompress.samples.special import Window
from pcacompress.system.threads import strips

_LARGEST_SCORE = 2**40  # in steps; far above any that the encoder writes


@dataclass(frozen=True)
class Payload:
    """A payload, split into its parts."""

    layout: Layout
    blocks: list[Block]
    bases: dict[int, Basis]
    """Each group's basis, keyed by the group's first band."""

    @classmethod
    def split(cls, payload: Buffer, layout: Layout) -> "Payload":
        cursor = Cursor(payload, "its data")
        blocks = split_blocks(cursor, layout, layout.channels)
        band_slices = [window[2] for window, _ in blocks]
        group_sizes = {bands.start: bands.stop - bands.start for bands in band_slices}
        pixels = layout.height * layout.width
        bases = {first: unpack_basis(cursor, size, pixels) for first, size in group_sizes.items()}
        return cls(layout, blocks, bases)

    @property
    def k(self) -> int:
        """The largest number of components in any group."""
        return max(basis.k for basis in self.bases.values())

    def decode(
        self, window: Window, data: Buffer, bands: range | None, k: int | None = None
    ) -> Pixels:
        """Decode the block at `window`. `bands` counts from the block's first band."""
        basis = self.bases[window[2].start]
        samples = decode_block(data, basis, window_shape(window)[1:], self.layout, k)
        return samples if bands is None else samples[bands.start : bands.stop]


def scores_layout(shape: tuple[int, ...], low: float, high: float) -> Layout:
    """The layout of (k, height, width) scores as one tall grey picture, in which the k score
    images are stacked from top to bottom."""
    return Layout(shape[0] * shape[1], shape[2], 1, np.dtype(np.float32), low, high)


def decode_block(
    data: Buffer, basis: Basis, size: tuple[int, int], layout: Layout, k: int | None
) -> Pixels:
    """Decode a block of (height, width) `size` to (bands, height, width),
    from its first k components."""
    cursor = Cursor(data, "a block")
    shape = (basis.k, *size)
    with np.errstate(invalid="ignore"):
        low, high = unpack_numbers(cursor, 2, np.float32).tolist()
    if range_fault(np.dtype(np.float32), low, high) or max(-low, high) > _LARGEST_SCORE:
        raise damaged("its scores' range is impossible")
    scores = patch_decoder.decode(cursor.rest(), scores_layout(shape, low, high))
    scores = scores.reshape(shape[0], -1)[:k]
    spectra = basis.spectra()[:k].T * basis.step
    centre = basis.mean[:, None] * (basis.step / MEAN_UNIT)
    samples = np.empty((len(spectra), scores.shape[1]), layout.dtype)
    for part in strips(scores.shape[1], len(spectra)):
        values = spectra @ scores[:, part].astype(np.float64) + centre
        if layout.dtype.kind != "f":
            np.rint(values, out=values)
        samples[:, part] = values.clip(layout.low, layout.high, out=values)
    return samples.reshape(-1, *size)
