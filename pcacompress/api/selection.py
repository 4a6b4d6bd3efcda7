"""Decoding the array, the frame and the rank that a caller asks for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcacompress.api.methods import codec_of
from pcacompress.api.stored import stored_picture
from pcacompress.archive import Archive
from pcacompress.archive.results import Wanted
from pcacompress.errors import OptionError
from pcacompress.formats.frames import Pick, pick_frame
from pcacompress.formats.science import frame_of, one_frame
from pcacompress.formats.write import Outline
from pcacompress.picture import Masked, Picture
from pcacompress.picture.carried import choose_array
from pcacompress.picture.physical import in_physical_units
from pcacompress.samples.layout import Kind
from pcacompress.samples.stack import Stack
from pcacompress.settings.methods import METHODS, STORED
from pcacompress.settings.options import ReadSettings, check_whole
from pcacompress.system.progress import Progress, no_progress


@dataclass(frozen=True)
class Selection:
    """One picture or cube of an open archive. `reading` has its array, its frame and the limit."""

    archive: Archive
    reading: ReadSettings
    k: int | None = None

    def __post_init__(self) -> None:
        check_whole("k", self.k)
        method = METHODS[self.archive.header.method]
        if self.k is not None and "k" not in method.options:
            raise OptionError(
                f"k is for row PCA archives and band PCA, and this one uses {method.title}"
            )

    @property
    def is_whole(self) -> bool:
        """Whether the caller has picked no part of the archive."""
        arrays, name = self.archive.arrays, self.reading.array
        if name is not None:
            choose_array(arrays, name, None)
        return self.reading.frame is None and (name is None or len(arrays) == 1)

    @cached_property
    def outline(self) -> Outline:
        """Only a stored file has to be decoded for this."""
        if self.archive.header.method == STORED:
            return Outline(
                self._stored.layout, self._stored.alpha is not None, self._stored.metadata
            )
        header, pick = self._chosen[0].header, self._chosen[1]
        layout, metadata = header.layout, header.metadata
        if not pick:
            return Outline(layout, header.alpha is not None, metadata)
        metadata, count = one_frame(metadata, pick), len(self._bands)
        if metadata.is_complex:
            stack = Stack((*pick.shape, 2), "YXQ")
            return Outline(replace(layout, channels=2, stack=stack), False, metadata)
        layout = replace(layout, channels=1 if count < 3 else 3, stack=None)
        return Outline(layout, count > layout.channels, metadata)

    def decode(self, progress: Progress = no_progress) -> tuple[Picture, int | None]:
        """The picture in physical units, and the number of components that made it."""
        if self.archive.header.method == STORED:
            return in_physical_units(self._stored), None
        archive, pick = self._chosen
        if not pick:
            picture, used = decode_array(archive, Wanted(self.k), progress)
            return in_physical_units(picture), used
        decoded = [decode_array(archive, Wanted(self.k, band), progress) for band in self._bands]
        return in_physical_units(self._joined([band for band, _ in decoded])), decoded[0][1]

    @cached_property
    def _stored(self) -> Picture:
        return stored_picture(self.archive, self.reading)

    @cached_property
    def _chosen(self) -> tuple[Archive, Pick | None]:
        index, frame = choose_array(self.archive.arrays, self.reading.array, self.reading.frame)
        archive = self.archive.of_array(index, self.reading.max_pixels)
        layout, metadata = archive.header.layout, archive.header.metadata
        if frame is None or layout.stack is None or layout.kind is not Kind.CUBE:
            pick_frame(1, frame)
            return archive, None
        if metadata.is_complex:
            return archive, Pick(Stack(layout.stack.shape[:-1], layout.stack.axes[:-1]), frame)
        return archive, frame_of(layout.stack, metadata, frame)

    @property
    def _bands(self) -> list[int]:
        """Those that make up the frame: one, its colours, or its real and imaginary parts."""
        archive, pick = self._chosen
        assert pick
        if archive.header.metadata.is_complex:
            return [2 * pick.frame, 2 * pick.frame + 1]
        return pick.bands

    def _joined(self, bands: list[Picture]) -> Picture:
        first, outline = bands[0], self.outline
        planes = np.dstack([band.colour for band in bands]) if len(bands) > 1 else first.colour
        masks = [band.masked.mask for band in bands if band.masked]
        return replace(
            first,
            colour=np.ascontiguousarray(planes[..., : outline.layout.channels]),
            alpha=planes[..., -1].copy() if outline.has_alpha else None,
            layout=outline.layout,
            metadata=outline.metadata,
            masked=first.masked and Masked(np.dstack(masks), first.masked.fill_value),
        )


def decode_array(
    archive: Archive, wanted: Wanted, progress: Progress = no_progress
) -> tuple[Picture, int | None]:
    """The archive's own array, with the values that its source stored, and the components used."""
    header = archive.header
    decoded = codec_of(header.method).decode(archive, wanted, progress)
    if guarantee := header.stated_guarantee:
        loss = None if guarantee.exact else str(guarantee)
    else:
        loss = METHODS[header.method].title + (f", k = {decoded.k}" if decoded.k else "")
    return replace(archive.picture(decoded.colour, wanted.band), loss=loss), decoded.k
