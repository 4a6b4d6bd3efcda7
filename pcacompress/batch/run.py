"""`encode_many` and `decode_many`, which run a batch's jobs and add up the results."""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from pcacompress.api.decoding import SOURCE_FORMAT, Window, decode_file
from pcacompress.api.encoding import encode_file
from pcacompress.api.freshness import archive_fault, picture_fault
from pcacompress.api.reports import Outcome, Totals
from pcacompress.batch.guard import OverwriteRules, first_free_number
from pcacompress.batch.jobs import Job, JobList, list_jobs
from pcacompress.batch.names import name_pictures
from pcacompress.batch.sidecars import list_encode_jobs
from pcacompress.batch.task import Task, failure
from pcacompress.batch.workers import Result, as_finished, on_processes
from pcacompress.formats.folders import is_archive
from pcacompress.formats.write import format_suffix
from pcacompress.settings.options import (
    EncodeSettings,
    Rank,
    ReadSettings,
    check_whole,
    checked_rank,
)
from pcacompress.system.drafts import remove_abandoned_drafts
from pcacompress.system.files import StrPath, make_folder, mirror_folder
from pcacompress.system.process import core_count
from pcacompress.system.progress import Progress, no_progress

Sources = StrPath | Iterable[StrPath]

_QUEUED_ON_EXECUTOR = 512  # how many jobs a caller's executor is given at a time, by default
_MOST_WORKERS = 61  # all that Windows can wait for at once


def _ignore(outcome: Outcome) -> None:
    """The default for `each`, which does nothing."""


def encode_many(
    sources: Sources,
    output: StrPath | None = None,
    settings: EncodeSettings | None = None,
    reading: ReadSettings | None = None,
    *,
    force: bool = False,
    skip_existing: bool = False,
    skip_if_larger: bool = False,
    copy_others: bool = False,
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
        settings: how much to keep; the fields are the arguments of `encode`.
        reading: which frame or array to read, and how.
        force: write outputs even if they exist. An existing file is replaced only if that loses
            nothing. Otherwise it is renamed, and `moved_aside` in the result has its new name.
        skip_existing: skip a file if its archive is intact, was made from it, and is as exact as
            the settings ask. Any other file under that name is a failure, unless `force` is set.
        skip_if_larger: do not write an archive that is larger than its source.
        copy_others: copy to `output` each file that gets no archive, or would get a larger one.
            If `reading.metadata` is "safe" or "none", a picture with metadata to remove is never
            copied: it gets the larger archive, or else it fails.
        measure: compute each archive's PSNR, which means decoding it.
        jobs: how many cores to use, all by default; on an `executor`, how many files to queue.
        executor: run the jobs on this executor, whose workers must see the same paths.
        each: called on this thread with each file's outcome, as it finishes.
        progress: called with the number of files done and the total.

    Example:
        >>> import pcacompress
        >>> result = pcacompress.encode_many(["photos"], "archives", jobs=1)
        >>> result.written, len(result.failures)
        (1, 0)
    """
    check_whole("jobs", jobs)
    convert = partial(
        encode_file,
        settings=settings,
        reading=reading,
        skip_if_larger=skip_if_larger or copy_others,
        measure=measure,
    )
    job_list = list_encode_jobs(_listed(sources), output, copy_others)
    check = partial(archive_fault, settings=settings, reading=reading)
    rules = _rules(job_list, force, skip_existing, executor)
    task = Task(convert, check, rules, copy_refused=copy_others, reading=reading)
    return _run(job_list, task, jobs, executor, each, progress)


def decode_many(
    sources: Sources,
    output: StrPath | None = None,
    k: Rank | None = None,
    *,
    frame: int | None = None,
    array: str | None = None,
    crop: Window | None = None,
    max_side: int | None = None,
    format: str | None = None,
    quality: float | None = None,
    max_pixels: int | None = None,
    force: bool = False,
    skip_existing: bool = False,
    copy_others: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    each: Callable[[Outcome], None] = _ignore,
    progress: Progress = no_progress,
) -> Totals:
    """Decode archives and folders. A bad file is counted as a failure, and the rest go on.

    Args:
        sources: archives, and folders to search for them.
        output: a folder in which to mirror the tree; by default each goes beside its archive.
        k: use only the first k components of a cube, or of an archive of row PCA. Three numbers
            give each channel its own rank.
        frame: only this frame of a cube, from 0: a band, or one colour picture of a series.
        array: the name of the array to decode, if the archive holds several.
        crop: only this window, as (x, y, width, height).
        max_side: reduce the picture until neither side is longer than this.
        format: the format to write, such as "jpg". "source" writes the format that was encoded, and
            leaves .decoded out of the name.
        quality: from 1 to 100, for a JPEG, WebP, AVIF or HEIC output.
        max_pixels: refuse a picture with more pixels than this, or a cube with more samples.
        force: write outputs even if they exist. A file whose content would be lost is renamed.
        skip_existing: skip an archive whose output is up to date.
        copy_others: copy to `output` every file that is not an archive.
        jobs: how many cores to use; all by default.
        executor: run the jobs on this executor, whose workers must see the same paths.
        each: called on this thread with each file's outcome, as it finishes.
        progress: called with the number of files done and the total.

    Example:
        >>> import pcacompress
        >>> _ = pcacompress.encode_many(["photos"], "archives", jobs=1)
        >>> pcacompress.decode_many(["archives"], "restored", jobs=1).written
        1
    """
    check_whole("jobs", jobs)
    k = checked_rank(k)
    convert = partial(
        decode_file,
        k=k,
        frame=frame,
        array=array,
        crop=crop,
        max_side=max_side,
        format=format,
        quality=quality,
        max_pixels=max_pixels,
    )
    is_source = (format or "").lower() == SOURCE_FORMAT
    suffix = None if is_source else ".decoded" + format_suffix(format or "png")
    job_list = list_jobs(_listed(sources), output, is_archive, copy_others)
    name_pictures(job_list, suffix)
    task = Task(convert, picture_fault, _rules(job_list, force, skip_existing, executor))
    return _run(job_list, task, jobs, executor, each, progress)


def _rules(
    job_list: JobList, force: bool, skip_existing: bool, executor: Executor | None
) -> OverwriteRules:
    rules = OverwriteRules(
        force, skip_existing, first_free_number(job.source for job in job_list.jobs)
    )
    # Dask runs a finished job again if its result died with a worker.
    return rules if executor is None else replace(rules, repeats_since=time.time())


def _listed(sources: Sources) -> list[StrPath]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def _run(
    job_list: JobList,
    task: Task,
    jobs: int | None,
    executor: Executor | None,
    each: Callable[[Outcome], None],
    progress: Progress,
) -> Totals:
    for mirror, folder in job_list.folders.items():
        mirror_folder(mirror, folder)
    make_folder(job_list.top)
    for folder in job_list.destinations():
        remove_abandoned_drafts(folder)
    counts = Counter[str]()
    source_size = 0
    size = 0
    failures: list[Outcome] = []
    moved_aside: dict[Path, Path] = {}
    count = len(job_list.jobs) + len(job_list.failures)
    progress(0, count)
    with closing(results(task, job_list.jobs, failure, jobs, executor)) as outcomes:
        for done, outcome in enumerate(chain(job_list.failures, outcomes), 1):
            counts[outcome.status] += 1
            moved_aside.update(outcome.moved_aside)
            if outcome.status == "failed":
                failures.append(outcome)
            elif outcome.status == "written" and outcome.report:
                source_size += outcome.report.source_size
                size += outcome.report.size
            each(outcome)
            progress(done, count)
    return Totals(
        written=counts["written"],
        skipped=counts["skipped"],
        failures=tuple(failures),
        passed_over=job_list.passed_over.total(),
        source_size=source_size,
        size=size,
        copied=counts["copied"],
        passed_over_kinds=dict(job_list.passed_over),
        moved_aside=moved_aside,
    )


def results(
    task: Callable[..., Result],
    work: Sequence[Job],
    lost: Callable[[Job, BaseException], Result],
    jobs: int | None,
    executor: Executor | None,
) -> Generator[Result, None, None]:
    """Run `task(job, threads)` on each job of `work`, and yield the results as they finish.

    If a job's worker dies, `lost(job, error)` supplies its result. `jobs` is as for `encode_many`.
    """
    if executor is not None:
        # The executor's workers may have another working folder, so they get absolute paths.
        absolute = (job.absolute() for job in work)
        alone = partial(task, threads=1)
        yield from as_finished(executor, alone, absolute, jobs or _QUEUED_ON_EXECUTOR, lost)
        return
    cores = jobs or core_count()
    workers = max(1, min(cores, len(work), _MOST_WORKERS))
    task = partial(task, threads=cores // workers)
    yield from map(task, work) if workers == 1 else on_processes(task, work, workers, lost)
