"""Opening inputs and writing outputs, so that no failure loses or half-writes a file."""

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

STANDARD_OUTPUT = Path("-")
NO_LIMIT = sys.maxsize  # as `max_pixels`, for reading only a header
# Held while a temporary file exists, so that whoever holds it may end the process.
writing = threading.Lock()
_CHUNK_BYTES = 1 << 20
# Listing a large folder for each of its files would take longer than writing them.
_clean_once = lru_cache(remove_abandoned_drafts)


class Guard(Protocol):
    """Stands in for `force`, and decides case by case about files that are there already."""

    def check(self, outputs: Sequence[Path]) -> None:
        """Called before the work. It raises an exception if the work is not to be done."""

    def make_way(self, paths: Sequence[Path]) -> None:
        """Called just before these files are replaced by other bytes. It may raise, too."""


Force = bool | Guard


@contextmanager
def open_source(source: Source) -> Iterator[BinaryIO]:
    """A seekable stream over a path, bytes or a binary file. Errors inside gain the path."""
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
    """Python has None for a standard stream that was closed before it started."""
    if stream is None:
        raise OSError(errno.EBADF, "it is closed")
    return stream


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put the path in front of any complaint about a file's content."""
    try:
        yield
    except (ArchiveError, ImageError, LimitError, TargetError) as error:
        if not str(error).startswith(f"{os.fspath(path)} "):  # as "the archive is damaged" does
            error.args = (f"{os.fspath(path)}: {error}",)
        raise


def output_path(source: StrPath, output: StrPath | None, suffix: str) -> Path:
    """`output` itself, or the source's name with `suffix`: beside it, or in the folder `output`.

    The string "-" is standard output, which is also where standard input goes by default.
    """
    if output == "-" or (output is None and source == "-"):
        return STANDARD_OUTPUT
    name = ("stdin" if source == "-" else stem_of(source)) + suffix
    if output is None:
        return Path(source).parent / name
    path = Path(output, name) if names_folder(output) else Path(output)
    return path.absolute() if path == STANDARD_OUTPUT else path


def stem_of(path: StrPath) -> str:
    """The name without its suffix, which for a.nii.gz is all of .nii.gz."""
    name = Path(path)
    return Path(name.stem).stem if name.suffix.lower() == ".gz" else name.stem


def names_folder(output: StrPath | None) -> bool:
    """Whether an output is a folder: one that is there, or a name that ends in a separator."""
    if output is None:
        return False
    return os.fspath(output).endswith(("/", os.sep)) or os.path.isdir(output)  # noqa: PTH112


def identity(path: StrPath) -> str:
    """Equal for two names of one file. The usual disks of macOS and Windows ignore case."""
    return _folded(os.path.realpath(path))


def name_identity(path: Path) -> str:
    """The same for the name itself, so that a link differs from the file that it leads to."""
    return _folded(str(Path(os.path.realpath(path.parent), path.name)))


def _folded(name: str) -> str:
    blind = sys.platform in ("darwin", "win32")
    return unicodedata.normalize("NFC", name).casefold() if blind else name


def status_of(source: StrPath) -> os.stat_result | None:
    """The date and permissions for an output to take. A pipe or a device has none to give."""
    with suppress(OSError):
        if source != "-" and stat.S_ISREG((status := Path(source).stat()).st_mode):
            return status
    return None


def mirror_folder(mirror: Path, source: Path) -> None:
    """Make a folder with another's permissions, and ours to write in. One that is there stays."""
    with reporting("make the folder", mirror):
        if not mirror.is_dir():
            mirror.mkdir(0o777 if sys.platform == "win32" else stat.S_IRWXU, True, True)
            _take_permissions(mirror, source.stat(), stat.S_IRWXU)


def _take_permissions(path: Path, like: os.stat_result, more: int = 0) -> None:
    """As far as we may, and the disk can. On Windows, a file has those of its folder."""
    if sys.platform == "win32":
        return
    mode = like.st_mode & 0o777 | more
    try:
        os.chown(path, -1, like.st_gid)
    except OSError:  # so our group, to which the source gave what it gave to everyone
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):
        path.chmod(mode)
        os.chown(path, like.st_uid, -1)


def make_folder(output: StrPath | None) -> None:
    """If the output names a folder, make it and its parents, unless they are there."""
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


def _allow(path: Path) -> None:
    """The `vet` of a caller who has no file to protect."""


def write_outputs(
    contents: Mapping[Path, Contents],
    source: StrPath,
    force: Force,
    like: os.stat_result | None = None,
    dated: bool = True,
    vet: Callable[[Path], None] = _allow,
) -> dict[Path, int]:
    """Write all of the files, or none, and return their sizes.

    They take the permissions of `like`, which is from `status_of`, and if `dated` its date.
    `vet` is called with each file that is about to lose its bytes, and may raise to save it.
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
            left = memoryview(piped)
            while left:  # unbuffered, it may take only a part
                if not (taken := sys.stdout.buffer.write(left)):
                    raise OSError(errno.EAGAIN, "it takes no more")
                left = left[taken:]
            sys.stdout.buffer.flush()
        sizes[STANDARD_OUTPUT] = len(piped)
    return sizes


def copy_file(source: StrPath, target: Path, force: Force) -> None:
    """With its date and permissions, and as safely as any other output."""
    import shutil

    check_outputs([target], source, force)
    like = status_of(source)
    with open_source(source) as stream:
        write_outputs({target: partial(shutil.copyfileobj, stream)}, source, force, like)


def as_bytes(contents: Contents) -> bytes:
    """The whole file in memory."""
    if not callable(contents):
        return contents
    stream = io.BytesIO()
    contents(stream)
    return stream.getvalue()


def _place_of(path: Path, force: Force) -> Path:
    """A link stays a link, except under a guard, which answers only for the name itself."""
    return path if _is_guard(force) else Path(os.path.realpath(path))


def _draft(
    path: Path, data: Contents, force: Force, like: os.stat_result | None, cleanup: ExitStack
) -> BinaryIO:
    """The whole file, on the disk under a temporary name, and open until the stack is closed."""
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
    check_outputs(list(drafts), source, bool(force))  # a file may have come during the work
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
    """Whether the draft has every byte of the file, which is the same as it, or was cut short."""
    with suppress(OSError), path.open("rb") as old:
        draft.seek(0)
        chunks = iter(partial(old.read, _CHUNK_BYTES), b"")
        return all(draft.read(len(chunk)) == chunk for chunk in chunks)
    return False


def _publish(draft: BinaryIO, place: Path, like: os.stat_result | None, dated: bool) -> None:
    path = Path(draft.name)
    if sys.platform == "win32":  # which cannot rename a file that is open
        draft.close()
    if like:
        with suppress(OSError):  # some network disks keep no dates
            if dated:
                os.utime(path, ns=(like.st_atime_ns, like.st_mtime_ns))
        _take_permissions(path, like)
    path.replace(place)


@contextmanager
def reporting(action: str, path: StrPath) -> Iterator[None]:
    """Turn what the system says into one line."""
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot {action} {os.fspath(path)}: {error.strerror or error}") from error
