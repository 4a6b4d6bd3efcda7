"""The `info` command, which describes archives without decoding them."""

from typing import TYPE_CHECKING

import click

from pcacompress.cli import batch, console, params
from pcacompress.cli.framework import Command
from pcacompress.errors import PCACompressError
from pcacompress.system.text import count_text, size_text, table

if TYPE_CHECKING:
    from pcacompress.api.info import ArchiveInfo


@click.command(cls=Command)
@params.files_argument("archives", "ARCHIVE...")
@params.array_option
@params.limit_option
@click.option(
    "-v",
    "--verbose",
    is_flag=True,
    help="Also show the codec's settings and the size of each part of the archive.",
)
@params.json_option
def info(
    archives: tuple[str, ...],
    array: str | None,
    max_pixels: int | None,
    verbose: bool,
    as_json: bool,
) -> None:
    """Show what archives hold, without decoding them.

    One archive gets a full description. Several archives, or a folder, get one line each.

    \b
    Examples:
      pcacompress info photo.npz
      pcacompress info archives --json
    """
    from pcacompress.api.info import archive_info

    if batch.is_batch(archives):
        _list_archives(archives, array, max_pixels, as_json)
        return
    found = archive_info(archives[0], array=array, max_pixels=max_pixels)
    lines = _summary(archives[0], found) + (_internals(found) if verbose else [])
    console.show(_record(archives[0], found), lines, [], as_json, False)


def _list_archives(
    archives: tuple[str, ...], array: str | None, max_pixels: int | None, as_json: bool
) -> None:
    from pcacompress.api.info import archive_info
    from pcacompress.batch.jobs import list_jobs
    from pcacompress.formats.folders import is_archive

    job_list, sizes = list_jobs(archives, None, is_archive), []
    for failure in job_list.failures:
        console.say(f"Error: {failure.reason}", err=True)
    for name in (job.source for job in job_list.jobs):
        try:
            found = archive_info(name, array=array, max_pixels=max_pixels)
        except PCACompressError as error:
            console.say(f"Error: {error}", err=True)
            continue
        sizes.append(found.size)
        facts = [console.layout_text(found.layout, found.has_alpha), *_method_facts(found)]
        line = f"{name}: {', '.join(facts)}, {size_text(found.size)}"
        if found.has_position:
            line += ", holds a GPS position"
        console.show(_record(name, found), [line], [], as_json, quiet=False)
    failed = len(job_list.failures) + len(job_list.jobs) - len(sizes)
    if not as_json:
        failures = f", {failed:,} failed" if failed else ""
        console.say(f"{len(sizes):,} read ({size_text(sum(sizes))}){failures}")
    if failed:
        click.get_current_context().exit(1)


def _record(archive: str, found: "ArchiveInfo") -> dict[str, object]:
    return {
        "source": archive,
        "method": found.method,
        **console.layout_record(found.layout, found.has_alpha),
        "k": found.k,
        "quality": found.quality,
        **found.details,
        **console.guarantee_record(found.guarantee),
        "exact_samples": found.exact_samples,
        "metadata": found.metadata,
        "private_keys": found.private_keys,
        "taken": found.taken,
        "camera": found.camera,
        "keywords": found.keywords,
        "caption": found.caption,
        "arrays": console.array_records(found.arrays),
        "source_format": found.source_format,
        "bytes": found.size,
        "bits_per_pixel": found.bits_per_pixel,
        "parts": found.parts,
    }


def _method_facts(found: "ArchiveInfo") -> list[str]:
    facts: list[str] = [found.method]
    if found.k:
        facts.append(f"k = {found.k}")
    if found.quality:
        facts.append(f"quality {found.quality:g}")
    return facts


def _summary(name: str, found: "ArchiveInfo") -> list[str]:
    lines = [
        f"{name} ({console.layout_text(found.layout, found.has_alpha)})",
        f"  method   {', '.join(_method_facts(found))}",
    ]
    if len(found.arrays) > 1:
        lines += console.array_lines(found.arrays)
    else:
        lines.append(f"  bound    {found.guarantee or 'none'}")
    if found.exact_samples:
        samples = count_text(found.exact_samples, "sample")
        lines.append(f"  exact    {samples} (no-data, outliers or very common values)")
    if found.taken:
        lines.append(f"  taken    {found.taken.replace('T', ' ')}")
    if found.camera:
        lines.append(f"  camera   {found.camera}")
    if found.caption:
        lines.append(f"  caption  {found.caption}")
    if found.keywords:
        lines.append(f"  keywords {', '.join(found.keywords)}")
    lines.append(f"  metadata {', '.join(found.metadata) or 'none'}")
    if found.private_keys:
        keys = ", ".join(found.private_keys)
        lines.append(f"  private  {keys} (encode with --metadata safe to remove these keys)")
    if found.source_format:
        lines.append(f"  source   {found.source_format}")
    return [*lines, f"  size     {console.size_line(found)}"]


def _internals(found: "ArchiveInfo") -> list[str]:
    """The lines that --verbose adds."""
    parts = [
        (f"  {part}", f"{size:,}", f"{size / found.size:.1%}") for part, size in found.parts.items()
    ]
    details = [
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in found.details.items()
    ]
    return table(parts) + ([f"  codec    {', '.join(details)}"] if details else [])
