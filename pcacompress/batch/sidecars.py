"""List the jobs of `encode_many`, in which a picture and its sidecar files make one job."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from pcacompress.batch.jobs import Job, JobList, list_jobs
from pcacompress.batch.names import name_archives
from pcacompress.errors import ImageError
from pcacompress.formats.folders import is_picture
from pcacompress.formats.source import format_of, is_zarr, main_file, sidecars_of
from pcacompress.settings.formats import FORMATS
from pcacompress.system.files import StrPath, identity, name_identity

_SIDECAR_SUFFIXES = {Path(pattern).suffix for row in FORMATS.values() for pattern in row.sidecars}
# Shapefiles and ASCII grids keep their projection in a .prj file too.
_OTHER_USERS_OF_PRJ = (".shp", ".SHP", ".asc", ".ASC")


def list_encode_jobs(
    sources: Sequence[StrPath], output: StrPath | None, copy_others: bool, take_hidden: bool = False
) -> JobList:
    """Like `list_jobs` for pictures, but each job also has its sidecars and its archive's name."""
    named = [_data_file(source) for source in sources]
    job_list = list_jobs(named, output, is_picture, copy_others, take_hidden=take_hidden)
    if not copy_others and not take_hidden:
        for folder in filter(is_zarr, map(Path, sources)):
            try:
                main_file(folder)
            except ImageError as refusal:
                job_list.fail(folder, f"{folder}: {refusal}")
    _attach_sidecars(job_list)
    name_archives(job_list)
    return job_list


def _data_file(source: StrPath) -> StrPath:
    """The data file that a header belongs to, such as cube.img for cube.hdr, or else `source`."""
    with suppress(ImageError, OSError):  # its worker will report it
        if (found := main_file(source)) != Path(source):
            return found
    return source


def _attach_sidecars(job_list: JobList) -> None:
    """Add each picture's sidecars to its job, and take them out of the other jobs and files."""
    has_any = cache(_has_sidecars)  # looking beside every photo would be slow on a network disk
    jobs = [
        replace(job, sidecars=_sidecars(Path(job.source)))
        if not job.copy and has_any(Path(job.source).parent)
        else job
        for job in job_list.jobs
    ]
    carried = {_route(job, sidecar) for job in jobs for sidecar in job.sidecars}
    if carried:
        job_list.jobs = [
            job for job in jobs if job.sidecars or _route(job, job.source) not in carried
        ]
        sidecars = {sidecar for sidecar, _ in carried}
        job_list.others = [path for path in job_list.others if name_identity(path) not in sidecars]


def _route(job: Job, file: str) -> tuple[str, str]:
    """Keys for a file and for its output folder. Through a link, one file can go to two folders."""
    return name_identity(Path(file)), identity(job.folder)


def _has_sidecars(folder: Path) -> bool:
    with suppress(OSError):
        return any(path.suffix.lower() in _SIDECAR_SUFFIXES for path in folder.iterdir())
    return True


def _sidecars(path: Path) -> tuple[str, ...]:
    """The sidecars that only this picture uses.

    Its archive also holds any shared sidecar, but that one still needs a copy of its own.
    """
    with suppress(OSError):  # its worker will report it
        if path.is_file() and (row := format_of(path)):
            found = sidecars_of(path, row).values()
            return tuple(str(sidecar) for sidecar in found if not _has_other_use(sidecar))
    return ()


def _has_other_use(sidecar: Path) -> bool:
    users = map(sidecar.with_suffix, _OTHER_USERS_OF_PRJ)
    return sidecar.suffix.lower() == ".prj" and any(map(os.path.exists, users))
