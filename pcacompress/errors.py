"""The errors that this package raises. Each message is one line that names the cause."""

import re

_OPTION = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)")  # such as --max-pixels


class PCACompressError(Exception):
    """Base class of every error below.

    Messages name options as the command line does. So that a traceback makes sense too, the error
    gets a note with the Python argument for each such option.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        for option in dict.fromkeys(_OPTION.findall(str(self))):
            self.add_note(f"In Python, --{option} is the argument {option.replace('-', '_')}=.")


class OptionError(PCACompressError, ValueError):
    """An option is out of range, or contradicts another."""


class DataError(PCACompressError, ValueError):
    """PCA cannot use this matrix: it has the wrong shape, or values that are not finite."""


class NotFittedError(PCACompressError):
    """A PCA was used before `fit`."""


class ImageError(PCACompressError):
    """A picture cannot be read, or cannot be written in the format asked for."""


class SeveralFramesError(ImageError):
    """A file holds several pictures or arrays, and the user did not pick one."""


class ArchiveError(PCACompressError):
    """An archive is damaged, was written by another program, or is from a newer release."""


class ForeignArchiveError(ArchiveError):
    """The file is a valid zip file, but another program wrote it."""


class NewerArchiveError(ArchiveError):
    """The archive uses something that only a later release can read."""


class LimitError(PCACompressError):
    """A picture or an archive is over the pixel limit."""


class TargetError(PCACompressError):
    """No archive has the size or the PSNR that was asked for.

    `nearest` is the closest target that can be met, in bytes or in dB.
    """

    def __init__(self, message: str, nearest: float = 0) -> None:  # a default, for unpickling
        super().__init__(message)
        self.nearest = nearest


class FileError(PCACompressError):
    """A file cannot be opened or written, or writing it would destroy another."""


class OutputExistsError(FileError):
    """The output is there already, and `force` was not given."""

    def __init__(self, message: str, path: str = "") -> None:  # a default, for unpickling
        super().__init__(message)
        self.path = path


class StaleOutputError(FileError):
    """No new archive was written, and the existing one was made from another picture."""


def newer(feature: str) -> ArchiveError:
    """The error for an archive that this release is too old to read."""
    return NewerArchiveError(
        f"the archive uses {feature}, from a newer release; upgrade pcacompress"
    )


def damaged(cause: str) -> ArchiveError:
    """The error for an archive whose content contradicts itself."""
    return ArchiveError(f"the archive is damaged: {cause}")
