"""Drafts: the temporary files in which outputs are written before they get their real names.

A run that is killed leaves its draft behind. To tell such a draft from one in use, the writer holds
a lock on it, which the system releases however the process ends. So a draft that can be locked is
abandoned. Windows needs no lock, because it refuses to delete a file that is open.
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
    """Create and lock an empty draft in `folder`. Unless it is renamed, it is removed again."""
    while True:
        path = folder / f".pcacompress-{os.urandom(6).hex()}.tmp"
        try:
            with open(path, "x+b", opener=partial(os.open, mode=mode)) as stream:
                if sys.platform != "win32":
                    with suppress(OSError):  # without locks, no other run removes it either
                        fcntl.flock(stream, fcntl.LOCK_EX)
                if path.exists():  # another run may have removed it before it was locked
                    yield stream
                    return
        finally:
            with suppress(OSError):
                path.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts that killed runs left in `folder`. One that cannot be removed is left."""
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
