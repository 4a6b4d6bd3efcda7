"""Preparing a source file to be stored in an archive as it is, less its private metadata."""

from collections.abc import Mapping
from dataclasses import dataclass

from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.rest_of_file import filtered_sidecars
from pcacompress.formats.source import SourceFile
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.settings.formats import load
from pcacompress.settings.options import MetadataPolicy


@dataclass(frozen=True)
class StoredFile:
    """A source file and its sidecars, after the metadata policy has been applied."""

    files: Mapping[str, bytes]
    """Under MAIN_FILE and the sidecars' patterns, as in `Carried`, but not yet compressed."""
    suffix: str
    is_unchanged: bool
    notes: tuple[str, ...] = ()
    own_suffix: str = ""
    """As in `Carried`: the suffix as the file's name spelt it, if that was not the usual one."""


def file_to_store(
    file: SourceFile, policy: MetadataPolicy, keys: KeyFilter, has_dropped: bool
) -> StoredFile | None:
    """The file to store, or None if it may hold something private that cannot be removed.

    `has_dropped` says that some of its metadata was left out when the file was read.
    """
    sidecars = file.sidecars
    removed = list[str]()
    if keys.removes and (keys.found or file.format.scientific or file.sidecars):
        if file.format.scientific or file.format.restorer:  # the keys may be in its own headers
            return None
        sidecars = filtered_sidecars(file, keys, is_lossy=False)
        removed = keys.notes()
    file.stored.seek(0)
    original = file.stored.read()
    data = original
    notes = list[str]()
    if policy != "all" and file.format.scrubber:
        if (scrubbed := load(file.format.scrubber)(original, policy)) is None:
            return None
        data, notes = scrubbed
    elif policy != "all" and has_dropped:
        return None
    files = {MAIN_FILE: data, **sidecars}
    is_unchanged = data == original and sidecars == file.sidecars
    return StoredFile(files, file.suffix, is_unchanged, (*notes, *removed), _own_suffix(file))


def _own_suffix(file: SourceFile) -> str:
    """The suffix as the file's name spells it. Empty if it is the usual one, or a wrong one."""
    spelt = file.path.suffix if file.path else ""
    suffixes = file.format.suffixes
    return spelt if spelt.lower() in suffixes and spelt != suffixes[0] else ""
