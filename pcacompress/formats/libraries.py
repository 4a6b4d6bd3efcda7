"""Calling other libraries: checking that they are installed, and explaining their failures."""

import threading
from collections.abc import Callable
from importlib.util import find_spec
from typing import TypeVar

from PIL import Image

from pcacompress.errors import ImageError, LimitError, PCACompressError
from pcacompress.settings.format_row import Format
from pcacompress.settings.options import DEFAULT_MAX_PIXELS

Result = TypeVar("Result")

_pillow_limit_lock = threading.Lock()


def guarded(kind: str, read: Callable[[], Result], max_pixels: int | None) -> Result:
    """Call `read`, and turn any failure into a one-line error about this `kind` of input."""
    try:
        return _within_our_limit(read, max_pixels or DEFAULT_MAX_PIXELS)
    except (PCACompressError, MemoryError):
        raise
    except Exception as error:  # image libraries raise almost any type for a bad file
        detail = " ".join(str(error).split()) or type(error).__name__
        raise ImageError(f"this {kind} is cut short, damaged or unsupported: {detail}") from error


def _within_our_limit(read: Callable[[], Result], max_pixels: int) -> Result:
    """Call `read` under our pixel limit instead of Pillow's.

    Three of Pillow's plugins apply its limit. That is a global which the caller's program shares,
    so it is raised only after it has stopped a file, and only for a second attempt.
    """
    try:
        return read()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        with _pillow_limit_lock:
            before = Image.MAX_IMAGE_PIXELS
            Image.MAX_IMAGE_PIXELS = max_pixels
            try:
                return read()
            except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
                raise LimitError(
                    f"it is over the limit of {max_pixels:,} pixels; raise it with --max-pixels"
                ) from error
            finally:
                Image.MAX_IMAGE_PIXELS = before


def has_extra(file_format: Format) -> bool:
    """Whether the format's optional packages are installed."""
    return all(find_spec(package) for package in file_format.packages)


def require_extra(file_format: Format, action: str) -> None:
    """Raise an error that gives the command to install the format's packages, if any is missing."""
    if not has_extra(file_format):
        raise ImageError(
            f"{action} {file_format.name} needs an extra: "
            f'run pip install ".[{file_format.extra}]" in the pcacompress folder, '
            f"or pip install {' '.join(file_format.packages).replace('_', '-')}"
        )
