"""What a worker does with one file of a batch: convert it, copy it or skip it."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pcacompress.api.freshness import copy_fault
from pcacompress.api.missing_metadata import removed_by_policy
from pcacompress.api.reports import DecodeReport, EncodeReport, Outcome
from pcacompress.batch.guard import Check, JobGuard, OverwriteRules, UpToDateError
from pcacompress.batch.jobs import Job
from pcacompress.errors import (
    FileError,
    ImageError,
    LimitError,
    OptionError,
    PCACompressError,
    SeveralFramesError,
    StaleOutputError,
    TargetError,
)
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import copy_file
from pcacompress.system.threads import limited_threads

Report = EncodeReport | DecodeReport

_NOT_INSPECTED = "copied unchanged, with any GPS position, because its metadata cannot be read"


@dataclass(frozen=True)
class Task:
    """The function that is run on every job. It is pickled and sent to the workers."""

    convert: Callable[..., Report]  # `encode_file` or `decode_file`, with its options
    check: Check
    rules: OverwriteRules
    copy_refused: bool = False  # copy any picture that gets no archive
    reading: ReadSettings | None = None  # no copy may hold metadata that its policy removes

    def __call__(self, job: Job, threads: int) -> Outcome:
        moved: dict[Path, Path] = {}
        guard = JobGuard(self.rules, job.source, self.check, moved)
        copies = _Copies(job, self.rules, moved, self.reading)
        try:
            with limited_threads(threads):
                if job.copy:
                    outcome = copies.write()
                elif self.copy_refused:
                    outcome = self._mirror(job, guard, copies)
                else:
                    outcome = self._convert(job, guard)
        except Exception as error:  # one file's failure must not stop the others
            outcome = failure(job, error)
        return replace(outcome, moved_aside=moved)

    def _convert(self, job: Job, guard: JobGuard, **options: bool) -> Outcome:
        source = Path(job.source)
        report = None
        try:
            report = self.convert(job.source, job.output, force=guard, **options)
            if isinstance(report, DecodeReport) or report.written:
                return Outcome(source, "written", report)
        except UpToDateError:
            return _skipped(job)
        except StaleOutputError:
            pass  # no new archive was written; the next line deals with the old one
        guard.clear(Path(job.output or ""))
        return Outcome(source, "skipped", report, f"{source}: its archive would be larger")

    def _mirror(self, job: Job, guard: JobGuard, copies: "_Copies") -> Outcome:
        """Write a picture's archive, or else a copy of it, and clear any outdated file of either
        kind.

        An old copy beside a new archive, or the reverse, could be restored in place of the new
        file.
        """
        archive = Path(job.output or "")
        has_only_copies = copies.check() and not os.path.lexists(archive)
        if has_only_copies and self.rules.skip_existing and not copies.private_kinds:
            return _skipped(job)
        try:
            outcome = self._convert(job, guard)
        except SeveralFramesError:
            outcome = copies.write("copied unchanged, because it has several frames or arrays")
        except (ImageError, LimitError, OptionError, TargetError) as error:
            copies.refuse_private(f"{error}; ")
            copies.write()
            outcome = failure(job, FileError(f"{error}; it was copied as it is"))
        else:
            if not archive.exists():
                if not copies.private_kinds:
                    return copies.write("copied unchanged, because its archive would be larger")
                outcome = self._convert(job, guard, skip_if_larger=False)
            copies.clear()
            if copies.main.is_file():
                copies.refuse_private()
                if outcome.status == "written":
                    return replace(outcome, notes=("a copy of it still lies beside its archive",))
            return outcome
        guard.clear(archive)
        return outcome


class _Copies:
    """The copies in the mirror of a file and its sidecars, each with its own guard."""

    def __init__(
        self, job: Job, rules: OverwriteRules, moved: dict[Path, Path], reading: ReadSettings | None
    ) -> None:
        # An identical copy is no error, because another picture may share the sidecar.
        rules = replace(rules, skip_existing=rules.skip_existing or not rules.force)
        self._job = job
        self._reading = reading if reading and reading.metadata in ("safe", "none") else None
        self.main = copy_paths(job)[job.source]
        self._guards = {
            copy: JobGuard(rules, source, copy_fault, moved)
            for source, copy in copy_paths(job).items()
        }

    @cached_property
    def private_kinds(self) -> tuple[str, ...] | None:
        """The metadata in the file that the user asked to remove. None if it cannot be told."""
        return removed_by_policy(self._job.source, self._reading) if self._reading else ()

    def refuse_private(self, prefix: str = "") -> None:
        """Fail the job if a copy holds, or would hold, metadata that the user asked to remove."""
        if not self._reading or not self.private_kinds:
            return
        kinds = ", ".join(self.private_kinds)
        private = f"metadata that --metadata {self._reading.metadata} leaves out ({kinds})"
        if self.main.is_file():
            raise FileError(f"{prefix}its copy, {self.main}, holds {private}; remove that copy")
        raise FileError(f"{prefix}it was not copied, because it holds {private}; keep the original")

    def check(self) -> bool:
        """Whether all the copies exist and match. A wrong one fails the job, unless forced."""
        faults = {copy: guard.fault_of(copy) for copy, guard in self._guards.items()}
        for copy, fault in faults.items():
            if fault:
                self._guards[copy].need_force(copy, fault)
        return all(copy.is_file() and not fault for copy, fault in faults.items())

    def write(self, *notes: str) -> Outcome:
        self.refuse_private()
        if self.private_kinds is None:
            notes = (*notes, _NOT_INSPECTED)
        outcome = _skipped(self._job)
        for copy, guard in self._guards.items():
            with suppress(UpToDateError):
                copy_file(guard.source, copy, guard)
                outcome = Outcome(Path(self._job.source), "copied", notes=notes)
        return outcome

    def clear(self) -> None:
        """Move aside any outdated copy.

        An identical copy stays: the user may have put it there, and it can hold more than the
        archive.
        """
        for copy, guard in self._guards.items():
            guard.clear(copy)


def copy_paths(job: Job) -> dict[str, Path]:
    """Map the job's file, and each of its sidecars, to the path of its copy in the mirror."""
    return {name: job.folder / Path(name).name for name in (job.source, *job.sidecars)}


def _skipped(job: Job) -> Outcome:
    return Outcome(Path(job.source), "skipped", reason=f"{Path(job.source)}: its output exists")


def failure(job: Job, error: BaseException) -> Outcome:
    """The outcome of a job that raised `error`. Its reason is one line that names the file."""
    cause = str(error) if isinstance(error, PCACompressError) else repr(error)
    cause = "out of memory" if isinstance(error, MemoryError) else cause
    names_the_file = f" {job.source}:" in f" {cause}"
    return Outcome(
        Path(job.source), "failed", reason=cause if names_the_file else f"{job.source}: {cause}"
    )
