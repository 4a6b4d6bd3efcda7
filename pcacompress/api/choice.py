"""Decide how a source is coded. These are all the rules, in the order in which they apply.

1. `settings_by_array`: which options apply to each of the source's arrays. The rest stay exact.
2. `prefers_stored_file`: whether to store the file itself, because coding it would lose something.
3. `choose_method`: otherwise, which method codes each array.
4. `is_loss_pointless`: whether to code an array again exactly, because loss saved no room.
5. `stored_file_may_be_smaller`: whether to try storing the file after all, to save room.

This module only decides. `whole_source.py` acts on rules 1, 2 and 5, and `methods.py` on 3 and 4.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pcacompress.archive.results import Encoded
from pcacompress.errors import OptionError
from pcacompress.formats.read import SourceContents
from pcacompress.picture import Picture
from pcacompress.picture.carried import ArrayInfo, choose_array, find_array, main_array
from pcacompress.settings.bounds import error_bound
from pcacompress.settings.formats import FORMATS
from pcacompress.settings.methods import Kind, Method
from pcacompress.settings.options import EncodeSettings, ReadSettings

EXACT = EncodeSettings(lossless=True)

_LEAST_STORED_SHARE = 0.6
"""Storing hardly ever shrinks a lossy file, such as a JPEG, below this share of its size."""
_LARGEST_STORED = 1 << 30
"""A stored file is held in memory, so one of this many bytes is never stored just to save room."""


def is_photo(picture: Picture) -> bool:
    """Whether the picture is a photo or a drawing, the only kinds that are lossy by default."""
    if picture.is_measurement or picture.is_discrete:
        return False
    source = FORMATS.get(picture.source_format or "")
    return picture.layout.dtype == np.uint8 or bool(source and source.deep_photos)


def permits_loss(settings: EncodeSettings) -> bool:
    """Whether the user gave an option that lets samples change. The defaults give none."""
    if isinstance(settings.max_error, Mapping):
        bounds = settings.max_error.values()
        return any(permits_loss(replace(settings, max_error=bound)) for bound in bounds)
    if settings.max_error is not None:
        bound = error_bound(settings.max_error)
        return bound.from_noise or any(amount.value for amount in bound.amounts)
    if settings.lossless or settings.is_default:
        return False
    return settings.method != "bounded" or bool(settings.given)


def must_be_exact(
    main: Picture, settings: EncodeSettings, array_settings: Sequence[EncodeSettings]
) -> bool:
    """Whether every sample of the source has to come back exactly.

    `main` is the source's main array, and `array_settings` is what `settings_by_array` returned.
    """
    if settings.is_default and is_photo(main):
        return False
    return not any(map(permits_loss, array_settings))


def settings_by_array(
    arrays: Sequence[ArrayInfo], settings: EncodeSettings, reading: ReadSettings
) -> list[EncodeSettings]:
    """Rule 1: the settings for each array. A source that names no arrays counts as one array.

    A quality, a rank or a target applies to the main array. An error bound applies to the array
    that it names, or else to all the data arrays.
    """
    if settings.is_bounded:
        return _bounds_by_array(arrays, settings, reading)
    if len(arrays) > 1 and permits_loss(settings):
        choose_array(arrays, None, None)  # refuses a file that has several data arrays
    main = main_array(arrays)
    return [settings if index == main else EXACT for index in range(max(len(arrays), 1))]


def _bounds_by_array(
    arrays: Sequence[ArrayInfo], settings: EncodeSettings, reading: ReadSettings
) -> list[EncodeSettings]:
    bounds = settings.max_error if isinstance(settings.max_error, Mapping) else {}
    named = {
        find_array(arrays, name): replace(settings, max_error=bound)
        for name, bound in bounds.items()
        if name is not None
    }
    unnamed = replace(settings, max_error=bounds.get(None)) if bounds else settings
    if not arrays:
        return [unnamed]
    covered = [
        index
        for index, array in enumerate(arrays)
        if unnamed.is_bounded and index not in named
        if array.is_data or reading.array is not None
    ]
    if unnamed.max_error is not None and error_bound(unnamed.max_error).is_absolute:
        _check_same_units([arrays[index] for index in covered])
    chosen = dict.fromkeys(covered, unnamed) | named
    return [chosen.get(index, EXACT) for index in range(len(arrays))]


def _check_same_units(arrays: Sequence[ArrayInfo]) -> None:
    if len({array.units for array in arrays}) > 1:
        units = ", ".join(f"{array.name} in {array.units or 'none'}" for array in arrays)
        raise OptionError(
            f"its arrays have different units ({units}); name each bound, "
            f"as in --max-error {arrays[0].name}=0.05, or give a percentage"
        )


def prefers_stored_file(contents: SourceContents, settings: EncodeSettings, is_exact: bool) -> bool:
    """Rule 2: whether to store the source file without trying to code its arrays.

    `is_exact` is what `must_be_exact` returned.
    """
    if is_exact:
        # The pixels of a lossy file would take far more room than the file does. In the other two
        # cases, coding the arrays would not give back all that the file holds.
        return contents.main.source_lossy or contents.is_converted or contents.lacks_wanted_parts
    return settings.is_default and contents.has_other_pictures  # such as a stereo pair


def choose_method(picture: Picture, settings: EncodeSettings) -> tuple[Method, EncodeSettings]:
    """Rule 3: the method for one array, and the settings to call it with.

    With no options, a photo gets the patch method and anything else is exact. Otherwise it is the
    first method in the table that takes both the options and this kind of array.
    """
    if settings.is_default and not is_photo(picture):
        return "bounded", EncodeSettings(method="bounded")
    kind = picture.layout.kind
    settings.rows.variant.check_suits(kind)
    if settings.mnf:  # the one variant of row PCA that takes a cube
        return "rows", settings
    if kind is Kind.CUBE and isinstance(settings.k, tuple):
        raise OptionError("a cube has one PCA across all its bands, so give one k")
    candidates = settings.candidate_methods()
    for method in candidates:
        if kind in method.kinds:
            return method.name, settings
    if kind is Kind.CUBE:
        raise OptionError(f"{candidates[0].title} takes one picture; pick a band with --frame N")
    raise OptionError(f"{candidates[0].title} takes a cube, and this is one picture")


def is_loss_pointless(picture: Picture, settings: EncodeSettings, encoded: Encoded) -> bool:
    """Rule 4: whether the archive is lossy, and yet larger than its lossless source file."""
    guarantee = encoded.header.guarantee
    if not _may_be_overruled(settings, encoded) or (guarantee and guarantee.exact):
        return False
    if picture.source_lossy or picture.source_size is None:
        return False
    return len(encoded.data) > picture.source_size


def stored_file_may_be_smaller(
    main: Picture, settings: EncodeSettings, encoded: Encoded, archive_size: int
) -> bool:
    """Rule 5: whether storing the source file might take less than `archive_size` bytes.

    `encoded` is the coded main array. The caller then keeps the smaller of the two archives.
    """
    source_size = main.source_size or 0
    if not _may_be_overruled(settings, encoded) or source_size >= _LARGEST_STORED:
        return False
    return archive_size > source_size * (_LEAST_STORED_SHARE if main.source_lossy else 1)


def _may_be_overruled(settings: EncodeSettings, encoded: Encoded) -> bool:
    """Whether an exact archive would also be what the user asked for. It satisfies the defaults
    and any error bound, but a quality, a rank or a target is followed as given."""
    return settings.is_default or encoded.header.guarantee is not None
