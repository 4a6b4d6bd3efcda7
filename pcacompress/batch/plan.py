"""Which files a batch takes and where each one goes, settled before any work."""

import os
import sys
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pcacompress.errors import FileError, OptionError
from pcacompress.images.signatures import HEAD_BYTES, PICTURE_FORMATS, identify
from pcacompress.images.write import PICTURE_SUFFIXES
from pcacompress.system.files import StrPath, names_folder, output_path

_OWN_OUTPUTS = (".decoded", ".sweep", ".spectrum", ".compare")
# A file with one of these names is meant to be a picture, so it is reported if it is none.
_PICTURE_NAMES = PICTURE_SUFFIXES | {".heic", ".heif", ".j2k", ".pbm"}
# These start as a TIFF does, but hold sensor data and a thumbnail.
_CAMERA_RAW = {".3fr", ".arw", ".cr2", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".srw"}
_ARCHIVE_NAME_AT = 30  # where a zip file holds the name of its first member


@dataclass(frozen=True, slots=True)
class Job:
    """One file. `output` is a file, a folder ending in a separator, or None for beside it."""

    source: str
    output: str | None

    def absolute(self) -> "Job":
        output = self.output and os.path.join(Path.cwd(), self.output)  # noqa: PTH118
        return Job(str(Path(self.source).absolute()), output)


@dataclass
class Plan:
    """The jobs, the count of other files in the folders, and the folders that cannot be listed."""

    jobs: list[Job] = field(default_factory=list)
    passed_over: int = 0
    unreadable: list[OSError] = field(default_factory=list)


def make_plan(
    sources: Sequence[StrPath], output: StrPath | None, wanted: Callable[[Path], bool], suffix: str
) -> Plan:
    """Files named outright are all taken; in a folder, only the `wanted` ones."""
    if "-" in sources or output == "-":
        raise OptionError("- stands for one file, so it cannot be part of a batch")
    plan = Plan()
    if len(sources) == 1 and not Path(sources[0]).is_dir() and not names_folder(output):
        plan.jobs.append(Job(os.fspath(sources[0]), None if output is None else os.fspath(output)))
        return plan
    if output is not None and Path(output).is_file():
        raise FileError(f"{os.fspath(output)} is a file, but many outputs need a folder")
    for source in map(Path, sources):
        # Several folders keep their names, as `cp` would have it, and so stay apart.
        top = Path(source.resolve().name if len(sources) > 1 else "")
        for path in _walk(source, wanted, plan) if source.is_dir() else [source]:
            inside = Path() if path is source else top / path.parent.relative_to(source)
            folder = None if output is None else f"{Path(output, inside)}{os.sep}"
            plan.jobs.append(Job(str(path.absolute() if str(path) == "-" else path), folder))
    plan.jobs = _distinct(plan.jobs, suffix)
    return plan


def _walk(folder: Path, wanted: Callable[[Path], bool], plan: Plan) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=plan.unreadable.append):
        folders.sort()
        plan.passed_over += sum(Path(parent, name).is_symlink() for name in folders)
        for path in (Path(parent, name) for name in sorted(names)):
            try:
                taken = path.is_file() and wanted(path)
            except OSError:  # taken, so that it is reported like any other bad file
                taken = True
            if taken:
                yield path
            else:
                plan.passed_over += 1


def _distinct(jobs: list[Job], suffix: str) -> list[Job]:
    """Drop a file that is named twice, and refuse two that would share an output."""
    by_output: dict[str, Job] = {}
    for job in jobs:
        target = output_path(job.source, job.output, suffix)
        other = by_output.setdefault(_identity(target), job)
        if other is not job and _identity(other.source) != _identity(job.source):
            raise FileError(
                f"{other.source} and {job.source} would both become {target}; "
                "rename one, or convert them separately"
            )
    for job in jobs:
        if (other := by_output.get(_identity(job.source), job)) != job:
            raise FileError(f"{job.source} is an input, but {other.source} would overwrite it")
    return list(by_output.values())


def _identity(path: StrPath) -> str:
    """Equal for two names of one file. The usual disks of macOS and Windows ignore case."""
    real = os.path.realpath(path)
    blind = sys.platform in ("darwin", "win32")
    return unicodedata.normalize("NFC", real).casefold() if blind else real


def is_picture(path: Path) -> bool:
    """Whether `encode` takes this file from a folder."""
    suffix = path.suffix.lower()
    if path.stem.endswith(_OWN_OUTPUTS) or suffix in _CAMERA_RAW:
        return False
    return _is_named(path, suffix in _PICTURE_NAMES) or identify(_head(path)) in PICTURE_FORMATS


def is_archive(path: Path) -> bool:
    """Whether `decode` takes this file from a folder: other programs' .npz files it does not."""
    head = _head(path)
    if identify(head) == "ZIP" and head.startswith(b"h.npy", _ARCHIVE_NAME_AT):
        return True
    if not _is_named(path, path.suffix.lower() == ".npz"):
        return False
    try:
        with zipfile.ZipFile(path) as members:
            return "h.npy" in members.namelist()
    except Exception:  # damage, in any of zipfile's types; decoding will name it
        return True


def _is_named(path: Path, has_suffix: bool) -> bool:
    return has_suffix and not path.name.startswith("._")  # macOS keeps attributes in such twins


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)
