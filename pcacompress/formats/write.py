"""Writing a `Picture` as a new file: choosing the format, and noting what that format loses."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from pcacompress.errors import ImageError, OptionError, PCACompressError
from pcacompress.formats.axes import name_axes
from pcacompress.formats.libraries import has_extra
from pcacompress.formats.metadata.scientific_headers import science_kinds, translated
from pcacompress.formats.output_quality import QualityTarget, recorded_target
from pcacompress.picture import Picture
from pcacompress.picture.carried import MAIN_FILE
from pcacompress.picture.metadata import Metadata
from pcacompress.samples.layout import Kind, Layout
from pcacompress.settings.format_row import Format
from pcacompress.settings.formats import BY_SUFFIX, FORMATS, load
from pcacompress.settings.options import EncodeSettings
from pcacompress.system.files import Contents

PICTURE_SUFFIXES = frozenset(BY_SUFFIX)
# If a format cannot hold these parts, they are written beside the file with these suffixes.
_COMPANIONS = {"gain_map": ".gainmap.jpg", "clip": ".motion.mp4"}
_FULL_CHROMA_FROM = 90  # at a lower quality, the bytes are better spent on brightness
_PNG, _TIFF = FORMATS["PNG"], FORMATS["TIFF"]


@dataclass(frozen=True)
class PictureInfo:
    """What is known of a picture before it is decoded, which is enough to choose its format."""

    layout: Layout
    has_alpha: bool
    metadata: Metadata

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `Picture.to_array`."""
        height, width, channels = self.layout.shape
        return (height, width, channels + 1) if self.has_alpha else self.layout.array_shape

    @property
    def axes(self) -> str:
        return "YXS" if self.has_alpha else self.layout.axes

    @property
    def dtype(self) -> str:
        """The name of the type in which the values are written."""
        if self.metadata.is_complex:
            return f"complex{16 * self.layout.dtype.itemsize}"
        return (self.metadata.scaling or self.layout).dtype.name


@dataclass(frozen=True)
class OutputQuality:
    """The quality that the user asks of a new file."""

    quality: float | None = None
    """From 1 to 100, for a format that has one."""
    as_source: bool = False
    """Match the source's quality and subsampling, as far as the archive recorded them."""

    def __post_init__(self) -> None:
        EncodeSettings(quality=self.quality)  # made only to refuse a quality that is out of range


def has_quality(file_format: Format) -> bool:
    return bool(file_format.writer and file_format.writer.quality)


def check_quality(file_format: Format, style: OutputQuality) -> None:
    """Refuse a quality for a format that has none."""
    if style.quality is not None and not has_quality(file_format):
        names = [other.name for other in FORMATS.values() if has_quality(other)]
        raise OptionError(
            f"{file_format.name} has no quality to set; "
            f"that is for {', '.join(names)}, as in --format jpg"
        )


def _quality_target(
    file_format: Format, metadata: Metadata, style: OutputQuality
) -> QualityTarget | None:
    """The quality to write with. None for a file that has none, such as a lossless WebP."""
    if not (writer := file_format.writer) or not writer.quality:
        return None
    source = None
    if style.as_source and metadata.origin and metadata.origin.format == file_format.name:
        source = recorded_target(metadata.coding, writer.states_quality, writer.quality)
    if style.quality is None:
        return source or (QualityTarget(writer.quality) if writer.loss else None)
    usual = "4:4:4" if style.quality >= _FULL_CHROMA_FROM else "4:2:0"
    return QualityTarget(round(style.quality), source.subsampling if source else usual)


def cannot_hold(file_format: Format, info: PictureInfo) -> str | None:
    """Why a new file of this format cannot hold the picture, or None if it can.

    The words complete a sentence such as "PNG cannot hold ...".
    """
    writer = file_format.writer
    layout = info.layout
    if not writer:
        return "anything but the whole of a source of its own kind"
    if writer.needs_extra and not has_extra(file_format):
        return f"a picture until {' and '.join(file_format.packages)} is installed"
    if info.dtype not in writer.dtypes and info.metadata.is_complex:
        return "complex samples"
    if layout.kind is Kind.CUBE and not writer.holds_cubes:
        return f"a cube of {layout.channels:,} bands"
    if info.dtype not in writer.dtypes:
        return f"{info.dtype} pixels"
    if info.has_alpha and not writer.alpha:
        return "alpha"
    too_long = max(layout.width, layout.height) > writer.longest_side
    return f"a side of over {writer.longest_side} pixels" if too_long else None


def _kinds_held(file_format: Format) -> set[str]:
    """The kinds of metadata that a new file of this format holds."""
    return {*file_format.writer.metadata, *file_format.dialects} if file_format.writer else set()


def _kinds_held_for(file_format: Format, metadata: Metadata) -> set[str]:
    """The kinds of this picture's metadata that a new file of this format holds.

    Some formats hold text only if it is a comment, and of PNG's colour chunks only cICP.
    """
    held = _kinds_held(file_format)
    if "comment" in held and metadata.text.keys() <= {"Comment"}:
        held.add("text")
    if "cICP" in held and metadata.png_colour.keys() <= {"cICP"} and not metadata.icc:
        held.add("png_colour")
    return held


def default_suffix(info: PictureInfo) -> str:
    """The suffix of a format that holds the values and their meaning.

    That is the format of the picture's scientific header if it has one, and PNG for most others.
    """
    metadata = info.metadata
    source = metadata.origin and metadata.origin.format
    # Try the source's format first, and then the table of formats backwards, so that NetCDF comes
    # before HDF5. The two share a dialect, and NetCDF is the better known.
    latest_first = reversed(FORMATS.values())
    for file_format in sorted(latest_first, key=lambda file_format: file_format.name != source):
        holds_header = file_format.dialects.keys() & metadata.science.keys()
        if holds_header and not cannot_hold(file_format, info):
            return file_format.suffixes[0]
    if metadata.nodata and not metadata.scaling:
        return ".tif"
    if info.layout.cube:
        return ".npy"
    return ".tif" if cannot_hold(_PNG, info) else ".png"


def source_suffix(info: PictureInfo, spelt: str) -> str:
    """The suffix of the source's format, or the default if that cannot hold the pixels and colours.

    `spelt` is the suffix in the archive's name, which is used if it belongs to that format.
    """
    metadata = info.metadata
    origin = metadata.origin
    file_format = FORMATS[origin.format] if origin else BY_SUFFIX.get(spelt.lower())
    colours = metadata.kinds().keys() & {"icc", "png_colour"}
    if (
        not file_format
        or cannot_hold(file_format, info)
        or colours - _kinds_held_for(file_format, metadata)
    ):
        return default_suffix(info)
    return spelt_suffix(file_format, spelt, info.layout)


def spelt_suffix(file_format: Format, spelt: str, layout: Layout) -> str:
    """`spelt` if it names this format, and otherwise the format's usual suffix."""
    if BY_SUFFIX.get(spelt.lower()) is file_format:
        return spelt.lower()
    if file_format.suffixes[0] == ".pnm":
        return ".pgm" if layout.channels == 1 else ".ppm"
    return file_format.suffixes[0]


def format_suffix(name: str) -> str:
    """The suffix for a format as a user names it, such as png, .PNG, jpeg or netcdf."""
    by_name = {
        f".{file_format.name.lower()}": file_format.suffixes[0] for file_format in FORMATS.values()
    }
    suffix = "." + name.lower().removeprefix(".")
    if suffix not in BY_SUFFIX and suffix not in by_name:
        raise OptionError(f"the format must be one of {_usual_suffixes()}, not {name!r}")
    return suffix if suffix in BY_SUFFIX else by_name[suffix]


def named_format(suffix: str) -> Format:
    """The format that an output's suffix stands for."""
    if suffix.lower() not in BY_SUFFIX:
        raise OptionError(f"the output's name must end in one of {_usual_suffixes()}")
    return BY_SUFFIX[suffix.lower()]


def _usual_suffixes() -> str:
    return " ".join(file_format.suffixes[0] for file_format in FORMATS.values())


def companions(file_format: Format, metadata: Metadata, target: Path) -> dict[Path, Contents]:
    """The files to write beside `target`, for a gain map or a clip that its format cannot hold."""
    parts = {"gain_map": metadata.gain_map, "clip": metadata.clip and metadata.clip.data}
    return {
        target.with_name(target.name + _COMPANIONS[kind]): data
        for kind, data in parts.items()
        if isinstance(data, bytes) and kind not in _kinds_held(file_format)
    }


def new_files(
    file_format: Format, picture: Picture, style: OutputQuality | None = None
) -> dict[str, Contents]:
    """The new file under MAIN_FILE, and any sidecar that the format needs under its pattern."""
    assert file_format.writer
    if not file_format.writer.holds_cubes:  # a cube of one band is a grey picture
        picture = replace(picture, layout=replace(picture.layout, cube=None))
    style = style or OutputQuality()
    check_quality(file_format, style)
    options = []
    if file_format.writer.quality:
        options.append(_quality_target(file_format, picture.metadata, style))
    with explained(file_format):
        written = load(file_format.writer.function)(_adapted(picture, file_format), *options)
    files = written if isinstance(written, Mapping) else {MAIN_FILE: written}
    return {name: with_errors_explained(file_format, contents) for name, contents in files.items()}


def with_errors_explained(file_format: Format, contents: Contents) -> Contents:
    """Wrap contents that are written later, so that `explained` handles their errors too."""

    def write(stream: BinaryIO) -> None:
        assert callable(contents)
        with explained(file_format):
            contents(stream)

    return write if callable(contents) else contents


@contextmanager
def explained(file_format: Format) -> Iterator[None]:
    """Turn a library's failure to write this format into a one-line error."""
    try:
        yield
    except (PCACompressError, MemoryError):
        raise
    except Exception as error:  # such as EXIF that is too long for a JPEG, or damaged metadata
        if isinstance(error, OSError) and error.errno:  # such as a full disk
            raise
        detail = " ".join(str(error).split())
        raise ImageError(f"cannot be written as {file_format.name}: {detail}") from error


def loss_notes(
    file_format: Format,
    picture: Picture,
    style: OutputQuality | None = None,
    has_companions: bool = False,
) -> list[str]:
    """Notes on what a new file of this format loses."""
    assert file_format.writer
    kinds = _kinds_in(_adapted(picture, file_format))
    held = _kinds_held_for(file_format, picture.metadata)
    notes = [file_format.writer.loss] if file_format.writer.loss else []
    if target := _quality_target(file_format, picture.metadata, style or OutputQuality()):
        aim = "aiming at the source's size" if target.size else f"quality {target.quality}"
        loss = file_format.writer.loss or f"{file_format.name} adds a little loss of its own"
        notes = [f"{loss} ({aim})"]
    for kind, suffix in _COMPANIONS.items():
        if has_companions and kind in kinds:
            notes.append(f"its {kinds.pop(kind)} is beside it, in a {suffix} file")
    if lost := [name for kind, name in kinds.items() if kind not in held]:
        better = _format_that_holds(picture, set(kinds))
        advice = f"; decode to {better.suffixes[0]} to keep everything" if better else ""
        notes.append(f"left out of the {file_format.name} file: {', '.join(lost)}{advice}")
    if picture.masked:
        notes.append(
            f"the {file_format.name} file cannot hold the mask; `decode` in Python returns it"
        )
    return notes


def _format_that_holds(picture: Picture, kinds: set[str]) -> Format | None:
    """A format for this picture that holds all these kinds of metadata, if there is one."""
    info = PictureInfo(picture.layout, picture.alpha is not None, picture.metadata)
    origin = picture.metadata.origin
    source = [FORMATS[origin.format]] if origin else []
    for file_format in (_PNG, _TIFF, *source, *FORMATS.values()):
        if kinds <= _kinds_held(file_format) and not cannot_hold(file_format, info):
            return file_format
    return None


def holds_metadata(file_format: Format, picture: Picture) -> bool:
    """Whether a new file of this format has a place for all the picture's metadata."""
    kinds = _adapted(picture, file_format).metadata.kinds()
    return kinds.keys() <= _kinds_held_for(file_format, picture.metadata)


def _kinds_in(picture: Picture) -> dict[str, str]:
    """The kinds of metadata that the picture has, each with the name that messages give it."""
    kinds = picture.metadata.kinds() | science_kinds(picture.metadata.science)
    cube = picture.layout.cube
    if cube and not picture.metadata.is_complex and cube.axes != name_axes(cube.shape, None)[0]:
        kinds["axes"] = f"the axes' names ({cube.axes})"  # the shape alone would mislead
    return kinds


def _adapted(picture: Picture, file_format: Format) -> Picture:
    """The picture with its headers and captions converted to forms that the format holds."""
    bands = picture.layout.channels // (2 if picture.metadata.is_complex else 1)
    picture = replace(picture, metadata=translated(picture.metadata, file_format.name, bands))
    if not picture.metadata.iptc and not picture.metadata.text:
        return picture
    from pcacompress.formats.metadata.captions import with_captions_in_xmp

    return replace(
        picture, metadata=with_captions_in_xmp(picture.metadata, _kinds_held(file_format))
    )
