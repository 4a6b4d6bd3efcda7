"""`encode_many` and `decode_many`."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Executor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from pcacompress.api.decoding import decode_file
from pcacompress.api.encoding import encode_file
from pcacompress.api.reports import Outcome, Totals
from pcacompress.batch.plan import Plan, is_archive, is_picture, make_plan
from pcacompress.batch.task import Task
from pcacompress.batch.workers import as_finished, process_pool
from pcacompress.errors import OptionError, PCACompressError
from pcacompress.images.write import format_suffix
from pcacompress.settings.options import (
    EncodeSettings,
    ReadSettings,
    check_whole,
)
from pcacompress.system.files import StrPath
from pcacompress.system.process import core_count
from pcacompress.system.progress import Progress, no_progress

Sources = StrPath | Iterable[StrPath]

_QUEUED_PER_WORKER = 3
_QUEUED_ON_EXECUTOR = 512
_MOST_WORKERS = 61  # all that a pool may have on Windows


def _ignore(outcome: Outcome) -> None:
    """The `each` of a caller who wants only the totals."""


def encode_many(
    sources: Sources,
    output: StrPath | None = None,
    settings: EncodeSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    force: bool = False,
    skip_existing: bool = False,
    skip_if_larger: bool = False,
    measure: bool = True,
    jobs: int | None = None,
    executor: Executor | None = None,
    each: Callable[[Outcome], None] = _ignore,
    progress: Progress = no_progress,
) -> Totals:
    """Compress files and folders. A bad file is counted as a failure, and the rest go on.

    Args:
        sources: pictures, and folders to search for them.
        output: a folder in which to mirror the tree; by default each goes beside its source.
        settings: as for `encode_file`, like `reading`, `force`, `skip_if_larger` and `measure`.
        skip_existing: leave alone a file whose output is there already.
        jobs: how many cores to use, all by default; on an `executor`, how many files to queue.
        executor: run there, and not on processes of our own. It must see the same paths.
        each: called on this thread with each file's outcome, as it finishes.
        progress: called with the files done and the files in all.
    """
    _check(force, skip_existing, jobs)
    convert = partial(
        encode_file,
        settings=settings,
        reading=reading,
        force=force,
        skip_if_larger=skip_if_larger,
        measure=measure,
    )
    plan = make_plan(_listed(sources), output, is_picture, ".npz")
    return _run(plan, Task(convert, skip_existing), jobs, executor, each, progress)


def decode_many(
    sources: Sources,
    output: StrPath | None = None,
    k: int | None = None,
    *,
    frame: int | None = None,
    format: str | None = None,
    max_pixels: int | None = None,
    force: bool = False,
    skip_existing: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    each: Callable[[Outcome], None] = _ignore,
    progress: Progress = no_progress,
) -> Totals:
    """Decode archives and folders. The arguments are those of `decode_file` and `encode_many`."""
    _check(force, skip_existing, jobs)
    convert = partial(
        decode_file, k=k, frame=frame, format=format, max_pixels=max_pixels, force=force
    )
    check_whole("k", k)
    suffix = ".decoded" + format_suffix(format or "png")
    plan = make_plan(_listed(sources), output, is_archive, suffix)
    return _run(plan, Task(convert, skip_existing), jobs, executor, each, progress)


def _check(force: bool, skip_existing: bool, jobs: int | None) -> None:
    check_whole("jobs", jobs)
    if force and skip_existing:
        raise OptionError("give force or skip-existing, not both")


def _listed(sources: Sources) -> list[StrPath]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def _run(
    plan: Plan,
    task: Task,
    jobs: int | None,
    executor: Executor | None,
    each: Callable[[Outcome], None],
    progress: Progress,
) -> Totals:
    written = skipped = source_size = size = 0
    failures: list[Outcome] = []
    count = len(plan.jobs) + len(plan.unreadable)
    progress(0, count)
    with closing(_outcomes(plan, task, jobs, executor)) as outcomes:
        for done, outcome in enumerate(outcomes, 1):
            if outcome.status == "failed":
                failures.append(outcome)
            elif outcome.status == "written" and outcome.report:
                written += 1
                source_size += outcome.report.source_size
                size += outcome.report.size
            else:
                skipped += 1
            each(outcome)
            progress(done, count)
    return Totals(written, skipped, tuple(failures), plan.passed_over, source_size, size)


def _outcomes(
    plan: Plan, task: Task, jobs: int | None, executor: Executor | None
) -> Generator[Outcome, None, None]:
    for error in plan.unreadable:
        reason = f"cannot read {error.filename}: {error.strerror}"
        yield Outcome(Path(error.filename), "failed", reason=reason)
    cores = jobs or core_count()
    workers = max(1, min(cores, len(plan.jobs), _MOST_WORKERS))
    try:
        if executor is not None:  # its workers may have another working folder
            absolute = (job.absolute() for job in plan.jobs)
            yield from as_finished(executor, task, absolute, jobs or _QUEUED_ON_EXECUTOR)
            return
        task = replace(task, threads=cores // workers)
        if workers == 1:
            yield from map(task, plan.jobs)
            return
        with process_pool(workers) as pool:
            # Python 3.11 prints a traceback if a pool is stopped while it holds a cancelled job.
            yield from as_finished(
                pool, task, plan.jobs, _QUEUED_PER_WORKER * workers, cancel=False
            )
    except BrokenExecutor as error:
        raise PCACompressError(
            "a worker was killed, perhaps for lack of memory; "
            "go on with --skip-existing and a lower --jobs"
        ) from error
