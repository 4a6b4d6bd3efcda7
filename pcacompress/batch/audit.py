"""`compare_many`: whether a folder of archives holds a whole library, and how well."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pcacompress.api.decoding import decode_picture
from pcacompress.api.freshness import archive_fault, copy_fault, origin_of
from pcacompress.api.info import archive_info
from pcacompress.batch.names import name_archives
from pcacompress.batch.plan import Job, Plan, is_archive, is_picture, make_plan
from pcacompress.batch.run import results
from pcacompress.batch.task import copy_path, failure
from pcacompress.batch.walk import is_within
from pcacompress.errors import ArchiveError, FileError, OptionError
from pcacompress.measure.compare import compare_with
from pcacompress.settings.options import ReadSettings, check_whole
from pcacompress.system.files import StrPath, identity
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import limited_threads

Status = Literal["sound", "copied", "orphan", "missing", "partial", "damaged", "changed", "failed"]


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
    orphans: tuple[Path, ...]  # sound archives whose source has gone
    passed_over: Mapping[str, int]  # by kind: what was not checked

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
    pictures_only: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    each: Callable[[Finding], object] = id,
    progress: Progress = no_progress,
) -> Audit:
    """Check that a mirror accounts for every file of a folder. Nothing is written.

    Each file needs a copy, or a sound archive, which is decoded and measured. Archives whose source
    has gone are decoded too. `pictures_only` checks only the files that `encode_many` takes without
    `copy_others`. The other arguments are as there.
    """
    check_whole("jobs", jobs)
    reading = reading or ReadSettings()
    if reading.frame is not None and not pictures_only:
        raise OptionError("one frame cannot account for a whole file; add --pictures-only")
    for folder in photos, archives:
        if not Path(folder).is_dir():
            raise FileError(f"{folder} is not a folder")
    plan = _plan(photos, archives, pictures_only)
    findings = [Finding(one.source, "failed", one.reason) for one in plan.failures]
    for finding in findings:
        each(finding)
    examine = partial(_examine, _Library(identity(photos), identity(archives), reading))
    progress(0, len(plan.jobs))
    with closing(results(examine, plan.jobs, _failed, jobs, executor)) as found:
        for done, finding in enumerate(found, 1):
            findings.append(finding)
            each(finding)
            progress(done, len(plan.jobs))
    findings.sort(key=lambda one: one.source)
    return Audit(
        tuple(one for one in findings if one.status != "orphan"),
        tuple(one.source for one in findings if one.status == "orphan"),
        dict(plan.passed_over),
    )


def _plan(photos: StrPath, archives: StrPath, pictures_only: bool) -> Plan:
    """A job for each file of the library, and one with no output for each archive left over."""
    everything, is_apart = not pictures_only, identity(photos) != identity(archives)
    plan = make_plan(
        [photos], archives, is_picture, everything and is_apart, take_hidden=everything
    )
    name_archives(plan)
    held = make_plan([archives], None, is_archive, take_hidden=everything)
    claimed = {
        identity(path)
        for job in plan.jobs
        for path in (job.output, job.source, copy_path(job))
        if path
    }
    plan.jobs += [job for job in held.jobs if identity(job.source) not in claimed]
    plan.failures += [one for one in held.failures if one not in plan.failures]
    return plan


@dataclass(frozen=True)
class _Library:
    photos: str
    archives: str
    reading: ReadSettings

    def goes_with_originals(self, path: Path) -> bool:
        """Whether deleting the library would take this file too, as it would through a link."""
        is_in_inner_mirror = is_within(self.archives, self.photos) and is_within(
            path, self.archives
        )
        return is_within(path, self.photos) and not is_in_inner_mirror


def _examine(library: _Library, job: Job, threads: int) -> Finding:
    source = Path(job.source)
    try:
        with limited_threads(threads):
            if job.output is None:
                decode_picture(source, max_pixels=library.reading.max_pixels)
                return Finding(source, "orphan")
            archive, copy = Path(job.output), copy_path(job)
            holder = archive if not job.copy and archive.is_file() else copy
            if not holder.is_file() or identity(holder) == identity(source):
                wanted = f"copy {copy}" if job.copy else f"archive {archive}"
                return Finding(source, "missing", f"{source}: it has no {wanted}")
            if library.goes_with_originals(holder):
                return Finding(source, "missing", f"{source}: {holder} lies among the originals")
            if holder is archive:
                return _examine_archive(source, archive, library.reading)
            if fault := copy_fault(copy, source):
                return Finding(source, "changed", f"{source}: {copy} {fault}")
            return Finding(source, "copied")
    except Exception as error:  # whatever one file does, the others must go on
        return _failed(job, error)


def _examine_archive(source: Path, archive: Path, reading: ReadSettings) -> Finding:
    if fault := archive_fault(archive, source, reading=reading):
        archive_info(archive, max_pixels=reading.max_pixels)  # raises if the cause is damage
        origin = origin_of(archive)
        status: Status = "partial" if origin and not origin.digest else "changed"
        return Finding(source, status, f"{source}: {archive} {fault}")
    entry = compare_with(source, archive, reading, perceptual=False).entries[0]
    return Finding(source, "sound", psnr=entry.psnr, ssim=entry.ssim)


def _failed(job: Job, error: BaseException) -> Finding:
    status: Status = "damaged" if isinstance(error, ArchiveError) else "failed"
    return Finding(Path(job.source), status, failure(job, error).reason)
