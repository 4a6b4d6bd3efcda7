"""Keep thumbnails and facts between visits, in a folder that only the user can read."""

import math
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import platformdirs

MOST_BYTES = 500_000_000  # the most that the cache may take on the disk
_BLOCK = 4096  # the least that a file takes on most disks
_SPARE = 0.1  # the share of the limit that may be written between two rounds of tidying


def default_folder() -> Path:
    return platformdirs.user_cache_path("pcacompress", appauthor=False) / "view"


class Cache:
    """Files of bytes, by name. When the cache is full, the least recently used are removed.

    Without a folder it keeps nothing. A failure to read or write counts as a cache miss.
    """

    def __init__(self, folder: Path | None, most_bytes: int = MOST_BYTES) -> None:
        self._folder = folder
        self._most = most_bytes
        self._lock = threading.Lock()
        self._room = 0  # bytes that may be written before the folder is measured again
        if folder:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)

    def get(self, name: str) -> bytes | None:
        if self._folder:
            with suppress(OSError):
                path = self._folder / name
                os.utime(path)
                return path.read_bytes() or None  # a crash can leave an empty file
        return None

    def put(self, name: str, data: bytes) -> None:
        size = _on_disk(len(data))
        if not self._folder or size > _SPARE * self._most:
            return
        with self._lock, suppress(OSError):
            if size > self._room:
                self._room = _tidy(self._folder, self._most)
            self._room -= size
            handle, draft = tempfile.mkstemp(dir=self._folder)
            with os.fdopen(handle, "wb") as stream:
                stream.write(data)
            Path(draft).replace(self._folder / name)


def _on_disk(size: int) -> int:
    return math.ceil(size / _BLOCK) * _BLOCK


def _tidy(folder: Path, most: int) -> int:
    """Remove the oldest files until the spare share is free, and return that share in bytes."""
    files = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # another viewer is tidying too
            status = path.stat()
            files.append((status.st_mtime_ns, _on_disk(status.st_size), path))
    total = spare = int(_SPARE * most)
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > most:
            path.unlink(missing_ok=True)
    return spare
