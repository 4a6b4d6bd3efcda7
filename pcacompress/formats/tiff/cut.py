"""Make a TIFF's skeleton: the file without its arrays' segments.

The skeleton also gets the instructions for putting the segments back, which docs/skeleton-format.md
describes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

from PIL.ExifTags import Base
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC, TiffFrame, TiffPage

from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.reader_results import Rest
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.formats.tiff import codes, segments
from pcacompress.formats.tiff.coding import LERC_PARAMETERS, Coding
from pcacompress.formats.tiff.overviews import can_remake, resampling_of
from pcacompress.formats.tiff.scrub import Scrubber
from pcacompress.formats.tiff.slots import slots_of
from pcacompress.formats.tiff.structure import LARGEST_CLASSIC, Directory, Structure
from pcacompress.formats.tiff.survey import Survey, TiffArray
from pcacompress.settings.options import MetadataPolicy, ReadSettings

# Tags that describe a page's old compression, and are removed when it becomes deflate.
_COMPRESSION_TAGS = {
    *(Base.JPEGTables, Base.Predictor, Base.T4Options, Base.T6Options, Base.FillOrder),
    *(Base.YCbCrCoefficients, Base.YCbCrSubSampling, Base.YCbCrPositioning),
    *(Base.ReferenceBlackWhite, LERC_PARAMETERS),
}


def removes_unknown_tags(survey: Survey, settings: ReadSettings) -> bool:
    """Unknown tags go under `--metadata safe` and `none`. With no option, they go from a photo."""
    if settings.metadata:
        return settings.metadata != "all"
    return not survey.is_measured


def cut_rest(
    stream: BinaryIO,
    survey: Survey,
    names: Sequence[str],
    settings: ReadSettings,
    keys: KeyFilter,
    policy: MetadataPolicy,
) -> Rest:
    """Everything in the file but its arrays, with the metadata policy applied.

    The result has no skeleton if the file could not be restored from one.
    """
    strict = removes_unknown_tags(survey, settings)
    keys.found.update(tag.name for tag in survey.private_tags)
    # A photo's preview may show what was cropped away, so the archive must not hold it.
    must_drop_previews = strict and not survey.is_measured
    try:
        cutter = _Cutter(survey)
        if settings.is_lossy or must_drop_previews:
            cutter.choose_overviews()
        if must_drop_previews and len(cutter.overviews) < len(survey.contents.previews):
            raise ValueError("its preview cannot be made again")
        structure = Structure(Skeleton.cut(stream, cutter.ranges(), {}))
        notes = cutter.notes
        if policy != "all" or strict or keys.removes:
            policy = "safe" if policy == "all" else policy
            notes += Scrubber(structure, stream, policy, strict).run(survey, keys)
        # Scrubbing can remove directories, so their numbers are final only now.
        instructions = cutter.instructions(structure, names)
        if codes.has_unknown_pointers(structure.directories):
            instructions["fixed"] = True
        skeleton = replace(structure.skeleton(), instructions=instructions)
        slots_of(Structure(skeleton), instructions)  # only to fail now if the restorer would
    except (ValueError, LookupError, EOFError, RuntimeError):  # a bad overview gives the last two
        return Rest(None, notes=_notes_on_unknown_tags(survey) if strict else ())
    return Rest(skeleton, notes=tuple(dict.fromkeys(notes)))


def _notes_on_unknown_tags(survey: Survey) -> tuple[str, ...]:
    unknown = map(codes.describe, survey.contents.tags - codes.KNOWN_TAGS)
    lost = ", ".join(sorted({*unknown, *survey.arrays[0].untranslated}))
    return (f"left out: {lost}",) if lost else ()


@dataclass
class _Cutter:
    """Chooses the bytes to cut out of a file, and writes the instructions for restoring them.

    Any method raises ValueError or LookupError if the file could not be restored.
    """

    survey: Survey
    overviews: list[tuple[TiffPage, TiffArray, int, str]] = field(default_factory=list)
    """The overviews to cut out too, as (overview, array, page number in the array, resampling)."""
    notes: list[str] = field(default_factory=list)
    _coding_numbers: dict[Coding, int] = field(default_factory=dict)
    _recoded: set[TiffPage] = field(default_factory=set)  # keyframes that will be deflated
    _output_codings: dict[TiffPage, Coding] = field(default_factory=dict)

    def choose_overviews(self) -> None:
        """Find the overviews that can be made again from their full pages."""
        if not self.survey.contents.previews:
            return
        owners = {
            page.offset: (array, number)
            for array in self.survey.arrays
            for number, page in enumerate(array.series.pages)
        }
        resamplings: dict[int, str] = {}
        for overview, offset in self.survey.contents.previews:
            if offset not in owners:
                continue
            array, number = owners[offset]
            if can_remake(overview, page := array.series.pages[number]):
                if id(array) not in resamplings:
                    nodata = array.metadata.nodata_in(Coding.of(overview).type)
                    resamplings[id(array)] = resampling_of(overview, page, nodata)
                self.overviews.append((overview, array, number, resamplings[id(array)]))
        if self.overviews:
            self.notes.append("its overviews will be made again from the decoded pixels")

    def _pages(self) -> Iterator[TiffFrame | TiffPage]:
        for array in self.survey.arrays:
            yield from array.series.pages
        yield from (overview for overview, *_ in self.overviews)

    def ranges(self) -> Iterator[Gap]:
        """The byte ranges to cut out.

        The length of an uncompressed segment is worked out from its shape, because the length in
        its tag is often wrong.
        """
        for page in self._pages():
            assert page.keyframe
            coding = self._output_coding(page.keyframe)
            pairs = zip(page.dataoffsets, page.databytecounts, strict=True)
            for index, (offset, length) in enumerate(pairs):
                if offset and length:
                    if coding.compression == COMPRESSION.NONE:
                        length = coding.size(coding.stored_shape(index))
                    yield offset, length
        for array in self.survey.arrays:
            if array.series.count > len(array.series.pages):
                yield (
                    array.series.pages[0].dataoffsets[0],
                    array.series.count * array.keyframe.nbytes,
                )

    def _output_coding(self, keyframe: TiffPage) -> Coding:
        """How the page will be written: as it was, or with deflate if that would lose detail."""
        if keyframe not in self._output_codings:
            coding = Coding.of(keyframe)
            order = keyframe.parent.byteorder
            if segments.may_be_lossy(keyframe) or not segments.can_encode(coding, order):
                coding = self._deflated(keyframe, coding)
            self._output_codings[keyframe] = coding
        return self._output_codings[keyframe]

    def _deflated(self, keyframe: TiffPage, coding: Coding) -> Coding:
        total = sum(array.series.count * array.keyframe.nbytes for array in self.survey.arrays)
        is_too_large = not keyframe.parent.is_bigtiff and 2 * total > LARGEST_CLASSIC
        if is_too_large or keyframe.compression == COMPRESSION.OJPEG or keyframe.jpegheader:
            raise ValueError("it cannot be written with another compression")
        self._recoded.add(keyframe)
        name = COMPRESSION(keyframe.compression).name.replace("_", " ")
        self.notes.append(f"a decoded TIFF will have deflate in place of its {name} compression")
        deflate = int(COMPRESSION.ADOBE_DEFLATE)
        return replace(coding, compression=deflate, predictor=1, fill_order=1, lerc_wrapper=0)

    def instructions(self, structure: Structure, names: Sequence[str]) -> dict[str, Any]:
        """The restore instructions. This also corrects the tags of pages that will be deflated."""
        numbers = {
            directory.offset: number for number, directory in enumerate(structure.directories)
        }

        def register(page: TiffFrame | TiffPage) -> tuple[int, int]:
            """The numbers of the page's directory and of its coding."""
            assert page.keyframe
            directory = structure.directories[numbers[page.offset]]
            coding = self._output_coding(page.keyframe)
            offsets, _ = directory.segment_tags()[0]
            if structure.numbers(offsets) != tuple(page.dataoffsets):
                raise ValueError("tifffile has corrected its offsets")
            if page.keyframe in self._recoded:
                _mark_deflated(structure, directory, page.keyframe)
            coding_number = self._coding_numbers.setdefault(coding, len(self._coding_numbers))
            return numbers[page.offset], coding_number

        entries = {
            id(array): {
                "name": name,
                "pages": _runs(map(register, array.series.pages)),
                **_sample_changes(array),
            }
            for name, array in zip(names, self.survey.arrays, strict=True)
        }
        for overview, array, number, resampling in self.overviews:
            listed: Any = entries[id(array)].setdefault("overviews", [])
            listed.append([*register(overview), number, resampling])
        return {
            "codings": [coding.to_json() for coding in self._coding_numbers],
            "arrays": list(entries.values()),
        }


def _mark_deflated(structure: Structure, directory: Directory, keyframe: TiffPage) -> None:
    changed: dict[int, int] = {Base.Compression: COMPRESSION.ADOBE_DEFLATE}
    if keyframe.photometric == PHOTOMETRIC.YCBCR:
        changed[Base.PhotometricInterpretation] = PHOTOMETRIC.RGB
    directory.entries = [
        structure.with_numbers(entry, [changed[entry.code]], DATATYPE.SHORT)
        if entry.code in changed
        else entry
        for entry in directory.entries
        if entry.code not in _COMPRESSION_TAGS
    ]
    structure.save(directory)


def _runs(pages: Iterator[tuple[int, int]]) -> list[list[int]]:
    """Turn each page's (directory, coding) into runs of [first directory, count, coding]."""
    runs: list[list[int]] = []
    for directory, coding in pages:
        if runs and (runs[-1][0] + runs[-1][1], runs[-1][2]) == (directory, coding):
            runs[-1][1] += 1
        else:
            runs.append([directory, 1, coding])
    return runs


def _sample_changes(array: TiffArray) -> dict[str, int]:
    """How the array that was read differs from the samples of its pages."""
    changes = {
        "bare": array.series.count - len(array.series.pages),
        "interleaved": array.is_picture and array.keyframe.shaped[0] > 1,
        "white": array.white if array.is_inverted else 0,
        "stretch": array.stretch if array.stretch > 1 else 0,
    }
    return {name: value for name, value in changes.items() if value}
