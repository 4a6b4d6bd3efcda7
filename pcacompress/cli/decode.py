"""`pcacompress decode`."""

import click

from pcacompress.cli import console, params
from pcacompress.cli.framework import Command
from pcacompress.text import size_text


@click.command(cls=Command)
@click.argument("archive")
@click.option("-k", type=click.IntRange(1), metavar="K", help="Use only the first K components.")
@params.limit_option
@params.output_options
def decode(
    archive: str,
    k: int | None,
    max_pixels: int,
    output: str | None,
    force: bool,
    as_json: bool,
    quiet: bool,
) -> None:
    """Rebuild the picture in an archive.

    It goes to NAME.decoded.png, or to NAME.decoded.tif where PNG cannot hold it. With -o, the
    suffix picks the format.

    \b
    Examples:
      pcacompress decode photo.npz
      pcacompress decode photo.npz -k 10 -o rough.jpg
    """
    from pcacompress.decoding import decode_file

    with console.progress_bar("decoding", quiet) as bar:
        report = decode_file(archive, output, k, max_pixels=max_pixels, force=force, progress=bar)
    record = {
        "source": str(report.source),
        "output": str(report.output),
        **console.layout_record(report.layout, report.has_alpha),
        "k": report.k,
        "bytes": report.size,
    }
    facts = [console.layout_text(report.layout, report.has_alpha), size_text(report.size)]
    if report.k:
        facts.append(f"k = {report.k}")
    summary = f"{report.source} -> {report.output} ({', '.join(facts)})"
    console.show(record, [summary], report.notes, as_json, quiet)
