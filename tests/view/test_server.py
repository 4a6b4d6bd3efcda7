import os
import shutil
from urllib.parse import urlsplit

import numpy as np
import pytest

from pcacompress.errors import newer
from pcacompress.view import pictures
from pcacompress.view.album import fault_of
from tests.view.albums import camera_jpeg, put

posix = pytest.mark.skipif(os.name != "posix", reason="it needs links and odd names")


def test_it_listens_on_loopback_with_a_new_token_each_time(serve):
    first, second = serve(), serve()
    assert first.server.server_address[0] == "127.0.0.1"
    assert first.root != second.root
    assert len(first.root) > 22
    assert first.request(second.root).status == 403


@pytest.mark.parametrize("target", ["/", "/list", "/wrong/list", "/%C3%A9/list", "/x/../list"])
def test_nothing_is_served_without_the_token(serve, target):
    assert serve().request(target).status == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:9000", "127.0.0.1", "[::1]:81", "LOCALHOST:1")),
        *((host, 403) for host in ("a.test", "localhost.a.test", "127.0.0.1.a.test:80", "")),
    ],
)
def test_the_host_must_be_this_machine_on_any_port(serve, host, status):
    client = serve()
    assert client.request(client.root, Host=host).status == status


def test_the_address_given_to_the_browser_works_once(serve):
    client = serve()
    ticket = urlsplit(client.server.one_time_url()).path
    assert client.request(ticket).headers["Location"] == client.root
    assert client.request(ticket).status == 403
    assert client.request(client.root.rstrip("/")).headers["Location"] == client.root


def test_the_page_may_load_nothing_from_elsewhere(serve):
    headers = serve().get("").headers
    rules = [rule.split() for rule in headers["Content-Security-Policy"].split(";")]
    assert ["default-src", "'none'"] in rules
    assert {source for _, *sources in rules for source in sources} == {"'none'", "'self'", "blob:"}
    assert headers["Referrer-Policy"] == "no-referrer"


@pytest.mark.parametrize("route", ["../server.py", "%2e%2e/server.py", "a.npz", "/main.js"])
def test_no_address_names_a_file(serve, album, route):
    put(album, "a")
    serve().get(route, status=404)


def test_a_path_is_no_key(serve, album):
    path = put(album, "a")
    assert "reload" in serve().json("picture", key=str(path), status=422)["message"]


def test_it_lists_archives_by_folder_and_passes_over_the_rest(serve, album):
    for name in "a", "trip/day 1/b.JPG", ".hidden/c", "._a":
        put(album, name)
    (album / "notes.txt").write_text("not an archive")
    assert list(serve().listed()) == ["a", "trip/day 1/b.JPG"]


def test_one_archive_is_served_without_its_neighbours(serve, album):
    put(album, "b")
    assert list(serve(put(album, "a")).listed()) == ["a"]


@posix
def test_links_are_followed_only_inside_the_folder(serve, album, tmp_path):
    outside = put(tmp_path / "private", "secret")
    (album / "out.npz").symlink_to(outside)
    (album / "up.npz").symlink_to("../private/secret.npz")
    (album / "folder").symlink_to(outside.parent)
    (album / "in.npz").symlink_to(put(album, "a"))
    os.mkfifo(album / "pipe.npz")
    assert list(serve().listed()) == ["a", "in"]


@posix
def test_a_file_that_becomes_a_link_is_not_read(serve, album, tmp_path):
    path, client = put(album, "a"), serve()
    key = client.listed()["a"]
    path.unlink()
    path.symlink_to(put(tmp_path, "secret"))
    assert "no longer" in client.json("picture", key=key, status=422)["message"]


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux allows such a name")
def test_a_name_that_is_no_text_is_shown_with_escapes(serve, album):
    put(album, os.fsdecode(b"caf\xe9\n"))
    client = serve()
    assert client.image("thumbnail", r"caf\udce9\n").size == (64, 48)


def test_nothing_is_written_under_the_path(serve, album):
    put(album, "trip/a", camera_jpeg())

    def state():
        return {path: path.stat().st_mtime_ns for path in [album, *album.rglob("*")]}

    before, client = state(), serve()
    for route in "thumbnail", "details", "picture", "jpeg":
        client.get(route, "trip/a")
    client.get("facts", keys=client.listed()["trip/a"])
    assert state() == before


def test_a_damaged_archive_is_named_and_stops_nothing(serve, album):
    (album / "cut.npz").write_bytes(put(album, "good", camera_jpeg()).read_bytes()[:300])
    np.savez(album / "foreign.npz", values=[1])
    client = serve()
    cut, foreign, good = client.json("facts", keys=",".join(client.listed().values())).values()
    assert (cut["fault"]["label"], cut["fault"]["isForeign"]) == ("Damaged", False)
    assert foreign["fault"]["isForeign"]
    assert good["keywords"] == ["harbour"]
    assert "cut short" in client.json("thumbnail", "cut", status=422)["message"]


def test_the_pixel_limit_holds(serve, album):
    put(album, "a")
    fault = serve(max_pixels=100).json("picture", "a", status=422)
    assert fault["label"] == "Cannot be shown"
    assert "--max-pixels" in fault["message"]


@pytest.mark.parametrize("query", [{"frame": 1}, {"frame": -1}, {"array": 3}, {"side": "big"}])
def test_impossible_numbers_are_refused(serve, album, query):
    put(album, "a")
    assert serve().json("picture", "a", status=422, **query)["message"]


def test_a_second_visit_decodes_nothing_until_the_file_changes(serve, album, monkeypatch):
    path = put(album, "a")
    first = serve().get("thumbnail", "a").body
    monkeypatch.setattr(pictures, "shown_file", lambda *_: (b"made again", None))
    assert serve().get("thumbnail", "a").body == first
    shutil.move(put(album, "b", camera_jpeg()), path)
    assert serve().get("thumbnail", "a").body == b"made again"


def test_an_archive_from_a_newer_release_is_not_called_damaged():
    assert fault_of(newer("a new method"))["label"] == "Cannot be shown"
