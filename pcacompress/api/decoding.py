"""Archives to pictures."""

from pathlib import Path

from pcacompress.api.methods import codec_of
from pcacompress.api.reports import DecodeReport
from pcacompress.archive import Archive, read_archive
from pcacompress.archive.results import Wanted
from pcacompress.errors import OptionError
from pcacompress.images.picture import Picture
from pcacompress.images.write import default_suffix, format_suffix, output_format, write_picture
from pcacompress.samples.layout import Pixels
from pcacompress.settings.methods import METHODS
from pcacompress.settings.options import check_whole
from pcacompress.system.files import (
    STANDARD_OUTPUT,
    Source,
    StrPath,
    check_outputs,
    make_folder,
    open_source,
    output_path,
    write_outputs,
)
from pcacompress.system.progress import Progress, no_progress


def decode(archive: Source, k: int | None = None, *, max_pixels: int | None = None) -> Pixels:
    """The pixels of an archive, in the type that they had: (H, W) for grey, else (H, W, C).

    Args:
        archive: its bytes, its path, or a binary file.
        k: use only the first k components of a row PCA archive.
        max_pixels: refuse a larger picture before decoding it.
    """
    return decode_picture(archive, k, max_pixels=max_pixels).to_array()


def decode_picture(
    archive: Source, k: int | None = None, *, max_pixels: int | None = None
) -> Picture:
    """Like `decode`, but with the colour profile, EXIF and dpi beside the pixels."""
    check_whole("k", k)
    with open_source(archive) as stream:
        return decode_archive(read_archive(stream, max_pixels), Wanted(k))[0]


def decode_file(
    source: StrPath,
    output: StrPath | None = None,
    k: int | None = None,
    *,
    format: str | None = None,
    max_pixels: int | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> DecodeReport:
    """Decode an archive to `output`, in the format that its suffix names, and report.

    The default is the archive's name with .decoded.png, or .decoded.tif where PNG will not do.
    `format`, such as "jpg", takes the place of that suffix.
    """
    check_whole("k", k)
    with open_source(source) as stream:
        archive = read_archive(stream, max_pixels)
        layout, has_alpha = archive.header.layout, archive.header.alpha is not None
        suffix = format_suffix(format) if format else default_suffix(layout, has_alpha)
        target = output_path(source, output, ".decoded" + suffix)
        make_folder(output)
        check_outputs([target], source, force)
        file_format = output_format(
            suffix if target == STANDARD_OUTPUT else target.suffix, layout, has_alpha
        )
        if format and file_format != output_format(suffix, layout, has_alpha):
            raise OptionError(f"the format {format} contradicts the name {target}")
        picture, used = decode_archive(
            archive, Wanted(k), lambda done, total: progress(done, 2 * total)
        )
        progress(1, 2)
        data = write_picture(picture, file_format)
    write_outputs({target: data}, source, force)
    progress(2, 2)
    notes = file_format.notes(picture.metadata)
    if k and used and used < k:
        notes += (f"k was lowered from {k} to {used}, all that the archive holds",)
    return DecodeReport(
        Path(source),
        target,
        archive.header.method,
        layout,
        has_alpha,
        len(data),
        archive.size,
        used,
        notes,
    )


def decode_archive(
    archive: Archive, wanted: Wanted, progress: Progress = no_progress
) -> tuple[Picture, int | None]:
    """The picture, by the codec that the header names, and the number of components used."""
    method = METHODS[archive.header.method]
    if wanted.k is not None and "k" not in method.options:
        raise OptionError(
            f"k is for row PCA archives and band PCA, and this one uses {method.title}"
        )
    decoded = codec_of(method.name).decode(archive, wanted, progress)
    return archive.picture(decoded.colour, wanted.band), decoded.k
