"""Making a TIFF's skeleton: the file without its arrays' segments, and a plan to put them back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

from PIL.ExifTags import Base
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC, TiffFrame, TiffPage

from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.raw import Rest
from pcacompress.formats.skeleton import Gap, Skeleton
from pcacompress.formats.tiff import codes, segments
from pcacompress.formats.tiff.coding import LERC_PARAMETERS, Coding
from pcacompress.formats.tiff.overviews import can_remake, resampling_of
from pcacompress.formats.tiff.plan import slots_of
from pcacompress.formats.tiff.scrub import Scrub
from pcacompress.formats.tiff.structure import Directory, Structure
from pcacompress.formats.tiff.survey import Part, Survey
from pcacompress.settings.options import MetadataPolicy, ReadSettings

_OF_OLD_COMPRESSION = {Base.JPEGTables, Base.Predictor, Base.T4Options, Base.T6Options}
_OF_OLD_COMPRESSION |= {Base.FillOrder, Base.YCbCrCoefficients, Base.YCbCrSubSampling}
_OF_OLD_COMPRESSION |= {Base.YCbCrPositioning, Base.ReferenceBlackWhite}
_LARGEST_CLASSIC = 2**32 - 2**27


def is_strict(found: Survey, settings: ReadSettings) -> bool:
    """Whether tags that we do not know are removed: when asked, and by default from a photo."""
    return settings.metadata != "all" if settings.metadata else not found.is_measured


def cut_rest(
    stream: BinaryIO,
    found: Survey,
    names: Sequence[str],
    settings: ReadSettings,
    keys: KeyFilter,
    policy: MetadataPolicy,
) -> Rest:
    strict = is_strict(found, settings)
    keys.found.update(tag.name for tag in found.private_tags)
    try:
        cutter = _Cutter(found)
        # A photo's preview may show what was cropped away, so it is made again too.
        cutter.choose(remake_overviews=settings.is_lossy or (strict and not found.is_measured))
        if (
            strict
            and not found.is_measured
            and len(cutter.overviews) < len(found.contents.previews)
        ):
            raise ValueError("its preview cannot be made again")
        structure = Structure(Skeleton.cut(stream, cutter.ranges(), {}))
        notes = cutter.notes
        if policy != "all" or strict or keys.removes:
            policy = "safe" if policy == "all" else policy
            notes += Scrub(structure, stream, policy, strict).run(found, keys)
        plan = cutter.plan(structure, names)  # only now are the directories' numbers final
        if codes.has_unknown_pointers(structure.directories):
            plan["fixed"] = True
        skeleton = replace(structure.skeleton(), plan=plan)
        slots_of(Structure(skeleton), plan)  # which the restorer will insist on
    except (ValueError, LookupError, EOFError, RuntimeError):  # the last two, from an overview
        unknown = map(codes.describe, found.contents.tags - codes.TRANSLATED) if strict else ()
        lost = ", ".join(sorted({*unknown, *(found.parts[0].untranslated if strict else ())}))
        return Rest(None, notes=(f"left out: {lost}",) if lost else ())
    return Rest(skeleton, notes=tuple(dict.fromkeys(notes)))


@dataclass
class _Cutter:
    """Any of its steps raises ValueError or LookupError if the file could not be restored."""

    found: Survey
    overviews: list[tuple[TiffPage, Part, int, str]] = field(default_factory=list)
    """Those to cut out too, each with its array, its page there and its resampling."""
    notes: list[str] = field(default_factory=list)
    _codings: dict[Coding, int] = field(default_factory=dict)
    _recoded: set[TiffPage] = field(default_factory=set)
    _written: dict[TiffPage, Coding] = field(default_factory=dict)

    def choose(self, remake_overviews: bool) -> None:
        if not remake_overviews or not self.found.contents.previews:
            return
        owners = {
            page.offset: (part, number)
            for part in self.found.parts
            for number, page in enumerate(part.series.pages)
        }
        ways: dict[int, str] = {}
        for overview, offset in self.found.contents.previews:
            if offset not in owners:
                continue
            part, number = owners[offset]
            if can_remake(overview, page := part.series.pages[number]):
                if id(part) not in ways:
                    nodata = part.metadata.nodata_in(Coding.of(overview).type)
                    ways[id(part)] = resampling_of(overview, page, nodata)
                self.overviews.append((overview, part, number, ways[id(part)]))
        if self.overviews:
            self.notes.append("its overviews will be made again from the decoded pixels")

    def _pages(self) -> Iterator[TiffFrame | TiffPage]:
        for part in self.found.parts:
            yield from part.series.pages
        yield from (overview for overview, *_ in self.overviews)

    def ranges(self) -> Iterator[Gap]:
        """What to cut out. An uncompressed segment's shape counts: its length is often wrong."""
        for page in self._pages():
            assert page.keyframe
            coding = self._coding(page.keyframe)
            pairs = zip(page.dataoffsets, page.databytecounts, strict=True)
            for index, (offset, length) in enumerate(pairs):
                if offset and length:
                    is_bare = coding.compression == COMPRESSION.NONE
                    yield offset, coding.size(coding.stored_shape(index)) if is_bare else length
        for part in self.found.parts:
            if part.series.count > len(part.series.pages):
                yield part.series.pages[0].dataoffsets[0], part.series.count * part.key.nbytes

    def _coding(self, key: TiffPage) -> Coding:
        """As the page will be written: as it was or, if that would lose detail, with deflate."""
        if key not in self._written:
            coding = Coding.of(key)
            if segments.may_be_lossy(key) or not segments.can_encode(coding, key.parent.byteorder):
                coding = self._deflated(key, coding)
            self._written[key] = coding
        return self._written[key]

    def _deflated(self, key: TiffPage, coding: Coding) -> Coding:
        total = sum(part.series.count * part.key.nbytes for part in self.found.parts)
        is_too_large = not key.parent.is_bigtiff and 2 * total > _LARGEST_CLASSIC
        if is_too_large or key.compression == COMPRESSION.OJPEG or key.jpegheader:
            raise ValueError("it cannot be written with another compression")
        self._recoded.add(key)
        name = COMPRESSION(key.compression).name.replace("_", " ")
        self.notes.append(f"a decoded TIFF will have deflate in place of its {name} compression")
        deflate = int(COMPRESSION.ADOBE_DEFLATE)
        return replace(coding, compression=deflate, predictor=1, fill_order=1, lerc_wrapper=0)

    def plan(self, structure: Structure, names: Sequence[str]) -> dict[str, Any]:
        """It also makes the tags of a page that gets another compression true of that."""
        numbers = {own.offset: number for number, own in enumerate(structure.directories)}

        def claim(page: TiffFrame | TiffPage) -> tuple[int, int]:
            assert page.keyframe
            directory, coding = (
                structure.directories[numbers[page.offset]],
                self._coding(page.keyframe),
            )
            if structure.numbers(directory.segment_tags()[0][0]) != tuple(page.dataoffsets):
                raise ValueError("tifffile has corrected its offsets")
            if page.keyframe in self._recoded:
                _mark_deflated(structure, directory, page.keyframe)
            return numbers[page.offset], self._codings.setdefault(coding, len(self._codings))

        arrays = {
            id(part): {"name": name, "pages": _runs(map(claim, part.series.pages)), **_looks(part)}
            for name, part in zip(names, self.found.parts, strict=True)
        }
        for overview, part, number, way in self.overviews:
            listed: Any = arrays[id(part)].setdefault("overviews", [])
            listed.append([*claim(overview), number, way])
        return {
            "codings": [own.to_json() for own in self._codings],
            "arrays": list(arrays.values()),
        }


def _mark_deflated(structure: Structure, directory: Directory, key: TiffPage) -> None:
    changed: dict[int, int] = {Base.Compression: COMPRESSION.ADOBE_DEFLATE}
    if key.photometric == PHOTOMETRIC.YCBCR:
        changed[Base.PhotometricInterpretation] = PHOTOMETRIC.RGB
    directory.entries = [
        structure.with_numbers(entry, [changed[entry.code]], DATATYPE.SHORT)
        if entry.code in changed
        else entry
        for entry in directory.entries
        if entry.code not in (*_OF_OLD_COMPRESSION, LERC_PARAMETERS)
    ]
    structure.save(directory)


def _runs(pages: Iterator[tuple[int, int]]) -> list[list[int]]:
    """From each page's directory and coding to [first directory, count, coding]."""
    runs: list[list[int]] = []
    for directory, coding in pages:
        if runs and (runs[-1][0] + runs[-1][1], runs[-1][2]) == (directory, coding):
            runs[-1][1] += 1
        else:
            runs.append([directory, 1, coding])
    return runs


def _looks(part: Part) -> dict[str, int]:
    """How the array that was read differs from the samples of its pages."""
    looks = {
        "bare": part.series.count - len(part.series.pages),
        "interleaved": part.is_picture and part.key.shaped[0] > 1,
        "white": part.white if part.is_inverted else 0,
        "stretch": part.stretch if part.stretch > 1 else 0,
    }
    return {name: value for name, value in looks.items() if value}
