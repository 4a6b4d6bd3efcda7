"""Choose which picture of an archive to show: one of its arrays, and one frame of that array."""

from dataclasses import dataclass, replace

from pcacompress.api.selection import DecodeOptions, Selection, select
from pcacompress.archive import Archive
from pcacompress.errors import OptionError
from pcacompress.formats.frames import pick_frame
from pcacompress.formats.metadata.scientific_headers import frame_of
from pcacompress.formats.write import PictureInfo
from pcacompress.picture.carried import main_array
from pcacompress.samples.layout import Kind


@dataclass(frozen=True)
class Part:
    """The numbers of an array and of a frame. None means the main array, or the middle frame."""

    array: int | None = None
    frame: int | None = None


def array_index(archive: Archive, part: Part) -> int:
    if part.array is None:
        return main_array(archive.arrays)
    if part.array >= max(len(archive.arrays), 1):
        raise OptionError(f"there is no array {part.array}")
    return part.array


def whole_array(
    archive: Archive, part: Part, max_pixels: int | None, max_side: int | None = None
) -> Selection:
    """Select the array that `part` names, with all of its frames."""
    index = array_index(archive, part)
    name = archive.arrays[index].name if len(archive.arrays) > 1 else None
    return select(archive, DecodeOptions(array=name, max_side=max_side, max_pixels=max_pixels))


def frame_count(output_info: PictureInfo) -> int:
    """How many frames a cube has: bands, or colour pictures of a series. A picture has 0."""
    layout = output_info.layout
    metadata = output_info.metadata
    if not layout.cube or layout.kind is not Kind.CUBE:
        return 0
    bands = 2 if metadata.is_complex else len(frame_of(layout.cube, metadata, 0).bands)
    return layout.channels // bands


def one_frame(whole: Selection, part: Part) -> Selection:
    """Narrow a selection to the frame that `part` names."""
    if not (count := frame_count(whole.output_info)):
        pick_frame(1, part.frame)  # raises an error for any frame but the first
        return whole
    frame = count // 2 if part.frame is None else part.frame
    return replace(whole, options=replace(whole.options, frame=frame))
