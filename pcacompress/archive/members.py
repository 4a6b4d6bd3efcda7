"""Writing an archive that holds other archives: those of further arrays, and those of chunks."""

import io
import zipfile
from typing import BinaryIO

from pcacompress.archive.npz import HEADER_MEMBER
from pcacompress.system.files import reporting

_DIRECTORY_ENTRY = 100  # at most, in bytes, with the member's name
_HEADER_FILE = f"{HEADER_MEMBER}.npy"


class MemberWriter:
    """Adds members to a zip in `stream` as they are made, so that none has to be held for long."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._zip = stream, zipfile.ZipFile(stream, "w")

    def __len__(self) -> int:
        return len(self._zip.filelist)

    def add(self, name: str, archive: bytes) -> None:
        """Store the header and the payload of an archive that has no other members."""
        with zipfile.ZipFile(io.BytesIO(archive)) as inner:
            self._write(zipfile.ZipInfo(f"{name}.npy"), inner.read(_HEADER_FILE))

    @property
    def size(self) -> int:
        """At least as many bytes as these members add to the main archive."""
        return self._stream.tell() + _DIRECTORY_ENTRY * len(self)

    def finish(self, main: bytes) -> None:
        """Add the main archive's own members. They come last, since they describe the others."""
        with zipfile.ZipFile(io.BytesIO(main)) as inner:
            for member in inner.infolist():
                self._write(member, inner.read(member))
        self.close()

    def close(self) -> None:
        with reporting("write", "a scratch file"):
            self._zip.close()

    def _write(self, member: zipfile.ZipInfo, data: bytes) -> None:
        with reporting("write", "a scratch file"):
            self._zip.writestr(member, data)
