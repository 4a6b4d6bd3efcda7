"""Archives to pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pcacompress.api import outputs
from pcacompress.api.freshness import refuse_original
from pcacompress.api.reports import DecodeReport
from pcacompress.api.selection import Selection
from pcacompress.archive import Archive, read_archive
from pcacompress.errors import FileError, OptionError
from pcacompress.formats.frames import Crop
from pcacompress.formats.source import sidecars_of
from pcacompress.formats.write import Style, check_style, format_suffix, has_quality, named_format
from pcacompress.picture import Picture
from pcacompress.samples.layout import Pixels
from pcacompress.settings.formats import Format, suffix_of
from pcacompress.settings.options import (
    Rank,
    ReadSettings,
    check_crop,
    checked_rank,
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
Window = Sequence[int]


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
    """The array that was encoded, in its shape and type: (H, W) for grey, (H, W, C) for colour.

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
    return decode_picture(
        archive, k, frame=frame, array=array, crop=crop, max_side=max_side, max_pixels=max_pixels
    ).masked_values()


@fork_guard()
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
    """Like `decode`, but with the metadata beside the pixels.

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
    reading = ReadSettings(frame, max_pixels=max_pixels, array=array)
    with open_source(archive) as stream:
        return Selection(
            read_archive(stream, max_pixels), reading, checked_rank(k), _as_crop(crop), max_side
        ).decode()[0]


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
    like, as_source = status_of(source), (format or "").lower() == SOURCE_FORMAT
    reading = ReadSettings(frame, max_pixels=max_pixels, array=array)
    style = Style(quality, as_source)
    with open_source(source) as stream:
        archive = read_archive(stream, max_pixels)
        selection = Selection(
            archive, reading, checked_rank(k), _as_crop(crop), max_side, recodes=quality is not None
        )
        origin = archive.header.metadata.origin
        target, suffix = _target(source, output, selection, format)
        if as_source and quality is not None and not has_quality(named_format(suffix)):
            selection, style = replace(selection, recodes=False), Style(None, as_source)
            target, suffix = _target(source, output, selection, format)
        make_folder(output)
        check_outputs([target], source, force=True)  # a place that is no good, whatever the format
        row = named_format(suffix)
        outputs.check_format(selection, row)
        check_style(row, style)
        check_outputs([target, *outputs.paths_beside(selection, row, target)], source, force)
        with scratch_in(None if target == STANDARD_OUTPUT else target.parent):
            files, made = outputs.make_output(
                selection,
                suffix,
                target,
                style,
                lambda done, total: progress(done, 2 * total),
            )
            strangers = [path for path in _sidecars_beside(target, row) if path not in files]
            vet = partial(_refuse_loss, archive, target, strangers)
            sizes = write_outputs(files, source, force, like, vet=vet)
    progress(2, 2)
    is_restored, notes = outputs.restores(selection, row), made.notes
    notes += [
        f"{path.name} is not from this archive, but will be read with it" for path in strangers
    ]
    if as_source and origin and not is_restored and row.name != origin.format:
        notes.append(f"written as {row.name}: {origin.format} would not hold it whole")
    if quality != style.quality:
        notes.append(f"the quality was not used, as it does not apply to this {row.name} file")
    if k and made.k and made.k < (highest_rank(k) or 0):
        notes.append(f"k was lowered from {rank_text(k)} to {made.k}, all that the archive holds")
    shown = archive.header if is_restored else selection.outline
    return DecodeReport(
        Path(source),
        target,
        archive.header.method,
        shown.layout,
        shown.has_alpha,
        sizes[target],
        archive.size,
        made.k,
        tuple(notes),
    )


def _sidecars_beside(target: Path, row: Format) -> list[Path]:
    return [] if target == STANDARD_OUTPUT else list(sidecars_of(target, row).values())


def _refuse_loss(archive: Archive, target: Path, strangers: Sequence[Path], path: Path) -> None:
    """Called for each `path` that is about to get other bytes. `strangers` are the target's
    sidecars that the archive does not write."""
    guarantee = archive.header.guarantee
    # An exact copy that `decode` made looks like the original, but can be made again.
    if not (guarantee and guarantee.lossless and ".decoded" in path.suffixes):
        refuse_original(archive.header.metadata.origin, path)
    if path == target and strangers:
        raise FileError(
            f"{strangers[0]} belongs with the old {target.name} and would be wrong for the new "
            "one; remove it, or decode to another place"
        )


def _as_crop(window: Window | None) -> Crop | None:
    if window is None:
        return None
    if isinstance(window, str) or len(window) != 4:
        raise OptionError(f"crop must be a window X,Y,WIDTH,HEIGHT, not {window!r}")
    check_crop(tuple(window))
    return Crop(*map(int, window))


def _target(
    source: StrPath, output: StrPath | None, selection: Selection, format: str | None
) -> tuple[Path, str]:
    """The output's path, and the suffix that gives its format."""
    if (format or "").lower() == SOURCE_FORMAT:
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
    """The output in its source's format, and that format's suffix. a.JPG.npz gives a.JPG."""
    return _restored_name(source, output, Selection(archive, ReadSettings()))


def _restored_name(
    source: StrPath, output: StrPath | None, selection: Selection
) -> tuple[Path, str]:
    spelt = suffix_of(Path(source).stem)
    suffix = outputs.source_suffix(selection, spelt)
    if spelt == suffix and source != "-" and (output is None or names_folder(output)):
        return output_path(source, output, ""), suffix
    # Stereo and 360-degree programs go by a suffix such as .mpo or .insp.
    carried, row = selection.archive.header.metadata.carried, outputs.own_format(selection)
    if row and carried and carried.own_suffix.lower() in row.suffixes:
        return output_path(source, output, carried.own_suffix), carried.own_suffix.lower()
    return output_path(source, output, suffix), suffix
