"""`compare_many`: whether a folder of archives holds a whole library, and how well."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pcacompress.api.freshness import archive_fault, copy_fault
from pcacompress.api.info import archive_info
from pcacompress.batch.names import name_archives
from pcacompress.batch.plan import Job, is_archive, is_picture, kind_of, make_plan
from pcacompress.batch.run import results
from pcacompress.batch.task import copy_path, failure
from pcacompress.errors import ArchiveError, FileError
from pcacompress.measure.compare import compare_with
from pcacompress.settings.options import ReadSettings, check_whole
from pcacompress.system.files import StrPath, identity
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import limited_threads

Status = Literal["sound", "copied", "missing", "damaged", "changed", "failed"]


@dataclass(frozen=True)
class Finding:
    """One file of the library. `reason` is one line, naming the file, on what is wrong."""

    source: Path
    status: Status
    reason: str | None = None
    psnr: float | None = None
    ssim: float | None = None


@dataclass(frozen=True)
class Audit:
    findings: tuple[Finding, ...]  # in the order of their names
    orphans: tuple[Path, ...]  # archives whose source has gone
    passed_over: Mapping[str, int]  # by kind: what is no picture, and has no copy

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.reason]

    def worst(self, count: int) -> list[Finding]:
        """The pictures with the lowest PSNR."""
        measured = [finding for finding in self.findings if finding.psnr is not None]
        return sorted(measured, key=lambda finding: finding.psnr or 0)[:count]


def compare_many(
    photos: StrPath,
    archives: StrPath,
    reading: ReadSettings | None = None,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    each: Callable[[Finding], object] = id,
    progress: Progress = no_progress,
) -> Audit:
    """Decode the archive of every picture in a folder, and measure it. Nothing is written.

    `archives` is the mirror that `encode_many` made, and the other arguments are as there.
    """
    check_whole("jobs", jobs)
    for folder in photos, archives:
        if not Path(folder).is_dir():
            raise FileError(f"{folder} is not a folder")
    plan = make_plan([photos], archives, is_picture, identity(photos) != identity(archives))
    name_archives(plan)
    work, passed_over = [], Counter(plan.passed_over)
    for job in plan.jobs:
        if job.copy and not copy_path(job).exists():
            passed_over[kind_of(Path(job.source))] += 1
        else:
            work.append(job)
    held = make_plan([archives], None, is_archive)
    findings = [Finding(one.source, "failed", one.reason) for one in plan.failures + held.failures]
    for finding in findings:
        each(finding)
    examine = partial(_examine, reading or ReadSettings())
    progress(0, len(work))
    with closing(results(examine, work, _failed, jobs, executor)) as found:
        for done, finding in enumerate(found, 1):
            findings.append(finding)
            each(finding)
            progress(done, len(work))
    claimed = {identity(copy_path(job) if job.copy else job.output or "") for job in work}
    orphans = [Path(job.source) for job in held.jobs if identity(job.source) not in claimed]
    return Audit(tuple(sorted(findings, key=lambda one: one.source)), tuple(orphans), passed_over)


def _examine(reading: ReadSettings, job: Job, threads: int) -> Finding:
    source, archive, copy = Path(job.source), Path(job.output or ""), copy_path(job)
    try:
        if job.copy or not archive.exists():
            if not copy.exists() or copy.samefile(source):
                return Finding(source, "missing", f"{source}: it has no archive {archive}")
            fault = copy_fault(copy, source)
            return Finding(
                source, "changed" if fault else "copied", fault and f"{source}: {copy} {fault}"
            )
        if fault := archive_fault(archive, source):
            archive_info(archive, max_pixels=reading.max_pixels)  # raises if the cause is damage
            return Finding(source, "changed", f"{source}: {archive} {fault}")
        with limited_threads(threads):
            entry = compare_with(source, archive, reading, perceptual=False).entries[0]
    except Exception as error:  # whatever one file does, the others must go on
        return _failed(job, error)
    return Finding(source, "sound", psnr=entry.psnr, ssim=entry.ssim)


def _failed(job: Job, error: BaseException) -> Finding:
    status: Status = "damaged" if isinstance(error, ArchiveError) else "failed"
    return Finding(Path(job.source), status, failure(job, error).reason)
