"""Decoding the array, the frame and the rank that a caller asks for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcacompress.api.arrays import can_average, cropped, decode_array, decode_bands, decode_reduced
from pcacompress.api.methods import is_photo
from pcacompress.api.stored import as_coded, stored_picture
from pcacompress.archive import Archive
from pcacompress.errors import OptionError
from pcacompress.formats.frames import Crop, Pick, pick_frame
from pcacompress.formats.science import frame_of, one_frame, one_window, science_kinds
from pcacompress.formats.write import Outline
from pcacompress.picture import Picture
from pcacompress.picture.carried import choose_array
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.physical import in_physical_units
from pcacompress.picture.reducing import reduced, reduced_size
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Kind
from pcacompress.settings.methods import METHODS, STORED
from pcacompress.settings.options import ReadSettings, check_whole
from pcacompress.system.progress import Progress, no_progress


@dataclass(frozen=True)
class Selection:
    """One picture or cube of an open archive. `reading` has its array, its frame and the limit."""

    archive: Archive
    reading: ReadSettings
    k: int | tuple[int, ...] | None = None
    crop: Crop | None = None
    max_side: int | None = None
    recodes: bool = False
    """A quality was asked for, so a source file that the archive holds will not do."""
    physical: bool = True
    """False gives the integers that a file stores, without its scale and its offset."""

    def __post_init__(self) -> None:
        check_whole("max_side", self.max_side)
        header = self.archive.header
        window = self.crop or header.layout
        is_small = self.max_side and self.max_side >= max(window.width, window.height)
        if is_small and len(self.archive.arrays) < 2:  # so a stored file need not be coded again
            object.__setattr__(self, "max_side", None)
        if self.k is None:
            return
        if header.method == STORED and header.layout.kind is Kind.CUBE:
            object.__setattr__(self, "archive", as_coded(self.archive, self.reading))
        if self.archive.header.method != STORED:
            header = self._chosen[0].header
        method = METHODS[header.method]
        if isinstance(self.k, tuple) and header.layout.kind is Kind.CUBE:
            raise OptionError("a cube has one PCA across all its bands, so give one k")
        is_bounded_cube = header.method == "bounded" and header.layout.kind is Kind.CUBE
        if "k" not in method.options and not is_bounded_cube:
            raise OptionError(
                f"k is for row PCA archives and cubes, and this one uses {method.title}"
            )

    @property
    def is_whole(self) -> bool:
        """Whether the caller has picked no part of the archive."""
        arrays, name = self.archive.arrays, self.reading.array
        if name is not None:
            choose_array(arrays, name, None)
        return (
            self.reading.frame is None
            and not (self.crop or self.max_side)
            and (name is None or len(arrays) == 1)
        )

    @cached_property
    def outline(self) -> Outline:
        """Only a stored file has to be decoded for this."""
        outline = self._uncropped
        if not self.physical:
            outline = replace(outline, metadata=replace(outline.metadata, scaling=None))
        layout, metadata = outline.layout, outline.metadata
        if crop := self.crop:
            if crop.left + crop.width > layout.width or crop.top + crop.height > layout.height:
                size = f"{layout.width}x{layout.height}"
                raise OptionError(f"the crop reaches beyond the picture, which is {size}")
            layout, metadata = layout.resized(crop.height, crop.width), one_window(metadata, crop)
        if self.max_side and self.max_side < max(layout.height, layout.width):
            layout = layout.resized(*reduced_size(layout.height, layout.width, self.max_side))
            metadata = _without_scale(metadata)
        return Outline(layout, outline.has_alpha, metadata)

    @property
    def _uncropped(self) -> Outline:
        if self.archive.header.method == STORED:
            stored = self._stored
            return Outline(stored.layout, stored.alpha is not None, stored.metadata)
        header, pick = self._chosen[0].header, self._chosen[1]
        layout, metadata = header.layout, header.metadata
        if not pick:
            return Outline(layout, header.alpha is not None, metadata)
        metadata, count = one_frame(metadata, pick), len(self._bands)
        if metadata.is_complex:
            cube = Cube((*pick.shape, 2), "YXQ")
            return Outline(replace(layout, channels=2, cube=cube), False, metadata)
        layout = replace(layout, channels=1 if count < 3 else 3, cube=None)
        return Outline(layout, count > layout.channels, metadata)

    def decode(self, progress: Progress = no_progress) -> tuple[Picture, int | None]:
        """The picture in physical units, and the number of components that made it."""
        outline, used = self.outline, None
        size = outline.layout.height, outline.layout.width
        if self.archive.header.method == STORED:
            picture = cropped(self._stored, self.crop)
        elif self._chosen[1]:
            picture, used = decode_bands(self._chosen[0], self.k, self._bands, self.crop, progress)
            picture = _as_frame(picture, outline)
        elif self.max_side and not self.crop:
            picture, used = decode_reduced(self._chosen[0], self.k, size, progress)
        else:
            picture, used = decode_array(self._chosen[0], self.k, progress, self.crop)
        if self.max_side:
            picture = reduced(picture, size, self._can_average)
        if self.max_side or self.crop:
            picture = replace(picture, notes=(*picture.notes, *self._lost_with_size()))
        picture = replace(picture, layout=outline.layout, metadata=outline.metadata)
        return in_physical_units(picture) if self.physical else picture, used

    @property
    def _can_average(self) -> bool:
        if self.archive.header.method == STORED:
            return self._stored.source_lossy or is_photo(self._stored)
        return can_average(self._chosen[0])

    def _lost_with_size(self) -> tuple[str, ...]:
        """Nobody expects a reduced picture to keep its dpi, so that is not named."""
        before, after = (
            one.metadata.kinds() | science_kinds(one.metadata.science)
            for one in (self._uncropped, self.outline)
        )
        lost = [name for kind, name in before.items() if kind not in (*after, "dpi")]
        return (f"left out, as it is not true at this size: {', '.join(lost)}",) if lost else ()

    @cached_property
    def _stored(self) -> Picture:
        return stored_picture(self.archive, self.reading)

    @cached_property
    def _chosen(self) -> tuple[Archive, Pick | None]:
        index, frame = choose_array(self.archive.arrays, self.reading.array, self.reading.frame)
        archive = self.archive.of_array(index, self.reading.max_pixels)
        layout, metadata = archive.header.layout, archive.header.metadata
        if frame is None or layout.cube is None or layout.kind is not Kind.CUBE:
            pick_frame(1, frame)
            return archive, None
        if metadata.is_complex:
            return archive, Pick(Cube(layout.cube.shape[:-1], layout.cube.axes[:-1]), frame)
        return archive, frame_of(layout.cube, metadata, frame)

    @property
    def _bands(self) -> list[int]:
        """Those that make up the frame: one, its colours, or its real and imaginary parts."""
        archive, pick = self._chosen
        assert pick
        if archive.header.metadata.is_complex:
            return [2 * pick.frame, 2 * pick.frame + 1]
        return pick.bands


def _without_scale(metadata: Metadata) -> Metadata:
    """Without what ties it to its number of pixels. Labels keep their colours."""
    science = {
        kind: value for kind, value in metadata.science.items() if kind in ("display", "pages")
    }
    return replace(metadata, science=science, dpi=None, gain_map=None, clip=None)


def _as_frame(bands: Picture, outline: Outline) -> Picture:
    """Its bands as grey or colour, and any alpha."""
    colour = np.ascontiguousarray(bands.colour[..., : outline.layout.channels])
    return replace(
        bands, colour=colour, alpha=bands.colour[..., -1].copy() if outline.has_alpha else None
    )
