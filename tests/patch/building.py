"""Models, trees and payloads for the tests of single stages."""

import numpy as np
from PIL.PngImagePlugin import PngInfo

from pcacompress.entropy.fields import Cursor
from pcacompress.patch.bitstream.header import join_payload
from pcacompress.patch.bitstream.streams import Reader, read_streams
from pcacompress.patch.encoder.header_choice import choose_header, with_step
from pcacompress.patch.encoder.projection import project_strip
from pcacompress.patch.encoder.quality import QualityScale
from pcacompress.patch.encoder.quantiser import encode_strip
from pcacompress.patch.models import ROLES, shipped_models
from pcacompress.patch.shapes import SIZES
from pcacompress.patch.transform.quadtree import COVERED, CUT, doubled
from pcacompress.samples.layout import Layout
from tests.pictures import saved

PERCEPTUAL, PHOTO, SCREEN, PALETTE = map(shipped_models().newest, ROLES)


def random_labels(rows, columns, model, random, cut_share=0.5):
    grids, reached = [], np.ones((rows, columns), bool)
    for size in SIZES:
        grid = random.integers(len(model.bases[size]), size=reached.shape).astype(np.int16)
        grid[(random.random(reached.shape) < cut_share) & (size > SIZES[-1])] = CUT
        grids.append(np.where(reached, grid, COVERED))
        reached = doubled(grids[-1] == CUT)
    return tuple(grids)


def as_rows(levels):
    """(3, n) the units, positions and values of several planes' levels."""
    return np.hstack([list(vars(plane).values()) for plane in levels])


def linear_png(pixels):
    """A file that says that its values are linear light."""
    info = PngInfo()
    info.add(b"gAMA", (100_000).to_bytes(4))
    return saved(pixels, "PNG", pnginfo=info)


def reading(writer, model=PHOTO):
    return Reader(read_streams(Cursor(writer.finish(model), "a strip"), 2**30, model), model)


def payload_with_step_deltas(pixels, step_deltas):
    """Encode a photo of whole blocks at quality 60, with these step deltas."""
    layout = Layout.of(pixels)
    header = with_step(
        choose_header(pixels, layout, PHOTO), QualityScale.for_psnr(layout).step_exponent(60)
    )
    projection = project_strip(pixels, slice(0, len(pixels)), layout, header, step_deltas)
    return join_payload(header, [encode_strip(projection, header)[0]])
