"""From a `Picture` to a new file, in the format that a suffix names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from pcacompress.errors import ImageError, OptionError, PCACompressError
from pcacompress.formats.axes import name_axes
from pcacompress.formats.coding import Coding, recorded
from pcacompress.formats.extras import has_extra
from pcacompress.formats.science import science_kinds, translated
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Kind, Layout
from pcacompress.settings.formats import BY_SUFFIX, FORMATS, Format, load
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.files import Contents

PICTURE_SUFFIXES = frozenset(BY_SUFFIX)
_COMPANIONS = {"gain_map": ".gainmap.jpg", "clip": ".motion.mp4"}
_FULL_CHROMA_FROM = 90  # at a lower quality, the bytes are better spent on brightness
_PNG, _TIFF = FORMATS["PNG"], FORMATS["TIFF"]


@dataclass(frozen=True)
class Outline:
    """What is known of a picture before it is decoded, which is enough to choose its format."""

    layout: Layout
    has_alpha: bool
    metadata: Metadata

    @property
    def shape(self) -> tuple[int, ...]:
        """Of `Picture.to_array`."""
        height, width, channels = self.layout.shape
        return (height, width, channels + 1) if self.has_alpha else self.layout.array_shape

    @property
    def axes(self) -> str:
        return "YXS" if self.has_alpha else self.layout.axes

    @property
    def dtype(self) -> str:
        """Of the values that are written."""
        if self.metadata.is_complex:
            return f"complex{16 * self.layout.dtype.itemsize}"
        return (self.metadata.scaling or self.layout).dtype.name


@dataclass(frozen=True)
class Style:
    """How a new file is to be coded."""

    quality: float | None = None
    """From 1 to 100, for a format that has one."""
    as_source: bool = False
    """Follow the source's own coding, as far as the archive recorded it."""

    def __post_init__(self) -> None:
        EncodeSettings(quality=self.quality)  # which checks its range


def has_quality(row: Format) -> bool:
    return bool(row.writer and row.writer.quality)


def check_style(row: Format, style: Style) -> None:
    """Refuse a quality for a format that has none."""
    if style.quality is not None and not has_quality(row):
        names = [one.name for one in FORMATS.values() if has_quality(one)]
        raise OptionError(
            f"{row.name} has no quality to set; that is for {', '.join(names)}, as in --format jpg"
        )


def _coding(row: Format, metadata: Metadata, style: Style) -> Coding | None:
    """None for a file that has no quality, such as a lossless WebP."""
    if not (writer := row.writer) or not writer.quality:
        return None
    source = None
    if style.as_source and metadata.origin and metadata.origin.format == row.name:
        source = recorded(metadata.coding, writer.states_quality, writer.quality)
    if style.quality is None:
        return source or (Coding(writer.quality) if writer.loss else None)
    usual = "4:4:4" if style.quality >= _FULL_CHROMA_FROM else "4:2:0"
    return Coding(round(style.quality), source.subsampling if source else usual)


def fault(row: Format, outline: Outline) -> str | None:
    """What a new file of this format cannot hold of such a picture, if anything."""
    writer, layout = row.writer, outline.layout
    if not writer:
        return "anything but the whole of a source of its own kind"
    if writer.needs_extra and not has_extra(row):
        return f"a picture until {' and '.join(row.packages)} is installed"
    if outline.dtype not in writer.dtypes and outline.metadata.is_complex:
        return "complex samples"
    if layout.kind is Kind.CUBE and not writer.stacks:
        return f"a stack of {layout.channels:,} bands"
    if outline.dtype not in writer.dtypes:
        return f"{outline.dtype} pixels"
    if outline.has_alpha and not writer.alpha:
        return "alpha"
    too_long = max(layout.width, layout.height) > writer.longest_side
    return f"a side of over {writer.longest_side} pixels" if too_long else None


def held_by(row: Format) -> set[str]:
    """The kinds of metadata that a new file of this format holds."""
    return {*row.writer.metadata, *row.dialects} if row.writer else set()


def _held_of(row: Format, metadata: Metadata) -> set[str]:
    """The same for this picture. Some formats hold one kind of text, or of PNG's colour chunks."""
    held = held_by(row)
    if "comment" in held and metadata.text.keys() <= {"Comment"}:
        held.add("text")
    if "cICP" in held and metadata.png_colour.keys() <= {"cICP"} and not metadata.icc:
        held.add("png_colour")
    return held


def default_suffix(outline: Outline) -> str:
    """A format that holds the values and their meaning: that of their header, or else PNG."""
    metadata = outline.metadata
    source = metadata.origin and metadata.origin.format
    # Of two formats that share a dialect, the later is the better known.
    latest_first = reversed(FORMATS.values())
    for row in sorted(latest_first, key=lambda row: row.name != source):
        if row.dialects.keys() & metadata.science.keys() and not fault(row, outline):
            return row.suffixes[0]
    if metadata.nodata and not metadata.scaling:
        return ".tif"
    if outline.layout.cube:
        return ".npy"
    return ".tif" if fault(_PNG, outline) else ".png"


def source_suffix(outline: Outline, spelt: str) -> str:
    """That of the source's format, as `spelt` if that names it; or the default, if that
    format cannot hold the pixels and their colours."""
    metadata = outline.metadata
    row = FORMATS[metadata.origin.format] if metadata.origin else BY_SUFFIX.get(spelt.lower())
    colours = metadata.kinds().keys() & {"icc", "png_colour"}
    if not row or fault(row, outline) or colours - _held_of(row, metadata):
        return default_suffix(outline)
    return spelt_suffix(row, spelt, outline.layout)


def spelt_suffix(row: Format, spelt: str, layout: Layout) -> str:
    """`spelt` if it names this format, and otherwise the format's usual suffix."""
    if BY_SUFFIX.get(spelt.lower()) is row:
        return spelt.lower()
    if row.suffixes[0] == ".pnm":
        return ".pgm" if layout.channels == 1 else ".ppm"
    return row.suffixes[0]


def format_suffix(name: str) -> str:
    """The suffix for a format as people name it: png, .PNG, jpeg or netcdf."""
    by_name = {f".{row.name.lower()}": row.suffixes[0] for row in FORMATS.values()}
    suffix = "." + name.lower().removeprefix(".")
    if suffix not in BY_SUFFIX and suffix not in by_name:
        raise OptionError(f"the format must be one of {_usual_suffixes()}, not {name!r}")
    return suffix if suffix in BY_SUFFIX else by_name[suffix]


def named_format(suffix: str) -> Format:
    if suffix.lower() not in BY_SUFFIX:
        raise OptionError(f"the output's name must end in one of {_usual_suffixes()}")
    return BY_SUFFIX[suffix.lower()]


def _usual_suffixes() -> str:
    return " ".join(row.suffixes[0] for row in FORMATS.values())


def companions(row: Format, metadata: Metadata, target: Path) -> dict[Path, Contents]:
    """The files to go beside `target`, for a gain map and a clip that it cannot hold."""
    parts = {"gain_map": metadata.gain_map, "clip": metadata.clip and metadata.clip.data}
    return {
        target.with_name(target.name + _COMPANIONS[kind]): data
        for kind, data in parts.items()
        if isinstance(data, bytes) and kind not in held_by(row)
    }


def new_files(row: Format, picture: Picture, style: Style | None = None) -> dict[str, Contents]:
    """MAIN_FILE, and any sidecar that the format cannot do without, under its pattern."""
    assert row.writer
    if not row.writer.stacks:  # a stack of one band is a grey picture
        picture = replace(picture, layout=replace(picture.layout, cube=None))
    check_style(row, style := style or Style())
    options = [_coding(row, picture.metadata, style)] if row.writer.quality else []
    with explained(row):
        made = load(row.writer.function)(_folded(picture, row), *options)
    files = made if isinstance(made, Mapping) else {MAIN_FILE: made}
    return {name: with_errors_explained(row, contents) for name, contents in files.items()}


def with_errors_explained(row: Format, contents: Contents) -> Contents:
    def write(stream: BinaryIO) -> None:
        assert callable(contents)
        with explained(row):
            contents(stream)

    return write if callable(contents) else contents


@contextmanager
def explained(row: Format) -> Iterator[None]:
    try:
        yield
    except (PCACompressError, MemoryError):
        raise
    except Exception as error:  # such as EXIF that is too long for a JPEG, or damaged metadata
        if isinstance(error, OSError) and error.errno:
            raise
        detail = " ".join(str(error).split())
        raise ImageError(f"cannot be written as {row.name}: {detail}") from error


def loss_notes(
    row: Format, picture: Picture, style: Style | None = None, has_companions: bool = False
) -> list[str]:
    """What a new file of this format loses."""
    assert row.writer
    kinds, held = _kinds(_folded(picture, row)), _held_of(row, picture.metadata)
    notes = [row.writer.loss] if row.writer.loss else []
    if coding := _coding(row, picture.metadata, style or Style()):
        aim = "aiming at the source's size" if coding.size else f"quality {coding.quality}"
        notes = [f"{row.writer.loss or row.name + ' adds a little loss of its own'} ({aim})"]
    for kind, suffix in _COMPANIONS.items():
        if has_companions and kind in kinds:
            notes.append(f"its {kinds.pop(kind)} is beside it, in a {suffix} file")
    if lost := [name for kind, name in kinds.items() if kind not in held]:
        outline = Outline(picture.layout, picture.alpha is not None, picture.metadata)
        source = [FORMATS[origin.format]] if (origin := picture.metadata.origin) else []
        holders = (
            f"; {other.suffixes[0]} keeps all"
            for other in (_PNG, _TIFF, *source, *FORMATS.values())
            if kinds.keys() <= held_by(other) and not fault(other, outline)
        )
        notes.append(f"left out of the {row.name}: {', '.join(lost)}{next(holders, '')}")
    if picture.masked:
        notes.append(f"the {row.name} file lacks its mask; `decode` in Python has it")
    return notes


def holds_metadata(row: Format, picture: Picture) -> bool:
    """Whether a new file of this format has a place for all the picture's metadata."""
    return _folded(picture, row).metadata.kinds().keys() <= _held_of(row, picture.metadata)


def _kinds(picture: Picture) -> dict[str, str]:
    """All that there is to lose beside the values, with names for people."""
    kinds = picture.metadata.kinds() | science_kinds(picture.metadata.science)
    cube = picture.layout.cube
    if cube and not picture.metadata.is_complex and cube.axes != name_axes(cube.shape, None)[0]:
        kinds["axes"] = f"the axes' names ({cube.axes})"  # the shape alone would mislead
    return kinds


def _folded(picture: Picture, row: Format) -> Picture:
    """With its headers and captions in forms that the format holds."""
    bands = picture.layout.channels // (2 if picture.metadata.is_complex else 1)
    picture = replace(picture, metadata=translated(picture.metadata, row.name, bands))
    if not picture.metadata.iptc and not picture.metadata.text:
        return picture
    from pcacompress.formats.metadata.policy import folded

    return replace(picture, metadata=folded(picture.metadata, held_by(row)))
