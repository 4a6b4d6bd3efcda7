"""Formats whose library is installed only as an extra."""

from importlib.util import find_spec

from pcacompress.errors import ImageError
from pcacompress.settings.formats import Format


def has_extra(row: Format) -> bool:
    return all(find_spec(package) for package in row.packages)


def require_extra(row: Format, action: str) -> None:
    """Refuse, with the command that installs what is missing."""
    if not has_extra(row):
        raise ImageError(
            f'{action} {row.name} needs an extra: run pip install ".[{row.extra}]" in the '
            f"pcacompress folder, or pip install {' '.join(row.packages).replace('_', '-')}"
        )
