"""The fields of a row in the table of file formats, which is in formats.py."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Writer:
    """The function that makes a new file from any picture, and what such a file can hold."""

    function: str
    dtypes: tuple[str, ...] = ("uint8",)
    alpha: bool = False
    holds_cubes: bool = False
    metadata: tuple[str, ...] = ()
    """The fields of `Metadata` that the file holds, beside the format's own dialects. Three other
    names may appear: "comment" (only the text named Comment), "cICP" (only that colour chunk) and
    "axes" (the names of a cube's axes)."""
    longest_side: int = 2**31 - 1
    loss: str | None = None
    """A note on what every new file of this format loses."""
    quality: int | None = None
    """The default quality, if the format has one. The defaults of all formats look about equally
    good. The function then takes a `QualityTarget` too, or None for a lossless file if the format
    has no `loss`."""
    states_quality: bool = False
    """Whether the quality that a file was saved with can be read from the file."""
    needs_extra: bool = False
    """Whether writing needs the format's optional packages."""


@dataclass(frozen=True)
class Dialect:
    """A kind of scientific header, such as GeoTIFF's tags. Each has a key in `Metadata.science`."""

    title: str | None
    """What messages call it. None for a dialect that they never mention."""
    module: str | None = None
    """The module with its functions `filtered`, `narrowed` and `cropped`."""
    translators: Mapping[str, str] = field(default_factory=dict)
    """Functions that convert the header for another format, by that format's name. Each takes the
    header and the number of bands, and returns entries for `Metadata.science`."""


@dataclass(frozen=True)
class Format:
    """One file format. Its functions are named as "module:function" within `formats/`."""

    number: int
    """Archives record this number, so it never changes."""
    name: str
    signature: bytes
    """A regular expression for the start of the file."""
    suffixes: tuple[str, ...]
    reader: str
    writer: Writer | None = None
    reader_needs_extra: bool = True
    """False if only some files need the extra. The reader then asks for it itself."""
    restorer: str | None = None
    """Writes the source again, by putting its arrays back into its `Skeleton`."""
    scrubber: str | None = None
    """Applies a metadata policy to a whole file, and leaves its compressed pixels as they are."""
    extra: str | None = None
    """The extra in pyproject.toml that installs the format's optional packages."""
    packages: tuple[str, ...] = ()
    """The import names of those packages."""
    sidecars: tuple[str, ...] = ()
    """Patterns for the names of files that belong with the main one. For a.tif, {stem} is "a" and
    {name} is "a.tif"."""
    dialects: Mapping[str, Dialect] = field(default_factory=dict)
    deep_photos: bool = False
    """Whether its files count as photos even when they have more than 8 bits."""
    scientific: bool = False
    """Whether every file counts as a measurement, whatever the type of its samples."""
    gzipped: bool = False
    """Whether its files may be compressed with gzip, as in "a.nii.gz"."""
    headers: tuple[str, ...] = ()
    """If the file is only samples, as in ENVI: the sidecars that may hold its header. The signature
    is then that of the header."""
    also_named: str | None = None
    """Another format whose suffixes these files may have, as NetCDF-4 files are HDF5 too."""
    unnamed_axes: bool = False
    """Whether a file may not say which axis holds the bands, so that --band-axis applies."""

    @property
    def may_be_huge(self) -> bool:
        """Whether the format holds cubes. The limit on samples then grows with the file."""
        return self.scientific or bool(self.writer and self.writer.holds_cubes)

    def matches(self, head: bytes) -> bool:
        return bool(re.match(self.signature, head, re.DOTALL))
