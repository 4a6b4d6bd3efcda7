"""Archives to pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pcacompress.api.freshness import has_digest
from pcacompress.api.methods import codec_of
from pcacompress.api.reports import DecodeReport
from pcacompress.archive import Archive, read_archive
from pcacompress.archive.results import Wanted
from pcacompress.errors import FileError, OptionError
from pcacompress.formats.frames import pick_frame
from pcacompress.formats.write import (
    default_suffix,
    file_contents,
    format_suffix,
    output_format,
    source_suffix,
)
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.settings.methods import METHODS
from pcacompress.settings.options import check_whole
from pcacompress.system.files import (
    STANDARD_OUTPUT,
    Source,
    StrPath,
    check_outputs,
    make_folder,
    names_folder,
    naming,
    open_source,
    output_path,
    status_of,
    write_outputs,
)
from pcacompress.system.forks import undivided
from pcacompress.system.progress import Progress, no_progress

SOURCE_FORMAT = "source"


def decode(
    archive: Source,
    k: int | None = None,
    *,
    frame: int | None = None,
    max_pixels: int | None = None,
) -> Pixels:
    """The array that was encoded, in its shape and type: (H, W) for grey, (H, W, C) for colour.

    Args:
        archive: its bytes, its path, or a binary file.
        k: use only the first k components of an archive of row or band PCA.
        frame: only this band of a cube, from 0, as (H, W). The rest is never all in memory.
        max_pixels: refuse more pixels than this, or in a cube more samples, before decoding.
    """
    picture = decode_picture(archive, k, frame=frame, max_pixels=max_pixels)
    array = picture.to_array() != 0 if picture.is_boolean else picture.to_array()
    if not picture.masked:
        return array
    mask = replace(picture, colour=picture.masked.mask, alpha=None).to_array()
    mask = mask if picture.alpha is None else picture.masked.mask
    return np.ma.MaskedArray(array, mask, fill_value=picture.masked.fill_value.item())


@undivided()
def decode_picture(
    archive: Source,
    k: int | None = None,
    *,
    frame: int | None = None,
    max_pixels: int | None = None,
) -> Picture:
    """Like `decode`, but with the metadata beside the pixels."""
    with open_source(archive) as stream:
        opened = read_archive(stream, max_pixels)
        return decode_archive(opened, _wanted(opened, k, frame))[0]


def _wanted(archive: Archive, k: int | None, frame: int | None) -> Wanted:
    check_whole("k", k)
    check_whole("frame", frame, least=0)
    method, layout = METHODS[archive.header.method], archive.header.layout
    if k is not None and "k" not in method.options:
        raise OptionError(
            f"k is for row PCA archives and band PCA, and this one uses {method.title}"
        )
    if frame is not None:
        pick_frame(layout.channels if layout.is_cube else 1, frame)
    return Wanted(k, frame if layout.is_cube else None)


@undivided()
def decode_file(
    source: StrPath,
    output: StrPath | None = None,
    k: int | None = None,
    *,
    frame: int | None = None,
    format: str | None = None,
    max_pixels: int | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> DecodeReport:
    """Decode an archive to `output`, in the format that its suffix names, and report.

    The default is the archive's name with .decoded and a suffix whose format holds the data.
    `format`, such as "jpg", takes the place of that suffix; "source" gives the picture the
    archive's stem and its source's format. A gain map or a motion clip that the format cannot hold
    goes beside it.
    """
    like = status_of(source)
    with open_source(source) as stream:
        archive = read_archive(stream, max_pixels)
        wanted, has_alpha = _wanted(archive, k, frame), archive.header.alpha is not None
        layout, metadata = archive.described(wanted.band)
        as_source = (format or "").lower() == SOURCE_FORMAT
        if as_source:
            target, suffix = restored_name(source, output, archive, wanted.band)
        else:
            suffix = (
                format_suffix(format) if format else default_suffix(layout, has_alpha, metadata)
            )
            target = output_path(source, output, ".decoded" + suffix)
        make_folder(output)
        check_outputs([target], source, force)
        _spare_original(target, archive, as_source)
        file_format = output_format(
            suffix if target == STANDARD_OUTPUT else target.suffix, layout, has_alpha, metadata
        )
        if format and file_format != output_format(suffix, layout, has_alpha, metadata):
            raise OptionError(f"the format {format} contradicts the name {target}")
        beside = {} if target == STANDARD_OUTPUT else file_format.companions(metadata, target)
        check_outputs(list(beside), source, force)
        picture, used = decode_archive(
            archive, wanted, lambda done, total: progress(done, 2 * total)
        )
        progress(1, 2)
        if not as_source:
            picture = replace(picture, metadata=replace(picture.metadata, palette=None))
        contents = file_contents(picture, file_format)
    with naming(source):
        size = write_outputs({**beside, target: contents}, source, force, like)[target]
    progress(2, 2)
    notes = file_format.notes(picture, has_companions=bool(beside))
    if as_source and metadata.origin and not file_format.name.startswith(metadata.origin.format):
        notes += (
            f"written as {file_format.name}: {metadata.origin.format} would not hold it whole",
        )
    if k and used and used < k:
        notes += (f"k was lowered from {k} to {used}, all that the archive holds",)
    return DecodeReport(
        Path(source),
        target,
        archive.header.method,
        layout,
        has_alpha,
        size,
        archive.size,
        used,
        notes,
    )


def restored_name(
    source: StrPath, output: StrPath | None, archive: Archive, band: int | None = None
) -> tuple[Path, str]:
    """The output in its source's format, and that format's suffix. a.JPG.npz gives a.JPG."""
    layout, metadata = archive.described(band)
    stem = Path(Path(source).stem)
    suffix = source_suffix(layout, archive.header.alpha is not None, metadata, stem.suffix)
    is_ours_to_name = source != "-" and (output is None or names_folder(output))
    spelt = is_ours_to_name and stem.suffix.lower() == suffix
    return output_path(source, output, "" if spelt else suffix), suffix


def _spare_original(target: Path, archive: Archive, as_source: bool) -> None:
    """Even `force` does not replace a picture with what is left of it."""
    origin = archive.header.metadata.origin
    is_there = target != STANDARD_OUTPUT and target.exists()
    if not origin or not is_there:
        return
    if has_digest(target, origin.digest):
        raise FileError(f"{target} is the original of this archive; decode to another place")
    if as_source and not origin.digest:
        raise FileError(f"{target} may be the original, of which this archive has only one frame")


def decode_archive(
    archive: Archive, wanted: Wanted, progress: Progress = no_progress
) -> tuple[Picture, int | None]:
    """The picture, by the codec that the header names, and the number of components used."""
    decoded = codec_of(archive.header.method).decode(archive, wanted, progress)
    return archive.picture(decoded.colour, wanted.band), decoded.k
