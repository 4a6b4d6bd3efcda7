"""The format and the checksum of an archive's source file. No name or path is kept."""

from dataclasses import dataclass
from io import BufferedIOBase
from typing import BinaryIO, cast

DIGEST_BYTES = 8


@dataclass(frozen=True)
class Origin:
    """Identifies a source. `digest` is empty if the archive holds only one frame or array of it."""

    format: str
    digest: bytes = b""


def digest_of(stream: BinaryIO, *sidecars: bytes) -> bytes:
    """DIGEST_BYTES of the file's SHA-256, and then as many of its sidecars' if it has any.

    The two are kept apart, so that a file is still recognised after a sidecar has changed.
    """
    from hashlib import file_digest, sha256

    stream.seek(0)
    of_file = file_digest(cast(BufferedIOBase, stream), "sha256").digest()[:DIGEST_BYTES]
    if not sidecars:
        return of_file
    of_each = b"".join(sha256(sidecar).digest() for sidecar in sidecars)
    return of_file + sha256(of_each).digest()[:DIGEST_BYTES]
