"""Prepare a picture for encoding: make all the choices that do not depend on its step."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcacompress.patch.bitstream.header import (
    EXPONENT_UNIT,
    PayloadHeader,
    coded_view,
    join_payload,
)
from pcacompress.patch.bitstream.palette import can_have_layer, write_layer
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder import rebuild
from pcacompress.patch.encoder import faint_strokes, flat_colours
from pcacompress.patch.encoder.cells import Cells
from pcacompress.patch.encoder.header_choice import choose_header, choose_model, with_step
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.masking import Masking
from pcacompress.patch.encoder.projection import Projection, project_strip
from pcacompress.patch.encoder.quality import QualityScale
from pcacompress.patch.models import PALETTE, Models, shipped_models
from pcacompress.patch.shapes import BLOCK, Bytes, Floats, Indices
from pcacompress.patch.transform.palette import add_residual, residual_layout
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import DEFAULT_QUALITY


@dataclass(frozen=True)
class PreparedPicture:
    """The pixels that the patches are to code, with their settings. The header has no step yet."""

    pixels: Pixels
    """(H, W, C), transposed if they are coded that way."""
    layout: Layout
    header: PayloadHeader
    scale: QualityScale
    step_deltas: Indices | None = None
    """(block rows, block columns), or None if all blocks have the same step."""
    delta_limits: Floats | None = None
    """The largest step delta for each block that keeps its faint strokes at the default quality."""
    layer: bytes = b""
    painted: Bytes | None = None
    """The bytes and the pixels of a palette layer, if there is one.
    `pixels` is then the residual."""

    @property
    def strips(self) -> list[slice]:
        return self.header.strips(len(self.pixels))

    def at_quality(self, quality: float) -> PayloadHeader:
        return with_step(self.header, self.scale.step_exponent(quality))

    def project(self, rows: slice, header: PayloadHeader) -> Projection:
        """Choose the patches and bases of one strip, at the header's step."""
        block_rows = slice(rows.start // BLOCK, rows.stop // BLOCK)
        coarser = 0 if self.step_deltas is None else self.step_deltas[block_rows].ravel()
        if self.delta_limits is not None:
            exponent = header.step_exponent - self.scale.step_exponent(DEFAULT_QUALITY)
            easing = faint_strokes.easing(exponent / EXPONENT_UNIT)
            limits = self.delta_limits[block_rows].ravel() + easing
            coarser = np.rint(np.minimum(coarser, limits)).astype(np.intp)
        return project_strip(self.pixels, rows, self.layout, header, coarser)

    def payload(self, header: PayloadHeader, contents: list[bytes]) -> bytes:
        """Join the bytes of each strip into the payload."""
        return self.layer + join_payload(header, contents)

    def decoded(self, header: PayloadHeader, strip: Callable[[int], Strip]) -> Pixels:
        """Rebuild the picture from its strips, which `strip` gives by number."""
        pixels = rebuild(strip, self.layout, header)
        return pixels if self.painted is None else add_residual(self.painted, pixels)


def prepare_picture(
    pixels: Pixels, layout: Layout, light: Light | None, models: Models | None = None
) -> list[PreparedPicture]:
    """List the ways to code a picture: in patches alone and, for a drawing, over a palette layer.

    A colour space in `light` selects the perceptual tuning, and None the PSNR tuning.
    """
    pixels = coded_view(pixels)
    models = models or shipped_models()
    model = choose_model(pixels, layout, models, light is not None)
    header = choose_header(pixels, layout, model, light)
    plain = PreparedPicture(pixels, layout, header, QualityScale.for_psnr(layout))
    if light:
        plain = _perceptually_tuned(plain)
    if model.block_copy and can_have_layer(layout) and (palette := flat_colours.index_map(pixels)):
        return [plain, _over_a_layer(plain, *palette, models, light)]
    return [plain]


def _perceptually_tuned(plain: PreparedPicture) -> PreparedPicture:
    """Add masking if the picture is a photo, and limits on the step that keep faint strokes."""
    layout = plain.layout
    model = plain.header.model
    cells = Cells.of(plain.pixels, layout, plain.header)
    if model.perceptual:
        masking = Masking.of(cells)
        scale = QualityScale.for_perceptual(layout, masking, model)
        plain = replace(plain, scale=scale, step_deltas=masking.rounded())
    step = 255 * plain.at_quality(DEFAULT_QUALITY).step
    return replace(plain, delta_limits=faint_strokes.delta_limits(cells, step, model))


def _over_a_layer(
    plain: PreparedPicture, colours: Bytes, indices: Bytes, models: Models, light: Light | None
) -> PreparedPicture:
    """Take a palette layer out of the picture, and prepare the residual."""
    model = models.newest(PALETTE)
    layout = residual_layout(plain.layout)
    network = model.network("edges")
    layer, painted = flat_colours.fitted_layer(plain.pixels, colours, indices, network)
    residual = np.subtract(plain.pixels, painted, dtype=layout.dtype)
    header = choose_header(residual, layout, plain.header.model, light)
    deltas = flat_colours.step_deltas(plain.pixels, indices)
    written = write_layer(layer, model)
    scale = QualityScale.for_psnr(layout)
    return PreparedPicture(
        residual, layout, header, scale, deltas, plain.delta_limits, written, painted
    )
