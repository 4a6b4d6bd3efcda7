"""Archives to pictures."""

from pathlib import Path

from pcacompress.api.reports import DecodeReport
from pcacompress.archive import Archive, read_archive
from pcacompress.errors import OptionError
from pcacompress.images.picture import Picture
from pcacompress.images.write import default_suffix, file_contents, format_suffix, output_format
from pcacompress.rows.factors import read_factors, rebuild
from pcacompress.samples.layout import Pixels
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
        return decode_archive(read_archive(stream, max_pixels), k)[0]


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
        metadata = archive.header.metadata
        suffix = format_suffix(format) if format else default_suffix(layout, has_alpha, metadata)
        target = output_path(source, output, ".decoded" + suffix)
        make_folder(output)
        check_outputs([target], source, force)
        file_format = output_format(
            suffix if target == STANDARD_OUTPUT else target.suffix, layout, has_alpha, metadata
        )
        if format and file_format != output_format(suffix, layout, has_alpha, metadata):
            raise OptionError(f"the format {format} contradicts the name {target}")
        picture, used = decode_archive(archive, k, lambda done, total: progress(done, 2 * total))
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
    archive: Archive, k: int | None = None, progress: Progress = no_progress
) -> tuple[Picture, int | None]:
    """The picture, by the codec that the header names, and the number of components used."""
    header = archive.header
    if header.method == "patch":
        if k is not None:
            raise OptionError("k is for row PCA archives, and this one uses the patch method")
        from pcacompress.patch import decoder

        return archive.picture(decoder.decode(archive.payload, header.layout, progress)), None
    factors = read_factors(archive.array, header.layout)
    factors = factors.first(k or factors.k)
    return archive.picture(rebuild(factors, header.layout)), factors.k
