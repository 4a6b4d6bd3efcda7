"""Write a source file again, and add or remove its gzip wrapper.

The decoded arrays are put back into the *skeleton*, which is the file with its arrays cut out.
"""

import gzip
import io
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from pcacompress.errors import damaged
from pcacompress.formats.skeleton import Skeleton
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE, Carried
from pcacompress.picture.packing import check_file_size, unpack_file
from pcacompress.settings.format_row import Format
from pcacompress.settings.formats import load
from pcacompress.system.files import Contents

Decoder = Callable[[str], Picture]
"""Decodes the array with this name. The picture's `values()` are as the file stored them."""


def restored_file(
    file_format: Format, carried: Carried, decoder: Decoder, max_pixels: int | None
) -> Contents:
    """A function that writes the main file, with its arrays put back into its skeleton."""
    if not file_format.restorer:
        raise damaged(f"it holds a {file_format.name} file in parts, which that format never needs")
    return partial(load(file_format.restorer), carried_skeleton(carried, max_pixels), decoder)


def carried_skeleton(carried: Carried, max_pixels: int | None) -> Skeleton:
    """The skeleton of the main file, from an archive that is not a stored one."""
    return Skeleton.from_bytes(unpack_file(carried.files[MAIN_FILE], max_pixels), max_pixels)


def restored_sidecars(
    file_format: Format, carried: Carried, max_pixels: int | None
) -> dict[str, bytes]:
    """The sidecars, by their patterns.

    Only the format's own patterns are accepted, so an archive cannot choose where a file goes.
    """
    if not carried.files.keys() <= {MAIN_FILE, *file_format.sidecars}:
        raise damaged(f"it holds a sidecar that no {file_format.name} file has")
    held = [pattern for pattern in file_format.sidecars if pattern in carried.files]
    return {pattern: unpack_file(carried.files[pattern], max_pixels) for pattern in held}


def gunzipped(data: bytes, max_pixels: int | None) -> Contents:
    """The contents of a gzip file. The size limit is checked as they are written."""

    def write(stream: BinaryIO) -> None:
        with gzip.GzipFile(mode="rb", fileobj=io.BytesIO(data)) as packed:
            while piece := packed.read(1 << 24):
                check_file_size(stream.tell() + len(piece), max_pixels)
                stream.write(piece)

    return write


def gzipped(contents: Contents) -> Contents:
    """The contents compressed with gzip.

    A writer may need to seek, which gzip cannot, so the plain file is written first.
    """

    def write(stream: BinaryIO) -> None:
        with tempfile.TemporaryFile() as plain:
            if callable(contents):
                contents(plain)
            else:
                plain.write(contents)
            plain.seek(0)
            with gzip.GzipFile(
                filename="", mode="wb", compresslevel=4, fileobj=stream, mtime=0
            ) as packed:
                shutil.copyfileobj(plain, packed)

    return write
