import threading

import pytest

from pcacompress.view.album import Album
from pcacompress.view.cache import Cache
from pcacompress.view.catalogue import Catalogue
from pcacompress.view.server import Server
from tests.view.albums import Client


@pytest.fixture
def album(tmp_path):
    (tmp_path / "album").mkdir()
    return tmp_path / "album"


@pytest.fixture
def serve(album, tmp_path):
    """Start a server on the album, or on another path, and return a client of it."""
    servers = []

    def serve(path=album, max_pixels=None):
        servers.append(Server(Album(Catalogue(path), Cache(tmp_path / "cache"), max_pixels)))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return Client(servers[-1])

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
