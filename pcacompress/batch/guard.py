"""Protect existing files in a batch: one is replaced or removed only if that loses nothing.

Without `force`, a file that has an output's name makes the job fail. With `force`, that file is
moved aside under a new name. It is simply replaced only in two cases: the new file starts with all
of its bytes, or it is an archive of the same source.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pcacompress.api.freshness import is_archive_of
from pcacompress.errors import FileError
from pcacompress.system.files import StrPath, reporting

Check = Callable[[StrPath, StrPath], str | None]
"""Takes an existing output and its source. Returns what is wrong with the output, or None."""

# Matches all the suffixes at the end of a name, such as .JPG.npz.
_SUFFIXES = re.compile(r"(?<=.)(\.\d*[A-Za-z][A-Za-z\d]*)*\Z", re.DOTALL)
_KEPT_NUMBER = re.compile(r"\.kept-(\d{1,6})\b")


class UpToDateError(Exception):
    """The outputs are there already, so the job has nothing to do."""


@dataclass(frozen=True)
class OverwriteRules:
    """What a batch may do when an output exists already."""

    force: bool
    skip_existing: bool
    first_number: int = 1  # the lowest N to use when a file is moved aside as NAME.kept-N
    # An executor may run a job twice. A correct output made since this time is then no error.
    repeats_since: float = math.inf


@dataclass
class JobGuard:
    """Applies the rules to one job's outputs. It is passed as `force`; see `system.files.Guard`.

    Each file that is moved aside is added to `moved`, with its new name.
    """

    rules: OverwriteRules
    source: str
    fault: Check
    moved: dict[Path, Path]

    def check(self, outputs: Sequence[Path]) -> None:
        """Raise UpToDateError or FileError if the outputs exist and may not be made again.

        Only the first output, the main one, is examined, because pictures can share a sidecar.
        """
        if not all(map(os.path.lexists, outputs)):  # `make_way` deals with any that exist
            return
        if self.rules.force and not self.rules.skip_existing:
            return
        main = outputs[0]
        if fault := self.fault_of(main):
            self.need_force(main, fault)
        elif self.rules.skip_existing or main.lstat().st_ctime >= self.rules.repeats_since:
            raise UpToDateError
        else:
            advice = "add --skip-existing to keep it, or --force to make it again"
            raise FileError(f"{main} already exists; {advice}")

    def fault_of(self, path: Path) -> str | None:
        """Say what is wrong with the file at an output's path. None if it is correct or absent."""
        if path.is_file():
            return self.fault(path, self.source)
        return "is a broken link" if path.is_symlink() and not path.exists() else None

    def need_force(self, path: Path, fault: str) -> None:
        """Fail the job because `path` is in its way, unless the run is forced."""
        if not self.rules.force:
            action = "replace it" if is_archive_of(path, self.source) else "move it aside"
            raise FileError(f"{path} {fault}; add --force to {action}")

    def make_way(self, paths: Sequence[Path]) -> None:
        """Move these files aside, except archives of the source, which may be replaced."""
        for path in paths:
            self.need_force(path, "already exists")
        to_keep = [path for path in paths if not is_archive_of(path, self.source)]
        # They share a number, so that a picture and its sidecars still belong together.
        number = next(
            number
            for number in count(self.rules.first_number)
            if not any(os.path.lexists(kept_name(path, number)) for path in to_keep)
        )
        for path in to_keep:
            _rename(path, kept_name(path, number))
            self.moved[path] = kept_name(path, number)

    def clear(self, path: Path) -> None:
        """Remove or move aside an outdated file, at a path where this job writes nothing.

        If it stayed, it could be mistaken for the source's output.
        """
        if self.fault_of(path):
            self.make_way([path])
            with reporting("remove", path):
                if path not in self.moved:
                    path.unlink()


def kept_name(path: Path, number: int) -> Path:
    """The name for a file that is moved aside: a.JPG.npz becomes a.kept-1.JPG.npz."""
    return path.with_name(_SUFFIXES.sub(rf".kept-{number}\g<0>", path.name, count=1))


def first_free_number(sources: Iterable[str]) -> int:
    """A number above every N of ".kept-N" in the sources' names.

    With it, no file is moved aside to a name that an output of this batch will need.
    """
    numbers = (int(number) for source in sources for number in _KEPT_NUMBER.findall(source))
    return max(numbers, default=0) + 1


def _rename(path: Path, name: Path) -> None:
    with reporting("move aside", path):
        name.touch(exist_ok=False)  # claim the name, or we might replace another run's file
        try:
            path.replace(name)
        except OSError:
            name.unlink()
            raise
