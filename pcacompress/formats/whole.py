"""A source file as an archive may hold it: its own bytes, under the metadata policy."""

from collections.abc import Mapping
from dataclasses import dataclass

from pcacompress.formats.carry import filtered_sidecars
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.source import SourceFile
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.settings.formats import load
from pcacompress.settings.options import MetadataPolicy


@dataclass(frozen=True)
class WholeFile:
    """`files` holds MAIN_FILE and the sidecars, as in `Carried`, but not yet compressed."""

    files: Mapping[str, bytes]
    suffix: str
    is_unchanged: bool
    notes: tuple[str, ...] = ()
    own_suffix: str = ""


def whole_file(
    file: SourceFile, policy: MetadataPolicy, keys: KeyFilter, has_dropped: bool
) -> WholeFile | None:
    """None if the file may hold something that must go, and its format cannot remove it.

    `has_dropped` says that some of its metadata was left out when the file was read.
    """
    sidecars, removed = file.sidecars, list[str]()
    if keys.removes and (keys.found or file.format.scientific or file.sidecars):
        if file.format.scientific or file.format.restorer:  # it has headers of its own
            return None
        sidecars, removed = filtered_sidecars(file, keys, False), keys.notes()
    file.stored.seek(0)
    original = file.stored.read()
    data, notes = original, list[str]()
    if policy != "all" and file.format.scrubber:
        if (scrubbed := load(file.format.scrubber)(original, policy)) is None:
            return None
        data, notes = scrubbed
    elif policy != "all" and has_dropped:
        return None
    files = {MAIN_FILE: data, **sidecars}
    is_unchanged = data == original and sidecars == file.sidecars
    return WholeFile(files, file.suffix, is_unchanged, (*notes, *removed), _own_suffix(file))


def _own_suffix(file: SourceFile) -> str:
    """As its name spells it, if that suits the format and is not the usual one."""
    own, suffixes = file.path.suffix if file.path else "", file.format.suffixes
    return own if own.lower() in suffixes and own != suffixes[0] else ""
