"""`pcacompress info`."""

from typing import TYPE_CHECKING

import click

from pcacompress.cli import console, params
from pcacompress.cli.framework import Command

if TYPE_CHECKING:
    from pcacompress.api.info import ArchiveInfo


@click.command(cls=Command)
@click.argument("archive")
@params.limit_option
@params.json_option
def info(archive: str, max_pixels: int | None, as_json: bool) -> None:
    """Show what an archive holds, without decoding it.

    \b
    Examples:
      pcacompress info photo.npz
      pcacompress info photo.npz --json
    """
    from pcacompress.api.info import archive_info

    found = archive_info(archive, max_pixels=max_pixels)
    record = {
        "source": archive,
        "method": found.method,
        **console.layout_record(found.layout, found.has_alpha),
        "k": found.k,
        "quality": found.quality,
        **found.details,
        **console.guarantee_record(found.guarantee),
        "exact_samples": found.exact_samples,
        "metadata": found.metadata,
        "bytes": found.size,
        "bits_per_pixel": found.bits_per_pixel,
        "parts": found.parts,
    }
    console.show(record, _summary(archive, found), [], as_json, quiet=False)


def _summary(name: str, found: "ArchiveInfo") -> list[str]:
    facts: list[str] = [found.method]
    facts += [f"k = {found.k}"] if found.k else []
    facts += [f"quality {found.quality:g}"] if found.quality else []
    details = [
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in found.details.items()
    ]
    parts = [
        (f"  {part}", f"{size:,}", f"{size / found.size:.1%}") for part, size in found.parts.items()
    ]
    return [
        f"{name} ({console.layout_text(found.layout, found.has_alpha)})",
        f"  method    {', '.join(facts)} ({', '.join(details)})",
        f"  bound     {found.guarantee or 'none'}",
        *[f"  mask      {found.exact_samples:,} no-data or extreme samples, kept exactly"]
        * bool(found.exact_samples),
        f"  metadata  {', '.join(found.metadata) or 'none'}",
        f"  size      {console.size_line(found.size, found.layout)}",
        *console.table(parts),
    ]
