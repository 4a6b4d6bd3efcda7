"""Archives to pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pcacompress.api.methods import codec_of
from pcacompress.api.reports import DecodeReport
from pcacompress.archive import Archive, read_archive
from pcacompress.archive.results import Wanted
from pcacompress.errors import OptionError
from pcacompress.images.frames import pick_frame
from pcacompress.images.picture import Picture
from pcacompress.images.write import default_suffix, file_contents, format_suffix, output_format
from pcacompress.samples.layout import Pixels
from pcacompress.settings.methods import METHODS
from pcacompress.settings.options import check_whole
from pcacompress.system.files import (
    STANDARD_OUTPUT,
    Source,
    StrPath,
    check_outputs,
    make_folder,
    naming,
    open_source,
    output_path,
    write_outputs,
)
from pcacompress.system.forks import undivided
from pcacompress.system.progress import Progress, no_progress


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
    if not picture.masked:
        return picture.to_array()
    mask = replace(picture, colour=picture.masked.mask, alpha=None).to_array()
    mask = mask if picture.alpha is None else picture.masked.mask
    return np.ma.MaskedArray(picture.to_array(), mask, fill_value=picture.masked.fill_value.item())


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
    `format`, such as "jpg", takes the place of that suffix.
    """
    with open_source(source) as stream:
        archive = read_archive(stream, max_pixels)
        wanted, has_alpha = _wanted(archive, k, frame), archive.header.alpha is not None
        layout, metadata = archive.described(wanted.band)
        suffix = format_suffix(format) if format else default_suffix(layout, has_alpha, metadata)
        target = output_path(source, output, ".decoded" + suffix)
        make_folder(output)
        check_outputs([target], source, force)
        file_format = output_format(
            suffix if target == STANDARD_OUTPUT else target.suffix, layout, has_alpha, metadata
        )
        if format and file_format != output_format(suffix, layout, has_alpha, metadata):
            raise OptionError(f"the format {format} contradicts the name {target}")
        picture, used = decode_archive(
            archive, wanted, lambda done, total: progress(done, 2 * total)
        )
        progress(1, 2)
        contents = file_contents(picture, file_format)
    with naming(source):
        size = write_outputs({target: contents}, source, force)[target]
    progress(2, 2)
    notes = file_format.notes(picture)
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


def decode_archive(
    archive: Archive, wanted: Wanted, progress: Progress = no_progress
) -> tuple[Picture, int | None]:
    """The picture, by the codec that the header names, and the number of components used."""
    decoded = codec_of(archive.header.method).decode(archive, wanted, progress)
    return archive.picture(decoded.colour, wanted.band), decoded.k
