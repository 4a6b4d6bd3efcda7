"""Answer each request that the server has accepted. The routes are:

(nothing), NAME.js, ...    the page's own files
list                       every archive's key, folder and name
facts?keys=KEY,KEY         dates, keywords and so on, by key
thumbnail?key=KEY          a small picture for the grid
details?key=KEY            the text beside an open picture
picture?key=KEY&side=N     the picture, with no side longer than N
jpeg?key=KEY               a JPEG to save

The last three also take `array` and `frame`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from importlib.resources import files

from pcacompress.errors import FileError, OptionError, PCACompressError
from pcacompress.view.album import Album, fault_of
from pcacompress.view.parts import Part
from pcacompress.view.pictures import media_type

Query = Mapping[str, str]

_PAGE_TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
}
_OF_ONE_ARCHIVE = ("thumbnail", "details", "picture", "jpeg")


@dataclass(frozen=True)
class Reply:
    body: bytes
    media_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: Mapping[str, str] = field(default_factory=dict)


def answer(album: Album, route: str, query: Query) -> Reply:
    """Answer one request. Any error is sent to the page as JSON, and the server goes on."""
    try:
        return _answer(album, route, query)
    except PCACompressError as error:
        return _json(fault_of(error), HTTPStatus.UNPROCESSABLE_ENTITY)
    except Exception as error:
        return _json(fault_of(error), HTTPStatus.INTERNAL_SERVER_ERROR)


def _answer(album: Album, route: str, query: Query) -> Reply:
    if route == "list":
        return _json(album.listing())
    if route == "facts":
        entries = filter(None, map(album.catalogue.find, query.get("keys", "").split(",")))
        return _json({entry.key: album.facts(entry) for entry in entries})
    if route in _OF_ONE_ARCHIVE:
        return _of_one_archive(album, route, query)
    return _page_files().get(route or "index.html", Reply(b"", status=HTTPStatus.NOT_FOUND))


def _of_one_archive(album: Album, route: str, query: Query) -> Reply:
    if not (entry := album.catalogue.find(query.get("key", ""))):
        raise FileError("it has changed or moved since this page was loaded; reload the page")
    part = Part(_number(query, "array"), _number(query, "frame"))
    if route == "details":
        return _json(album.details(entry, part))
    if route == "picture":
        data, stretch = album.picture(entry, part, _number(query, "side"))
        return Reply(data, media_type(data), headers={"Stretch": json.dumps(stretch)})
    data = album.thumbnail(entry) if route == "thumbnail" else album.jpeg(entry, part)
    return Reply(data, media_type(data))


def _number(query: Query, name: str) -> int | None:
    if name not in query:
        return None
    if not query[name].isdecimal() or len(query[name]) > 9:
        raise OptionError(f"{name} must be a whole number")
    return int(query[name])


def _json(value: object, status: HTTPStatus = HTTPStatus.OK) -> Reply:
    return Reply(json.dumps(value).encode(), "application/json", status)


@cache
def _page_files() -> dict[str, Reply]:
    return {
        file.name: Reply(file.read_bytes(), _PAGE_TYPES[suffix])
        for file in (files(__package__) / "page").iterdir()
        if (suffix := file.name.rpartition(".")[2]) in _PAGE_TYPES
    }
