"""Decode the part of an archive that a caller asks for: an array, a frame, a window or a rank."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pcacompress.api.array_decoding import (
    PictureAndRank,
    can_average,
    cropped,
    decode_array,
    decode_bands,
    decode_reduced,
)
from pcacompress.api.choice import is_photo
from pcacompress.api.stored import as_coded, stored_picture
from pcacompress.archive import Archive
from pcacompress.errors import OptionError
from pcacompress.formats.frames import Crop, CubeFrame, pick_frame
from pcacompress.formats.metadata.previews import preview_kinds
from pcacompress.formats.metadata.scientific_headers import (
    frame_of,
    one_frame,
    one_window,
    science_kinds,
)
from pcacompress.formats.write import PictureInfo
from pcacompress.picture import Picture
from pcacompress.picture.carried import choose_array
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.physical import in_physical_units
from pcacompress.picture.reducing import reduced, reduced_size
from pcacompress.samples.cube import Cube
from pcacompress.samples.layout import Kind
from pcacompress.settings.methods import METHODS, STORED
from pcacompress.settings.options import Rank, ReadSettings, check_crop, check_whole, checked_rank
from pcacompress.system.progress import Progress, no_progress


@dataclass(frozen=True, kw_only=True)
class DecodeOptions:
    """What a caller wants from an archive. The fields are the arguments of `decode`."""

    k: int | tuple[int, ...] | None = None
    frame: int | None = None
    array: str | None = None
    crop: Crop | None = None
    max_side: int | None = None
    max_pixels: int | None = None

    def __post_init__(self) -> None:
        check_whole("max_side", self.max_side)
        _ = self.reading  # ReadSettings refuses a bad frame, array or max_pixels

    @classmethod
    def from_arguments(
        cls,
        k: Rank | None,
        frame: int | None,
        array: str | None,
        crop: Sequence[int] | None,
        max_side: int | None,
        max_pixels: int | None,
    ) -> Self:
        """Check the arguments of a public function, in which `k` and `crop` may be any sequence."""
        return cls(
            k=checked_rank(k),
            frame=frame,
            array=array,
            crop=None if crop is None else _checked_crop(crop),
            max_side=max_side,
            max_pixels=max_pixels,
        )

    @property
    def reading(self) -> ReadSettings:
        """The same choice of array and frame, for reading the file in a stored archive."""
        return ReadSettings(self.frame, max_pixels=self.max_pixels, array=self.array)


def _checked_crop(window: Sequence[int]) -> Crop:
    if isinstance(window, str) or not isinstance(window, Sized) or len(window) != 4:
        raise OptionError(f"crop must be a window X,Y,WIDTH,HEIGHT, not {window!r}")
    check_crop(tuple(window))
    return Crop(*map(int, window))


def select(archive: Archive, options: DecodeOptions, *, physical: bool = True) -> "Selection":
    """Apply the options to an open archive, and refuse a `k` that its method cannot take."""
    header = archive.header
    extent = options.crop or header.layout
    is_small_enough = options.max_side and options.max_side >= max(extent.width, extent.height)
    if is_small_enough and len(archive.arrays) < 2:
        # Nothing has to shrink, so the source file can still be given back as it was.
        options = replace(options, max_side=None)
    if options.k is not None and header.method == STORED and header.layout.kind is Kind.CUBE:
        # A stored archive holds only the source file. Compress its cube now, to get components.
        archive = as_coded(archive, options.reading)
    selection = Selection(archive, options, physical)
    if options.k is not None:
        selection.check_rank()
    return selection


class _Chosen(NamedTuple):
    """The archive of the chosen array, and the chosen frame if it is a frame of a cube."""

    archive: Archive
    frame: CubeFrame | None


@dataclass(frozen=True)
class Selection:
    """One picture or cube of an open archive, which is not decoded yet. `select` makes one."""

    archive: Archive
    options: DecodeOptions
    physical: bool = True
    """False gives the integers that a file stores, without its scale and its offset."""
    has_new_quality: bool = False
    """True if the output must be coded at a new quality, and not given back as the source file."""

    def check_rank(self) -> None:
        """Refuse the option `k` if the chosen array has no components to leave out."""
        header = self.archive.header if self._is_stored else self._chosen.archive.header
        method = METHODS[header.method]
        is_cube = header.layout.kind is Kind.CUBE
        if is_cube and isinstance(self.options.k, tuple):
            raise OptionError("a cube has one PCA across all its bands, so give one k")
        if "k" not in method.options and not (is_cube and header.method == "bounded"):
            raise OptionError(
                f"k works only on cubes and row PCA archives; this archive uses {method.title}"
            )

    @property
    def is_whole(self) -> bool:
        """Whether the caller wants every array and every frame, uncropped and at full size."""
        arrays = self.archive.arrays
        options = self.options
        if options.array is not None:
            choose_array(arrays, options.array, None)  # refuses a name that is not there
        return (
            options.frame is None
            and not (options.crop or options.max_side)
            and (options.array is None or len(arrays) == 1)
        )

    @cached_property
    def output_info(self) -> PictureInfo:
        """The layout and the metadata that `decode` will give. They come from the header, except
        that a stored file has to be read."""
        output_info = self._full_size_info
        crop = self.options.crop
        max_side = self.options.max_side
        if not self.physical:
            output_info = replace(output_info, metadata=replace(output_info.metadata, scaling=None))
        layout = output_info.layout
        metadata = output_info.metadata
        if crop:
            if crop.left + crop.width > layout.width or crop.top + crop.height > layout.height:
                size = f"{layout.width}x{layout.height}"
                raise OptionError(f"the crop reaches beyond the picture, which is {size}")
            layout = layout.resized(crop.height, crop.width)
            metadata = one_window(metadata, crop)
        if max_side and max_side < max(layout.height, layout.width):
            layout = layout.resized(*reduced_size(layout.height, layout.width, max_side))
            metadata = _metadata_after_resizing(metadata)
        return PictureInfo(layout, output_info.has_alpha, metadata)

    @property
    def _full_size_info(self) -> PictureInfo:
        """`output_info` of the chosen array or frame, before it is cropped or reduced."""
        if self._is_stored:
            stored = self._stored_picture
            return PictureInfo(stored.layout, stored.alpha is not None, stored.metadata)
        archive, frame = self._chosen
        layout = archive.header.layout
        metadata = archive.header.metadata
        if not frame:
            return PictureInfo(layout, archive.header.alpha is not None, metadata)
        metadata = one_frame(metadata, frame)
        count = len(self._frame_bands)
        if metadata.is_complex:
            cube = Cube((*frame.shape, 2), "YXQ")  # the last axis is (real, imaginary)
            return PictureInfo(replace(layout, channels=2, cube=cube), False, metadata)
        layout = replace(layout, channels=1 if count < 3 else 3, cube=None)
        has_alpha = count > layout.channels  # a second or a fourth band
        return PictureInfo(layout, has_alpha, metadata)

    def decode(self, progress: Progress = no_progress) -> PictureAndRank:
        """The decoded picture, and the number of components that made it."""
        k = self.options.k
        crop = self.options.crop
        max_side = self.options.max_side
        output_info = self.output_info
        rank_used = None
        size = output_info.layout.height, output_info.layout.width
        if self._is_stored:
            picture = cropped(self._stored_picture, crop)
        elif self._chosen.frame:
            picture, rank_used = decode_bands(
                self._chosen.archive, k, self._frame_bands, crop, progress
            )
            picture = _as_frame(picture, output_info)
        elif max_side and not crop:
            picture, rank_used = decode_reduced(self._chosen.archive, k, size, progress)
        else:
            picture, rank_used = decode_array(self._chosen.archive, k, progress, crop)
        if max_side:
            picture = reduced(picture, size, self._can_average)
        if max_side or crop:
            picture = replace(picture, notes=(*picture.notes, *self._lost_metadata_notes()))
        picture = replace(picture, layout=output_info.layout, metadata=output_info.metadata)
        return PictureAndRank(in_physical_units(picture) if self.physical else picture, rank_used)

    @property
    def _is_stored(self) -> bool:
        return self.archive.header.method == STORED

    @property
    def _can_average(self) -> bool:
        if self._is_stored:
            return self._stored_picture.source_lossy or is_photo(self._stored_picture)
        return can_average(self._chosen.archive)

    def _lost_metadata_notes(self) -> tuple[str, ...]:
        """A note on the metadata that cropping or reducing removes. It does not mention the dpi,
        which nobody expects a reduced picture to keep."""
        before, after = (
            metadata.kinds() | science_kinds(metadata.science) | preview_kinds(metadata)
            for metadata in (self._full_size_info.metadata, self.output_info.metadata)
        )
        lost = [name for kind, name in before.items() if kind not in after and kind != "dpi"]
        return (f"left out, as it is not true at this size: {', '.join(lost)}",) if lost else ()

    @cached_property
    def _stored_picture(self) -> Picture:
        return stored_picture(self.archive, self.options.reading)

    @cached_property
    def _chosen(self) -> _Chosen:
        index, frame = choose_array(self.archive.arrays, self.options.array, self.options.frame)
        archive = self.archive.of_array(index, self.options.max_pixels)
        layout = archive.header.layout
        metadata = archive.header.metadata
        if frame is None or layout.cube is None or layout.kind is not Kind.CUBE:
            pick_frame(1, frame)  # a single picture has only frame 0
            return _Chosen(archive, None)
        if metadata.is_complex:
            without_parts = Cube(layout.cube.shape[:-1], layout.cube.axes[:-1])
            return _Chosen(archive, CubeFrame(without_parts, frame))
        return _Chosen(archive, frame_of(layout.cube, metadata, frame))

    @property
    def _frame_bands(self) -> list[int]:
        """The chosen frame's bands: one band, its colours, or its real and imaginary parts."""
        archive, chosen = self._chosen
        assert chosen
        if archive.header.metadata.is_complex:
            return [2 * chosen.frame, 2 * chosen.frame + 1]
        return chosen.bands


def _metadata_after_resizing(metadata: Metadata) -> Metadata:
    """Remove what is untrue after resizing: dpi, gain map, motion clip and most scientific headers.

    "display" (such as a label image's colour map) and "pages" (how bands form TIFF pages) stay.
    """
    science = {
        kind: value for kind, value in metadata.science.items() if kind in ("display", "pages")
    }
    return replace(metadata, science=science, dpi=None, gain_map=None, clip=None)


def _as_frame(bands: Picture, output_info: PictureInfo) -> Picture:
    """Split a frame's bands into grey or colour planes, and alpha if the output has it."""
    colour = np.ascontiguousarray(bands.colour[..., : output_info.layout.channels])
    alpha = bands.colour[..., -1].copy() if output_info.has_alpha else None
    return replace(bands, colour=colour, alpha=alpha)
