"""What an archive carries of its source without coding it, and the names of the arrays it codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pcacompress.errors import OptionError, SeveralFramesError
from pcacompress.samples.cube import usual_axes

MAIN_FILE = "{name}"
_MOST_NAMED = 12


@dataclass(frozen=True)
class ArrayInfo:
    """One of a file's arrays."""

    name: str
    shape: tuple[int, ...]
    is_data: bool = True
    """False for coordinates, masks, flags and uncertainties. Only a named bound applies to them."""
    units: str | None = None


@dataclass(frozen=True)
class Carried:
    """The rest of a source file: all that is needed, beside its arrays, to write it again."""

    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """As `pack_file` returns them, under MAIN_FILE or a sidecar's pattern such as "{stem}.tfw".
    The main file is a skeleton, or in a stored archive the whole source."""
    arrays: tuple[ArrayInfo, ...] = ()
    """In the file's order; empty for a format that has one picture and no name for it."""
    suffix: str = ""
    """The source's, if decoding is to write the source's format by default."""
    contents: tuple[str, ...] = ()
    """What the files hold, in words, for `info` and for saying what another format loses."""
    private_keys: tuple[str, ...] = ()
    """The keys in them that `--metadata safe` would remove."""
    has_alpha: bool = False
    band_axis: int | None = None
    """These two say how a stored file was read."""
    own_suffix: str = ""
    """A stored file's suffix as its name spelt it, unless that is the format's usual one."""


def main_array(arrays: Sequence[ArrayInfo]) -> int:
    """The index of the first data array, or else 0."""
    return next((index for index, array in enumerate(arrays) if array.is_data), 0)


def choose_array(
    arrays: Sequence[ArrayInfo], name: str | None, frame: int | None
) -> tuple[int, int | None]:
    """The index of the array that `--array` and `--frame` mean, and the frame within it.

    Where each of several arrays is a single picture, they are the frames of the file.
    """
    if name is not None:
        return find_array(arrays, name), frame
    if len(arrays) > 1 and frame is not None and not any(usual_axes(a.shape) for a in arrays):
        if frame >= len(arrays):
            raise OptionError(f"there is no frame {frame}: it holds {listed(arrays)}")
        return frame, None
    if sum(array.is_data for array in arrays) > 1:
        raise SeveralFramesError(f"it holds {listed(arrays)}; pick one with --array NAME")
    return main_array(arrays), frame


def find_array(arrays: Sequence[ArrayInfo], name: str) -> int:
    """By its name; failing that, by its name in another case or without its group."""
    for key in (str, lambda text: text.strip("/").lower(), lambda text: text.rpartition("/")[2]):
        found = [index for index, array in enumerate(arrays) if key(array.name) == key(name)]
        if len(found) == 1:
            return found[0]
    held = listed(arrays) if arrays else "one array, which has no name"
    raise OptionError(f"there is no array {name!r}: it holds {held}")


def listed(arrays: Sequence[ArrayInfo]) -> str:
    """Such as "3 arrays (SCI, ERR, DQ)"."""
    names = [array.name for array in arrays[:_MOST_NAMED]]
    if len(arrays) > _MOST_NAMED:
        names.append("...")
    return f"{len(arrays):,} {'array' if len(arrays) == 1 else 'arrays'} ({', '.join(names)})"
