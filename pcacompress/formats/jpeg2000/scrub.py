"""Remove private metadata from a JPEG 2000 file, without coding its samples again."""

from pcacompress.formats.jpeg2000.container import parse_file
from pcacompress.formats.jpeg2000.read import orientation
from pcacompress.formats.metadata.header_keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy
from pcacompress.settings.options import MetadataPolicy


def scrub_jpeg2000(data: bytes, policy: MetadataPolicy) -> tuple[bytes, list[str]] | None:
    """Return a whole file with the policy applied, and notes on what was removed.

    Returns None if its EXIF has an orientation, which the policy would remove, or if GDAL's box
    has keys that may have to go.
    """
    container = parse_file(data)
    keys = KeyFilter()
    keeps_comments = container.keeps_comments(policy)
    boxes = container.rebuilt(b"", keys, "all")
    if orientation(container) != 1 or container.rebuilt(b"", KeyFilter(policy), "all") != boxes:
        return None
    if keeps_comments and container.rebuilt(b"", keys, policy) == boxes:
        return data, []
    notes = [*apply_policy(container.metadata(), policy)[1], *container.removal_notes(policy)]
    codestream = container.codestream
    kept = codestream.data if keeps_comments else codestream.with_comments_blanked()
    return container.without_indexes().rebuilt(kept, keys, policy), notes
