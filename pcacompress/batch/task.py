"""What a worker does with one file."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pcacompress.api.freshness import copy_fault
from pcacompress.api.reports import DecodeReport, EncodeReport, Outcome
from pcacompress.batch.plan import Job
from pcacompress.errors import (
    FileError,
    ImageError,
    LimitError,
    OutputExistsError,
    PCACompressError,
    SeveralFramesError,
    StaleOutputError,
    TargetError,
)
from pcacompress.system.files import StrPath, copy_file
from pcacompress.system.threads import limited_threads

Report = EncodeReport | DecodeReport
Check = Callable[[StrPath, StrPath], str | None]
"""Says what is wrong with an output as one of this source, if anything."""


@dataclass(frozen=True)
class Task:
    """`convert` is `encode_file` or `decode_file` with its options. All of this is pickled."""

    convert: Callable[..., Report]
    check: Check
    force: bool
    skip_existing: bool
    copy_refused: bool = False  # a picture that gets no archive is copied
    repeats_since: float = math.inf  # from when an executor may have run a job before

    def __call__(self, job: Job, threads: int) -> Outcome:
        try:
            with limited_threads(threads):
                if job.copy:
                    return self._copy(job)
                return self._convert_or_copy(job) if self.copy_refused else self._convert(job)
        except OutputExistsError as error:
            return failure(job, FileError(f"{error}, or --skip-existing"))
        except Exception as error:  # whatever one file does, the others must go on
            return failure(job, error)

    def _convert(self, job: Job) -> Outcome:
        source = Path(job.source)

        def write(force: bool) -> Outcome:
            report = self.convert(job.source, job.output, force=force)
            if isinstance(report, EncodeReport) and not report.written:
                return Outcome(source, "skipped", report, f"{source}: its archive would be larger")
            return Outcome(source, "written", report)

        return self._unless_there(job, write, self.check)

    def _copy(self, job: Job) -> Outcome:
        def write(force: bool) -> Outcome:
            copy_file(job.source, copy_path(job), force)
            return Outcome(Path(job.source), "copied")

        return self._unless_there(job, write, copy_fault)

    def _unless_there(self, job: Job, write: Callable[[bool], Outcome], check: Check) -> Outcome:
        try:
            return write(self.force and not self.skip_existing)
        except OutputExistsError as error:
            if not self.skip_existing and Path(error.path).lstat().st_ctime < self.repeats_since:
                raise
            if not (fault := check(error.path, job.source)):
                return _skipped(job)
            if not self.force:  # it may be the only copy of something
                raise FileError(f"{error.path} {fault}; add --force to make it again") from error
        return write(True)

    def _convert_or_copy(self, job: Job) -> Outcome:
        copy, archive = copy_path(job), Path(job.output or "")
        has_copy = copy.is_file()
        is_only_copied = self.skip_existing and has_copy and not archive.exists()
        if is_only_copied and not copy_fault(copy, job.source):
            return _skipped(job)
        try:
            outcome = self._convert(job)
        except StaleOutputError:  # only under `force`, and the copy takes its place
            outcome = self._copy(job)
            archive.unlink()
            return replace(outcome, notes=("it would grow, so a copy replaced its old archive",))
        except SeveralFramesError:
            return replace(self._copy(job), notes=("it has several frames, so it was copied",))
        except (ImageError, LimitError, TargetError) as error:
            self._copy(job)
            return failure(job, FileError(f"{error}; it was copied as it is"))
        if outcome.status == "skipped" and not archive.exists():
            return replace(self._copy(job), notes=("its archive would be larger: it was copied",))
        if outcome.status == "written" and has_copy:
            return replace(outcome, notes=("an earlier copy of it still lies beside its archive",))
        return outcome


def copy_path(job: Job) -> Path:
    """The place of the file itself in the mirror."""
    return Path(os.path.dirname(job.output or ""), Path(job.source).name)  # noqa: PTH120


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
