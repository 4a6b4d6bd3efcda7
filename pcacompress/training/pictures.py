"""Read the training pictures, and write or check the manifest that says exactly which they were.

A manifest is what `sha256sum` writes: for each file its checksum, two spaces, and its path from the
folder. The pictures are used in the manifest's order.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from pcacompress.errors import FileError, ImageError
from pcacompress.formats.read import read_picture
from pcacompress.samples.layout import Pixels
from pcacompress.system.files import open_source

_LINE = re.compile(rb"([0-9a-f]{64}) [ *](.+)")


def read_folder(folder: Path) -> dict[str, Pixels]:
    """Every picture under a folder, by its path from there, in order. Other files are skipped."""
    pictures = {}
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*")):
        if (folder / name).is_file():
            with suppress(ImageError):
                pictures[name] = read_rgb(folder / name)
    if not pictures:
        raise ImageError(f"{folder} holds no pictures")
    return pictures


def read_rgb(path: Path) -> Pixels:
    """Read a picture as (H, W, 3) uint8, whatever its own type."""
    picture = read_picture(path)
    values = (picture.colour - np.float32(picture.layout.low)) * (255 / picture.layout.span)
    return np.broadcast_to(np.rint(values), (*values.shape[:2], 3)).astype(np.uint8)


def manifest_of(folder: Path, names: Iterable[str]) -> bytes:
    return b"".join(b"%b  %b\n" % (_checksum(folder / name), os.fsencode(name)) for name in names)


def checked_names(folder: Path, manifest: Path) -> list[str]:
    """The names in a manifest.

    Raises FileError if any of those pictures is missing or has changed.
    """
    with open_source(manifest) as stream:
        lines = [_LINE.fullmatch(line) for line in stream.read().splitlines()]
    listed = {os.fsdecode(line[2]): line[1] for line in lines if line}
    if not lines or not all(lines):
        raise FileError(f"{manifest} is not a list of SHA-256 checksums and names")
    faults = [
        f"{name} {'has changed' if (folder / name).is_file() else 'is missing'}"
        for name, checksum in listed.items()
        if not (folder / name).is_file() or _checksum(folder / name) != checksum
    ]
    if faults:
        others = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        raise FileError(f"{folder} does not match {manifest}: {faults[0]}{others}")
    return list(listed)


def _checksum(path: Path) -> bytes:
    with open_source(path) as stream:
        return hashlib.sha256(stream.read()).hexdigest().encode()
