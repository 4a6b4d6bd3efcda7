"""Encode everything that a source holds into one archive.

Either each of its arrays is coded, or the file itself is stored. `choice.py` decides which.
"""

import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from pcacompress.api.bound_units import in_stored_units
from pcacompress.api.choice import (
    must_be_exact,
    permits_loss,
    prefers_stored_file,
    settings_by_array,
    stored_file_may_be_smaller,
)
from pcacompress.api.chunk_encoding import encode_in_chunks
from pcacompress.api.methods import encode_picture
from pcacompress.api.stored import store
from pcacompress.archive import array_member
from pcacompress.archive.guarantee import Guarantee
from pcacompress.archive.npz import MemberWriter
from pcacompress.archive.results import Encoded
from pcacompress.formats.read import ImageSource, SourceContents, open_contents
from pcacompress.picture import Picture
from pcacompress.picture.carried import ArrayInfo, main_array
from pcacompress.settings.bounds import band_bounds_text, error_bound
from pcacompress.settings.options import EncodeSettings, ReadSettings
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.scratch import scratch_file

_ZERO_BOUND_NOTE = (
    "the bound was rounded down to 0, because the samples are stored as whole numbers"
)


@dataclass(frozen=True)
class EncodedSource:
    """A finished archive in `stream`. `picture` is the source's main array, and `main` is the
    result of coding it."""

    stream: BinaryIO
    picture: Picture
    main: Encoded
    notes: tuple[str, ...]
    raw_size: int  # of the uncompressed samples of all the arrays, in bytes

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
) -> Iterator[EncodedSource]:
    """Read a source and encode it. The archive can be used only inside the `with` block.

    Pass `measure` if `main.measure` of the result will be called, since chunks have to be measured
    while they are coded.
    """
    if settings.lossless:  # this keeps all metadata too, unless a policy was asked for
        reading = replace(reading, metadata=reading.metadata or "all")
    reading = replace(reading, is_lossy=permits_loss(settings))
    in_chunks = settings.is_bounded or not reading.is_lossy  # only the bounded method has chunks
    with (
        open_contents(source, reading, in_chunks=in_chunks) as contents,
        scratch_file() as stream,
    ):
        array_settings = settings_by_array(contents.arrays, settings, reading)
        is_exact = must_be_exact(contents.main, settings, array_settings)
        code_arrays = partial(_code_arrays, contents, array_settings, stream, measure, progress)
        result = _coded_or_stored(contents, settings, reading, is_exact, code_arrays)
        if settings.is_bounded and reading.is_lossy and is_exact:
            result = replace(result, notes=(*result.notes, _unused_bound_note(contents.arrays)))
        if _rounds_to_zero(contents.main, array_settings[main_array(contents.arrays)], result.main):
            result = replace(result, notes=(*result.notes, _ZERO_BOUND_NOTE))
        yield result


def _rounds_to_zero(picture: Picture, settings: EncodeSettings, encoded: Encoded) -> bool:
    """Whether an array is exact only because its bound is less than one step of its integers."""
    guarantee = encoded.header.guarantee
    if picture.layout.dtype.kind == "f" or not guarantee or guarantee.bound:
        return False
    if settings.max_error is None or not permits_loss(settings):
        return False
    bound = error_bound(in_stored_units(settings, picture).max_error)
    span = picture.layout.percentile_span
    amounts = [amount.value * span if amount.is_share else amount.value for amount in bound.amounts]
    return bool(amounts) and max(amounts) < 1


def _unused_bound_note(arrays: Sequence[ArrayInfo]) -> str:
    return (
        "the bound was not used, as no array seems to be data; "
        f"name one, as in --max-error {arrays[0].name}=0.05"
    )


def _coded_or_stored(
    contents: SourceContents,
    settings: EncodeSettings,
    reading: ReadSettings,
    is_exact: bool,
    code_arrays: Callable[[], EncodedSource],
) -> EncodedSource:
    if prefers_stored_file(contents, settings, is_exact):
        return _stored(contents, reading, is_exact) or code_arrays()
    coded = code_arrays()
    if stored_file_may_be_smaller(contents.main, settings, coded.main, coded.size):
        stored = _stored(contents, reading, is_exact)
        if stored and stored.size <= coded.size:
            return stored
    return coded


def _stored(
    contents: SourceContents, reading: ReadSettings, is_exact: bool
) -> EncodedSource | None:
    """An archive that holds the file itself. It is None if there is no file, if only a part of the
    file is wanted, or if the metadata policy cannot be applied to it."""
    if not (whole := contents.stored_file()):
        return None
    encoded = store(contents, whole, reading, is_exact)
    notes = (*contents.reader_notes, *whole.notes)
    return EncodedSource(
        io.BytesIO(encoded.data), contents.main, encoded, notes, _raw_size(contents)
    )


def _code_arrays(
    contents: SourceContents,
    array_settings: Sequence[EncodeSettings],
    stream: BinaryIO,
    measure: bool,
    progress: Progress,
) -> EncodedSource:
    """Code each array with its own entry of `array_settings`. `stream` is an empty scratch file.

    The main array goes last, because its header says whether the whole archive is lossless.
    """
    main = main_array(contents.arrays)
    guarantees = list[Guarantee | None]()

    def array_progress(step: int, steps: int) -> None:
        progress(len(guarantees) * steps + step, len(array_settings) * steps)

    def encode(index: int, is_partial: bool) -> Encoded:
        picture = contents.pictures[index]
        metadata = replace(
            picture.metadata, band_bounds=band_bounds_text(array_settings[index].max_error)
        )
        picture = replace(picture, metadata=metadata, is_partial=is_partial)
        if picture.large is None:
            other_bytes = members.size if index == main else 0
            return encode_picture(picture, array_settings[index], array_progress, other_bytes)
        name = array_member(contents.arrays, index)
        measures = measure and index == main
        return encode_in_chunks(
            picture, array_settings[index], members, name, measures, array_progress
        )

    with closing(MemberWriter(stream)) as members:
        for index in range(len(array_settings)):
            if index != main:
                other = encode(index, is_partial=True)  # only the whole archive can be lossless
                members.add(array_member(contents.arrays, index), other.data)
                guarantees.append(other.header.guarantee)
        all_exact = all(guarantee and guarantee.exact for guarantee in guarantees)
        encoded = encode(main, not all_exact or any(one.is_partial for one in contents.pictures))
        if len(members):
            members.finish(encoded.data)
        else:
            stream = io.BytesIO(encoded.data)
    notes = dict.fromkeys(note for picture in contents.pictures for note in picture.notes)
    return EncodedSource(stream, contents.main, encoded, tuple(notes), _raw_size(contents))


def _raw_size(contents: SourceContents) -> int:
    total = 0
    for picture in contents.pictures:
        height, width, channels = picture.layout.shape
        planes = channels if picture.alpha is None else channels + 1
        total += height * width * planes * picture.layout.dtype.itemsize
    return total
