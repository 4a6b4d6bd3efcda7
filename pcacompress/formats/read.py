"""Reading any source (a file, a Pillow image or an array) into `Picture`s."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol, cast

from PIL import Image
from PIL.ImageFile import ImageFile

from pcacompress.errors import ImageError, OptionError
from pcacompress.formats.arrays import is_array, read_array
from pcacompress.formats.frames import pick_frame
from pcacompress.formats.libraries import guarded, require_extra
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import camera_blocks, has_position
from pcacompress.formats.metadata.signature_search import blocks_in_file
from pcacompress.formats.metadata.summary import GPS_POSITION
from pcacompress.formats.pillow import from_pillow, with_other_parts
from pcacompress.formats.prepare import (
    from_large,
    from_raw,
    is_large,
    photo_policy,
    without_turning,
)
from pcacompress.formats.reader_results import Dataset, Raw, Rest
from pcacompress.formats.rest_of_file import carry_rest, leave_rest
from pcacompress.formats.source import SourceFile, open_file
from pcacompress.formats.stored_file import StoredFile, file_to_store
from pcacompress.formats.webp import is_lossy_webp
from pcacompress.formats.write import holds_metadata
from pcacompress.picture import Picture
from pcacompress.picture.carried import ArrayInfo, Carried, choose_array, main_array
from pcacompress.picture.origin import Origin
from pcacompress.picture.physical import in_physical_units, surveyed
from pcacompress.samples.cube import usual_axes
from pcacompress.samples.layout import Pixels
from pcacompress.samples.limits import check_pixel_limit, check_total_limit, samples_allowed
from pcacompress.settings.format_row import Format
from pcacompress.settings.formats import HEAD_BYTES, identify, load
from pcacompress.settings.options import DEFAULT_MAX_SAMPLES, MetadataPolicy, ReadSettings
from pcacompress.system.files import Source


class ArrayLike(Protocol):
    """Anything that NumPy can convert, such as an array of Dask, Zarr, xarray or h5py."""

    def __array__(self) -> Pixels: ...


ImageSource = Source | Image.Image | ArrayLike | Sequence[Any]

# Formats that may have more than 8 bits, which Pillow would drop. These are Pillow's names.
_DEEP_FORMATS = {"PNG", "TIFF", "PPM", "JPEG2000", "AVIF"}
# A file may go over the usual limit on samples if it has at most this many for each byte.
_BEST_SOURCE_RATIO = 256
# The limit for an array that is coded in chunks, since it has no file size to compare with.
_MOST_SAMPLES_IN_CHUNKS = 50_000_000_000


@dataclass(frozen=True)
class SourceContents:
    """The arrays of a source, with the values that it stores, and what is known of its file.

    The flags help to decide whether an archive should hold the file itself, and not coded arrays.
    """

    pictures: Sequence[Picture]
    arrays: Sequence[ArrayInfo] = ()
    """One for each picture, if the format names its arrays."""
    stored_file: Callable[[], StoredFile | None] = lambda: None
    """Gives the file itself under the metadata policy, or None if an archive cannot hold it."""
    reader_notes: tuple[str, ...] = ()
    """The notes that still apply if the archive holds the file itself."""
    is_converted: bool = False
    """The pictures and the carried data would not give back the file's own samples."""
    has_other_pictures: bool = False
    """The file has a picture, such as a depth map, that only the file itself would keep."""
    lacks_wanted_parts: bool = False
    """All metadata is to be kept, but only the file itself holds all of it."""
    has_position: bool = False
    """Some part of the file says where it was taken, and the policy keeps that part."""

    @property
    def main(self) -> Picture:
        """The picture whose metadata carries the rest of the file."""
        return self.pictures[main_array(self.arrays)]


def read_picture(source: ImageSource, settings: ReadSettings | None = None) -> Picture:
    """Read one picture or cube, in physical units.

    The source is a path, the bytes of a file, a binary file, a Pillow image or an array. If a file
    has several data arrays, the settings must pick one.
    """
    with open_contents(source, settings or ReadSettings(), only_one=True) as contents:
        picture = contents.main
        return surveyed(in_physical_units(picture)) if picture.metadata.scaling else picture


@contextmanager
def open_contents(
    source: ImageSource, settings: ReadSettings, only_one: bool = False, in_chunks: bool = False
) -> Iterator[SourceContents]:
    """Read a source, and keep its file open while the block runs. Errors there gain its path.

    With `only_one`, a file with several data arrays is refused unless the settings pick one. With
    `in_chunks`, only a subsample of a large measurement is prepared.
    """
    if isinstance(source, Image.Image):
        yield _read_pillow(source, settings)
    elif is_array(source):
        if in_chunks and not settings.max_pixels and not _may_be_photo(source):
            settings = replace(settings, max_pixels=_MOST_SAMPLES_IN_CHUNKS)
        raw = guarded("array", partial(read_array, source, settings), settings.max_pixels)
        yield _in_memory(raw, settings, in_chunks)
    else:
        with open_file(cast(Source, source)) as file:
            yield read_file(file, settings, only_one, in_chunks)


def _may_be_photo(array: Any) -> bool:
    is_8_bit = str(getattr(array, "dtype", "uint8")) == "uint8"
    return is_8_bit and not usual_axes(getattr(array, "shape", ()))


def _prepared(raw: Raw, settings: ReadSettings, keys: KeyFilter, in_chunks: bool) -> Picture:
    if in_chunks and is_large(raw):
        return from_large(raw, settings, keys)
    return from_raw(raw, settings, keys)


def read_file(
    file: SourceFile, settings: ReadSettings, only_one: bool = False, in_chunks: bool = False
) -> SourceContents:
    """Read every array of the file, or the one that the settings pick."""
    file_format = file.format
    size = file.size()
    digest = file.digest()
    settings = _settings_for(file_format, size, settings, in_chunks)
    guard = partial(guarded, f"{file_format.name} file", max_pixels=settings.max_pixels)
    opened = guard(partial(_call_reader, file, settings))
    raws, arrays, is_all = guard(partial(_read_arrays, opened, settings, only_one))
    main = main_array(arrays)
    raws = _with_file_context(raws, main, file, settings.metadata)

    keys = KeyFilter(settings.metadata or "all", is_default=settings.metadata is None)
    policy = photo_policy(raws[main], settings.metadata)
    pictures = [_prepared(raw, settings, keys, in_chunks) for raw in raws]
    left_out = sorted({kind for raw in raws for kind in raw.left_out})
    if not is_all:
        picked = arrays if settings.frame is None else ()
        picture = replace(leave_rest(pictures[main], file, left_out, keys, picked), is_partial=True)
        pictures[main] = _with_origin(picture, Origin(file_format.name), size)
        return SourceContents(pictures, arrays)

    can_restore = not any(raw.conversions or raw.orientation != 1 for raw in raws)
    rest = Rest(None)
    if can_restore and isinstance(opened, Dataset):
        rest = guard(partial(opened.rest, keys, policy))
    keeps_position = policy == "all" and any(map(has_position, raws[main].other_blocks))
    if keeps_position and not has_position(pictures[main].metadata):
        left_out.append(GPS_POSITION)
    picture = carry_rest(pictures[main], file, arrays, rest, left_out, keys, settings.is_lossy)
    if isinstance(opened, Dataset) and not can_restore:  # a new file has only the usual tags
        picture = replace(picture, is_partial=True)
    pictures[main] = _with_origin(picture, Origin(file_format.name, digest), size)

    reader_notes = tuple(dict.fromkeys(note for raw in raws for note in raw.notes))
    conversions = {note for raw in raws for note in raw.conversions}
    # Any other note says that something was left out.
    has_dropped = any(set(picture.notes) - {*reader_notes, *conversions} for picture in pictures)
    comes_back = (
        file_format.scientific or rest.skeleton or holds_metadata(file_format, pictures[main])
    )
    return SourceContents(
        pictures,
        arrays,
        partial(guard, partial(file_to_store, file, policy, keys, has_dropped)),
        reader_notes,
        is_converted=bool(conversions) or (len(raws) > 1 and not rest.skeleton),
        has_other_pictures=policy != "none" and any(raw.has_other_pictures for raw in raws),
        lacks_wanted_parts=policy == "all" and (pictures[main].is_partial or not comes_back),
        has_position=keeps_position,
    )


def _settings_for(
    file_format: Format, size: int, settings: ReadSettings, in_chunks: bool
) -> ReadSettings:
    """Check that the format can be read with these settings, and raise the limit for a big file."""
    if file_format.reader_needs_extra:
        require_extra(file_format, "reading")
    if not file_format.unnamed_axes:
        _refuse_band_axis(f"a {file_format.name} file", settings)
    allowed = samples_allowed(settings.max_pixels, size, _BEST_SOURCE_RATIO)
    if in_chunks and file_format.may_be_huge and allowed > DEFAULT_MAX_SAMPLES:
        return replace(settings, max_pixels=allowed)
    return settings


def _with_file_context(
    raws: list[Raw], main: int, file: SourceFile, asked: MetadataPolicy | None
) -> list[Raw]:
    """Add to each array what only the whole file shows, such as that it is a measurement."""
    if file.format.scientific or file.sidecars or len(raws) > 1:
        raws = [replace(raw, measured=True) for raw in raws]
    if file.sidecars:
        raws = [without_turning(raw) for raw in raws]
    if not file.format.scientific and photo_policy(raws[main], asked) == "all":
        # All metadata would be kept, so look for a camera's position in every part of the file.
        blocks = camera_blocks(chain(raws[main].other_blocks, blocks_in_file(file.stream)))
        raws = [replace(raw, other_blocks=blocks) for raw in raws]
    return raws


def _with_origin(picture: Picture, origin: Origin, size: int) -> Picture:
    metadata = replace(picture.metadata, origin=origin)
    return replace(picture, metadata=metadata, source_size=size, source_format=origin.format)


def _call_reader(file: SourceFile, settings: ReadSettings) -> Raw | Dataset:
    file.stream.seek(0)
    return cast(Raw | Dataset, load(file.format.reader)(file, settings))


def _read_arrays(
    opened: Raw | Dataset, settings: ReadSettings, only_one: bool
) -> tuple[list[Raw], list[ArrayInfo], bool]:
    """Read the arrays that the settings ask for. The flag says whether they are the whole file."""
    if isinstance(opened, Raw):
        choose_array((), settings.array, None)  # refuses --array
        return [opened], [], settings.frame is None
    arrays = opened.arrays
    all_infos = [array.info for array in opened.arrays]
    if not arrays:
        raise ImageError("it holds no array of numbers with two or more axes")
    if only_one or settings.array is not None or settings.frame is not None:
        index, frame = choose_array(all_infos, settings.array, settings.frame)
        arrays = [arrays[index]]
        settings = replace(settings, frame=frame)
    if len(arrays) > 1:
        check_total_limit([info.shape for info in all_infos], settings.max_pixels)
    raws = []
    for array in arrays:
        has_bands = len(array.info.shape) > 2 or len(arrays) == 1
        raws.append(array.read(settings if has_bands else replace(settings, band_axis=None)))
    is_all = len(arrays) == len(all_infos) and settings.frame is None
    return raws, [array.info for array in arrays], is_all


def _in_memory(raw: Raw, settings: ReadSettings, in_chunks: bool = False) -> SourceContents:
    choose_array((), settings.array, None)  # refuses --array
    keys = KeyFilter(settings.metadata or "all")
    picture = _prepared(raw, settings, keys, in_chunks)
    return SourceContents([leave_rest(picture, None, raw.left_out, keys)])


def _refuse_band_axis(what: str, settings: ReadSettings) -> None:
    if settings.band_axis is not None:
        raise OptionError(f"band-axis is for arrays whose axes have no names; {what} names its own")


def _read_pillow(image: Image.Image, settings: ReadSettings) -> SourceContents:
    _refuse_band_axis("a Pillow image", settings)
    check_pixel_limit(*image.size, settings.max_pixels)
    if not image.width or not image.height:
        raise ImageError("the image has no pixels")
    # If the caller has moved the image to a later frame, that counts as picking the frame.
    frame = (image.tell() or None) if settings.frame is None else settings.frame
    # If Pillow has not loaded the pixels yet, read the file ourselves, at its full depth.
    stream = image.fp if isinstance(image, ImageFile) and image.tile else None
    if stream and image.format in _DEEP_FORMATS:
        stream.seek(0)
        data = stream.read()
        # Once one frame of an AVIF has been loaded, the stream holds pixels and not the file.
        if file_format := identify(data[:HEAD_BYTES]):
            file = SourceFile(file_format, io.BytesIO(data))
            with file.cleanup:
                picture = read_file(file, replace(settings, frame=frame), only_one=True).main
            return SourceContents([_without_file(picture)])
    return _in_memory(
        guarded("image", partial(_load_pillow_frame, image, frame), settings.max_pixels), settings
    )


def _without_file(picture: Picture) -> Picture:
    """Leave out what only a file could hold, since the caller gave a Pillow image."""
    carried = picture.metadata.carried or Carried()
    metadata = replace(picture.metadata, origin=None, carried=None)
    picture = replace(picture, metadata=metadata, source_size=None)
    return leave_rest(picture, None, carried.contents, KeyFilter())


def _load_pillow_frame(image: Image.Image, frame: int | None) -> Raw:
    """Load one frame, and leave the caller's image at the frame where it was."""
    current = image.tell()
    if image.format != "MPO":
        frame = pick_frame(getattr(image, "n_frames", 1), frame)
    image.seek(frame or 0)
    try:
        lossy = image.format == "WEBP" and is_lossy_webp(getattr(image, "fp", None))
        raw = with_other_parts(from_pillow(image), image)
        return replace(raw, lossy=raw.lossy or lossy)
    finally:
        image.seek(current)
