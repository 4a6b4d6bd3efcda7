"""Encode a picture with the patch codec at a given quality.

preparation.py chooses the settings for the whole picture. Each strip then goes through
projection.py, which picks its patches and bases, and quantiser.py, which picks and writes its
levels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pcacompress.metrics.error import distortion
from pcacompress.patch.encoder.costs import RD_LAMBDA
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.preparation import PreparedPicture, prepare_picture
from pcacompress.patch.encoder.quantiser import encode_strip
from pcacompress.patch.models import Models
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.system.progress import Progress, no_progress
from pcacompress.system.threads import map_threads


@dataclass(frozen=True)
class CodedPicture:
    """The result of encoding a picture."""

    payload: bytes
    decoded: Callable[[], Pixels]
    """Gives the decoded picture, rebuilt from the encoder's levels without parsing the payload."""


def encode(
    pixels: Pixels,
    layout: Layout,
    quality: float,
    progress: Progress = no_progress,
    models: Models | None = None,
    light: Light | None = None,
) -> CodedPicture:
    """Code (H, W, C) pixels at a quality from 1 to 100.

    Passing the picture's colour space as `light` selects the perceptual tuning. Without it, the
    picture is tuned for PSNR.
    """
    ways = prepare_picture(pixels, layout, light, models)
    if len(ways) == 1:
        return _encode(ways[0], quality, progress)

    def priced(way: PreparedPicture) -> tuple[float, CodedPicture]:
        """Encode one way, and give its cost in bits. Error is weighed as in the quantiser."""
        coded = _encode(way, quality)
        step = way.at_quality(quality).step * way.layout.span
        decoded = coded.decoded()
        error = distortion(pixels, decoded).squared_error / step**2
        cost = 8 * len(coded.payload) + error / RD_LAMBDA
        return cost, CodedPicture(coded.payload, lambda: decoded)

    _, cheapest = min(map_threads(priced, ways, progress), key=lambda pair: pair[0])
    return cheapest


def _encode(
    prepared: PreparedPicture, quality: float, progress: Progress = no_progress
) -> CodedPicture:
    header = prepared.at_quality(quality)
    coded_strips = map_threads(
        lambda rows: encode_strip(prepared.project(rows, header), header, use_up=True),
        prepared.strips,
        progress,
    )
    contents, strips = zip(*coded_strips, strict=True)
    decoded = partial(prepared.decoded, header, strips.__getitem__)
    return CodedPicture(prepared.payload(header, list(contents)), decoded)
