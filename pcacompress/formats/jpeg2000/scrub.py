"""Applying a metadata policy to a JPEG 2000 file, without coding its samples again."""

from pcacompress.formats.jpeg2000.container import parse_file
from pcacompress.formats.jpeg2000.read import orientation
from pcacompress.formats.keys import KeyFilter
from pcacompress.formats.metadata.policy import apply_policy
from pcacompress.settings.options import MetadataPolicy


def scrub_jpeg2000(data: bytes, policy: MetadataPolicy) -> tuple[bytes, list[str]] | None:
    """The file and notes on what went. None if its EXIF turns it, which the policy would undo."""
    container = parse_file(data)
    if orientation(container) != 1:
        return None
    keys, keeps_comments = KeyFilter(), container.keeps_comments(policy)
    if keeps_comments and container.around(b"", keys, policy) == container.around(b"", keys, "all"):
        return data, []
    notes = [*apply_policy(container.metadata(), policy)[1], *container.removed(policy)]
    codestream = container.codestream
    kept = codestream.data if keeps_comments else codestream.with_comments_blanked()
    return container.without_indexes().around(kept, keys, policy), notes
