"""Deciding which axes of an array are the rows, the columns and the bands.

Axes are written as one letter each, as `Cube` has them: Y for rows, X for columns, T for time, Z
for depth, C for channels, S for the colours of a pixel, and Q for an axis of unknown meaning.
"""

import re
from collections.abc import Sequence

from pcacompress.errors import OptionError
from pcacompress.samples.cube import usual_axes

# The names that files and xarray commonly give each axis, in lower case and without a final number.
_LETTERS = {
    "Y": r"y|yc|yt|yh|ny|j|nj|rows?|lines?|height|scan(line)?s?|south_north.*|eta_.*"
    r"|.*lat(itude)?s?|.*_y(_.*)?|y_.*|.*northing|(along|down)_?track",
    "X": r"x|xc|xt|xh|nx|i|ni|col(umn)?s?|samples?|width|pixels?|west_east.*|xi_.*"
    r"|.*lon(gitude)?s?|.*_x(_.*)?|x_.*|.*easting|(across|cross)_?track",
    "T": r"t|.*times?|.*time_.*|months?|days?|years?|steps?|frames?",
    "Z": r"z|nz|k|.*lev(el)?s?(_number)?|depth.*|altitude|pressure|bottom_top.*|slices?",
    "C": r"c|.*bands?|channels?|wavelengths?|wavenumbers?|frequency|spectral",
}


def name_axes(
    shape: tuple[int, ...],
    band_axis: int | None,
    names: Sequence[object] = (),
    has_alpha: bool = False,
) -> tuple[str | None, tuple[str, ...]]:
    """The axes of a cube of this shape (None for a picture), and a note if they were guessed.

    `band_axis` decides if it is given, then the axes' `names`, and last the shape. Two or four
    channels make a cube, unless `has_alpha` says that the last one is alpha.
    """
    count = len(shape)
    if band_axis is not None:
        if count < 3 or not -count <= band_axis < count:
            raise OptionError(f"an array of shape {shape} cannot have bands along axis {band_axis}")
        others = "YX".rjust(count - 1, "Q")
        before = band_axis % count
        return f"{others[:before]}Q{others[before:]}", ()
    if count > 2 and len(names) == count and (named := _from_names(names)):
        return named, ()
    axes = usual_axes(shape)
    if axes is None and count == 3 and shape[2] in (2, 4) and not has_alpha:
        return "YXQ", ()
    if axes is None or count > 3:
        return axes, ()
    axis = axes.index("Q")
    note = f"axis {axis} (length {shape[axis]}) was taken as the bands; --band-axis changes that"
    return axes, (note,)


def _from_names(names: Sequence[object]) -> str | None:
    """The axes that these names suggest, or None if no name is known.

    The samples are never transposed, so the earlier of the two spatial axes is always Y.
    """
    letters = [_letter(str(name)) for name in names]
    if set(letters) == {"Q"}:
        return None
    # Choose two spatial axes. Prefer those named as such, then unknown ones, then later ones.
    ranked = sorted(
        range(len(letters)), key=lambda axis: (letters[axis] in "YX", letters[axis] == "Q", axis)
    )
    letters = ["Q" if letter in "YX" else letter for letter in letters]
    row_axis, column_axis = sorted(ranked[-2:])
    letters[row_axis], letters[column_axis] = "Y", "X"
    return "".join(letters)


def _letter(name: str) -> str:
    plain = re.sub(r"[\d_]+$", "", name.lower())
    return next((key for key, known in _LETTERS.items() if re.fullmatch(known, plain)), "Q")
