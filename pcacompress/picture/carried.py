"""The parts of a source file that an archive keeps as bytes, and the list of its arrays.

Only the arrays go through a codec. Everything else, such as headers and sidecars, is *carried*:
kept as it is, so that the file can be written again. A *skeleton* is a file with its arrays cut
out. A *stored* archive holds the whole source file instead, and codes no array.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pcacompress.errors import OptionError, SeveralFramesError
from pcacompress.samples.cube import usual_axes

MAIN_FILE = "{name}"
"""The key in `Carried.files` for the source file itself. Sidecars have keys like "{stem}.tfw"."""
VALID_MASK = "its mask of valid pixels"
"""How `Carried.contents` names a TIFF's mask. Archives hold these words, so do not change them."""
# How many arrays a message lists by name.
_MOST_NAMED = 12


@dataclass(frozen=True)
class ArrayInfo:
    """The name, shape and role of one of a file's arrays."""

    name: str
    shape: tuple[int, ...]
    is_data: bool = True
    """False for coordinates, masks, flags and uncertainties. Such an array stays exact, unless an
    error bound names it."""
    units: str | None = None


@dataclass(frozen=True)
class Carried:
    """Everything that is needed, beside its arrays, to write a source file again."""

    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Compressed by `pack_file`, under MAIN_FILE or a sidecar's pattern such as "{stem}.tfw". The
    main file is a skeleton or, in a stored archive, the whole source."""
    arrays: tuple[ArrayInfo, ...] = ()
    """In the file's order. Empty if the format holds one picture and gives it no name."""
    suffix: str = ""
    """The source's suffix, if `decode` should write the source's format by default."""
    contents: tuple[str, ...] = ()
    """What `files` holds, in words. `info` lists these, and so does a note on what is lost."""
    private_keys: tuple[str, ...] = ()
    """The header keys in `files` that `--metadata safe` would remove."""
    has_alpha: bool = False
    """Whether a stored file had alpha when it was read."""
    band_axis: int | None = None
    """The --band-axis that a stored file was read with."""
    own_suffix: str = ""
    """A stored file's suffix as it was spelt, such as ".JPG". Empty if it was the usual one."""


def main_array(arrays: Sequence[ArrayInfo]) -> int:
    """The index of the first data array, or 0 if there is none."""
    return next((index for index, array in enumerate(arrays) if array.is_data), 0)


def choose_array(
    arrays: Sequence[ArrayInfo], name: str | None, frame: int | None
) -> tuple[int, int | None]:
    """The index of the array that `--array` and `--frame` select, and the frame within it.

    If a file has several arrays and each is a single picture, `--frame` counts the arrays.
    """
    if name is not None:
        return find_array(arrays, name), frame
    has_cube = any(usual_axes(array.shape) is not None for array in arrays)
    if len(arrays) > 1 and frame is not None and not has_cube:
        if frame >= len(arrays):
            raise OptionError(f"there is no frame {frame}: it holds {describe_arrays(arrays)}")
        return frame, None
    if sum(array.is_data for array in arrays) > 1:
        raise SeveralFramesError(f"it holds {describe_arrays(arrays)}; pick one with --array NAME")
    return main_array(arrays), frame


def find_array(arrays: Sequence[ArrayInfo], name: str) -> int:
    """The index of the array with this name.

    If no name matches exactly, upper and lower case are ignored. Failing that, `name` may leave
    out the groups that the array lies in.
    """
    names = [array.name for array in arrays]
    plain_name = name.strip("/").lower()
    exact = [index for index, other in enumerate(names) if other == name]
    any_case = [
        index for index, other in enumerate(names) if other.strip("/").lower() == plain_name
    ]
    any_group = [index for index, other in enumerate(names) if other.endswith(f"/{name}")]
    matches = exact or any_case or any_group
    if len(matches) == 1:
        return matches[0]
    if matches:
        candidates = describe_arrays([arrays[index] for index in matches])
        raise OptionError(f"{name!r} could mean {candidates}; give the full name")
    held = describe_arrays(arrays) if arrays else "one array, which has no name"
    raise OptionError(f"there is no array {name!r}: it holds {held}")


def describe_arrays(arrays: Sequence[ArrayInfo]) -> str:
    """The arrays in words, such as "3 arrays (SCI, ERR, DQ)"."""
    names = [array.name for array in arrays[:_MOST_NAMED]]
    if len(arrays) > _MOST_NAMED:
        names.append("...")
    return f"{len(arrays):,} {'array' if len(arrays) == 1 else 'arrays'} ({', '.join(names)})"
