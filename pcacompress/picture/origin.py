"""What an archive remembers of its source file. It holds no name and no path."""

from dataclasses import dataclass
from io import BufferedIOBase
from typing import BinaryIO, cast

DIGEST_BYTES = 8


@dataclass(frozen=True)
class Origin:
    """`digest` is empty if the archive holds only one frame or one array of the file."""

    format: str
    digest: bytes = b""


def digest_of(stream: BinaryIO, *sidecars: bytes) -> bytes:
    """The start of the whole file's SHA-256 and, if there are sidecars, of one for all of them.

    The two stay apart, so that a file is still recognised after a sidecar has changed.
    """
    from hashlib import file_digest, sha256

    stream.seek(0)
    own = file_digest(cast(BufferedIOBase, stream), "sha256").digest()[:DIGEST_BYTES]
    if not sidecars:
        return own
    return own + sha256(b"".join(sha256(one).digest() for one in sidecars)).digest()[:DIGEST_BYTES]
