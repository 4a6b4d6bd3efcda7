"""Open inputs and write outputs, in such a way that no failure loses or half-writes a file.

Each output is written to a draft (see `drafts`), and renamed only when all the outputs are
complete.
"""

import errno
import io
import os
import stat
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, Protocol, TextIO, TypeGuard

from pcacompress.errors import (
    ArchiveError,
    FileError,
    ImageError,
    LimitError,
    OptionError,
    OutputExistsError,
    TargetError,
)
from pcacompress.system.drafts import new_draft, remove_abandoned_drafts

StrPath = str | os.PathLike[str]
Source = StrPath | bytes | bytearray | memoryview | BinaryIO
Contents = bytes | Callable[[BinaryIO], object]
"""A file's bytes, or a function that writes them to an empty file that it may seek in and read."""

STANDARD_OUTPUT = Path("-")  # the path that stands for standard output
NO_LIMIT = sys.maxsize  # a value of `max_pixels` for callers that read only a header
# Held while a draft exists. A worker takes this lock before it exits, so that it leaves no draft.
writing = threading.Lock()
_COMPARED_BYTES = 1 << 20  # how much of two files is compared at a time
# Each folder is cleaned only once, because listing a large folder for every output would take
# longer than writing the outputs.
_clean_once = lru_cache(remove_abandoned_drafts)


class Guard(Protocol):
    """An object passed in place of `force`, which decides for each existing file what to do."""

    def check(self, outputs: Sequence[Path]) -> None:
        """Called before the work starts. Raise an exception to prevent the work."""

    def make_way(self, paths: Sequence[Path]) -> None:
        """Called just before these files are overwritten. Move them aside, or raise to stop."""


Force = bool | Guard


@contextmanager
def open_source(source: Source) -> Iterator[BinaryIO]:
    """Open a path, bytes or a binary file as a seekable stream. Errors inside name the path."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif source == "-":
        with reporting("read", "standard input"), naming("standard input"):
            yield io.BytesIO(standard(sys.stdin).buffer.read())
    elif isinstance(source, str | os.PathLike):
        with reporting("read", source), Path(source).open("rb") as stream, naming(source):
            yield stream if stream.seekable() else io.BytesIO(stream.read())
    elif hasattr(source, "read"):
        yield io.BytesIO(source.read())
    else:
        raise OptionError(f"expected a path, bytes or a binary file, not {type(source).__name__}")


def standard(stream: TextIO | None) -> TextIO:
    """Return a standard stream, or raise OSError if it was closed before Python started."""
    if stream is None:
        raise OSError(errno.EBADF, "it is closed")
    return stream


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put `path` in front of the message of any error about a file's content in this block."""
    try:
        yield
    except (ArchiveError, ImageError, LimitError, TargetError) as error:
        if not str(error).startswith(
            f"{os.fspath(path)} "
        ):  # the message may name the file already
            error.args = (f"{os.fspath(path)}: {error}",)
        raise


def output_path(source: StrPath, output: StrPath | None, suffix: str) -> Path:
    """Choose the path of an output.

    If `output` names a file, that is the path. Otherwise the output gets the source's name with
    `suffix`, and goes in the folder `output` or else beside the source. The string "-" means
    standard output, which is also the default for a source that came from standard input.
    """
    if output == "-" or (output is None and source == "-"):
        return STANDARD_OUTPUT
    name = ("stdin" if source == "-" else stem_of(source)) + suffix
    if output is None:
        return Path(source).parent / name
    path = Path(output, name) if names_folder(output) else Path(output)
    return path.absolute() if path == STANDARD_OUTPUT else path


def stem_of(path: StrPath) -> str:
    """A file's name without its suffix. For a.nii.gz, that is "a"."""
    name = Path(path)
    return Path(name.stem).stem if name.suffix.lower() == ".gz" else name.stem


def names_folder(output: StrPath | None) -> bool:
    """Whether `output` names a folder: one that exists, or any name that ends in a separator."""
    if output is None:
        return False
    return os.fspath(output).endswith(("/", os.sep)) or os.path.isdir(output)  # noqa: PTH112


def identity(path: StrPath) -> str:
    """A key that is equal for two paths to one file, once links are followed.

    On macOS and Windows it ignores case, as their usual disks do.
    """
    return _folded(os.path.realpath(path))


def name_identity(path: Path) -> str:
    """Like `identity`, but a link and the file that it leads to get different keys."""
    return _folded(str(Path(os.path.realpath(path.parent), path.name)))


def _folded(name: str) -> str:
    ignores_case = sys.platform in ("darwin", "win32")
    return unicodedata.normalize("NFC", name).casefold() if ignores_case else name


def status_of(source: StrPath) -> os.stat_result | None:
    """The date and permissions for an output to copy. None unless the source is a real file."""
    with suppress(OSError):
        if source != "-" and stat.S_ISREG((status := Path(source).stat()).st_mode):
            return status
    return None


def mirror_folder(mirror: Path, source: Path) -> None:
    """Make the folder `mirror`, unless it exists, with the permissions of the folder `source`.

    The user can always write in the new folder.
    """
    with reporting("make the folder", mirror):
        if not mirror.is_dir():
            mode = 0o777 if sys.platform == "win32" else stat.S_IRWXU
            mirror.mkdir(mode, parents=True, exist_ok=True)
            _take_permissions(mirror, source.stat(), stat.S_IRWXU)


def _take_permissions(path: Path, like: os.stat_result, extra_mode: int = 0) -> None:
    """Give `path` the owner, group and mode of `like`, as far as the system allows.

    On Windows it does nothing, because a file there inherits the permissions of its folder.
    """
    if sys.platform == "win32":
        return
    mode = (like.st_mode & 0o777) | extra_mode
    try:
        os.chown(path, -1, like.st_gid)
    except OSError:
        # The file stays in our own group, which may get no more than the source gave to everyone.
        mode &= ~stat.S_IRWXG | ((mode & stat.S_IRWXO) << 3)
    with suppress(OSError):
        path.chmod(mode)
        os.chown(path, like.st_uid, -1)


def make_folder(output: StrPath | None) -> None:
    """If `output` names a folder, make sure that it and its parents exist."""
    if output is not None and names_folder(output):
        with reporting("make the folder", output):
            Path(output).mkdir(parents=True, exist_ok=True)


def check_outputs(outputs: Sequence[Path], source: StrPath, force: Force) -> None:
    """Refuse outputs that cannot or must not be written. Call it before the work, to fail early."""
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise FileError(f"{outputs[-1]} is named for two different outputs")
    for path in outputs:
        if path == STANDARD_OUTPUT:
            with reporting("write", "standard output"):
                is_terminal = standard(sys.stdout).isatty()
            if is_terminal:
                raise FileError("will not write a binary file to the terminal; name one with -o")
            continue
        with reporting("write", path):
            if not path.parent.is_dir():
                raise FileError(f"cannot write {path}: the folder {path.parent} does not exist")
            if not os.access(path.parent, os.W_OK):
                raise FileError(f"cannot write {path}: the folder {path.parent} is read-only")
            if path.exists() and Path(source).exists() and path.samefile(source):
                raise FileError(f"{path} is the input, which is never overwritten; choose another")
            if path.exists() and not path.is_file():
                raise FileError(f"cannot write {path}: it is not a regular file")
            if os.path.lexists(path) and not force:
                raise OutputExistsError(
                    f"{path} already exists; use --force to overwrite it", str(path)
                )
    if _is_guard(force):
        force.check(outputs)


def _is_guard(force: Force) -> TypeGuard[Guard]:
    return hasattr(force, "make_way")


def _accept_any(path: Path) -> None:
    """The default `vet` of `write_outputs`, which lets any file be overwritten."""


def write_outputs(
    contents: Mapping[Path, Contents],
    source: StrPath,
    force: Force,
    like: os.stat_result | None = None,
    dated: bool = True,
    vet: Callable[[Path], None] = _accept_any,
) -> dict[Path, int]:
    """Write all of the files or none of them, and return their sizes in bytes.

    No output may overwrite `source`. The files get the permissions of `like`, which comes from
    `status_of`, and if `dated` also its date. `vet` is called with each existing file whose content
    is about to be lost, and may raise an exception to prevent that.
    """
    files = {path: data for path, data in contents.items() if path != STANDARD_OUTPUT}
    piped = as_bytes(contents[STANDARD_OUTPUT]) if STANDARD_OUTPUT in contents else None
    with writing, ExitStack() as cleanup:
        drafts = {path: _draft(path, data, force, like, cleanup) for path, data in files.items()}
        sizes = {path: draft.seek(0, io.SEEK_END) for path, draft in drafts.items()}
        _make_way(drafts, source, force, vet)
        for path, draft in drafts.items():
            with reporting("write", path):
                _publish(draft, _place_of(path, force), like, dated)
    if piped is not None:
        with reporting("write", "standard output"):
            remaining = memoryview(piped)
            while remaining:  # an unbuffered stream may take only part of the bytes
                if not (taken := sys.stdout.buffer.write(remaining)):
                    raise OSError(errno.EAGAIN, "it takes no more")
                remaining = remaining[taken:]
            sys.stdout.buffer.flush()
        sizes[STANDARD_OUTPUT] = len(piped)
    return sizes


def copy_file(source: StrPath, target: Path, force: Force) -> None:
    """Copy a file with its date and permissions, as safely as any other output is written."""
    import shutil

    check_outputs([target], source, force)
    like = status_of(source)
    with open_source(source) as stream:
        write_outputs({target: partial(shutil.copyfileobj, stream)}, source, force, like)


def as_bytes(contents: Contents) -> bytes:
    """Produce a file's whole contents in memory."""
    if not callable(contents):
        return contents
    stream = io.BytesIO()
    contents(stream)
    return stream.getvalue()


def _place_of(path: Path, force: Force) -> Path:
    """The path that the draft is renamed to.

    An output that is a link is normally written through the link. Under a `Guard` the link itself
    is replaced, because the guard has checked only that name.
    """
    return path if _is_guard(force) else Path(os.path.realpath(path))


def _draft(
    path: Path, data: Contents, force: Force, like: os.stat_result | None, cleanup: ExitStack
) -> BinaryIO:
    """Write `data` to a draft and flush it to the disk. It stays open until `cleanup` ends."""
    folder = _place_of(path, force).parent
    _clean_once(folder)
    cleanup.enter_context(reporting("write", path))  # on a full disk, closing it fails too
    mode = 0o600 if like else 0o666  # private until it is complete
    draft = cleanup.enter_context(new_draft(folder, mode))
    if callable(data):
        data(draft)
    else:
        draft.write(data)
    draft.flush()
    os.fsync(draft.fileno())
    return draft


def _make_way(
    drafts: Mapping[Path, BinaryIO], source: StrPath, force: Force, vet: Callable[[Path], None]
) -> None:
    """Check the outputs again, and let `vet` and any guard act on the files that would be lost."""
    check_outputs(list(drafts), source, bool(force))  # a file may have appeared during the work
    at_risk = [
        path
        for path, draft in drafts.items()
        if os.path.lexists(path) and not _starts_with(draft, path)
    ]
    for path in at_risk:
        vet(path)
    if _is_guard(force):
        force.make_way(at_risk)


def _starts_with(draft: BinaryIO, path: Path) -> bool:
    """Whether the draft starts with all the file's bytes, so that replacing it loses nothing."""
    with suppress(OSError), path.open("rb") as old:
        draft.seek(0)
        pieces = iter(partial(old.read, _COMPARED_BYTES), b"")
        return all(draft.read(len(piece)) == piece for piece in pieces)
    return False


def _publish(draft: BinaryIO, place: Path, like: os.stat_result | None, dated: bool) -> None:
    """Give a finished draft its date, its permissions and its real name."""
    path = Path(draft.name)
    if sys.platform == "win32":  # Windows cannot rename a file that is open
        draft.close()
    if like:
        with suppress(OSError):  # some network disks keep no dates
            if dated:
                os.utime(path, ns=(like.st_atime_ns, like.st_mtime_ns))
        _take_permissions(path, like)
    path.replace(place)


@contextmanager
def reporting(action: str, path: StrPath) -> Iterator[None]:
    """Turn an OSError in this block into a FileError that reads "cannot ACTION PATH: reason"."""
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot {action} {os.fspath(path)}: {error.strerror or error}") from error
