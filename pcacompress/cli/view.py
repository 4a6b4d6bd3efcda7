"""The `view` command, which serves a page for looking at archives in a browser."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from pcacompress.cli import console, params
from pcacompress.cli.framework import Command

if TYPE_CHECKING:
    from pathlib import Path

    from pcacompress.view.cache import Cache


@click.command(cls=Command)
@click.argument("path")
@click.option(
    "--no-browser", is_flag=True, help="Print the page's address, but do not open a browser."
)
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="Serve the page on this port. By default, any free port is used.",
)
@params.limit_option
def view(path: str, no_browser: bool, port: int | None, max_pixels: int | None) -> None:
    """Look at an archive, or a folder of them, in the browser.

    The page is served to this machine only, until you press Ctrl-C. Nothing is written under PATH.

    \b
    Examples:
      pcacompress view archives
      pcacompress view cube.npz --no-browser --port 8400
    """
    import threading
    import webbrowser

    from pcacompress.view.album import Album
    from pcacompress.view.catalogue import Catalogue
    from pcacompress.view.server import Server

    catalogue = Catalogue(path)
    album = Album(catalogue, _cache_outside(catalogue.top), max_pixels)
    with Server(album, port or 0) as server, suppress(KeyboardInterrupt):
        console.say(f"Showing {path} at {server.url}")
        console.say("Press Ctrl-C to stop.")
        if not no_browser:  # on a thread, since some browsers do not return until they are closed
            address = server.one_time_url()
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()


def _cache_outside(top: "Path") -> "Cache":
    """Open the thumbnail cache. If it lies under `top` or cannot be made, nothing is cached."""
    from pcacompress.formats.folders import is_within
    from pcacompress.view.cache import Cache, default_folder

    folder = default_folder()
    reason = "it is inside the folder that is being viewed"
    try:
        if not is_within(folder, top):
            return Cache(folder)
    except OSError as error:
        reason = error.strerror or str(error)
    console.say(f"note: thumbnails will not be kept in {folder}: {reason}")
    return Cache(None)
