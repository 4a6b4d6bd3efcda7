"""The files that an archive is decoded to: its source again, or a new file in another format."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pcacompress.api.arrays import decode_array
from pcacompress.api.selection import Selection
from pcacompress.api.stored import stored_file
from pcacompress.errors import ImageError, damaged
from pcacompress.formats import world_file, write
from pcacompress.formats.carry import PLACES_ON_MAP, sidecar_name
from pcacompress.formats.restore import gunzipped, gzipped, restored_file, restored_sidecars
from pcacompress.formats.source import sidecar_path
from pcacompress.formats.world_file import AUX_XML
from pcacompress.formats.write import Style
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE, Carried, find_array, listed, main_array
from pcacompress.picture.metadata import Metadata
from pcacompress.picture.packing import unpack_file
from pcacompress.settings.formats import BY_SUFFIX, FORMATS, GZIP, Format
from pcacompress.settings.methods import STORED
from pcacompress.system.files import STANDARD_OUTPUT, Contents
from pcacompress.system.progress import Progress


@dataclass
class Output:
    """Files that are ready to be written. `k` is known once they have been."""

    files: Mapping[str, Contents]
    """Under MAIN_FILE, or a sidecar's pattern."""
    notes: list[str]
    k: int | None = None
    companions: Mapping[Path, Contents] = field(default_factory=dict)


def own_format(selection: Selection) -> Format | None:
    """The source's format, if the archive can give that file back and all of it is wanted."""
    metadata = selection.archive.header.metadata
    has_file = metadata.carried and MAIN_FILE in metadata.carried.files
    if metadata.origin and has_file and selection.is_whole and not selection.recodes:
        return FORMATS[metadata.origin.format]
    return None


def default_suffix(selection: Selection) -> str:
    """A measurement goes back to its own format, and anything else to one that loses nothing."""
    metadata = selection.archive.header.metadata
    if metadata.origin and metadata.carried and metadata.carried.suffix:
        writer = FORMATS[metadata.origin.format].writer
        if own_format(selection) or (writer and not writer.loss and _sidecars(selection)):
            return source_suffix(selection, "")
    return write.default_suffix(_outline_with_origin(selection))


def source_suffix(selection: Selection, spelt: str) -> str:
    """That of the source's format, as `spelt` if that names it; or else the default one."""
    header = selection.archive.header
    if own := own_format(selection):
        recorded = header.metadata.carried.suffix if header.metadata.carried else ""
        return write.spelt_suffix(
            own, spelt if spelt.lower() in BY_SUFFIX else recorded, header.layout
        )
    return write.source_suffix(_outline_with_origin(selection), spelt)


def _outline_with_origin(selection: Selection) -> write.Outline:
    """Only an archive's main array records the source's format."""
    outline, origin = selection.outline, selection.archive.header.metadata.origin
    return replace(outline, metadata=replace(outline.metadata, origin=origin))


def restores(selection: Selection, row: Format) -> Format | None:
    """The source's format, if an output named for `row` is to be the source file again."""
    own = own_format(selection)
    return own if own and row.name in (own.name, own.also_named) else None


def check_format(selection: Selection, row: Format) -> None:
    """Refuse a format that cannot hold what is wanted."""
    if not restores(selection, row) and (cause := write.fault(row, selection.outline)):
        better = default_suffix(selection)
        raise ImageError(f"{row.name} cannot hold {cause}; decode to {better} instead")


def paths_beside(selection: Selection, row: Format, target: Path) -> list[Path]:
    """The other files that will be written."""
    if target == STANDARD_OUTPUT:
        return []
    patterns = _sidecars(selection) if _is_source_format(selection, row) else []
    paths = [sidecar_path(target, pattern) for pattern in patterns]
    if restores(selection, row):
        return paths
    paths += [sidecar_path(target, pattern) for pattern in row.headers[:1]]
    return [*paths, *write.companions(row, selection.outline.metadata, target)]


def _is_source_format(selection: Selection, row: Format) -> bool:
    origin = selection.archive.header.metadata.origin
    return origin is not None and origin.format == row.name


def _carried(selection: Selection) -> Carried:
    return selection.archive.header.metadata.carried or Carried()


def _sidecars(selection: Selection) -> list[str]:
    """The patterns of those that are true of what is wanted."""
    origin = selection.archive.header.metadata.origin
    known = FORMATS[origin.format].sidecars if origin else ()
    held = [pattern for pattern in known if pattern in _carried(selection).files]
    if selection.max_side:
        return []
    if selection.is_whole:
        return held
    on_map = list(filter(PLACES_ON_MAP.fullmatch, held))
    return [*on_map, AUX_XML] if AUX_XML in held and _aux_xml_of_part(selection) else on_map


def _aux_xml_of_part(selection: Selection) -> bytes | None:
    """None if there is nothing in it that a window or a frame needs."""
    from pcacompress.formats import aux_xml

    if len(selection.archive.arrays) > 1:  # it does not say which of them it describes
        return None
    data = unpack_file(_carried(selection).files[AUX_XML], selection.reading.max_pixels)
    return aux_xml.of_part(data, selection.crop, selection.reading.frame is None)


def make_output(
    selection: Selection, suffix: str, target: Path, style: Style, progress: Progress
) -> tuple[dict[Path, Contents], Output]:
    """The files by their paths, the main one first, and what there is to say about them."""
    row, limit = write.named_format(suffix), selection.reading.max_pixels
    if own := restores(selection, row):
        output = _restored(selection, own, progress)
    else:
        output = _translated(selection, row, target, style, progress)
    files = dict(output.files)
    if _is_source_format(selection, row):
        held = restored_sidecars(row, _carried(selection), limit)
        for pattern in _sidecars(selection):
            files[pattern] = held[pattern]
            if selection.crop and world_file.PATTERN.fullmatch(pattern):
                files[pattern] = world_file.cropped(held[pattern], selection.crop)
            elif pattern == AUX_XML and not selection.is_whole:
                files[pattern] = _aux_xml_of_part(selection) or b""
    main = files.pop(MAIN_FILE)
    if row.gzipped and isinstance(main, bytes) and main.startswith(GZIP):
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


def _restored(selection: Selection, row: Format, progress: Progress) -> Output:
    archive, limit = selection.archive, selection.reading.max_pixels
    if archive.header.method == STORED:
        return Output({MAIN_FILE: stored_file(archive, limit)}, [])
    arrays, output = archive.arrays, Output({}, [])

    def decoder(name: str) -> Picture:
        if name not in [array.name for array in arrays]:
            raise damaged("its source file has an array that it does not hold")
        index = find_array(arrays, name)
        picture, used = decode_array(
            archive.of_array(index, limit),
            selection.k if index == main_array(arrays) else None,
            lambda done, total: progress(index * total + done, len(arrays) * total),
        )
        output.k = used or output.k
        return picture

    contents = restored_file(row, _carried(selection), decoder, archive.samples_allowed(limit))
    output.files = {MAIN_FILE: write.with_errors_explained(row, contents)}
    return output


def _translated(
    selection: Selection, row: Format, target: Path, style: Style, progress: Progress
) -> Output:
    picture, used = selection.decode(progress)
    if not style.as_source:
        picture = replace(picture, metadata=replace(picture.metadata, palette=None))
    beside = {} if target == STANDARD_OUTPUT else write.companions(row, picture.metadata, target)
    origin = selection.archive.header.metadata.origin  # only the main array records it
    sourced = replace(picture, metadata=replace(picture.metadata, origin=origin))
    notes = [*picture.notes, *write.loss_notes(row, sourced, style, bool(beside))]
    if lost := _not_translated(selection, row, selection.outline.metadata):
        own = own_format(selection)
        holder = f"; {source_suffix(selection, '')} keeps all" if own else ""
        notes.append(f"the {row.name} file lacks {', '.join(lost)}{holder}")
    return Output(write.new_files(row, picture, style), notes, used, beside)


def _not_translated(selection: Selection, row: Format, metadata: Metadata) -> list[str]:
    """What only the source's own format would hold."""
    is_stored = selection.archive.header.method == STORED
    carried = (metadata.carried or Carried()) if is_stored else _carried(selection)
    written = set(
        map(sidecar_name, _sidecars(selection) if _is_source_format(selection, row) else ())
    )
    if origin := selection.archive.header.metadata.origin:  # its dialect speaks for a header
        written.update(map(sidecar_name, FORMATS[origin.format].headers))
    lost = [kind for kind in carried.contents if kind not in written]
    if sidecar_name(AUX_XML) in written and selection.reading.frame is not None:
        lost.append("what the .aux.xml file says of single bands")
    arrays = list(selection.archive.arrays)
    if selection.is_whole and len(arrays) > 1:
        del arrays[main_array(arrays)]
        lost.append(f"the other {listed(arrays)}")
    return lost
