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

_SIDECAR_SUFFIXES = {
    Path(pattern).suffix for file_format in FORMATS.values() for pattern in file_format.sidecars
}
# Shapefiles and ASCII grids keep their projection in a .prj file too.
_OTHER_USERS_OF_PRJ = (".shp", ".SHP", ".asc", ".ASC")


def list_encode_jobs(
    sources: Sequence[StrPath], output: StrPath | None, copy_others: bool, take_hidden: bool = False
) -> JobList:
    """Like `list_jobs` for pictures, but each job also has its sidecars and its archive's name."""
    named = [_data_file(source) for source in sources]
    job_list = list_jobs(named, output, is_picture, copy_others, take_hidden=take_hidden)
    if not copy_others and not take_hidden:
        # Report each Zarr folder that was named. `main_file` refuses them all, with advice.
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
    with suppress(ImageError, OSError):  # the error comes up again when the job is run
        if (data_file := main_file(source)) != Path(source):
            return data_file
    return source


def _attach_sidecars(job_list: JobList) -> None:
    """Add each picture's sidecars to its job, and take them out of the other jobs and files."""
    # List each folder once, as looking beside every photo would be slow on a network disk.
    may_have_sidecars = cache(_may_have_sidecars)
    jobs = [
        replace(job, sidecars=_sidecars(Path(job.source)))
        if not job.copy and may_have_sidecars(Path(job.source).parent)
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
    """Identify one trip of a file to an output folder, as (file, folder).

    The folder is needed because a link can send the same file to two folders.
    """
    return name_identity(Path(file)), identity(job.folder)


def _may_have_sidecars(folder: Path) -> bool:
    """Whether any file there has a sidecar's suffix. True if the folder cannot be listed."""
    with suppress(OSError):
        return any(path.suffix.lower() in _SIDECAR_SUFFIXES for path in folder.iterdir())
    return True


def _sidecars(path: Path) -> tuple[str, ...]:
    """The picture's sidecars, except a .prj that a shapefile or an ASCII grid uses too.

    The archive holds such a .prj as well, but it must also stay in the batch as an ordinary file.
    """
    with suppress(OSError):  # the error comes up again when the job is run
        if path.is_file() and (file_format := format_of(path)):
            sidecars = sidecars_of(path, file_format).values()
            return tuple(str(sidecar) for sidecar in sidecars if not _has_other_use(sidecar))
    return ()


def _has_other_use(sidecar: Path) -> bool:
    users = map(sidecar.with_suffix, _OTHER_USERS_OF_PRJ)
    return sidecar.suffix.lower() == ".prj" and any(map(os.path.exists, users))
