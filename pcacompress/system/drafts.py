"""The temporary files in which outputs are written, and the removal of those that a kill left.

A writer holds a lock on its draft, which the system releases however the process ends. So a draft
that can be locked is abandoned, and one that cannot belongs to a run that is still going. Windows
needs no lock, because it refuses to delete a file that is open.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_NAME = re.compile(r"\.pcacompress-[0-9a-f]{12}\.tmp")


def is_draft(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


@contextmanager
def new_draft(folder: Path, mode: int) -> Iterator[BinaryIO]:
    """An empty file in the folder. It is removed at the end, unless it was renamed."""
    while True:
        path = folder / f".pcacompress-{os.urandom(6).hex()}.tmp"
        try:
            with open(path, "x+b", opener=partial(os.open, mode=mode)) as stream:
                if sys.platform != "win32":
                    with suppress(OSError):  # on a disk without locks, nobody can clean it up
                        fcntl.flock(stream, fcntl.LOCK_EX)
                if path.exists():  # another run may have removed it before it was locked
                    yield stream
                    return
        finally:
            with suppress(OSError):
                path.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """As far as we may. A draft that cannot be removed does no harm, so it is no error."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if is_draft(entry.name) and entry.is_file(follow_symlinks=False):
                with suppress(OSError):
                    _remove_unless_in_use(Path(entry))


def _remove_unless_in_use(draft: Path) -> None:
    if sys.platform == "win32":
        draft.unlink()
    else:
        with draft.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()
