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
    description = archive_info(archives[0], array=array, max_pixels=max_pixels)
    lines = _summary(archives[0], description) + (_internals(description) if verbose else [])
    console.show(_record(archives[0], description), lines, [], as_json, False)


def _list_archives(
    archives: tuple[str, ...], array: str | None, max_pixels: int | None, as_json: bool
) -> None:
    from pcacompress.api.info import archive_info
    from pcacompress.batch.jobs import list_jobs
    from pcacompress.formats.folders import is_archive

    job_list = list_jobs(archives, None, is_archive)
    sizes = []
    for failure in job_list.failures:
        console.say(f"Error: {failure.reason}", err=True)
    for name in (job.source for job in job_list.jobs):
        try:
            description = archive_info(name, array=array, max_pixels=max_pixels)
        except PCACompressError as error:
            console.say(f"Error: {error}", err=True)
            continue
        sizes.append(description.size)
        facts = [
            console.layout_text(description.layout, description.has_alpha),
            *_method_facts(description),
        ]
        line = f"{name}: {', '.join(facts)}, {size_text(description.size)}"
        if description.has_position:
            line += ", holds a GPS position"
        console.show(_record(name, description), [line], [], as_json, quiet=False)
    failed = len(job_list.failures) + len(job_list.jobs) - len(sizes)
    if not as_json:
        failures = f", {failed:,} failed" if failed else ""
        archives_read = count_text(len(sizes), "archive")
        console.say(f"{archives_read} with correct checksums ({size_text(sum(sizes))}){failures}")
    if failed:
        click.get_current_context().exit(1)


def _record(archive: str, description: "ArchiveInfo") -> dict[str, object]:
    return {
        "source": archive,
        "method": description.method,
        **console.layout_record(description.layout, description.has_alpha),
        "k": description.k,
        "quality": description.quality,
        **description.details,
        **console.guarantee_record(description.guarantee),
        "exact_samples": description.exact_samples,
        "metadata": description.metadata,
        "private_keys": description.private_keys,
        "taken": description.taken,
        "camera": description.camera,
        "keywords": description.keywords,
        "caption": description.caption,
        "arrays": console.array_records(description.arrays),
        "source_format": description.source_format,
        "bytes": description.size,
        "bits_per_pixel": description.bits_per_pixel,
        "parts": description.parts,
    }


def _method_facts(description: "ArchiveInfo") -> list[str]:
    facts: list[str] = [description.method]
    if description.k:
        facts.append(f"k = {description.k}")
    if description.quality:
        facts.append(f"quality {description.quality:g}")
    return facts


def _summary(name: str, description: "ArchiveInfo") -> list[str]:
    lines = [
        f"{name} ({console.layout_text(description.layout, description.has_alpha)})",
        f"  method   {', '.join(_method_facts(description))}",
    ]
    if len(description.arrays) > 1:
        lines += console.array_lines(description.arrays)
    else:
        lines.append(
            f"  bound    {description.guarantee or 'none (lossy, with no limit on any one error)'}"
        )
    if description.exact_samples:
        samples = count_text(description.exact_samples, "sample")
        lines.append(f"  exact    {samples} (no-data, outliers or very common values)")
    if description.taken:
        lines.append(f"  taken    {description.taken.replace('T', ' ')}")
    if description.camera:
        lines.append(f"  camera   {description.camera}")
    if description.caption:
        lines.append(f"  caption  {description.caption}")
    if description.keywords:
        lines.append(f"  keywords {', '.join(description.keywords)}")
    lines.append(f"  metadata {', '.join(description.metadata) or 'none'}")
    if description.private_keys:
        keys = ", ".join(description.private_keys)
        lines.append(f"  private  {keys} (encode with --metadata safe to remove these keys)")
    if description.source_format:
        lines.append(f"  source   {description.source_format}")
    return [*lines, f"  size     {console.size_line(description)}"]


def _internals(description: "ArchiveInfo") -> list[str]:
    """The lines that --verbose adds."""
    parts = [
        (f"  {part}", f"{size:,}", f"{size / description.size:.1%}")
        for part, size in description.parts.items()
    ]
    details = []
    for key, value in description.details.items():
        text = f"{value:.4g}" if isinstance(value, float) else str(value)
        details.append(text if key == "codec" else f"{key} {text}")
    return table(parts) + ([f"  codec    {', '.join(details)}"] if details else [])
