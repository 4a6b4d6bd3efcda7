"""The command line: parse, call, print. A command imports the library only once it runs."""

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
    """Compress images with principal component analysis.

    \b
    Examples:
      pcacompress encode photo.jpg            writes photo.npz
      pcacompress encode photo.jpg -k 40      the same, by row PCA
      pcacompress encode photos -o archives   a whole folder
      pcacompress decode photo.npz            writes photo.decoded.png
      pcacompress view archives               look at them in the browser
      pcacompress sweep photo.jpg --grid 5x6  writes photo.sweep.png
      pcacompress sweep photo.jpg -o k.html   a page with a slider for k
      pcacompress components photo.jpg        writes photo.components.png
      pcacompress compare photo.jpg           against JPEG, WebP, AVIF and JPEG XL
    """


def main() -> None:
    """Run the program as a process of its own."""
    prepare_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    program(prog_name="pcacompress")
