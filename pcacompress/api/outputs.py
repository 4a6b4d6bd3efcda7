"""Make the files that `decode_file` writes.

An output is either *restored*, which means that it is the source file again, or *converted*, which
means that it is a new file made from the decoded picture.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pcacompress.api.array_decoding import decode_array
from pcacompress.api.selection import Selection
from pcacompress.api.stored import stored_file
from pcacompress.errors import ImageError, damaged
from pcacompress.formats import world_file, write
from pcacompress.formats.rest_of_file import PLACES_ON_MAP, sidecar_name
from pcacompress.formats.restore import (
    carried_skeleton,
    gunzipped,
    gzipped,
    restored_file,
    restored_sidecars,
)
from pcacompress.formats.skeleton import Skeleton
from pcacompress.formats.source import sidecar_path
from pcacompress.formats.world_file import AUX_XML
from pcacompress.formats.write import OutputQuality
from pcacompress.picture import Picture
from pcacompress.picture.carried import (
    MAIN_FILE,
    VALID_MASK,
    Carried,
    describe_arrays,
    find_array,
    main_array,
)
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import unpack_file
from pcacompress.samples.layout import Mask
from pcacompress.settings.format_row import Format
from pcacompress.settings.formats import BY_SUFFIX, FORMATS, GZIP
from pcacompress.settings.methods import STORED
from pcacompress.system.files import STANDARD_OUTPUT, Contents
from pcacompress.system.progress import Progress


@dataclass
class Output:
    """Files that are ready to be written, and the notes about them."""

    files: Mapping[str, Contents]
    """The main file under MAIN_FILE, and each sidecar under its pattern."""
    notes: list[str]
    k: int | None = None
    """The number of components used. A restored file is decoded as it is written, so this is known
    only afterwards."""
    companions: Mapping[Path, Contents] = field(default_factory=dict)
    """A gain map or a motion clip that the main file's format cannot hold, by its path."""


def restorable_format(selection: Selection) -> Format | None:
    """The source's format if the source file can be restored, and otherwise None. The archive must
    hold that file or its skeleton, and the caller must want all of it."""
    metadata = selection.archive.header.metadata
    has_file = metadata.carried and MAIN_FILE in metadata.carried.files
    if metadata.origin and has_file and selection.is_whole and not selection.has_new_quality:
        return FORMATS[metadata.origin.format]
    return None


def default_suffix(selection: Selection) -> str:
    """The suffix to decode to when the user names none. A measurement goes back to its own format,
    and anything else goes to a format that loses nothing."""
    metadata = selection.archive.header.metadata
    if metadata.origin and metadata.carried and metadata.carried.suffix:
        writer = FORMATS[metadata.origin.format].writer
        if restorable_format(selection) or (writer and not writer.loss and _sidecars(selection)):
            return source_suffix(selection, "")
    return write.default_suffix(_info_with_origin(selection))


def source_suffix(selection: Selection, spelt: str) -> str:
    """The suffix for `--format source`. It is `spelt`, the suffix in the archive's own name, if
    that names the source's format. If that format cannot hold the picture, it is the default
    suffix."""
    header = selection.archive.header
    if source_format := restorable_format(selection):
        recorded = header.metadata.carried.suffix if header.metadata.carried else ""
        return write.spelt_suffix(
            source_format, spelt if spelt.lower() in BY_SUFFIX else recorded, header.layout
        )
    return write.source_suffix(_info_with_origin(selection), spelt)


def _info_with_origin(selection: Selection) -> write.PictureInfo:
    """The selection's `output_info`, with the source's format added. Only the main array has it."""
    output_info = selection.output_info
    origin = selection.archive.header.metadata.origin
    return replace(output_info, metadata=replace(output_info.metadata, origin=origin))


def restores(selection: Selection, file_format: Format) -> Format | None:
    """The source's format if an output in `file_format` will be restored, and otherwise None."""
    source_format = restorable_format(selection)
    if source_format and file_format.name in (source_format.name, source_format.also_named):
        return source_format
    return None


def check_format(selection: Selection, file_format: Format) -> None:
    """Refuse a format that cannot hold the selected picture."""
    if not restores(selection, file_format) and (
        cause := write.cannot_hold(file_format, selection.output_info)
    ):
        better = default_suffix(selection)
        raise ImageError(f"{file_format.name} cannot hold {cause}; decode to {better} instead")


def paths_beside(selection: Selection, file_format: Format, target: Path) -> list[Path]:
    """The paths of the sidecars and other files that will be written beside `target`."""
    if target == STANDARD_OUTPUT:
        return []
    patterns = _sidecars(selection) if _is_source_format(selection, file_format) else []
    paths = [sidecar_path(target, pattern) for pattern in patterns]
    if restores(selection, file_format):
        return paths
    paths += [sidecar_path(target, pattern) for pattern in file_format.headers[:1]]
    return [*paths, *write.companions(file_format, selection.output_info.metadata, target)]


def _is_source_format(selection: Selection, file_format: Format) -> bool:
    origin = selection.archive.header.metadata.origin
    return origin is not None and origin.format == file_format.name


def _carried(selection: Selection) -> Carried:
    return selection.archive.header.metadata.carried or Carried()


def _sidecars(selection: Selection) -> list[str]:
    """The patterns of the archive's sidecars that are still true of the selected part."""
    origin = selection.archive.header.metadata.origin
    known = FORMATS[origin.format].sidecars if origin else ()
    held = [pattern for pattern in known if pattern in _carried(selection).files]
    if selection.options.max_side:
        return []
    if selection.is_whole:
        return held
    on_map = list(filter(PLACES_ON_MAP.fullmatch, held))
    return [*on_map, AUX_XML] if AUX_XML in held and _aux_xml_of_part(selection) else on_map


def _aux_xml_of_part(selection: Selection) -> bytes | None:
    """The .aux.xml file for a window or a frame, or None if nothing in it applies to that part."""
    from pcacompress.formats import aux_xml

    if len(selection.archive.arrays) > 1:  # it does not say which of them it describes
        return None
    data = unpack_file(_carried(selection).files[AUX_XML], selection.options.max_pixels)
    return aux_xml.of_part(data, selection.options.crop, selection.options.frame is None)


def make_output(
    selection: Selection, suffix: str, target: Path, style: OutputQuality, progress: Progress
) -> tuple[dict[Path, Contents], Output]:
    """The contents of every file to write, by path and with the main file first, and the `Output`
    that has the notes about them."""
    file_format = write.named_format(suffix)
    limit = selection.options.max_pixels
    if source_format := restores(selection, file_format):
        output = _restored(selection, source_format, progress)
    else:
        output = _converted(selection, file_format, target, style, progress)
    files = dict(output.files)
    if _is_source_format(selection, file_format):
        files |= _sidecar_files(selection, file_format)
    main = files.pop(MAIN_FILE)
    if file_format.gzipped and isinstance(main, bytes) and main.startswith(GZIP):
        main = main if suffix.endswith(".gz") else gunzipped(main, limit)
    elif suffix.endswith(".gz"):
        main = gzipped(main)
    if target == STANDARD_OUTPUT:
        if files:
            names = ", ".join(map(sidecar_name, files))
            raise ImageError(f"a pipe cannot take {names} too; name an output with -o")
        return {target: main}, output
    beside = {sidecar_path(target, pattern): contents for pattern, contents in files.items()}
    return {target: main, **beside, **output.companions}, output


def _sidecar_files(selection: Selection, file_format: Format) -> dict[str, bytes]:
    """The sidecars by their patterns, adjusted to describe the selected window or frame."""
    held = restored_sidecars(file_format, _carried(selection), selection.options.max_pixels)
    files = {}
    crop = selection.options.crop
    for pattern in _sidecars(selection):
        if crop and world_file.PATTERN.fullmatch(pattern):
            files[pattern] = world_file.cropped(held[pattern], crop)
        elif pattern == AUX_XML and not selection.is_whole:
            files[pattern] = _aux_xml_of_part(selection) or b""
        else:
            files[pattern] = held[pattern]
    return files


def _restored(selection: Selection, file_format: Format, progress: Progress) -> Output:
    """The source file again: the stored file itself, or its skeleton with the arrays put back."""
    archive = selection.archive
    limit = selection.options.max_pixels
    if archive.header.method == STORED:
        return Output({MAIN_FILE: stored_file(archive, limit)}, [])
    arrays = archive.arrays
    output = Output({}, [])

    def decoder(name: str) -> Picture:
        if name not in [array.name for array in arrays]:
            raise damaged("its source file has an array that it does not hold")
        index = find_array(arrays, name)
        picture, rank_used = decode_array(
            archive.of_array(index, limit),
            selection.options.k if index == main_array(arrays) else None,
            lambda done, total: progress(index * total + done, len(arrays) * total),
        )
        output.k = rank_used or output.k
        return picture

    contents = restored_file(
        file_format, _carried(selection), decoder, archive.samples_allowed(limit)
    )
    output.files = {MAIN_FILE: write.with_errors_explained(file_format, contents)}
    return output


def _converted(
    selection: Selection,
    file_format: Format,
    target: Path,
    style: OutputQuality,
    progress: Progress,
) -> Output:
    """A new file in `file_format`, with notes on what that format cannot hold."""
    picture, rank_used = selection.decode(progress)
    if not style.as_source:
        picture = replace(picture, metadata=replace(picture.metadata, palette=None))
    beside = (
        {} if target == STANDARD_OUTPUT else write.companions(file_format, picture.metadata, target)
    )
    origin = selection.archive.header.metadata.origin  # only the main array records it
    sourced = replace(picture, metadata=replace(picture.metadata, origin=origin))
    notes = [*picture.notes, *write.loss_notes(file_format, sourced, style, bool(beside))]
    lost = _lost_in_conversion(selection, file_format, selection.output_info.metadata)
    if VALID_MASK in lost and (valid := _valid_mask(selection, file_format)) is not None:
        picture = replace(picture, valid=valid)
        lost.remove(VALID_MASK)
    if lost:
        source_format = restorable_format(selection)
        holder = f"; {source_suffix(selection, '')} keeps all" if source_format else ""
        notes.append(f"the {file_format.name} file lacks {', '.join(lost)}{holder}")
    return Output(write.new_files(file_format, picture, style), notes, rank_used, beside)


def _valid_mask(selection: Selection, file_format: Format) -> Mask | None:
    """The source TIFF's mask for the selected window, or None if the output cannot have it."""
    has_file = MAIN_FILE in _carried(selection).files
    if not has_file or not _is_source_format(selection, file_format) or selection.options.max_side:
        return None
    from pcacompress.formats.tiff.mask import read_mask

    archive = selection.archive
    limit = selection.options.max_pixels
    if archive.header.method == STORED:
        skeleton = Skeleton(stored_file(archive, limit))
    else:
        skeleton = carried_skeleton(_carried(selection), archive.samples_allowed(limit))
    size = archive.header.layout.height, archive.header.layout.width
    with write.explained(file_format):
        return read_mask(skeleton, size, selection.options.crop)


def _lost_in_conversion(selection: Selection, file_format: Format, metadata: Metadata) -> list[str]:
    """Words for each part of the source that only a restored file would have."""
    is_stored = selection.archive.header.method == STORED
    carried = (metadata.carried or Carried()) if is_stored else _carried(selection)
    patterns = _sidecars(selection) if _is_source_format(selection, file_format) else []
    written = set(map(sidecar_name, patterns))
    if origin := selection.archive.header.metadata.origin:
        # The fields of a header file are scientific metadata, whose loss has its own note.
        written.update(map(sidecar_name, FORMATS[origin.format].headers))
    lost = [kind for kind in carried.contents if kind not in written]
    if sidecar_name(AUX_XML) in written and selection.options.frame is not None:
        lost.append("what the .aux.xml file says of single bands")
    arrays = list(selection.archive.arrays)
    if selection.is_whole and len(arrays) > 1:
        del arrays[main_array(arrays)]
        lost.append(f"the other {describe_arrays(arrays)}")
    return lost
