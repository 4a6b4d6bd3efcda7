"""Which files a batch takes and which folder each one goes to, settled before any work."""

import os
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pcacompress.api.reports import Outcome
from pcacompress.batch.walk import walk
from pcacompress.errors import FileError, OptionError
from pcacompress.formats.source import format_of, starts_as_archive
from pcacompress.settings.formats import BY_SUFFIX, HEAD_BYTES, suffix_of
from pcacompress.system.files import StrPath, identity, names_folder, stem_of

_OWN_OUTPUTS = (".decoded", ".sweep", ".spectrum", ".compare", ".components", ".gainmap")
# A file with one of these names is meant to be a picture, so it is reported if it is none.
# Some suffixes have many uses, such as .nc and ENVI's .dat, so only those files' content counts.
_PICTURE_NAMES = {
    *(suffix for suffix, row in BY_SUFFIX.items() if not row.headers),
    *(".j2k", ".pbm"),
} - {".cdf", ".fz", ".hdf", ".nc"}
# These start as a TIFF does, but hold sensor data and a thumbnail.
_CAMERA_RAW = {".3fr", ".arw", ".cr2", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".srw"}
_GDAL_LAYERS = {".msk", ".ovr"}  # TIFF files with the mask or the overviews of another file


@dataclass(frozen=True, slots=True)
class Job:
    """One file. `output` is a file, a folder ending in a separator, or None for beside it."""

    source: str
    output: str | None
    copy: bool = False  # it is not for this command, and goes to the mirror as it is
    sidecars: tuple[str, ...] = ()  # they go into its archive, or beside its copy

    @property
    def folder(self) -> Path:
        """Where its output goes."""
        return Path(os.path.dirname(self.output or self.source))  # noqa: PTH120

    def absolute(self) -> "Job":
        output = self.output and os.path.join(Path.cwd(), self.output)  # noqa: PTH118
        source, *sidecars = (str(Path(name).absolute()) for name in (self.source, *self.sidecars))
        return replace(self, source=source, output=output, sidecars=tuple(sidecars))


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    folders: dict[Path, Path] = field(default_factory=dict)  # each mirror, and what it mirrors
    others: list[Path] = field(default_factory=list)  # files that are not for this command
    not_entered: list[str] = field(default_factory=list)  # the kinds of folders and links left out
    failures: list[Outcome] = field(default_factory=list)  # known before any work
    top: str | None = None  # the folder for files that are named outright
    is_named: bool = False  # one file, whose output the caller chose

    @property
    def passed_over(self) -> Counter[str]:
        """By kind."""
        return Counter([*self.not_entered, *map(kind_of, self.others)])

    def fail(self, source: StrPath, reason: str) -> None:
        self.failures.append(Outcome(Path(source), "failed", reason=reason))

    def fail_to_read(self, error: OSError) -> None:
        self.fail(error.filename, f"cannot read {error.filename}: {error.strerror}")

    def destinations(self) -> set[Path]:
        """The folders that this batch writes in, or that an earlier run of it did."""
        return {*self.folders, *(job.folder for job in self.jobs)}


def make_plan(
    sources: Sequence[StrPath],
    output: StrPath | None,
    wanted: Callable[[Path], bool],
    copy_others: bool = False,
    *,
    take_hidden: bool = False,
) -> Plan:
    """Files named outright are all taken; in a folder, only the `wanted` ones.

    With `copy_others`, all else is copied, and so are whole hidden folders and caches, whose files
    belong to other programs. `take_hidden` treats those as any other folder.
    """
    if "-" in sources or output == "-":
        raise OptionError("- stands for one file, so it cannot be part of a batch")
    if copy_others and (output is None or identity(output) in map(identity, sources)):
        raise OptionError("copy-others needs another folder to copy to; name one with -o")
    plan, is_one = Plan(), len(sources) == 1 and not copy_others
    if is_one and not Path(sources[0]).is_dir() and not names_folder(output):
        plan.jobs.append(Job(os.fspath(sources[0]), None if output is None else os.fspath(output)))
        plan.is_named = output is not None
        return plan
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
            plan.top = None if output is None else f"{os.fspath(output)}{os.sep}"
            continue
        # Several folders keep their names, as `cp` would have it, and so stay apart.
        top = source.resolve().name if len(sources) > 1 else ""
        for folder in walk(source, copy_others or take_hidden, output, plan.fail_to_read):
            mirror = None if output is None else Path(output, top, folder.path.relative_to(source))
            if mirror:
                plan.folders[mirror] = folder.path
            plan.not_entered += folder.passed_over
            for path in folder.files:
                taken = (take_hidden or not folder.is_hidden) and _takes(path, wanted)
                if taken or copy_others:
                    add(path, mirror, copy=not taken)
                else:
                    plan.others.append(path)
    plan.jobs = list(jobs.values())
    if not copy_others:  # only a complete mirror has folders that stay empty
        used = {Path(job.output) for job in plan.jobs if job.output}
        used |= {parent for folder in used for parent in folder.parents}
        plan.folders = {mirror: folder for mirror, folder in plan.folders.items() if mirror in used}
    return plan


def _takes(path: Path, wanted: Callable[[Path], bool]) -> bool:
    try:
        return wanted(path)
    except OSError:  # taken, so that it is reported like any other bad file
        return True


def kind_of(path: Path) -> str:
    """What a summary calls a file that it passed over, such as ".mov"."""
    if path.name.startswith("."):
        return "hidden file"
    stem = stem_of(path)
    own = Path(stem).suffix if stem.endswith(_OWN_OUTPUTS) else ""
    return own + suffix_of(path.name) or "without suffix"


def is_picture(path: Path) -> bool:
    """Whether `encode` takes this file from a folder."""
    suffix = suffix_of(path.name)
    if stem_of(path).endswith(_OWN_OUTPUTS) or suffix in {*_CAMERA_RAW, *_GDAL_LAYERS, ".npz"}:
        return False
    return _is_named(path, suffix in _PICTURE_NAMES) or format_of(path) is not None


def is_archive(path: Path) -> bool:
    """Whether `decode` takes this file from a folder: other programs' .npz files it does not."""
    with path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    starts_as_one = starts_as_archive(head)
    if not starts_as_one and not _is_named(path, path.suffix.lower() == ".npz"):
        return False
    try:
        with zipfile.ZipFile(path) as members:
            # The directory of a damaged archive may lack the name that the file starts with.
            return "h.npy" in members.namelist() or (starts_as_one and b"h.npy" in head)
    except Exception:  # damage, in any of zipfile's types; decoding will name it
        return True


def _is_named(path: Path, has_suffix: bool) -> bool:
    return has_suffix and not path.name.startswith("._")  # macOS keeps attributes in such twins
