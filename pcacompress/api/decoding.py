"""Decode an archive to an array, to a picture with its metadata, or to a file."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from PIL import Image

from pcacompress.api import outputs
from pcacompress.api.freshness import refuse_original
from pcacompress.api.reports import DecodeReport
from pcacompress.api.selection import DecodeOptions, Selection, select
from pcacompress.archive import Archive, read_archive
from pcacompress.errors import FileError, OptionError
from pcacompress.formats.arrays import is_array
from pcacompress.formats.read import ImageSource, read_picture
from pcacompress.formats.source import sidecars_of
from pcacompress.formats.write import (
    OutputQuality,
    check_quality,
    format_suffix,
    has_quality,
    named_format,
)
from pcacompress.picture import Picture
from pcacompress.picture.physical import surveyed
from pcacompress.samples.layout import Pixels
from pcacompress.settings.format_row import Format
from pcacompress.settings.formats import ZIP, suffix_of
from pcacompress.settings.options import (
    Rank,
    ReadSettings,
    highest_rank,
    rank_text,
)
from pcacompress.system.files import (
    STANDARD_OUTPUT,
    Force,
    Source,
    StrPath,
    check_outputs,
    make_folder,
    names_folder,
    open_source,
    output_path,
    status_of,
    write_outputs,
)
from pcacompress.system.forks import fork_guard
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.scratch import scratch_in

SOURCE_FORMAT = "source"
"""The value of `format` that asks for the format that the archive was made from."""
Window = Sequence[int]
"""(x, y, width, height), in pixels."""


def decode(
    archive: Source,
    k: Rank | None = None,
    *,
    frame: int | None = None,
    array: str | None = None,
    crop: Window | None = None,
    max_side: int | None = None,
    max_pixels: int | None = None,
) -> Pixels:
    """Decode an archive to an array in the source's shape and type, such as (H, W, 3) uint8.

    Args:
        archive: its bytes, its path, or a binary file.
        k: use only the first k components of a cube, or of an archive of row PCA. Three numbers
            give each channel its own rank.
        frame: only this frame of a cube, from 0: a band, or a picture if the frames are in colour.
        array: the name of the array to decode, if the archive holds several.
        crop: only this window, as (x, y, width, height).
        max_side: reduce the picture until neither side is longer than this.
        max_pixels: refuse more pixels than this, or in a cube more samples, before decoding.

    Example:
        >>> import pcacompress
        >>> archive = pcacompress.encode("photo.jpg", k=40)
        >>> pcacompress.decode(archive, k=10).shape
        (427, 640, 3)
    """
    options = DecodeOptions.from_arguments(k, frame, array, crop, max_side, max_pixels)
    return _decode_picture(archive, options).masked_values()


def decode_picture(
    archive: Source,
    k: Rank | None = None,
    *,
    frame: int | None = None,
    array: str | None = None,
    crop: Window | None = None,
    max_side: int | None = None,
    max_pixels: int | None = None,
) -> Picture:
    """Like `decode`, but return a `Picture`, which has the metadata as well as the pixels.

    Args:
        archive: its bytes, its path, or a binary file.
        k: use only the first k components of a cube, or of an archive of row PCA. Three numbers
            give each channel its own rank.
        frame: only this frame of a cube, from 0: a band, or a picture if the frames are in colour.
        array: the name of the array to decode, if the archive holds several.
        crop: only this window, as (x, y, width, height).
        max_side: reduce the picture until neither side is longer than this.
        max_pixels: refuse more pixels than this, or in a cube more samples, before decoding.

    Example:
        >>> import pcacompress
        >>> picture = pcacompress.decode_picture(pcacompress.encode("photo.jpg", k=5))
        >>> picture.to_array().shape, picture.metadata.icc is not None
        ((427, 640, 3), True)
    """
    options = DecodeOptions.from_arguments(k, frame, array, crop, max_side, max_pixels)
    return _decode_picture(archive, options)


@fork_guard()
def _decode_picture(archive: Source, options: DecodeOptions) -> Picture:
    with open_source(archive) as stream:
        return select(read_archive(stream, options.max_pixels), options).decode().picture


@fork_guard()
def decode_file(
    source: StrPath,
    output: StrPath | None = None,
    k: Rank | None = None,
    *,
    frame: int | None = None,
    array: str | None = None,
    crop: Window | None = None,
    max_side: int | None = None,
    format: str | None = None,
    quality: float | None = None,
    max_pixels: int | None = None,
    force: Force = False,
    progress: Progress = no_progress,
) -> DecodeReport:
    """Decode an archive to a file, and report what was written.

    Sidecars go beside the file, and so does a gain map or a motion clip that its format cannot
    hold.

    Args:
        source: the archive's path.
        output: a path, whose suffix names the format; or a folder. By default it is the archive's
            name with .decoded and a suffix whose format holds the data.
        k: use only the first k components of a cube, or of an archive of row PCA. Three numbers
            give each channel its own rank.
        frame: only this frame of a cube, from 0: a band, or a picture if the frames are in colour.
        array: the name of the array to decode, if the archive holds several.
        crop: only this window, as (x, y, width, height).
        max_side: reduce the picture until neither side is longer than this.
        format: the format to write, such as "jpg". "source" writes the format that was encoded, and
            leaves .decoded out of the name.
        quality: from 1 to 100, for a JPEG, WebP, AVIF or HEIC output. With the format "source", any
            other output is written without it.
        max_pixels: refuse more pixels than this, or in a cube more samples, before decoding.
        force: overwrite an output that is there already.
        progress: called with the steps done and the steps in all.

    Example:
        >>> import pcacompress
        >>> _ = pcacompress.encode_file("small.png")
        >>> pcacompress.decode_file("small.npz").output.name
        'small.decoded.png'
    """
    options = DecodeOptions.from_arguments(k, frame, array, crop, max_side, max_pixels)
    source_status = status_of(source)
    as_source = _means_source(format)
    style = OutputQuality(quality, as_source)
    with open_source(source) as stream:
        archive = read_archive(stream, max_pixels)
        selection = select(archive, options)
        if quality is not None:
            selection = replace(selection, has_new_quality=True)
        target, suffix = _target(source, output, selection, format)
        if as_source and quality is not None and not has_quality(named_format(suffix)):
            selection = replace(selection, has_new_quality=False)
            style = OutputQuality(None, as_source)
            target, suffix = _target(source, output, selection, format)
        make_folder(output)
        check_outputs([target], source, force=True)  # report a bad place before a bad format
        file_format = named_format(suffix)
        outputs.check_format(selection, file_format)
        check_quality(file_format, style)
        if not force and target != STANDARD_OUTPUT:  # do not advise --force where it would fail
            _refuse_loss(archive, target, (), target)
        check_outputs(
            [target, *outputs.paths_beside(selection, file_format, target)], source, force
        )
        with scratch_in(None if target == STANDARD_OUTPUT else target.parent):
            files, made = outputs.make_output(  # decoding counts as the first half of the work
                selection, suffix, target, style, lambda done, total: progress(done, 2 * total)
            )
            old_sidecars = [
                path for path in _sidecars_beside(target, file_format) if path not in files
            ]
            vet = partial(_refuse_loss, archive, target, old_sidecars)
            sizes = write_outputs(files, source, force, source_status, vet=vet)
    progress(2, 2)
    notes = (*made.notes, *_notes(selection, file_format, style, quality, made.k, old_sidecars))
    shown = archive.header if outputs.restores(selection, file_format) else selection.output_info
    return DecodeReport(
        Path(source),
        target,
        archive.header.method,
        shown.layout,
        shown.has_alpha,
        sizes[target],
        archive.size,
        made.k,
        notes,
    )


def _notes(
    selection: Selection,
    file_format: Format,
    style: OutputQuality,
    asked_quality: float | None,
    used_k: int | None,
    old_sidecars: Sequence[Path],
) -> Iterator[str]:
    """Tell the user where the output is not quite what they asked for."""
    for path in old_sidecars:
        yield f"{path.name} is not from this archive, but will be read with it"
    origin = selection.archive.header.metadata.origin
    k = selection.options.k
    is_restored = outputs.restores(selection, file_format)
    if style.as_source and origin and not is_restored and file_format.name != origin.format:
        yield f"written as {file_format.name}: {origin.format} would not hold it whole"
    if asked_quality != style.quality:
        yield f"the quality was not used, as it does not apply to this {file_format.name} file"
    if k and used_k and used_k < (highest_rank(k) or 0):
        yield f"k was lowered from {rank_text(k)} to {used_k}, as the archive holds no more"


def _sidecars_beside(target: Path, file_format: Format) -> list[Path]:
    return [] if target == STANDARD_OUTPUT else list(sidecars_of(target, file_format).values())


def _refuse_loss(archive: Archive, target: Path, old_sidecars: Sequence[Path], path: Path) -> None:
    """Refuse to overwrite `path` if it is the archive's original, or if that would leave sidecars
    that describe a different file. `old_sidecars` lie beside the target, and are not from this
    archive."""
    guarantee = archive.header.guarantee
    # An exact copy that `decode` made looks like the original, but can be made again.
    if not (guarantee and guarantee.lossless and ".decoded" in path.suffixes):
        refuse_original(archive.header.metadata.origin, path)
    if path == target and old_sidecars:
        raise FileError(
            f"{old_sidecars[0]} belongs with the old {target.name} and would be wrong for the new "
            "one; remove it, or decode to another place"
        )


def _means_source(format: str | None) -> bool:
    return (format or "").lower() == SOURCE_FORMAT


def _target(
    source: StrPath, output: StrPath | None, selection: Selection, format: str | None
) -> tuple[Path, str]:
    """The output's path, and the suffix that gives its format."""
    if _means_source(format):
        target, suffix = _restored_name(source, output, selection)
    elif format or output is None or output == "-" or names_folder(output):
        suffix = format_suffix(format) if format else outputs.default_suffix(selection)
        target = output_path(source, output, ".decoded" + suffix)
    else:
        target = output_path(source, output, "")
    if target == STANDARD_OUTPUT:
        return target, suffix
    if format and named_format(suffix) is not named_format(suffix_of(target.name)):
        raise OptionError(f"the format {format} contradicts the name {target}")
    return target, suffix_of(target.name)


def restored_name(source: StrPath, output: StrPath | None, archive: Archive) -> tuple[Path, str]:
    """The path to decode to in the source's own format, and the suffix of that format.

    For example, a.JPG.npz gives a.JPG.
    """
    return _restored_name(source, output, select(archive, DecodeOptions()))


def _restored_name(
    source: StrPath, output: StrPath | None, selection: Selection
) -> tuple[Path, str]:
    spelt = suffix_of(Path(source).stem)  # the .jpg of a.jpg.npz
    suffix = outputs.source_suffix(selection, spelt)
    if spelt == suffix and source != "-" and (output is None or names_folder(output)):
        return output_path(source, output, ""), suffix
    # Programs for stereo and 360-degree photos recognise them by a suffix such as .mpo or .insp.
    carried = selection.archive.header.metadata.carried
    file_format = outputs.restorable_format(selection)
    if file_format and carried and carried.own_suffix.lower() in file_format.suffixes:
        return output_path(source, output, carried.own_suffix), carried.own_suffix.lower()
    return output_path(source, output, suffix), suffix


def _is_file(source: ImageSource) -> bool:
    """Whether the source is a file, a pipe or bytes, and not a folder or a picture in memory."""
    if isinstance(source, str | os.PathLike):
        return not Path(source).is_dir()
    return not is_array(source) and not isinstance(source, Image.Image)


def rereadable(source: ImageSource) -> ImageSource:
    """The source itself, or its bytes if it is a pipe or a stream, which can be read only once."""
    if not _is_file(source) or (isinstance(source, str | os.PathLike) and status_of(source)):
        return source
    with open_source(cast(Source, source)) as stream:
        return stream.read()


def read_or_decode(source: ImageSource, reading: ReadSettings | None = None) -> Picture:
    """Like `read_picture`, but an archive is decoded. Its `source_format` is then "archive"."""
    reading = reading or ReadSettings()
    source = rereadable(source)
    if not _is_file(source):
        return read_picture(source, reading)
    file = cast(Source, source)
    with open_source(file) as stream:
        is_archive = stream.read(len(ZIP[0])) in ZIP
        size = stream.seek(0, io.SEEK_END)
    if not is_archive:
        return read_picture(file, reading)
    decoded = decode_picture(
        file, frame=reading.frame, array=reading.array, max_pixels=reading.max_pixels
    )
    return replace(surveyed(decoded), source_size=size, source_format="archive")
