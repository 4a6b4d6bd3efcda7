"""Checking that the optional packages which a format needs are installed."""

from importlib.util import find_spec

from pcacompress.errors import ImageError
from pcacompress.settings.formats import Format


def has_extra(row: Format) -> bool:
    """Whether the format's optional packages are installed."""
    return all(find_spec(package) for package in row.packages)


def require_extra(row: Format, action: str) -> None:
    """Raise an error that gives the command to install the format's packages, if any is missing."""
    if not has_extra(row):
        raise ImageError(
            f'{action} {row.name} needs an extra: run pip install ".[{row.extra}]" in the '
            f"pcacompress folder, or pip install {' '.join(row.packages).replace('_', '-')}"
        )
