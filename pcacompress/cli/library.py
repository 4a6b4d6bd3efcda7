"""`pcacompress compare PHOTOS ARCHIVES`, for two folders."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from pcacompress.cli import batch, console
from pcacompress.settings.options import ReadSettings
from pcacompress.system.text import psnr_text, table

if TYPE_CHECKING:
    from pcacompress.batch.audit import Audit, Finding

_WORST = 10


def compare_library(
    photos: str, archives: str, reading: ReadSettings, jobs: int | None, as_json: bool, quiet: bool
) -> None:
    """Exit with 1 if any picture lacks a sound archive or copy."""
    from pcacompress.batch.audit import compare_many

    def each(finding: "Finding") -> None:
        if finding.reason:
            console.say(f"Error: {finding.reason}", err=True)
        figures = {"psnr": console.finite(finding.psnr), "ssim": console.finite(finding.ssim)}
        record = {**vars(finding), "source": str(finding.source), **figures}
        console.show(record, [], [], as_json, quiet)

    with console.progress_bar("comparing", quiet, counted=True) as progress:
        audit = compare_many(photos, archives, reading, jobs=jobs, each=each, progress=progress)
    for path in audit.orphans:
        record = {"source": str(path), "status": "orphan"}
        console.show(record, [f"note: {path}: its source has gone"], [], as_json, quiet)
    for line in [] if quiet or as_json else _summary(audit):
        console.say(line)
    if audit.faults:
        click.get_current_context().exit(1)


def _summary(audit: "Audit") -> list[str]:
    rows = [
        (str(finding.source), psnr_text(finding.psnr or 0), f"{finding.ssim:.4f}")
        for finding in audit.worst(_WORST)
    ]
    counts = Counter[str]({"sound": 0})
    counts.update(finding.status for finding in audit.findings)
    totals = [f"{count:,} {status}" for status, count in counts.items()]
    totals += [f"{sum(audit.passed_over.values()):,} passed over"] * bool(audit.passed_over)
    return [
        *(table([("the worst", "PSNR", "SSIM"), *rows]) if rows else []),
        *batch.passed_over_lines(audit.passed_over),
        ", ".join(totals),
    ]
