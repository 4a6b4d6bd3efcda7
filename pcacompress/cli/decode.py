"""The `decode` command, which turns archives back into pictures or scientific files."""

from functools import partial
from typing import TYPE_CHECKING

import click

from pcacompress.cli import batch, console, params
from pcacompress.cli.framework import Command
from pcacompress.system.text import size_text

if TYPE_CHECKING:
    from pcacompress.api.reports import DecodeReport


# The headings in --help, each with the first option under it.
_SECTIONS = {
    "Decoding only a part": "k",
    "The file to write": "format",
    "Many files": "jobs",
    "Output": "output",
}


@click.command(cls=Command, sections=_SECTIONS)
@params.files_argument("archives", "ARCHIVE...")
@click.option(
    "-k",
    type=params.rank,
    metavar="K",
    help="Use only the first K components of a row PCA archive, or of any cube. "
    "Three numbers, such as 50,5,5, give each channel its own K.",
)
@params.frame_option
@params.array_option
@click.option(
    "--crop",
    type=params.crop,
    metavar="X,Y,W,H",
    help="Decode only the window of W by H pixels whose top left corner is at X,Y. "
    "Any map or sky coordinates are adjusted to match.",
)
@click.option(
    "--format",
    metavar="NAME",
    help="Write this format, such as png, tif, jpg, npy or fits. "
    "--format source restores each file's original format, and leaves .decoded out of its name.",
)
@click.option(
    "-q",
    "--quality",
    type=params.quality,
    metavar="Q",
    help="Write a JPEG, WebP, AVIF or HEIC file at this quality, from 1 to 100.",
)
@click.option(
    "--max-side",
    type=click.IntRange(1),
    metavar="N",
    help="Reduce the picture until neither side is longer than N pixels.",
)
@params.limit_option
@params.batch_options
@params.output_options
def decode(
    archives: tuple[str, ...],
    k: int | tuple[int, ...] | None,
    frame: int | None,
    array: str | None,
    crop: tuple[int, ...] | None,
    format: str | None,
    quality: float | None,
    max_side: int | None,
    max_pixels: int | None,
    jobs: int | None,
    skip_existing: bool,
    copy_others: bool,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Turn archives back into pictures or scientific files.

    Each ARCHIVE is a file, a folder, or - for standard input. A picture is written to
    NAME.decoded.png, and a scientific file goes back to its own format. If -o names a file, its
    suffix chooses the format.

    \b
    Examples:
      pcacompress decode photo.npz
      pcacompress decode photo.npz -k 10 -o rough.jpg
      pcacompress decode cube.npz --frame 12
      pcacompress decode archives -o photos --format source
    """
    if batch.is_batch(archives, skip_existing or copy_others):
        from pcacompress.batch.run import decode_many

        decode_all = partial(
            decode_many,
            archives,
            output,
            k,
            frame=frame,
            array=array,
            crop=crop,
            max_side=max_side,
            format=format,
            quality=quality,
            max_pixels=max_pixels,
            force=force,
            skip_existing=skip_existing,
            copy_others=copy_others,
            jobs=jobs,
        )
        batch.run_batch("decoding", decode_all, _record, as_json, quiet)
        return
    from pcacompress.api.decoding import decode_file

    with batch.cores(jobs), console.progress_bar("decoding", quiet) as bar:
        report = decode_file(
            archives[0],
            output,
            k,
            frame=frame,
            array=array,
            crop=crop,
            max_side=max_side,
            format=format,
            quality=quality,
            max_pixels=max_pixels,
            force=force,
            progress=bar,
        )
    facts = [console.layout_text(report.layout, report.has_alpha), size_text(report.size)]
    if report.k:
        facts.append(f"k = {report.k}")
    summary = f"{report.source} -> {report.output} ({', '.join(facts)})"
    console.show(_record(report), [summary], report.notes, as_json, quiet, [report.output])


def _record(report: "DecodeReport") -> dict[str, object]:
    return {
        "source": str(report.source),
        "output": str(report.output),
        "method": report.method,
        **console.layout_record(report.layout, report.has_alpha),
        "k": report.k,
        "bytes": report.size,
    }
