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
    """The start of the SHA-256 of the whole file, followed by the SHA-256 of each sidecar."""
    import hashlib

    stream.seek(0)
    digest = hashlib.file_digest(cast(BufferedIOBase, stream), "sha256")
    for sidecar in sidecars:
        digest.update(hashlib.sha256(sidecar).digest())
    return digest.digest()[:DIGEST_BYTES]
