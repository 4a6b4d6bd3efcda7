"""The `compare` command for two folders: check a folder of archives against its originals."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from pcacompress.cli import batch, console
from pcacompress.settings.options import ReadSettings
from pcacompress.system.text import psnr_text, table

if TYPE_CHECKING:
    from pcacompress.batch.audit import Audit, Finding

_WORST = 10  # how many of the pictures with the lowest PSNR are listed
_ADVICE = (
    "note: to add what is missing, run `encode` with --copy-others --skip-existing; "
    "to check only the pictures, add --pictures-only"
)


def compare_folders(
    photos: str,
    archives: str,
    reading: ReadSettings,
    pictures_only: bool,
    jobs: int | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Print the findings. Exit with 1 if any file is missing, changed or damaged."""
    from pcacompress.batch.audit import compare_many

    def each(finding: "Finding") -> None:
        if finding.reason:
            console.say(f"Error: {finding.reason}", err=True)
        metrics = {"psnr": console.finite(finding.psnr), "ssim": console.finite(finding.ssim)}
        record = {**vars(finding), "source": str(finding.source), **metrics}
        lines = []
        if finding.status == "orphan":
            lines.append(f"note: {finding.source}: its source has gone")
        console.show(record, lines, [], as_json, quiet)

    with console.progress_bar("comparing", quiet, counted=True) as progress:
        audit = compare_many(
            photos,
            archives,
            reading,
            pictures_only=pictures_only,
            jobs=jobs,
            each=each,
            progress=progress,
        )
    if not quiet and not as_json:
        for line in _summary(audit, pictures_only):
            console.say(line)
    if audit.faults:
        click.get_current_context().exit(1)


def _summary(audit: "Audit", pictures_only: bool) -> list[str]:
    rows = [
        (str(finding.source), psnr_text(finding.psnr or 0), f"{finding.ssim:.4f}")
        for finding in audit.worst(_WORST)
    ]
    counts = Counter[str]({"sound": 0})
    counts.update(finding.status for finding in audit.findings)
    counts.update({"orphan": len(audit.orphans), "passed over": sum(audit.passed_over.values())})
    lines = table([("the worst", "PSNR", "SSIM"), *rows]) if rows else []
    lines += batch.passed_over_lines(audit.passed_over)
    if counts["missing"] and not pictures_only:
        lines.append(_ADVICE)
    totals = [f"{count:,} {name}" for name, count in counts.items() if count or name == "sound"]
    return [*lines, ", ".join(totals)]
