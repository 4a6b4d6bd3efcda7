import queue
import re
import socket
import webbrowser

import pytest

from pcacompress.view import cache
from pcacompress.view.server import Server
from tests.view.albums import put


@pytest.fixture(autouse=True)
def opened(monkeypatch, album, tmp_path):
    """The addresses that a browser is given. The user presses Ctrl-C at once."""

    def interrupt(_):
        raise KeyboardInterrupt

    addresses = queue.SimpleQueue()
    monkeypatch.setattr(webbrowser, "open", addresses.put)
    monkeypatch.setattr(Server, "serve_forever", interrupt)
    monkeypatch.setattr(cache, "default_folder", lambda: tmp_path / "cache")
    put(album, "a")
    return addresses


def test_it_prints_its_address_and_gives_the_browser_another(run, opened):
    origin, token = re.search(r"(http://127\.0\.0\.1:\d+)/(\S+)/", run("view", "album")).groups()
    address = opened.get(timeout=60)
    assert address.startswith(origin)
    assert token not in address


def test_a_chosen_port_and_no_browser(run, monkeypatch):
    monkeypatch.delattr(Server, "one_time_url")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in run("view", "album", "--port", port, code=1)
    assert f":{port}/" in run("view", "album/a.npz", "--no-browser", "--port", port)


def test_a_missing_path_gets_one_line(run):
    assert "cannot read nowhere" in run("view", "nowhere", code=1)


def test_the_cache_is_not_made_under_the_path(run, tmp_path):
    assert "will not be kept" in run("view", ".", "--no-browser")
    assert not (tmp_path / "cache").exists()


def test_it_works_without_a_cache(run, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert "will not be kept" in run("view", "album", "--no-browser")
