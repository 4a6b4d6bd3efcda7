"""Listing what a picture's metadata holds, for `info` and for the summary of `encode`."""

from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import has_position
from pcacompress.formats.metadata.scientific_headers import filter_science, science_kinds
from pcacompress.picture.metadata import Metadata

GPS_POSITION = "GPS position"


def metadata_kinds(metadata: Metadata) -> tuple[str, ...]:
    """The kinds of metadata that are there, such as ("EXIF", "georeferencing", "the .tfw file")."""
    kinds = [*metadata.kinds().values(), *science_kinds(metadata.science).values()]
    if metadata.carried:
        kinds += metadata.carried.contents
    if has_position(metadata):
        kinds.append(GPS_POSITION)
    return tuple(dict.fromkeys(kinds))


def private_keys(metadata: Metadata) -> tuple[str, ...]:
    """The keys of the scientific headers that `--metadata safe` would remove."""
    keys = KeyFilter()
    filter_science(metadata, keys)
    in_carried_files = metadata.carried.private_keys if metadata.carried else ()
    return tuple(sorted(keys.found.union(in_carried_files)))
