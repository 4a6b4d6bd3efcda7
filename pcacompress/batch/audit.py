"""`compare_many`, which checks that a folder of archives holds every file of a source folder."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from pcacompress.api.decoding import decode_picture
from pcacompress.api.freshness import archive_fault, copy_fault, origin_of
from pcacompress.api.info import archive_info
from pcacompress.api.missing_metadata import missing_from
from pcacompress.batch.jobs import Job, JobList, list_jobs
from pcacompress.batch.run import results
from pcacompress.batch.sidecars import list_encode_jobs
from pcacompress.batch.task import copy_paths, failure
from pcacompress.errors import ArchiveError, FileError, OptionError
from pcacompress.formats.folders import is_archive, is_within
from pcacompress.measure.compare import compare_with
from pcacompress.settings.options import ReadSettings, check_whole
from pcacompress.system.files import StrPath, identity
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import limited_threads

Status = Literal["sound", "copied", "orphan", "missing", "partial", "damaged", "changed", "failed"]


@dataclass(frozen=True)
class Finding:
    """The result of checking one file. `status` is one of:

    - "sound": its archive is intact, and was made from it;
    - "copied": it has an identical copy;
    - "orphan": it is an intact archive whose source no longer exists;
    - "missing": it has no archive or copy;
    - "partial": its archive holds only one of its frames or arrays;
    - "changed": its archive or copy does not match it;
    - "damaged": its archive cannot be decoded;
    - "failed": it could not be checked.

    For the last five, `reason` names the file and says what is wrong, in one line. For a sound
    archive, `left_out` names what the file holds and its archive does not, such as "GPS position".
    """

    source: Path
    status: Status
    reason: str | None = None
    psnr: float | None = None
    ssim: float | None = None
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Audit:
    """The result of `compare_many`."""

    findings: tuple[Finding, ...]  # sorted by path
    orphans: tuple[Path, ...]  # intact archives whose source no longer exists
    passed_over: Mapping[str, int]  # how many files and folders of each kind were not checked

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.reason]

    @property
    def left_out(self) -> dict[str, list[Path]]:
        """For each kind of thing that archives lack, the sources that hold it."""
        sources: dict[str, list[Path]] = {}
        for finding in self.findings:
            for kind in finding.left_out:
                sources.setdefault(kind, []).append(finding.source)
        return sources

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
    """Check that a folder of archives holds every file of a source folder. Nothing is written.

    Each file needs either a copy or an intact archive, which is decoded and measured against it.
    Archives whose source no longer exists are decoded too.

    Args:
        photos: the folder of originals.
        archives: the folder that `encode_many` made from it.
        reading: which frame or array to read, and how.
        pictures_only: check only the files that `encode_many` takes without `copy_others`.
        jobs: how many cores to use; all by default.
        executor: run the jobs on this executor, whose workers must see the same paths.
        each: called on this thread with each file's outcome, as it finishes.
        progress: called with the number of files done and the total.

    Example:
        >>> import pcacompress
        >>> _ = pcacompress.encode_many(["photos"], "archives", jobs=1)
        >>> pcacompress.compare_many("photos", "archives", jobs=1).faults
        []
    """
    check_whole("jobs", jobs)
    reading = reading or ReadSettings()
    if (reading.frame, reading.array) != (None, None) and not pictures_only:
        raise OptionError(
            "one frame or array is not a whole file, so add --pictures-only to check it"
        )
    for folder in photos, archives:
        if not Path(folder).is_dir():
            raise FileError(f"{folder} is not a folder")
    job_list = _list_checks(photos, archives, pictures_only)
    findings = [Finding(one.source, "failed", one.reason) for one in job_list.failures]
    for finding in findings:
        each(finding)
    examine = partial(_examine, _Folders(identity(photos), identity(archives), reading))
    progress(0, len(job_list.jobs))
    with closing(results(examine, job_list.jobs, _failed, jobs, executor)) as finished:
        for done, finding in enumerate(finished, 1):
            findings.append(finding)
            each(finding)
            progress(done, len(job_list.jobs))
    findings.sort(key=lambda one: one.source)
    return Audit(
        tuple(one for one in findings if one.status != "orphan"),
        tuple(one.source for one in findings if one.status == "orphan"),
        dict(job_list.passed_over),
    )


def _list_checks(photos: StrPath, archives: StrPath, pictures_only: bool) -> JobList:
    """List a job for each source file, and a job with no output for each archive without one."""
    everything = not pictures_only
    is_apart = identity(photos) != identity(archives)
    job_list = list_encode_jobs([photos], archives, everything and is_apart, take_hidden=everything)
    archive_jobs = list_jobs([archives], None, is_archive, take_hidden=everything)
    claimed = {
        identity(path)
        for job in job_list.jobs
        for path in (job.output, job.source, *copy_paths(job).values())
        if path
    }
    job_list.jobs += [job for job in archive_jobs.jobs if identity(job.source) not in claimed]
    job_list.failures += [one for one in archive_jobs.failures if one not in job_list.failures]
    return job_list


@dataclass(frozen=True)
class _Folders:
    """The two folders that are compared, as keys from `identity`, and how to read the sources."""

    photos: str
    archives: str
    reading: ReadSettings

    def holds(self, path: Path, source: StrPath) -> bool:
        """Whether `path` exists, and would still exist if the source folder were deleted."""
        is_nested = is_within(self.archives, self.photos) and is_within(path, self.archives)
        goes_with_originals = is_within(path, self.photos) and not is_nested
        return path.is_file() and identity(path) != identity(source) and not goes_with_originals


def _examine(folders: _Folders, job: Job, threads: int) -> Finding:
    source = Path(job.source)
    reading = folders.reading
    try:
        with limited_threads(threads):
            if job.output is None:
                for name in _array_names(source, reading):
                    decode_picture(source, array=name, max_pixels=reading.max_pixels)
                return Finding(source, "orphan")
            if not job.copy and folders.holds(Path(job.output), source):
                return _examine_archive(source, Path(job.output), reading)
            return _examine_copies(folders, job)
    except Exception as error:  # one file's failure must not stop the others
        return _failed(job, error)


def _examine_copies(folders: _Folders, job: Job) -> Finding:
    source = Path(job.source)
    for name, copy in copy_paths(job).items():
        if not folders.holds(copy, name):
            is_picture = name == job.source and not job.copy
            wanted = f"archive, {job.output}," if is_picture else f"copy, {copy},"
            return Finding(source, "missing", f"{name}: its {wanted} is missing")
        if fault := copy_fault(copy, name):
            return Finding(source, "changed", f"{name}: {copy} {fault}")
    return Finding(source, "copied")


def _examine_archive(source: Path, archive: Path, reading: ReadSettings) -> Finding:
    names = _array_names(archive, reading)
    origin = origin_of(archive)
    # An archive of one frame or array records no digest of its source.
    is_part = origin is not None and not origin.digest
    if fault := archive_fault(archive, source, reading=replace(reading, metadata=None)):
        return Finding(source, "partial" if is_part else "changed", f"{source}: {archive} {fault}")
    readings = [reading] if is_part else [replace(reading, frame=None, array=one) for one in names]
    entries = [compare_with(source, archive, one, perceptual=False).entries[0] for one in readings]
    worst = min(entries, key=lambda entry: entry.psnr)
    missing = missing_from(archive, source, reading)
    left_out = (*missing.metadata, *missing.other_parts)
    return Finding(source, "sound", psnr=worst.psnr, ssim=worst.ssim, left_out=left_out)


def _array_names(archive: Path, reading: ReadSettings) -> list[str | None]:
    """The names of an archive's arrays, or [None] if it has only one. Damage raises an error."""
    arrays = archive_info(archive, max_pixels=reading.max_pixels).arrays
    return [array.name for array in arrays] if len(arrays) > 1 else [None]


def _failed(job: Job, error: BaseException) -> Finding:
    status: Status = "damaged" if isinstance(error, ArchiveError) else "failed"
    return Finding(Path(job.source), status, failure(job, error).reason)
