"""A web server for one user on this machine.

It listens on loopback only. A random token in the address keeps out the machine's other users, and
a check of the Host header keeps out web sites that point a name of their own at this machine.
"""

import os
import re
import secrets
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl

from pcacompress.system.files import reporting
from pcacompress.view.album import Album
from pcacompress.view.routes import Reply, answer

_LOOPBACK = "127.0.0.1"
# Any port will do, since SSH may forward from another one.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",  # so that the browser keeps no copies of its own on disk
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = Reply(b"Use the address that `pcacompress view` printed.\n", status=HTTPStatus.FORBIDDEN)


class Server(ThreadingTCPServer):
    """Serves an album at `url`. Port 0 means any free port."""

    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # on Windows it would share a port that is in use
    request_queue_size = 64

    def __init__(self, album: Album, port: int = 0) -> None:
        self._album = album
        self._token = secrets.token_urlsafe(18)
        self._tickets: set[str] = set()
        with reporting("listen on", f"port {port}"):
            super().__init__((_LOOPBACK, port), _Handler)
        self._origin = f"http://{_LOOPBACK}:{self.server_address[1]}"
        self.url = f"{self._origin}/{self._token}/"

    def one_time_url(self) -> str:
        """An address that redirects to `url`, and works only once.

        The browser is started with this one, because other users can read its command line.
        """
        self._tickets.add(ticket := secrets.token_urlsafe(18))
        return f"{self._origin}/{ticket}"

    def reply_to(self, host: str, target: str) -> Reply:
        path, _, query = target.partition("?")
        token, slash, route = path.removeprefix("/").partition("/")
        if not _OWN_HOST.fullmatch(host):
            return _REFUSAL
        is_ours = secrets.compare_digest(token.encode(), self._token.encode())
        if is_ours and slash:
            return answer(self._album, route, dict(parse_qsl(query)))
        if is_ours or self._use_ticket(token):
            return Reply(b"", status=HTTPStatus.FOUND, headers={"Location": f"/{self._token}/"})
        return _REFUSAL

    def _use_ticket(self, ticket: str) -> bool:
        with suppress(KeyError):
            self._tickets.remove(ticket)
            return True
        return False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # it would hold each small reply back by 40 ms
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # the browser has cancelled the request
            super().handle()

    def do_GET(self) -> None:
        reply = self.server.reply_to(self.headers.get("Host", ""), self.path)
        self.send_response(reply.status)
        content_headers = {"Content-Type": reply.media_type, "Content-Length": str(len(reply.body))}
        for name, value in {**_HEADERS, **content_headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged, since each holds the token."""
