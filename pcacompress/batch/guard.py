"""The rule of every batch: a file is replaced or removed only if nothing is lost by it.

Without `force`, a file in the way fails its job. With `force` it is moved aside, unless it is known
to hold nothing of its own: the new file has all of its bytes, or it is an archive of the source.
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
"""Says what is wrong with an output as one of this source, if anything."""

_SUFFIXES = re.compile(r"(?<=.)(\.\d*[A-Za-z][A-Za-z\d]*)*\Z", re.DOTALL)
_KEPT_NUMBER = re.compile(r"\.kept-(\d{1,6})\b")


class UpToDateError(Exception):
    """The outputs are there already, so the job has nothing to do."""


@dataclass(frozen=True)
class OverwriteRules:
    """What the caller of a batch has allowed."""

    force: bool
    skip_existing: bool
    first_number: int = 1  # for the names of files that are moved aside
    repeats_since: float = math.inf  # from when an executor may have run a job before


@dataclass
class JobGuard:
    """The `Guard` of one job's outputs. `moved` gains the new name of each file moved aside."""

    rules: OverwriteRules
    source: str
    fault: Check
    moved: dict[Path, Path]

    def check(self, outputs: Sequence[Path]) -> None:
        """The first output is the main one. It is judged for all, as sidecars can be shared."""
        if not all(map(os.path.lexists, outputs)):  # `make_way` will judge those that are there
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
        """What is wrong with the file that has an output's name, if there is one."""
        if path.is_file():
            return self.fault(path, self.source)
        return "is a broken link" if path.is_symlink() and not path.exists() else None

    def need_force(self, path: Path, fault: str) -> None:
        """Fail the job over a file in its way, unless the run is forced."""
        if not self.rules.force:
            action = "replace it" if is_archive_of(path, self.source) else "move it aside"
            raise FileError(f"{path} {fault}; add --force to {action}")

    def make_way(self, paths: Sequence[Path]) -> None:
        for path in paths:
            self.need_force(path, "already exists")
        precious = [path for path in paths if not is_archive_of(path, self.source)]
        # They share a number, so that a picture and its sidecars still belong together.
        number = next(
            number
            for number in count(self.rules.first_number)
            if not any(os.path.lexists(kept_name(path, number)) for path in precious)
        )
        for path in precious:
            _rename(path, kept_name(path, number))
            self.moved[path] = kept_name(path, number)

    def clear(self, path: Path) -> None:
        """Vacate a name that gets no new file, if what is there would pass for the source's."""
        if self.fault_of(path):
            self.make_way([path])
            with reporting("remove", path):
                if path not in self.moved:
                    path.unlink()


def kept_name(path: Path, number: int) -> Path:
    """a.JPG.npz becomes a.kept-1.JPG.npz. It keeps all of its suffixes, which say what it is."""
    return path.with_name(_SUFFIXES.sub(rf".kept-{number}\g<0>", path.name, count=1))


def first_free_number(sources: Iterable[str]) -> int:
    """Above any in the sources' names, so that no file is moved to where an output will go."""
    numbers = (int(number) for source in sources for number in _KEPT_NUMBER.findall(source))
    return max(numbers, default=0) + 1


def _rename(path: Path, name: Path) -> None:
    with reporting("move aside", path):
        name.touch(exist_ok=False)  # claims the name, as a rename would replace another run's file
        try:
            path.replace(name)
        except OSError:
            name.unlink()
            raise
