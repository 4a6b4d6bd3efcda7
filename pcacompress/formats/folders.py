"""Walk through a tree of folders, and recognise the pictures and the archives in it."""

import errno
import os
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from pcacompress.errors import FileError
from pcacompress.formats.source import format_of, is_zarr, starts_as_archive
from pcacompress.settings.formats import BY_SUFFIX, HEAD_BYTES, suffix_of
from pcacompress.system.drafts import is_draft
from pcacompress.system.files import StrPath, identity, stem_of

# The files that our commands write have one of these before their suffix. They are not inputs.
_OWN_OUTPUTS = (".decoded", ".sweep", ".spectrum", ".compare", ".components", ".gainmap")
# A file with one of these suffixes is meant to be a picture, so it is taken even if it is damaged.
# Suffixes with many uses, such as .nc and ENVI's .dat, are left out: there only the content counts.
_PICTURE_SUFFIXES = {
    *(suffix for suffix, file_format in BY_SUFFIX.items() if not file_format.headers),
    *(".j2k", ".pbm"),
} - {".cdf", ".fz", ".hdf", ".nc"}
# Camera raw files start like a TIFF, but hold sensor data and a thumbnail.
_CAMERA_RAW = {".3fr", ".arw", ".cr2", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".srw"}
_GDAL_LAYERS = {".msk", ".ovr"}  # TIFF files with the mask or the overviews of another file
# The folders in which file servers and desktops keep thumbnails and deleted files, in lower case.
_CACHES = {
    *("@eadir", "@__thumb", "@recycle", "@recently-snapshot", "#recycle", "#snapshot"),
    *("$recycle.bin", "system volume information", "__macosx", "lost+found"),
}
_WINDOWS_HIDDEN = 2  # FILE_ATTRIBUTE_HIDDEN
_LINKED = "linked folder"


@dataclass(frozen=True)
class Folder:
    """What `walk` found directly inside one folder."""

    path: Path
    files: list[Path]
    passed_over: list[str]  # the kind of each skipped entry, such as "broken link"
    is_hidden: bool  # it is a hidden folder, a cache or a Zarr store, or lies inside one


def walk(
    top: Path, everything: bool, mirror: StrPath | None, unreadable: Callable[[OSError], None]
) -> Iterator[Folder]:
    """Yield `top` and each folder under it, parents first.

    Hidden folders, caches, Zarr stores and linked folders are entered only if `everything` is set.
    The output folder, `mirror`, is skipped if it lies inside the tree. `unreadable` is called with
    the error for each folder that cannot be listed.
    """
    waiting = [(top, _is_zarr(top))]
    while waiting:
        path, is_hidden = waiting.pop()
        try:
            entries = sorted(entry for entry in path.iterdir() if not is_draft(entry.name))
        except OSError as error:
            unreadable(error)
            continue
        folder = Folder(path, files=[], passed_over=[], is_hidden=is_hidden)
        inner = []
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


def pictures_under(top: Path) -> list[Path]:
    """The pictures that `encode` takes from a folder and its subfolders, sorted by path."""

    def fail(error: OSError) -> NoReturn:
        raise FileError(f"cannot read {error.filename}: {error.strerror}") from error

    folders = walk(top, everything=False, mirror=None, unreadable=fail)
    files = sorted(path for folder in folders if not folder.is_hidden for path in folder.files)
    try:
        return list(filter(is_picture, files))
    except OSError as error:
        fail(error)


def is_within(path: StrPath, folder: StrPath) -> bool:
    """Whether `path` is `folder` or lies inside it, once all links are followed."""
    return Path(identity(path)).is_relative_to(identity(folder))


def _leads_back(link: Path, top: Path) -> bool:
    """Whether the link points to a folder that contains it, so that a walk would never end."""
    return any(is_within(top / parent, link) for parent in link.relative_to(top).parents)


def _kind(path: Path) -> str:
    """Classify an entry as "file", "folder", or another kind, such as "broken link"."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        is_broken = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
        return "broken link" if is_broken else "file"  # `encode` will report the error
    if stat.S_ISDIR(mode):
        return _LINKED if path.is_symlink() else _hidden_kind(path) or "folder"
    return "file" if stat.S_ISREG(mode) else "special file"


def _is_zarr(folder: Path) -> bool:
    with suppress(OSError):  # `walk` reports the error when it lists the folder
        return is_zarr(folder)
    return False


def _hidden_kind(folder: Path) -> str | None:
    """The kind of a folder that is normally skipped, or None for an ordinary folder."""
    name = folder.name.lower()
    if name in _CACHES or name.endswith(".lrdata"):
        return "cache folder"
    if _is_zarr(folder):  # skipped, because a Zarr store's chunks may look like pictures
        return "Zarr folder"
    attributes = getattr(folder.lstat(), "st_file_attributes", 0) if os.name == "nt" else 0
    return "hidden folder" if name.startswith(".") or attributes & _WINDOWS_HIDDEN else None


def kind_of(path: Path) -> str:
    """What a summary calls a file that it passed over, such as ".mov"."""
    if path.name.startswith("."):
        return "hidden file"
    stem = stem_of(path)
    output_suffix = Path(stem).suffix if stem.endswith(_OWN_OUTPUTS) else ""
    return (output_suffix + suffix_of(path.name)) or "without suffix"


def is_picture(path: Path) -> bool:
    """Whether `encode` takes this file from a folder."""
    suffix = suffix_of(path.name)
    if stem_of(path).endswith(_OWN_OUTPUTS) or suffix in {*_CAMERA_RAW, *_GDAL_LAYERS, ".npz"}:
        return False
    return _is_named_as_one(path, suffix in _PICTURE_SUFFIXES) or format_of(path) is not None


def is_archive(path: Path) -> bool:
    """Whether `decode` takes this file from a folder. Other programs' .npz files are left out."""
    with path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    starts_as_one = starts_as_archive(head)
    if not starts_as_one and not _is_named_as_one(path, path.suffix.lower() == ".npz"):
        return False
    try:
        with zipfile.ZipFile(path) as members:
            # h.npy is our header. Damage may remove it from the zip's directory, but not its start.
            return "h.npy" in members.namelist() or (starts_as_one and b"h.npy" in head)
    except Exception:  # zipfile raises many types for damage; decoding will report it
        return True


def _is_named_as_one(path: Path, has_suffix: bool) -> bool:
    """Whether a file's suffix can be trusted. macOS keeps attributes in files named "._NAME"."""
    return has_suffix and not path.name.startswith("._")
