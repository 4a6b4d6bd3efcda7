"""The plan of an encode, in which a picture and its sidecars are one job."""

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
    """The arguments are those of `make_plan`. Each picture's job has its archive's name."""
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
    """cube.hdr stands for cube.img."""
    with suppress(ImageError, OSError):  # its worker will report it
        if (found := main_file(source)) != Path(source):
            return found
    return source


def _attach_sidecars(job_list: JobList) -> None:
    """A file that an archive carries is neither a job of its own nor passed over."""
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
    """A file and where it goes. Through a linked folder, one file can go to two places."""
    return name_identity(Path(file)), identity(job.folder)


def _has_sidecars(folder: Path) -> bool:
    with suppress(OSError):
        return any(path.suffix.lower() in _SIDECAR_SUFFIXES for path in folder.iterdir())
    return True


def _sidecars(path: Path) -> tuple[str, ...]:
    """Those that have no other use. The archive carries the rest too, but they need a copy."""
    with suppress(OSError):  # its worker will report it
        if path.is_file() and (row := format_of(path)):
            found = sidecars_of(path, row).values()
            return tuple(str(sidecar) for sidecar in found if not _has_other_use(sidecar))
    return ()


def _has_other_use(sidecar: Path) -> bool:
    users = map(sidecar.with_suffix, _OTHER_USERS_OF_PRJ)
    return sidecar.suffix.lower() == ".prj" and any(map(os.path.exists, users))
