"""The command line: parse, call, print. A command imports the library only once it runs."""

import atexit
import gc
import logging
import signal
import warnings

import click

from pcacompress import __version__
from pcacompress.cli.decode import decode
from pcacompress.cli.encode import encode
from pcacompress.cli.framework import Program
from pcacompress.cli.sweep import sweep


@click.group(
    cls=Program,
    commands=[encode, decode, sweep],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="pcacompress", message="%(prog)s %(version)s")
def program() -> None:
    """Compress images with principal component analysis.

    \b
    Examples:
      pcacompress encode photo.jpg -k 40      writes photo.npz
      pcacompress decode photo.npz            writes photo.decoded.png
      pcacompress sweep photo.jpg --grid 5x6  writes photo.sweep.png
    """


def main() -> None:
    """Run the program as a process of its own."""
    # What image libraries mutter about an odd file, the program says once, in its own words.
    logging.getLogger().addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", module="PIL")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    # Searching freshly imported modules for garbage would take a tenth of a typical run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    program(prog_name="pcacompress")
