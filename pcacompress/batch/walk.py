"""Going through a tree of folders: the ordinary ones, or all that it holds."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pcacompress.formats.source import is_zarr
from pcacompress.system.drafts import is_draft
from pcacompress.system.files import StrPath, identity

# The thumbnails and bins of file servers and desktops, in lower case.
_CACHES = {
    *("@eadir", "@__thumb", "@recycle", "@recently-snapshot", "#recycle", "#snapshot"),
    *("$recycle.bin", "system volume information", "__macosx", "lost+found"),
}
_WINDOWS_HIDDEN = 2
_LINKED = "linked folder"


@dataclass(frozen=True)
class Folder:
    path: Path
    files: list[Path]
    passed_over: list[str]  # the kind of each entry that is neither entered nor among the files
    is_hidden: bool  # it is a hidden folder, a cache or a Zarr store, or lies inside one


def walk(
    top: Path, everything: bool, mirror: StrPath | None, unreadable: Callable[[OSError], None]
) -> Iterator[Folder]:
    """Each folder, parents first. A mirror inside the tree is no part of it.

    Hidden folders, caches, Zarr stores and linked folders are entered only for `everything`.
    """
    waiting = [(top, _is_zarr(top))]
    while waiting:
        path, is_hidden = waiting.pop()
        try:
            entries = sorted(entry for entry in path.iterdir() if not is_draft(entry.name))
        except OSError as error:
            unreadable(error)
            continue
        folder, inner = Folder(path, [], [], is_hidden), []
        for entry in entries:
            kind = _kind(entry)
            if kind == "file":
                folder.files.append(entry)
            elif not kind.endswith("folder") or (kind != "folder" and not everything):
                folder.passed_over.append(kind)
            elif kind == _LINKED and _leads_back(entry, top):
                folder.passed_over.append("link to an enclosing folder")
            elif not mirror or not is_within(entry, mirror) or is_within(top, mirror):
                inner.append((entry, is_hidden or bool(_hidden_kind(entry))))
        yield folder
        waiting += reversed(inner)


def is_within(path: StrPath, folder: StrPath) -> bool:
    """Whether it is the folder or lies inside it, once all links are followed."""
    return Path(identity(path)).is_relative_to(identity(folder))


def _leads_back(link: Path, top: Path) -> bool:
    """Whether following it would come round to it again, without end."""
    return any(is_within(top / parent, link) for parent in link.relative_to(top).parents)


def _kind(path: Path) -> str:
    """Either "file" or "folder", or what a summary calls anything else."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        is_broken = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
        return "broken link" if is_broken else "file"  # reading it will report the error
    if stat.S_ISDIR(mode):
        return _LINKED if path.is_symlink() else _hidden_kind(path) or "folder"
    return "file" if stat.S_ISREG(mode) else "special file"


def _is_zarr(folder: Path) -> bool:
    with suppress(OSError):  # listing it will report the error
        return is_zarr(folder)
    return False


def _hidden_kind(folder: Path) -> str | None:
    name = folder.name.lower()
    if name in _CACHES or name.endswith(".lrdata"):
        return "cache folder"
    if _is_zarr(folder):  # its chunks may look like pictures
        return "Zarr folder"
    attributes = getattr(folder.lstat(), "st_file_attributes", 0) if os.name == "nt" else 0
    return "hidden folder" if name.startswith(".") or attributes & _WINDOWS_HIDDEN else None
