"""List the files that a batch takes, and the folder that each goes to, before any work starts."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pcacompress.api.reports import Outcome
from pcacompress.errors import FileError, OptionError
from pcacompress.formats.folders import kind_of, walk
from pcacompress.system.files import StrPath, identity, names_folder


@dataclass(frozen=True, slots=True)
class Job:
    """One file to convert or copy.

    `output` is a file's path, a folder's path that ends in a separator, or None for beside the
    source.
    """

    source: str
    output: str | None
    copy: bool = False  # copy the file to the mirror unchanged, in place of converting it
    sidecars: tuple[str, ...] = ()  # files that go into its archive, or beside its copy

    @property
    def folder(self) -> Path:
        """The folder that the output goes in."""
        return Path(os.path.dirname(self.output or self.source))  # noqa: PTH120

    def absolute(self) -> "Job":
        output = self.output and os.path.join(Path.cwd(), self.output)  # noqa: PTH118
        source, *sidecars = (str(Path(name).absolute()) for name in (self.source, *self.sidecars))
        return replace(self, source=source, output=output, sidecars=tuple(sidecars))


@dataclass
class JobList:
    """The jobs of a batch, the folders that they need, and the files that get no job."""

    jobs: list[Job] = field(default_factory=list)
    folders: dict[Path, Path] = field(default_factory=dict)  # output folder -> source folder
    others: list[Path] = field(default_factory=list)  # files that the command passes over
    not_entered: list[str] = field(default_factory=list)  # the kind of each skipped folder or link
    failures: list[Outcome] = field(default_factory=list)  # those found while listing
    top: str | None = None  # the output folder for files that were given by name
    has_chosen_output: bool = False  # there is one job, and the caller named its output file

    @property
    def passed_over(self) -> Counter[str]:
        """How many files and folders of each kind get no job."""
        return Counter([*self.not_entered, *map(kind_of, self.others)])

    def fail(self, source: StrPath, reason: str) -> None:
        self.failures.append(Outcome(Path(source), "failed", reason=reason))

    def fail_to_read(self, error: OSError) -> None:
        self.fail(error.filename, f"cannot read {error.filename}: {error.strerror}")

    def destinations(self) -> set[Path]:
        """The folders that this batch writes in, or that an earlier run of it did."""
        return {*self.folders, *(job.folder for job in self.jobs)}


def list_jobs(
    sources: Sequence[StrPath],
    output: StrPath | None,
    wanted: Callable[[Path], bool],
    copy_others: bool = False,
    *,
    take_hidden: bool = False,
) -> JobList:
    """List a job for each file that is given by name, and for each `wanted` file in a folder.

    With `copy_others`, every other file gets a job that copies it. So does every file in a hidden
    folder or a cache, wanted or not, because those belong to other programs. With `take_hidden`,
    such folders are treated like any other.
    """
    if "-" in sources or output == "-":
        raise OptionError("- stands for one file, so it cannot be part of a batch")
    if copy_others and (output is None or identity(output) in map(identity, sources)):
        raise OptionError("--copy-others needs another folder to copy to; name one with -o")
    job_list = JobList()
    is_one = len(sources) == 1 and not copy_others
    if is_one and not Path(sources[0]).is_dir() and not names_folder(output):
        job_list.jobs.append(
            Job(os.fspath(sources[0]), None if output is None else os.fspath(output))
        )
        job_list.has_chosen_output = output is not None
        return job_list
    if output is not None and Path(output).is_file():
        raise FileError(f"{os.fspath(output)} is a file, but many outputs need a folder")
    jobs: dict[tuple[str, str], Job] = {}  # a file that is named twice counts once

    def add(path: Path, mirror: Path | None, copy: bool = False) -> None:
        name = str(path.absolute() if str(path) == "-" else path)
        job = Job(name, f"{mirror}{os.sep}" if mirror else None, copy)
        jobs.setdefault((identity(mirror or path.parent) + os.sep + path.name, identity(path)), job)

    for source in map(Path, sources):
        if not source.is_dir():
            add(source, None if output is None else Path(output))
            job_list.top = None if output is None else f"{os.fspath(output)}{os.sep}"
            continue
        # As with `cp`, several source folders keep their own names inside the output folder.
        top = source.resolve().name if len(sources) > 1 else ""
        for folder in walk(source, copy_others or take_hidden, output, job_list.fail_to_read):
            mirror = None if output is None else Path(output, top, folder.path.relative_to(source))
            if mirror:
                job_list.folders[mirror] = folder.path
            job_list.not_entered += folder.passed_over
            for path in folder.files:
                taken = (take_hidden or not folder.is_hidden) and _takes(path, wanted)
                if taken or copy_others:
                    add(path, mirror, copy=not taken)
                else:
                    job_list.others.append(path)
    job_list.jobs = list(jobs.values())
    if not copy_others:  # only a complete mirror gets the empty folders too
        used = {Path(job.output) for job in job_list.jobs if job.output}
        used |= {parent for folder in used for parent in folder.parents}
        job_list.folders = {
            mirror: folder for mirror, folder in job_list.folders.items() if mirror in used
        }
    return job_list


def _takes(path: Path, wanted: Callable[[Path], bool]) -> bool:
    try:
        return wanted(path)
    except OSError:  # take it, so that it is reported like any other bad file
        return True
