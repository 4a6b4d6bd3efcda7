"""What a worker does with one file."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pcacompress.api.freshness import copy_fault
from pcacompress.api.reports import DecodeReport, EncodeReport, Outcome
from pcacompress.batch.guard import Check, JobGuard, Rules, UpToDateError
from pcacompress.batch.plan import Job
from pcacompress.errors import (
    FileError,
    ImageError,
    LimitError,
    PCACompressError,
    SeveralFramesError,
    StaleOutputError,
    TargetError,
)
from pcacompress.system.files import copy_file
from pcacompress.system.threads import limited_threads

Report = EncodeReport | DecodeReport


@dataclass(frozen=True)
class Task:
    """`convert` is `encode_file` or `decode_file` with its options. All of this is pickled."""

    convert: Callable[..., Report]
    check: Check
    rules: Rules
    copy_refused: bool = False  # a picture that gets no archive is copied

    def __call__(self, job: Job, threads: int) -> Outcome:
        moved: dict[Path, Path] = {}
        guard_for = partial(JobGuard, self.rules, job.source, moved=moved)
        try:
            with limited_threads(threads):
                if job.copy:
                    outcome = _copy(job, guard_for(copy_fault))
                elif self.copy_refused:
                    outcome = self._mirror(job, guard_for(self.check), guard_for(copy_fault))
                else:
                    outcome = self._convert(job, guard_for(self.check))
        except Exception as error:  # whatever one file does, the others must go on
            outcome = failure(job, error)
        return replace(outcome, moved_aside=moved)

    def _convert(self, job: Job, guard: JobGuard) -> Outcome:
        source, report = Path(job.source), None
        try:
            report = self.convert(job.source, job.output, force=guard)
            if isinstance(report, DecodeReport) or report.written:
                return Outcome(source, "written", report)
        except UpToDateError:
            return _skipped(job)
        except StaleOutputError:
            pass  # the new archive was held back, and the next line deals with the old one
        guard.clear(Path(job.output or ""))
        return Outcome(source, "skipped", report, f"{source}: its archive would be larger")

    def _mirror(self, job: Job, archives: JobGuard, copies: JobGuard) -> Outcome:
        """Give a picture an archive or else a copy, and leave no wrong file under either name.

        An old copy beside a new archive, or the reverse, would be restored in its place.
        """
        copy, archive = copy_path(job), Path(job.output or "")
        if fault := copies.fault_of(copy):
            copies.need_force(copy, fault)
        elif self.rules.skip_existing and copy.is_file() and not os.path.lexists(archive):
            return _skipped(job)
        try:
            outcome = self._convert(job, archives)
        except SeveralFramesError:
            outcome = replace(
                _copy(job, copies), notes=("it has several frames, so it was copied",)
            )
        except (ImageError, LimitError, TargetError) as error:
            _copy(job, copies)
            outcome = failure(job, FileError(f"{error}; it was copied as it is"))
        else:
            if archive.exists():
                return _without_stale_copy(outcome, copy, copies)
            return replace(
                _copy(job, copies), notes=("its archive would be larger: it was copied",)
            )
        archives.clear(archive)
        return outcome


def _without_stale_copy(outcome: Outcome, copy: Path, guard: JobGuard) -> Outcome:
    """A true copy stays, since it may be the user's own, and it holds more than the archive."""
    guard.clear(copy)
    if outcome.status == "written" and copy.is_file():
        return replace(outcome, notes=("an earlier copy of it still lies beside its archive",))
    return outcome


def _copy(job: Job, guard: JobGuard) -> Outcome:
    try:
        copy_file(job.source, copy_path(job), guard)
    except UpToDateError:
        return _skipped(job)
    return Outcome(Path(job.source), "copied")


def copy_path(job: Job) -> Path:
    """The place of the file itself in the mirror."""
    return job.folder / Path(job.source).name


def _skipped(job: Job) -> Outcome:
    return Outcome(Path(job.source), "skipped", reason=f"{Path(job.source)}: its output exists")


def failure(job: Job, error: BaseException) -> Outcome:
    """With one line that names the file."""
    cause = str(error) if isinstance(error, PCACompressError) else repr(error)
    cause = "out of memory" if isinstance(error, MemoryError) else cause
    is_named = f" {job.source}:" in f" {cause}"
    return Outcome(
        Path(job.source), "failed", reason=cause if is_named else f"{job.source}: {cause}"
    )
