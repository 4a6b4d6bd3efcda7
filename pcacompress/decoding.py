"""Archives to pictures."""

from pathlib import Path

from pcacompress.archive import Archive, read_archive
from pcacompress.errors import ArchiveError
from pcacompress.files import (
    Source,
    StrPath,
    check_outputs,
    open_source,
    output_path,
    write_outputs,
)
from pcacompress.images.picture import Picture
from pcacompress.images.write import default_suffix, output_format, write_picture
from pcacompress.layout import Pixels
from pcacompress.options import DEFAULT_MAX_PIXELS, Progress, check_whole, no_progress
from pcacompress.reports import DecodeReport
from pcacompress.rows.factors import read_factors, rebuild


def decode(
    archive: Source, k: int | None = None, *, max_pixels: int = DEFAULT_MAX_PIXELS
) -> Pixels:
    """The pixels of an archive, in the type that they had: (H, W) for grey, else (H, W, C).

    Args:
        archive: its bytes, its path, or a binary file.
        k: use only the first k components.
        max_pixels: refuse a larger picture before decoding it.
    """
    return decode_picture(archive, k, max_pixels=max_pixels).to_array()


def decode_picture(
    archive: Source, k: int | None = None, *, max_pixels: int = DEFAULT_MAX_PIXELS
) -> Picture:
    """Like `decode`, but with the colour profile, EXIF and dpi beside the pixels."""
    check_whole("k", k)
    with open_source(archive) as stream:
        return _decode(read_archive(stream, max_pixels), k)[0]


def decode_file(
    source: StrPath,
    output: StrPath | None = None,
    k: int | None = None,
    *,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    force: bool = False,
    progress: Progress = no_progress,
) -> DecodeReport:
    """Decode an archive to `output`, in the format that its suffix names, and report.

    The default is the archive's name with .decoded.png, or .decoded.tif where PNG will not do.
    """
    check_whole("k", k)
    with open_source(source) as stream:
        archive = read_archive(stream, max_pixels)
        layout, has_alpha = archive.header.layout, archive.header.alpha is not None
        target = output_path(source, output, ".decoded" + default_suffix(layout, has_alpha))
        check_outputs([target], source, force)
        file_format = output_format(target.suffix, layout, has_alpha)
        progress(0, 2)
        picture, used = _decode(archive, k)
        progress(1, 2)
        data = write_picture(picture, file_format)
    write_outputs({target: data}, source, force)
    progress(2, 2)
    notes = file_format.notes(picture.metadata)
    if k and used and used < k:
        notes += (f"k was lowered from {k} to {used}, all that the archive holds",)
    return DecodeReport(Path(source), target, layout, has_alpha, len(data), used, notes)


def _decode(archive: Archive, k: int | None) -> tuple[Picture, int | None]:
    """The picture, by the codec that the header names, and the number of components used."""
    header = archive.header
    if header.method != "rows":
        raise ArchiveError(f"this release cannot decode the {header.method} method")
    factors = read_factors(archive.array, header.layout)
    factors = factors.first(k or factors.k)
    return archive.picture(rebuild(factors, header.layout)), factors.k
