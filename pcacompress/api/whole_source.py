"""All that a source holds, as one archive: each of its arrays coded, or else the file itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pcacompress.api.methods import EXACT, encode_picture, is_photo
from pcacompress.api.stored import store
from pcacompress.archive import added_size, with_arrays
from pcacompress.archive.results import Encoded
from pcacompress.errors import OptionError
from pcacompress.formats.read import Contents
from pcacompress.picture.carried import ArrayInfo, choose_array, find_array, main_array
from pcacompress.settings.bounds import error_bound
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.system.progress import Progress, no_progress

_LEAST_STORED_SHARE = 0.6
"""A stored lossy file is hardly ever smaller than this share of itself."""


@dataclass(frozen=True)
class Result:
    """`main` describes the archive's main array, and `data` is the whole archive."""

    data: bytes
    main: Encoded
    notes: tuple[str, ...]


def reading_for(settings: EncodeSettings, reading: ReadSettings | None) -> ReadSettings:
    """`lossless` keeps all metadata, unless a policy was asked for."""
    reading = reading or ReadSettings()
    return replace(reading, metadata=reading.metadata or "all") if settings.lossless else reading


def encode_contents(
    contents: Contents,
    settings: EncodeSettings,
    reading: ReadSettings,
    progress: Progress = no_progress,
) -> Result:
    """Code the arrays, unless keeping the file itself loses less or takes less room."""
    plans, main = settings_by_array(contents.arrays, settings, reading), contents.main
    is_exact = all(map(_asks_exact, plans)) and not (settings.is_default and is_photo(main))
    if is_exact:
        prefers_file = main.source_lossy or contents.is_converted or contents.lacks_wanted_parts
    else:
        prefers_file = settings.is_default and contents.has_other_pictures
    if prefers_file and (stored := _stored(contents, reading, is_exact)):
        return stored
    coded = _coded(contents, plans, progress)
    least = (main.source_size or 0) * (_LEAST_STORED_SHARE if main.source_lossy else 1)
    may_store = not prefers_file and (settings.is_default or coded.main.header.guarantee)
    if may_store and len(coded.data) > least:
        stored = _stored(contents, reading, is_exact)
        if stored and len(stored.data) <= len(coded.data):
            return stored
    return coded


def _asks_exact(settings: EncodeSettings) -> bool:
    if settings.max_error is not None:
        bound = error_bound(settings.max_error)
        return not bound.from_noise and not any(amount.value for amount in bound.amounts)
    is_open = set(settings.given) <= {"tune"} and settings.method in (None, "bounded")
    return settings.lossless or is_open


def _stored(contents: Contents, reading: ReadSettings, is_exact: bool) -> Result | None:
    if not (whole := contents.whole()):
        return None
    encoded = store(contents, whole, reading, is_exact)
    return Result(encoded.data, encoded, (*contents.reader_notes, *whole.notes))


def _coded(contents: Contents, plans: Sequence[EncodeSettings], progress: Progress) -> Result:
    main, count = main_array(contents.arrays), len(plans)
    others, all_exact = dict[int, bytes](), True

    def part_of_whole(done: int, total: int) -> None:
        progress(len(others) * total + done, count * total)

    for index, (picture, plan) in enumerate(zip(contents.pictures, plans, strict=True)):
        if index != main:  # only the archive as a whole can be called lossless
            other = encode_picture(replace(picture, is_partial=True), plan, part_of_whole)
            others[index] = other.data
            all_exact &= bool(other.header.guarantee and other.header.guarantee.exact)
    is_partial = not all_exact or any(picture.is_partial for picture in contents.pictures)
    picture = replace(contents.main, is_partial=is_partial)
    encoded = encode_picture(picture, plans[main], part_of_whole, added_size(others))
    notes = dict.fromkeys(note for picture in contents.pictures for note in picture.notes)
    return Result(with_arrays(encoded.data, others), encoded, tuple(notes))


def settings_by_array(
    arrays: Sequence[ArrayInfo], settings: EncodeSettings, reading: ReadSettings
) -> list[EncodeSettings]:
    """What each array is coded with. One that no option applies to stays exact."""
    bounds = settings.max_error if isinstance(settings.max_error, Mapping) else {}
    named = {find_array(arrays, name): bound for name, bound in bounds.items() if name is not None}
    if not arrays and not bounds:
        return [settings]
    usual = replace(settings, max_error=bounds.get(None)) if bounds else settings
    if usual.max_error is None and usual.relative_error is None and not bounds:
        if len(arrays) > 1 and not _asks_exact(settings):
            choose_array(arrays, None, None)  # a quality, a rank or a target is for one array
        return [settings if index == main_array(arrays) else EXACT for index in range(len(arrays))]
    covered = [
        index
        for index, array in enumerate(arrays)
        if (array.is_data or reading.array is not None) and index not in named
    ]
    if usual.max_error is not None and error_bound(usual.max_error).is_absolute:
        _check_units([arrays[index] for index in covered])
    if usual.max_error is None and usual.relative_error is None:
        covered = []
    plans = dict.fromkeys(covered, usual)
    plans |= {index: replace(settings, max_error=bound) for index, bound in named.items()}
    return [plans.get(index, EXACT) for index in range(len(arrays))] or [usual]


def _check_units(arrays: Sequence[ArrayInfo]) -> None:
    if len({array.units for array in arrays}) > 1:
        units = ", ".join(f"{array.name} in {array.units or 'none'}" for array in arrays)
        raise OptionError(
            f"its arrays have different units ({units}); name each bound, "
            f"as in --max-error {arrays[0].name}=0.05, or give a percentage"
        )
