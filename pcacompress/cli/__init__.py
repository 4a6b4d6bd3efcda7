"""The `pcacompress` program. Each command parses its options, calls the library and prints.

A command imports the library only when it runs, so that `--help` does not wait for NumPy.
"""

import signal

import click

from pcacompress import __version__
from pcacompress.cli.compare import compare
from pcacompress.cli.components import components
from pcacompress.cli.decode import decode
from pcacompress.cli.encode import encode
from pcacompress.cli.framework import Program
from pcacompress.cli.info import info
from pcacompress.cli.spectrum import spectrum
from pcacompress.cli.sweep import sweep
from pcacompress.cli.view import view
from pcacompress.system.process import prepare_process


@click.group(
    cls=Program,
    commands=[encode, decode, info, view, sweep, spectrum, components, compare],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="pcacompress", message="%(prog)s %(version)s")
def program() -> None:
    """Compress photos and scientific arrays with principal component analysis (PCA).

    Run `pcacompress COMMAND --help` to see the options of a command.

    \b
    Examples:
      pcacompress encode photo.jpg            compress a photo to photo.npz
      pcacompress encode photo.jpg -k 40      use textbook PCA, with 40 components
      pcacompress encode photos -o archives   compress a whole folder
      pcacompress decode photo.npz            write photo.decoded.png
      pcacompress view archives               look at archives in the browser
      pcacompress sweep photo.jpg --grid 5x6  draw the photo at 30 values of k
      pcacompress sweep photo.jpg -o k.html   make a web page with a slider for k
      pcacompress components photo.jpg        draw the first components
      pcacompress compare photo.jpg           compare with JPEG, WebP and others
    """


def main() -> None:
    """Run the program as a process of its own."""
    prepare_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    program(prog_name="pcacompress")
