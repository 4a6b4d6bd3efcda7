"""Opening inputs and writing outputs, so that no failure loses or half-writes a file."""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pcacompress.errors import (
    ArchiveError,
    FileError,
    ImageError,
    LimitError,
    OptionError,
    OutputExistsError,
    TargetError,
)

StrPath = str | os.PathLike[str]
Source = StrPath | bytes | bytearray | memoryview | BinaryIO
Contents = bytes | Callable[[BinaryIO], object]
"""A file's bytes, or a function that writes them to an empty file that it may seek in and read."""

STANDARD_OUTPUT = Path("-")
# Held while a temporary file exists, so that whoever holds it may end the process.
writing = threading.Lock()


@contextmanager
def open_source(source: Source) -> Iterator[BinaryIO]:
    """A seekable stream over a path, bytes or a binary file. Errors inside gain the path."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif source == "-":
        with _reporting("read", "standard input"), naming("standard input"):
            yield io.BytesIO(sys.stdin.buffer.read())
    elif isinstance(source, str | os.PathLike):
        with _reporting("read", source), Path(source).open("rb") as stream, naming(source):
            yield stream if stream.seekable() else io.BytesIO(stream.read())
    elif hasattr(source, "read"):
        yield io.BytesIO(source.read())
    else:
        raise OptionError(f"expected a path, bytes or a binary file, not {type(source).__name__}")


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put the path in front of any complaint about a file's content."""
    try:
        yield
    except (ArchiveError, ImageError, LimitError, TargetError) as error:
        error.args = (f"{os.fspath(path)}: {error}",)
        raise


def output_path(source: StrPath, output: StrPath | None, suffix: str) -> Path:
    """`output` itself, or the source's name with `suffix`: beside it, or in the folder `output`.

    The string "-" is standard output, which is also where standard input goes by default.
    """
    if output == "-" or (output is None and source == "-"):
        return STANDARD_OUTPUT
    name = ("stdin" if source == "-" else Path(source).stem) + suffix
    if output is None:
        return Path(source).parent / name
    path = Path(output, name) if names_folder(output) else Path(output)
    return path.absolute() if path == STANDARD_OUTPUT else path


def names_folder(output: StrPath | None) -> bool:
    """Whether an output is a folder: one that is there, or a name that ends in a separator."""
    if output is None:
        return False
    return os.fspath(output).endswith(("/", os.sep)) or os.path.isdir(output)  # noqa: PTH112


def make_folder(output: StrPath | None) -> None:
    """If the output names a folder, make it and its parents, unless they are there."""
    if output is not None and names_folder(output):
        with _reporting("make the folder", output):
            Path(output).mkdir(parents=True, exist_ok=True)


def check_outputs(outputs: Sequence[Path], source: StrPath, force: bool) -> None:
    """Refuse outputs that cannot or must not be written. Call it before the work, to fail early."""
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise FileError(f"{outputs[-1]} is named for two different outputs")
    for path in outputs:
        if path == STANDARD_OUTPUT:
            if sys.stdout.isatty():
                raise FileError("will not write a binary file to the terminal; name one with -o")
            continue
        with _reporting("write", path):
            if not path.parent.is_dir():
                raise FileError(f"cannot write {path}: the folder {path.parent} does not exist")
            if not os.access(path.parent, os.W_OK):
                raise FileError(f"cannot write {path}: the folder {path.parent} is read-only")
            if path.exists() and Path(source).exists() and path.samefile(source):
                raise FileError(f"{path} is the input, which is never overwritten; choose another")
            if path.exists() and not path.is_file():
                raise FileError(f"cannot write {path}: it is not a regular file")
            if os.path.lexists(path) and not force:
                raise OutputExistsError(f"{path} already exists; use --force to overwrite it")


def write_outputs(
    contents: Mapping[Path, Contents], source: StrPath, force: bool
) -> dict[Path, int]:
    """Write all of the files, or none, and return their sizes."""
    files = {path: data for path, data in contents.items() if path != STANDARD_OUTPUT}
    piped = as_bytes(contents[STANDARD_OUTPUT]) if STANDARD_OUTPUT in contents else None
    with writing:
        sizes = _write_files(files, source, force)
    if piped is not None:
        with _reporting("write", "standard output"):
            sys.stdout.buffer.write(piped)
            sys.stdout.buffer.flush()
        sizes[STANDARD_OUTPUT] = len(piped)
    return sizes


def as_bytes(contents: Contents) -> bytes:
    """The whole file in memory."""
    if not callable(contents):
        return contents
    stream = io.BytesIO()
    contents(stream)
    return stream.getvalue()


def _write_files(
    contents: Mapping[Path, Contents], source: StrPath, force: bool
) -> dict[Path, int]:
    """Write each file under a temporary name, and rename them once all are on the disk."""
    sizes = {}
    targets = {path: Path(os.path.realpath(path)) for path in contents}  # a link stays a link
    drafts = {
        path: target.parent / f".pcacompress-{os.urandom(6).hex()}.tmp"
        for path, target in targets.items()
    }
    try:
        for path, draft in drafts.items():
            with _reporting("write", path), draft.open("x+b") as stream:
                if callable(data := contents[path]):
                    data(stream)
                else:
                    stream.write(data)
                sizes[path] = stream.seek(0, io.SEEK_END)
                stream.flush()
                os.fsync(stream.fileno())
        check_outputs(list(contents), source, force)
        for path, draft in drafts.items():
            with _reporting("write", path):
                draft.replace(targets[path])
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
    return sizes


@contextmanager
def _reporting(action: str, path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot {action} {os.fspath(path)}: {error.strerror or error}") from error
