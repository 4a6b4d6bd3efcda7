"""List the archives under a path, and open them by key.

The page asks for archives only by key, so no request can name a file outside the list.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pcacompress import __version__
from pcacompress.archive import Archive, read_archive
from pcacompress.errors import FileError
from pcacompress.formats.folders import walk
from pcacompress.system.files import StrPath, reporting
from pcacompress.system.text import printable


@dataclass(frozen=True)
class Entry:
    """One file, as it was when the folder was last listed."""

    key: str
    """The key changes with the file and with our version, so the cache can use it as a name."""
    path: Path
    folder: str
    """Relative to the catalogue's top folder, with forward slashes. It is empty for the top."""
    size: int

    @property
    def name(self) -> str:
        return printable(self.path.name.removesuffix(".npz"))


class Catalogue:
    """One archive, or the .npz files in a folder and its subfolders."""

    def __init__(self, path: StrPath) -> None:
        with reporting("read", path):
            self.top = Path(os.path.realpath(path, strict=True))
            self.is_folder = self.top.is_dir()
            if self.is_folder:
                os.scandir(self.top).close()
            elif not self.top.is_file():
                raise FileError(f"{os.fspath(path)} is neither a file nor a folder")
        self._entries: dict[str, Entry] = {}

    def scan(self) -> tuple[list[Entry], list[str]]:
        """List the archives afresh. Also return a line for each folder that cannot be read."""
        errors: list[OSError] = []
        entries = list(self._walk(errors) if self.is_folder else self._listed([self.top], ""))
        self._entries = {entry.key: entry for entry in entries}
        return entries, [printable(f"cannot read {one.filename}: {one.strerror}") for one in errors]

    def find(self, key: str) -> Entry | None:
        return self._entries.get(key)

    @contextmanager
    def open(self, entry: Entry, max_pixels: int | None) -> Iterator[Archive]:
        """Open an archive. Its path is checked again, since a link may have taken its place."""
        with reporting("read", entry.name):
            path = Path(os.path.realpath(entry.path, strict=True))
            if not path.is_relative_to(self.top) or not path.is_file():
                raise FileError("it is no longer a file in this folder")
            with path.open("rb") as stream:
                yield read_archive(stream, max_pixels)

    def _walk(self, errors: list[OSError]) -> Iterator[Entry]:
        for folder in walk(self.top, everything=False, mirror=None, unreadable=errors.append):
            paths = filter(_has_archive_name, folder.files)
            yield from self._listed(list(paths), "/".join(folder.path.relative_to(self.top).parts))

    def _listed(self, paths: list[Path], folder: str) -> Iterator[Entry]:
        folder = printable(folder)
        for path in paths:
            with suppress(FileNotFoundError, PermissionError):  # gone since the folder was listed
                status = path.lstat()
                if stat.S_ISLNK(status.st_mode):
                    if not Path(os.path.realpath(path)).is_relative_to(self.top):
                        continue
                    status = path.stat()
                yield Entry(_key(path, status), path, folder, status.st_size)


def _has_archive_name(path: Path) -> bool:
    """Whether it is a visible .npz file. On some disks, macOS adds a "._" file beside each file."""
    return path.name.lower().endswith(".npz") and not path.name.startswith(".")


def _key(path: Path, status: os.stat_result) -> str:
    state = __version__, os.fsencode(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return hashlib.sha256(repr(state).encode()).hexdigest()[:32]
