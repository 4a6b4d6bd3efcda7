"""Find the metadata that a source holds and its archive does not.

A lossy archive does not record what was left out of it, so the source is read again and compared.
Each function lists kinds of metadata in words, such as "GPS position" or "part of the EXIF".
"""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pcacompress.api.stored import stored_picture
from pcacompress.archive import Archive, read_archive
from pcacompress.errors import PCACompressError, SeveralFramesError
from pcacompress.formats.metadata.policy import apply_policy
from pcacompress.formats.metadata.scientific_headers import science_kinds
from pcacompress.formats.metadata.summary import GPS_POSITION, metadata_kinds, private_keys
from pcacompress.formats.read import open_contents
from pcacompress.formats.source import format_of
from pcacompress.picture.carried import main_array
from pcacompress.picture.metadata import METADATA_NAMES, Metadata
from pcacompress.settings.methods import STORED
from pcacompress.settings.options import ReadSettings
from pcacompress.system.files import NO_LIMIT, StrPath, open_source

# The fields of `Metadata` of which `--metadata safe` may keep only a part.
_FILTERED_FIELDS = ("exif", "xmp", "iptc", "text", "clip")
# The start of a note that lists the parts of a file that no coded array can carry.
_LEFT_OUT = "left out: "


class Missing(NamedTuple):
    """What a source holds and its archive does not."""

    metadata: tuple[str, ...] = ()  # `--metadata all` would keep these
    other_parts: tuple[str, ...] = ()  # only `--lossless` would keep these


class _Held(NamedTuple):
    """What reading a source shows about its main array, apart from its samples."""

    metadata: Metadata
    notes: tuple[str, ...]
    has_position: bool  # it may be in a part of the file that `metadata` does not hold
    has_hidden_colour: bool  # some pixels are fully transparent


def missing_from(archive: StrPath, source: StrPath, reading: ReadSettings) -> Missing:
    """Compare an archive with the source that it was made from."""
    with open_source(archive) as stream:
        opened = read_archive(stream, NO_LIMIT)
        header = opened.header
        if header.guarantee and header.guarantee.lossless:
            return Missing()
        if header.metadata.origin and header.metadata.origin.digest:  # it is of the whole file
            reading = replace(reading, frame=None, array=None)
        kept = _kept_metadata(opened, reading)
    held = _read(source, replace(reading, metadata="all"))
    kinds = _difference(held.metadata, kept)
    if header.method == STORED:  # it is not lossless, so something was cut out of the file
        return Missing(kinds or ("other metadata",))
    lists = [note.removeprefix(_LEFT_OUT) for note in held.notes if note.startswith(_LEFT_OUT)]
    parts = [part for text in lists for part in listed_items(text)]
    if held.has_hidden_colour and (not header.guarantee or header.guarantee.visible_only):
        parts.append("the hidden colour of fully transparent pixels")
    return Missing(kinds, tuple(parts))


def listed_items(text: str) -> list[str]:
    """Split a note's list at its commas. An example that follows "such as" stays with its item."""
    return re.split(r", (?!such as)", text)


def removed_by_policy(source: StrPath, reading: ReadSettings) -> tuple[str, ...] | None:
    """What `reading.metadata` would remove from a file. None if it cannot be read as a picture."""
    try:
        if not format_of(Path(source)):
            return None
        reading = replace(reading, frame=None, array=None, band_axis=None)
        try:
            held = _read(source, replace(reading, metadata="all"))
        except SeveralFramesError:
            reading = replace(reading, frame=0)
            held = _read(source, replace(reading, metadata="all"))
        kinds = _difference(held.metadata, _read(source, reading).metadata)
        return tuple(dict.fromkeys([GPS_POSITION, *kinds])) if held.has_position else kinds
    except PCACompressError:
        return None


def _kept_metadata(archive: Archive, reading: ReadSettings) -> Metadata:
    if archive.header.method != STORED:
        return archive.header.metadata
    name = archive.arrays[main_array(archive.arrays)].name if len(archive.arrays) > 1 else None
    metadata = stored_picture(archive, replace(reading, array=name)).metadata
    return replace(metadata, carried=archive.header.metadata.carried)


def _read(source: StrPath, reading: ReadSettings) -> _Held:
    # `is_lossy` skips what a lossy archive works out again from its samples, such as overviews.
    with open_contents(source, replace(reading, is_lossy=True), in_chunks=True) as contents:
        main = contents.main
        return _Held(main.metadata, main.notes, contents.has_position, main.hidden is not None)


def _difference(held: Metadata, kept: Metadata) -> tuple[str, ...]:
    """The kinds of metadata in `held` that `kept` lacks, wholly or in part."""
    # No policy removes a colour profile. It goes only when a conversion makes it untrue.
    kept_kinds = metadata_kinds(replace(kept, icc=held.icc))
    kinds = [kind for kind in metadata_kinds(held) if kind not in kept_kinds]
    kinds.sort(key=lambda kind: kind != GPS_POSITION)
    if set(private_keys(held)) - set(private_keys(kept)):
        kinds.append("private header keys")
    for field in _FILTERED_FIELDS:
        whole, part = getattr(held, field), getattr(kept, field)
        if part and part != whole and _has_private_part(field, whole):
            kinds.append(f"part of the {METADATA_NAMES[field]}")
    for dialect, title in science_kinds(held.science).items():
        if title in kept_kinds and _as_json(held, dialect) != _as_json(kept, dialect):
            kinds.append(f"part of the {title}")
    return tuple(kinds)


def _has_private_part(field: str, value: Any) -> bool:
    """Whether `--metadata safe` removes anything from it. It may also just rewrite a block."""
    _, notes = apply_policy(Metadata(**{field: value}), "safe")
    return bool(notes)


def _as_json(metadata: Metadata, dialect: str) -> str:
    """A scientific header as text. In an archive, its tuples have become lists."""
    return json.dumps(metadata.science.get(dialect), sort_keys=True)
