"""Attaching a source file's skeleton and sidecars to its picture, and noting what is left out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from pcacompress.formats.band_scales import largest_scale
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.reader_results import Rest
from pcacompress.formats.source import SourceFile
from pcacompress.formats.world_file import AUX_XML
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE, ArrayInfo, Carried
from pcacompress.picture.packing import pack_file

PLACES_ON_MAP = re.compile(r"\{stem\}\.(\w+w|wld|prj)")
"""Matches the patterns of world files and projections. These apply to a single band too."""


def sidecar_name(pattern: str) -> str:
    """What messages call a sidecar, such as "the .tfw file"."""
    return f"the {pattern.format(stem='', name='')} file"


def carry_rest(
    picture: Picture,
    file: SourceFile,
    arrays: Sequence[ArrayInfo],
    rest: Rest,
    left_out: Sequence[str],
    keys: KeyFilter,
    is_lossy: bool = False,
) -> Picture:
    """The picture with the skeleton and the sidecars of its file in `Metadata.carried`.

    `left_out` names the parts of the file that the picture itself does not hold. A skeleton keeps
    them; without one, a note says that they are lost.
    """
    sidecars = {**filtered_sidecars(file, keys, is_lossy), **rest.sidecars}
    files = {MAIN_FILE: rest.skeleton.to_bytes(), **sidecars} if rest.skeleton else sidecars
    kept, lost = (left_out, ()) if rest.skeleton else ((), left_out)
    kept = [kind for kind in kept if not any(kind in note for note in rest.notes)]
    if files or len(arrays) > 1:
        carried = Carried(
            {name: pack_file(data) for name, data in files.items()},
            tuple(arrays),
            file.suffix if picture.is_measurement else "",
            (*kept, *map(sidecar_name, sidecars)),
            tuple(sorted(keys.found - keys.from_camera)) if keys.policy == "all" else (),
        )
        picture = replace(picture, metadata=replace(picture.metadata, carried=carried))
    if is_lossy and (scale := largest_scale(picture.metadata)) > 1:
        note = f"errors are in stored units; physical errors are up to {scale:g} times as large"
        picture = replace(picture, notes=(*picture.notes, note))
    return _with_loss_notes(picture, lost, keys, rest.notes)


def leave_rest(
    picture: Picture,
    file: SourceFile | None,
    left_out: Collection[str],
    keys: KeyFilter,
    picked: Sequence[ArrayInfo] = (),
) -> Picture:
    """The picture with a note that the rest of its source is left out.

    This is for one frame or one array of a file, and for a source that is not a file. Only the
    sidecars that place the picture on a map are kept.
    """
    if file and file.sidecars:
        kept = {key: data for key, data in file.sidecars.items() if PLACES_ON_MAP.fullmatch(key)}
        lost = file.sidecars.keys() - kept.keys() - set(file.format.headers)
        left_out = [*left_out, *sorted(map(sidecar_name, lost))]
        file = replace(file, sidecars=kept)
        picture = carry_rest(
            picture, file, arrays=(), rest=Rest(None), left_out=(), keys=KeyFilter()
        )
    if picked:  # keep the array's name, so that `decode --array` accepts it too
        carried = replace(picture.metadata.carried or Carried(), arrays=tuple(picked))
        picture = replace(picture, metadata=replace(picture.metadata, carried=carried))
    return _with_loss_notes(picture, left_out, keys, ())


def filtered_sidecars(file: SourceFile, keys: KeyFilter, is_lossy: bool) -> dict[str, bytes]:
    """The file's sidecars by their patterns, without the header keys that `keys` removes."""
    if AUX_XML not in file.sidecars:
        return dict(file.sidecars)
    from pcacompress.formats import aux_xml

    return {**file.sidecars, AUX_XML: aux_xml.filtered(file.sidecars[AUX_XML], keys, is_lossy)}


def _with_loss_notes(
    picture: Picture, lost: Collection[str], keys: KeyFilter, other_notes: Sequence[str]
) -> Picture:
    """Add notes on the `lost` parts and the removed keys. Any loss makes the picture partial."""
    notes = list(other_notes)
    if lost:
        notes.append(f"left out: {', '.join(lost)}")
    notes += keys.notes()
    # `none` strips scientific headers without naming each key.
    has_headers = bool(picture.metadata.science or picture.metadata.carried)
    is_partial = picture.is_partial or bool(notes) or (keys.policy == "none" and has_headers)
    return replace(picture, notes=(*picture.notes, *notes), is_partial=is_partial)
