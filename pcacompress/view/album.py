"""The archives that the viewer shows, and everything that the page can ask about them."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pcacompress.api.selection import Selection
from pcacompress.errors import ArchiveError, FileError, ForeignArchiveError, NewerArchiveError
from pcacompress.system.process import core_count
from pcacompress.system.text import printable
from pcacompress.system.threads import single_thread
from pcacompress.view import captions, pictures
from pcacompress.view.cache import Cache
from pcacompress.view.catalogue import Catalogue, Entry
from pcacompress.view.parts import Part, one_frame, whole_array
from pcacompress.view.shades import Stretch

_PICTURES_AT_ONCE = 2  # the picture that is shown and the next; each may take much memory


class Album:
    """A catalogue's archives, with a cache of their thumbnails and facts. It is thread-safe."""

    def __init__(self, catalogue: Catalogue, cache: Cache, max_pixels: int | None = None) -> None:
        self.catalogue = catalogue
        self._cache = cache
        self._max_pixels = max_pixels
        self._thumbnail_turn = threading.Semaphore(core_count())
        self._picture_turn = threading.Semaphore(_PICTURES_AT_ONCE)

    def listing(self) -> dict[str, object]:
        """Every archive's name, without opening any."""
        entries, problems = self.catalogue.scan()
        top = self.catalogue.top
        return {
            "title": printable(top.name or str(top)),
            "isFolder": self.catalogue.is_folder,
            "problems": problems,
            "archives": [
                {"key": one.key, "folder": one.folder, "name": one.name} for one in entries
            ],
        }

    def facts(self, entry: Entry) -> object:
        """The archive's `captions.facts`, or the fault that prevents reading them."""
        if cached := self._cache.get(f"{entry.key}.json"):
            return json.loads(cached)
        try:
            with self.catalogue.open(entry, self._max_pixels) as archive:
                facts = captions.facts(archive)
        except Exception as error:  # one bad archive must not fail the whole request
            return {"fault": fault_of(error)}
        self._cache.put(f"{entry.key}.json", json.dumps(facts).encode())
        return facts

    def thumbnail(self, entry: Entry) -> bytes:
        if cached := self._cache.get(f"{entry.key}.thumbnail"):
            return cached
        opened = self._selected(entry, Part(), pictures.THUMBNAIL_SIDE)
        with self._thumbnail_turn, single_thread(), opened as selection:
            data = pictures.shown_file(selection, pictures.THUMBNAIL_SIDE)[0]
        self._cache.put(f"{entry.key}.thumbnail", data)
        return data

    def details(self, entry: Entry, part: Part) -> dict[str, object]:
        with self.catalogue.open(entry, self._max_pixels) as archive:
            return captions.details(archive, part, self._max_pixels)

    def picture(self, entry: Entry, part: Part, side: int | None) -> tuple[bytes, Stretch | None]:
        side = min(side or pictures.LONGEST_SHOWN, pictures.LONGEST_SHOWN)
        with self._picture_turn, self._selected(entry, part, side) as selection:
            return pictures.shown_file(selection, side)

    def jpeg(self, entry: Entry, part: Part) -> bytes:
        with self._picture_turn, self._selected(entry, part, pictures.LONGEST_SHARED) as selection:
            return pictures.shared_jpeg(selection)

    @contextmanager
    def _selected(self, entry: Entry, part: Part, side: int) -> Iterator[Selection]:
        with self.catalogue.open(entry, self._max_pixels) as archive:
            side = pictures.side_to_decode(archive, side)
            yield one_frame(whole_array(archive, part, self._max_pixels, side), part)


def fault_of(error: Exception) -> dict[str, object]:
    """Describe an error for the page: a label for the tile, and a line of explanation.

    `isForeign` marks another program's .npz file, which gets no tile.
    """
    is_foreign = isinstance(error, ForeignArchiveError)
    message = str(error) or type(error).__name__
    label = "Cannot be read" if isinstance(error, FileError) else "Cannot be shown"
    if (
        isinstance(error, ArchiveError)
        and not is_foreign
        and not isinstance(error, NewerArchiveError)
    ):
        label = "Damaged"
    return {"label": label, "message": printable(message), "isForeign": is_foreign}
