"""Give each file of a batch an output name of its own, which is the same on every run."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pcacompress.api.decoding import restored_name
from pcacompress.api.freshness import is_original, origin_of
from pcacompress.archive import read_archive
from pcacompress.batch.jobs import Job, JobList
from pcacompress.errors import FileError, PCACompressError
from pcacompress.formats.source import format_of
from pcacompress.settings.formats import BY_SUFFIX, suffix_of
from pcacompress.system.files import NO_LIMIT, identity, name_identity, open_source, output_path


def target_of(job: Job, suffix: str) -> Path:
    """Where the job's file goes. A copy keeps its own suffix."""
    if job.copy:
        return job.folder / Path(job.source).name
    return output_path(job.source, job.output, suffix)


def name_archives(job_list: JobList) -> None:
    """Set each job's output to the name of its archive.

    The archive of a.jpg normally gets the short name a.npz. If another file, such as a.png, needs
    that name too, it gets the long name a.jpg.npz. An existing archive keeps its name, whichever
    files with the same stem are added or removed later. If copied files take both names, the
    picture is copied too.
    """
    if job_list.has_chosen_output:
        return
    names = {job: target_of(job, ".npz") for job in job_list.jobs}
    rivals = defaultdict[str, list[Job]](list)
    for job, short in names.items():
        rivals[name_identity(short)].append(job)
    # A short name may not be the name of a folder, or another file's long name.
    taken = {key for key, group in rivals.items() if names[group[0]].is_dir()}
    taken |= set(map(name_identity, job_list.folders))
    # The long name of a.jpg is the short name of a.jpg.png, so shorter names are settled first.
    for key, group in sorted(rivals.items(), key=lambda item: len(item[0])):
        short = names[group[0]]
        owner = None
        if key not in taken:
            owner = group[0] if len(group) == 1 else _owner(short, group)
        for job in (job for job in group if not job.copy):
            long = names[job].with_name(Path(job.source).name + ".npz")
            if job is not owner or (os.path.lexists(long) and name_identity(long) not in rivals):
                names[job] = long
                taken.add(name_identity(long))
    copies = {name_identity(name) for job, name in names.items() if job.copy}
    job_list.jobs = [
        replace(job, copy=True) if name_identity(name) in copies else replace(job, output=str(name))
        for job, name in names.items()
    ]
    _check_apart(job_list.jobs, lambda job: target_of(job, ".npz"))


def _owner(archive: Path, rivals: list[Job]) -> Job | None:
    """The job whose source an existing archive was made from, if that can be told.

    It is the only source in the format that the archive records, or else the one with its digest.
    """
    has_no_other_name = any(job.copy or not Path(job.source).suffix for job in rivals)
    if has_no_other_name or not archive.is_file():
        return None
    if origin := origin_of(archive):
        with suppress(PCACompressError, OSError):
            formats = {job: format_of(Path(job.source)) for job in rivals}
            alike = [
                job
                for job, file_format in formats.items()
                if file_format and file_format.name == origin.format
            ]
            same = (job for job in alike if len(alike) == 1 or is_original(job.source, origin))
            return next(same, None)
    return None


def name_pictures(job_list: JobList, suffix: str | None) -> None:
    """Make sure that no two outputs of `decode` get the same name.

    With a `suffix`, a clash raises FileError. With None, each output gets its source's suffix,
    which only the archive's header tells. Headers are then read just for archives with the same
    stem, and a clash fails only the later job.
    """
    if suffix:
        _check_apart(job_list.jobs, lambda job: target_of(job, suffix))
        return
    namesakes = defaultdict[str, list[Job]](list)
    for job in job_list.jobs:
        if not job.copy or suffix_of(Path(job.source).name) in BY_SUFFIX:
            target = target_of(job, ".npz")
            namesakes[name_identity(target.with_name(target.name.split(".")[0] or "_"))].append(job)
    for group in (group for group in namesakes.values() if len(group) > 1):
        taken: dict[str, Job] = {}
        for job in sorted(group, key=lambda job: job.copy):
            with suppress(PCACompressError):  # the error comes up again when the job is run
                target = target_of(job, "") if job.copy else _restored(job)
                if (other := taken.setdefault(name_identity(target), job)) is not job:
                    job_list.jobs.remove(job)
                    job_list.fail(job.source, _clash(other, job, target))


def _restored(job: Job) -> Path:
    with open_source(job.source) as stream:
        path, _ = restored_name(job.source, job.output, read_archive(stream, NO_LIMIT))
    return path


def _check_apart(jobs: list[Job], target: Callable[[Job], Path]) -> None:
    """Raise FileError if two jobs have one output, or if an output would overwrite an input."""
    by_output: dict[str, Job] = {}
    for job in jobs:
        if (other := by_output.setdefault(name_identity(target(job)), job)) is not job:
            raise FileError(_clash(other, job, target(job)))
    for job in jobs:
        names = identity(job.source), name_identity(Path(job.source))
        other = next((by_output[name] for name in names if name in by_output), job)
        if other != job:
            raise FileError(f"{job.source} is an input, but {other.source} would overwrite it")


def _clash(first: Job, second: Job, target: Path) -> str:
    return (
        f"{first.source} and {second.source} would both become {target}; "
        "rename one, or convert them separately"
    )
