"""The payload: the blocks, and after them the basis of each group of bands."""

from collections.abc import Sequence
from dataclasses import dataclass

from pcacompress.archive.blocks import Block
from pcacompress.bands.block import Basis, decode_block, unpack_basis
from pcacompress.entropy.fields import Buffer, Cursor
from pcacompress.samples.holes import Window
from pcacompress.samples.layout import MOST_BANDS, Layout, Pixels
from pcacompress.samples.tiling import Tiling, split_blocks, window_shape


def join_payload(tiling: Tiling, blocks: Sequence[bytes], bases: Sequence[Basis]) -> bytes:
    return b"".join([*tiling.join(blocks), *(basis.pack() for basis in bases)])


@dataclass(frozen=True)
class Payload:
    layout: Layout
    blocks: list[Block]
    bases: dict[int, Basis]
    """By the first band of their group."""

    @classmethod
    def split(cls, payload: Buffer, layout: Layout) -> "Payload":
        cursor = Cursor(payload, "its data")
        blocks = split_blocks(cursor, layout, MOST_BANDS)
        groups = {bands.start: bands.stop - bands.start for (_, _, bands), _ in blocks}
        pixels = layout.height * layout.width
        return cls(
            layout, blocks, {n: unpack_basis(cursor, size, pixels) for n, size in groups.items()}
        )

    @property
    def k(self) -> int:
        """Of the group that has the most."""
        return max(len(basis.whole) for basis in self.bases.values())

    def decode(self, window: Window, data: Buffer, k: int | None = None) -> Pixels:
        basis = self.bases[window[2].start]
        return decode_block(data, basis, window_shape(window)[1:], self.layout, k)
