"""The `compare` command for two folders: check a folder of archives against its originals."""

import math
from collections import Counter
from typing import TYPE_CHECKING

import click

from pcacompress.cli import batch, console
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import identity
from pcacompress.system.text import count_text, psnr_text, table

if TYPE_CHECKING:
    from pcacompress.batch.audit import Audit, Finding

_WORST = 10  # how many of the pictures with the lowest PSNR are listed
_ADVICE_FOR_MIRROR = (
    "note: to add what is missing, run `encode` with --copy-others --skip-existing; "
    "to check only the pictures, add --pictures-only"
)
_ADVICE_FOR_ONE_FOLDER = "note: to add the missing archives, run `encode` with --skip-existing"
_ADVICE_FOR_LEFT_OUT = (
    "note: to keep the metadata, run `encode` again with --metadata all --skip-existing --force; "
    "to keep everything, add --lossless too"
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
        is_one_folder = identity(photos) == identity(archives)
        for line in _summary(audit, pictures_only, is_one_folder):
            console.say(line)
    if audit.faults:
        click.get_current_context().exit(1)


def _summary(audit: "Audit", pictures_only: bool, is_one_folder: bool) -> list[str]:
    counts = Counter[str]({"sound": 0})
    counts.update(finding.status for finding in audit.findings)
    counts.update({"orphan": len(audit.orphans), "passed over": sum(audit.passed_over.values())})
    lines = _lowest_psnr_lines(audit) + _left_out_lines(audit)
    lines += batch.passed_over_lines(audit.passed_over)
    if counts["missing"] and is_one_folder:
        lines.append(_ADVICE_FOR_ONE_FOLDER)
    elif counts["missing"] and not pictures_only:
        lines.append(_ADVICE_FOR_MIRROR)
    totals = [f"{count:,} {name}" for name, count in counts.items() if count or name == "sound"]
    return [*lines, ", ".join(totals)]


def _lowest_psnr_lines(audit: "Audit") -> list[str]:
    worst = audit.worst(_WORST)
    if not worst:
        return []
    if worst[0].psnr == math.inf:
        return ["every sound archive gives back its pixels exactly"]
    rows = [
        (str(finding.source), psnr_text(finding.psnr or 0), f"{finding.ssim:.4f}")
        for finding in worst
    ]
    return table([("lowest PSNR", "PSNR", "SSIM"), *rows])


def _left_out_lines(audit: "Audit") -> list[str]:
    """Count, by kind, what would be lost if the sources were deleted."""
    lines = []
    for kind, sources in audit.left_out.items():
        example = f"({sources[0]})" if len(sources) == 1 else f"(such as {sources[0]})"
        lines.append(f"  {kind}: {count_text(len(sources), 'file')} {example}")
    if not lines:
        return []
    return [
        "note: the archives lack these things, which their sources hold:",
        *lines,
        _ADVICE_FOR_LEFT_OUT,
    ]
