"""The settings for encoding and for reading, which the command line shares with the library."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Literal, get_args

from pcacompress.errors import OptionError
from pcacompress.settings.bounds import MaxError, error_bound, relative_bound
from pcacompress.settings.methods import CHOICES, METHODS, Kind, Method, MethodRow
from pcacompress.settings.sizes import size_cap

Solver = Literal["auto", "covariance", "gram", "svd", "krylov"]
Tune = Literal["perceptual", "psnr"]
Precision = Literal["quantised", "float32"]
Colour = Literal["rgb", "ycbcr", "grey"]
Rank = int | Sequence[int]
"""One number of components for all channels, or one for each."""
MetadataPolicy = Literal["safe", "all", "none"]
CropOption = Literal["auto"] | tuple[int, ...]

DEFAULT_QUALITY = 75
DEFAULT_VARIANCE = 0.95
DEFAULT_MAX_PIXELS = 250_000_000
DEFAULT_MAX_SAMPLES = 2_000_000_000
MOST_TILES = 144
"""The most pictures that one sheet may show."""
_AMOUNTS = "quality", "k", "variance", "max_size", "psnr", "max_error", "relative_error", "lossless"
"""The options that say how much to keep. At most one of them may be given."""


def check_whole(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but None or a whole number from `least` up."""
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise OptionError(f"{name} must be a whole number from {least} up, not {value!r}")


def check_choice(name: str, value: object, literal: object) -> None:
    """Refuse a value that the Literal type does not list."""
    if value not in get_args(literal):
        raise OptionError(f"{name} must be one of {', '.join(get_args(literal))}, not {value!r}")


@dataclass(frozen=True)
class Variant:
    """A variant of row PCA: what it takes as samples. By default those are each channel's columns.

    With `block`, the samples are square blocks of that side. With `mnf`, they are the pixels of a
    cube, after each band has been divided by its noise. `colour` converts RGB before the PCA.
    """

    block: int | None = None
    colour: Colour = "rgb"
    mnf: bool = False

    def __post_init__(self) -> None:
        check_whole("block", self.block)
        check_choice("colour", self.colour, Colour)
        if self.mnf and (self.block or self.colour != "rgb"):
            other = "block" if self.block else "colour"
            raise OptionError(f"mnf is for cubes and {other} is for pictures; give only one")

    @property
    def name(self) -> str:
        """A name for people, such as "rows", "ycbcr", "block 16", "grey block 8" or "mnf"."""
        if self == Variant():
            return "rows"
        if not self.block:
            return "mnf" if self.mnf else self.colour
        return f"{self.colour} block {self.block}".removeprefix("rgb ")

    def check_suits(self, kind: Kind) -> None:
        """Refuse MNF for a picture, and the other variants for a cube."""
        if self.mnf and kind is Kind.PICTURE:
            raise OptionError("mnf takes a cube, and this is one picture")
        if kind is Kind.CUBE and (self.block or self.colour != "rgb"):
            option = "block" if self.block else "colour"
            raise OptionError(f"{option} takes one picture; pick a band with --frame N")


PLAIN = Variant()
"""Row PCA as the textbook has it."""


@dataclass(frozen=True)
class RowSettings:
    """What row PCA keeps: `k` components, or the fewest that reach `variance` (0.95 by default)."""

    k: int | tuple[int, ...] | None = None
    variance: float | None = None
    solver: Solver = "auto"
    center: bool = True
    precision: Precision = "quantised"
    variant: Variant = PLAIN

    def __post_init__(self) -> None:
        check_size(highest_rank(self.k), self.variance)
        has_three_matrices = self.variant.colour == "ycbcr" or self.variant == PLAIN
        if isinstance(self.k, tuple) and not has_three_matrices:
            hint = " (with --colour ycbcr each channel has its own)" if self.variant.block else ""
            raise OptionError(f"{self.variant.name} makes one matrix, so give one k{hint}")
        check_choice("solver", self.solver, Solver)
        check_choice("precision", self.precision, Precision)


@dataclass(frozen=True, kw_only=True)
class EncodeSettings:
    """The method and how much it keeps. The fields are the arguments of `encode`."""

    quality: float | None = None
    k: Rank | None = None
    variance: float | None = None
    max_size: int | str | None = None
    psnr: float | None = None
    max_error: MaxError | Mapping[str | None, MaxError] | None = None
    relative_error: float | str | None = None
    lossless: bool = False
    tune: Tune | None = None
    method: Method | None = None
    solver: Solver = "auto"
    center: bool = True
    precision: Precision = "quantised"
    block: int | None = None
    colour: Colour = "rgb"
    mnf: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", checked_rank(self.k))
        object.__setattr__(self, "max_error", _checked_bounds(self.max_error))
        given = [_flag(name) for name in self.given if name in _AMOUNTS]
        if len(given) > 1:
            raise OptionError(f"give {given[0]} or {given[1]}, not both")
        if self.quality is not None and not _within(self.quality, 1, 100):
            raise OptionError(f"quality must be from 1 to 100, not {self.quality!r}")
        if self.psnr is not None and not (isinstance(self.psnr, Real) and 0 < self.psnr < math.inf):
            raise OptionError(f"psnr must be a finite number of dB above 0, not {self.psnr!r}")
        if self.max_size is not None:
            size_cap(self.max_size)
        if self.tune is not None:
            check_choice("tune", self.tune, Tune)
        if self.relative_error is not None:
            relative_bound(self.relative_error)
        if self.method is not None and self.method not in CHOICES:
            raise OptionError(f"method must be one of {', '.join(CHOICES)}, not {self.method!r}")
        _ = self.rows  # RowSettings refuses a bad rank, variance, solver or variant
        self.candidate_methods()  # refuses options that belong to different methods

    @property
    def given(self) -> list[str]:
        """The names of the fields that are not at their defaults, apart from `method`."""
        defaults = {field.name: field.default for field in fields(self) if field.name != "method"}
        return [name for name, default in defaults.items() if getattr(self, name) != default]

    @property
    def is_default(self) -> bool:
        """Whether no option was given. `tune` does not count, as it says nothing about how much to
        keep."""
        return self.method is None and set(self.given) <= {"tune"}

    @property
    def is_bounded(self) -> bool:
        """Whether an error bound was given, absolute or relative."""
        return self.max_error is not None or self.relative_error is not None

    @property
    def rows(self) -> RowSettings:
        """The settings that row PCA and band PCA use."""
        k = checked_rank(self.k)
        variant = Variant(self.block, self.colour, self.mnf)
        return RowSettings(k, self.variance, self.solver, self.center, self.precision, variant)

    def most_bytes(self, source_size: int | None) -> int | None:
        """`max_size` in bytes, if it was given. A percentage is of `source_size`."""
        return None if self.max_size is None else size_cap(self.max_size).bytes_for(source_size)

    def candidate_methods(self) -> list[MethodRow]:
        """The methods that take every option that was given, in the order of the table.

        It is an error if no method takes them all.
        """
        candidates = [METHODS[self.method]] if self.method else [METHODS[name] for name in CHOICES]
        for option in self.given:
            remaining = [method for method in candidates if option in method.options]
            if not remaining:
                advice = "; leave out --method" if self.method else ""
                owner = next(method for method in METHODS.values() if option in method.options)
                raise OptionError(
                    f"{_flag(option)} belongs to {owner.title} (--method {owner.name}), "
                    f"not {candidates[0].title}{advice}"
                )
            candidates = remaining
        return candidates


def _checked_bounds(value: object) -> object:
    """Check `max_error`, and put it in a standard form. Text such as "NAME=0.05" becomes a mapping,
    and a NumPy array becomes a list, so that two settings can be compared with ==."""
    if isinstance(value, str) and "=" in value:
        name, _, bound = value.rpartition("=")
        value = {name.strip(): bound}
    if isinstance(value, Mapping):
        if not value or not all(isinstance(name, str | None) for name in value):
            raise OptionError("max-error by name takes one or more names of arrays, as text")
        for bound in value.values():
            error_bound(bound)
        return {name: _checked_bounds(bound) for name, bound in value.items()}
    if value is not None:
        error_bound(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _flag(name: str) -> str:
    """A field's name as the command line spells it."""
    return name.replace("_", "-")


@dataclass(frozen=True)
class ReadSettings:
    """How a picture is read: which frame (from 0), which metadata, and up to what size.

    With no `metadata`, a photo's is "safe" and a measurement's headers are kept whole.
    `band_axis` makes an array a cube with its bands along that axis. `array` names one array of a
    file that holds several.
    """

    frame: int | None = None
    metadata: MetadataPolicy | None = None
    max_pixels: int | None = None
    band_axis: int | None = None
    array: str | None = None
    is_lossy: bool = False
    """Set by `encode` when the arrays will change, so that their overviews need not be kept."""

    def __post_init__(self) -> None:
        check_whole("frame", self.frame, least=0)
        if self.metadata is not None:
            check_choice("metadata", self.metadata, MetadataPolicy)
        if not isinstance(self.array, str | None):
            raise OptionError(f"array must be a name, as text, not {self.array!r}")
        check_whole("max_pixels", self.max_pixels)
        check_whole("band_axis", self.band_axis, least=-8)


def check_crop(crop: CropOption | None) -> None:
    """Refuse anything but None, "auto", a centre (x, y) or a window (x, y, width, height)."""
    if crop is not None and crop != "auto":
        if not isinstance(crop, Sized) or len(crop) not in (2, 4):
            raise OptionError(f"crop must be 'auto', or 2 or 4 numbers, not {crop!r}")
        if any(number is None for number in crop):  # `check_whole` lets None pass
            raise OptionError(f"a crop must be whole numbers, not {crop!r}")
        for number in crop[:2]:
            check_whole("a crop's corner", number, least=0)
        for number in crop[2:]:
            check_whole("a crop's size", number)


def _within(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high


def checked_rank(k: Rank | None) -> int | tuple[int, ...] | None:
    """Check `k`, and return it as one rank from 1 up, or as three ranks that are not all 0."""
    if not isinstance(k, Sequence) or isinstance(k, str):
        check_whole("the number of components", k)
        return k
    if len(k) == 1:
        return checked_rank(k[0])
    if len(k) != 3 or not all(isinstance(one, Integral) and one >= 0 for one in k) or not any(k):
        raise OptionError(f"k must be one rank, or three such as 100,10,10, not {rank_text(k)}")
    return tuple(map(int, k))


def highest_rank(k: Rank | None) -> int | None:
    return max(k) if isinstance(k, Sequence) else k


def rank_text(k: Rank) -> str:
    """The ranks as the user would type them after -k: "100,10,10", or "40" if all three are
    equal."""
    if not isinstance(k, Sequence):
        return str(k)
    return str(k[0]) if len(k) == 3 and k[0] == k[1] == k[2] else ",".join(map(str, k))


def check_size(count: object, variance: object) -> None:
    """Refuse a component count or a variance share that is out of range, or both together."""
    if count is not None and variance is not None:
        raise OptionError("give a number of components or a variance share, not both")
    check_whole("the number of components", count)
    if variance is not None and not (isinstance(variance, Real) and 0 < float(variance) <= 1):
        raise OptionError(f"the variance share must be above 0 and at most 1, not {variance!r}")
