"""All that a source holds, as one archive: each of its arrays coded, or else the file itself."""

import io
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from pcacompress.api.chunked import encode_in_chunks
from pcacompress.api.methods import EXACT, encode_picture, is_photo
from pcacompress.api.stored import store
from pcacompress.archive import array_member
from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.members import MemberWriter
from pcacompress.archive.results import Encoded
from pcacompress.errors import OptionError
from pcacompress.formats.read import Contents, ImageSource, open_contents
from pcacompress.picture import Picture
from pcacompress.picture.carried import ArrayInfo, choose_array, find_array, main_array
from pcacompress.settings.bounds import error_bound
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.scratch import scratch_file

_LEAST_STORED_SHARE = 0.6
"""A stored lossy file is hardly ever smaller than this share of itself."""
_LARGEST_STORED = 1 << 30
"""A stored file is held in memory, so a larger one is stored only if coding would lose data."""


@dataclass(frozen=True)
class Result:
    """`stream` holds the whole archive. `main` describes its main array, made from `picture`."""

    stream: BinaryIO
    picture: Picture
    main: Encoded
    notes: tuple[str, ...]

    @property
    def size(self) -> int:
        return self.stream.seek(0, io.SEEK_END)

    def write(self, output: BinaryIO) -> None:
        self.stream.seek(0)
        shutil.copyfileobj(self.stream, output)


@contextmanager
def encode_source(
    source: ImageSource,
    settings: EncodeSettings,
    reading: ReadSettings,
    measure: bool = False,
    progress: Progress = no_progress,
) -> Iterator[Result]:
    """Code a source's arrays, unless keeping the file itself loses less or takes less room.

    `measure` says that `Result.main.measure` will be called.
    """
    if settings.lossless:  # which keeps all metadata, unless a policy was asked for
        reading = replace(reading, metadata=reading.metadata or "all")
    reading = replace(reading, is_lossy=not _asks_exact(settings))
    in_chunks = settings.is_bounded or _asks_exact(settings)
    with (
        open_contents(source, reading, in_chunks=in_chunks) as contents,
        scratch_file() as stream,
    ):
        plans = settings_by_array(contents.arrays, settings, reading)
        code = partial(_coded, contents, plans, stream, measure, progress)
        allows_no_error = all(map(_asks_exact, plans))
        result = _coded_or_stored(contents, settings, reading, allows_no_error, code)
        if settings.is_bounded and allows_no_error and reading.is_lossy:
            result = replace(result, notes=(*result.notes, _no_data_array(contents.arrays)))
        yield result


def _no_data_array(arrays: Sequence[ArrayInfo]) -> str:
    return (
        "the bound was not used, as no array seems to be data; "
        f"name one, as in --max-error {arrays[0].name}=0.05"
    )


def _coded_or_stored(
    contents: Contents,
    settings: EncodeSettings,
    reading: ReadSettings,
    allows_no_error: bool,
    code: Callable[[], Result],
) -> Result:
    main, source_size = contents.main, contents.main.source_size or 0
    is_exact = allows_no_error and not (settings.is_default and is_photo(main))
    if is_exact:
        prefers_file = main.source_lossy or contents.is_converted or contents.lacks_wanted_parts
    else:
        prefers_file = settings.is_default and contents.has_other_pictures
    if prefers_file and (stored := _stored(contents, reading, is_exact)):
        return stored
    coded = code()
    least = source_size * (_LEAST_STORED_SHARE if main.source_lossy else 1)
    may_store = not prefers_file and (settings.is_default or coded.main.header.guarantee)
    if may_store and least < coded.size and source_size < _LARGEST_STORED:
        stored = _stored(contents, reading, is_exact)
        if stored and stored.size <= coded.size:
            return stored
    return coded


def _asks_exact(settings: EncodeSettings) -> bool:
    if isinstance(settings.max_error, Mapping):
        return all(
            _asks_exact(replace(settings, max_error=one)) for one in settings.max_error.values()
        )
    if settings.max_error is not None:
        bound = error_bound(settings.max_error)
        return not bound.from_noise and not any(amount.value for amount in bound.amounts)
    is_open = set(settings.given) <= {"tune"} and settings.method in (None, "bounded")
    return settings.lossless or is_open


def _stored(contents: Contents, reading: ReadSettings, is_exact: bool) -> Result | None:
    if not (whole := contents.whole()):
        return None
    encoded = store(contents, whole, reading, is_exact)
    return Result(
        io.BytesIO(encoded.data), contents.main, encoded, (*contents.reader_notes, *whole.notes)
    )


def _coded(
    contents: Contents,
    plans: Sequence[EncodeSettings],
    stream: BinaryIO,
    measure: bool,
    progress: Progress,
) -> Result:
    main, done = main_array(contents.arrays), list[Guarantee | None]()

    def share_of_whole(step: int, steps: int) -> None:
        progress(len(done) * steps + step, len(plans) * steps)

    def encode(index: int, is_partial: bool) -> Encoded:
        picture = replace(contents.pictures[index], is_partial=is_partial)
        if picture.whole is None:
            beside = members.size if index == main else 0
            return encode_picture(picture, plans[index], share_of_whole, beside)
        name, wanted = array_member(contents.arrays, index), measure and index == main
        return encode_in_chunks(picture, plans[index], members, name, wanted, share_of_whole)

    with closing(MemberWriter(stream)) as members:
        for index in (index for index in range(len(plans)) if index != main):
            other = encode(index, is_partial=True)  # only the whole archive can be lossless
            members.add(array_member(contents.arrays, index), other.data)
            done.append(other.header.guarantee)
        all_exact = all(guarantee and guarantee.exact for guarantee in done)
        encoded = encode(main, not all_exact or any(one.is_partial for one in contents.pictures))
        if len(members):
            members.finish(encoded.data)
        else:
            stream = io.BytesIO(encoded.data)
    notes = dict.fromkeys(note for picture in contents.pictures for note in picture.notes)
    return Result(stream, contents.main, encoded, tuple(notes))


def settings_by_array(
    arrays: Sequence[ArrayInfo], settings: EncodeSettings, reading: ReadSettings
) -> list[EncodeSettings]:
    """What each array is coded with. One that no option applies to stays exact."""
    bounds = settings.max_error if isinstance(settings.max_error, Mapping) else {}
    named = {find_array(arrays, name): bound for name, bound in bounds.items() if name is not None}
    if not arrays and not bounds:
        return [settings]
    usual = replace(settings, max_error=bounds.get(None)) if bounds else settings
    if not usual.is_bounded and not bounds:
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
    if not usual.is_bounded:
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
