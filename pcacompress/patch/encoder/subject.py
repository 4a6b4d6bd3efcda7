"""A picture that is ready to be coded: all that is settled before its step is."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcacompress.patch.bitstream.frame import EXPONENT_UNIT, Frame, coded_view, join_payload
from pcacompress.patch.bitstream.palette import can_have_layer, write_layer
from pcacompress.patch.bitstream.strip import Strip
from pcacompress.patch.decoder import rebuild
from pcacompress.patch.encoder import faint_marks, flat_colours
from pcacompress.patch.encoder.cells import Cells
from pcacompress.patch.encoder.framing import choose_frame, choose_model, with_step
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.masking import Masking
from pcacompress.patch.encoder.plan import Plan, plan_strip
from pcacompress.patch.encoder.quality import Scale
from pcacompress.patch.models import PALETTE, Models, shipped_models
from pcacompress.patch.shapes import BLOCK, Bytes, Floats, Indices
from pcacompress.patch.transform.palette import over, residual_layout
from pcacompress.samples.layout import Layout, Pixels
from pcacompress.settings.options import DEFAULT_QUALITY


@dataclass(frozen=True)
class Subject:
    """What the patches are to hold, and its frame at no step in particular."""

    pixels: Pixels
    """(H, W, C) the way up that they are coded."""
    layout: Layout
    frame: Frame
    scale: Scale
    step_deltas: Indices | None = None
    """(block rows, block columns), unless all blocks are alike."""
    delta_limits: Floats | None = None
    """The same shape: the largest step deltas that keep faint marks at the default quality."""
    layer: bytes = b""
    painted: Bytes | None = None
    """A palette layer as it is written and as it looks. The patches then hold what it leaves."""

    @property
    def strips(self) -> list[slice]:
        return self.frame.strips(len(self.pixels))

    def at_quality(self, quality: float) -> Frame:
        return with_step(self.frame, self.scale.step_exponent(quality))

    def plan(self, rows: slice, frame: Frame) -> Plan:
        own = slice(rows.start // BLOCK, rows.stop // BLOCK)
        coarser = 0 if self.step_deltas is None else self.step_deltas[own].ravel()
        if self.delta_limits is not None:
            exponent = frame.step_exponent - self.scale.step_exponent(DEFAULT_QUALITY)
            limits = self.delta_limits[own].ravel() + faint_marks.easing(exponent / EXPONENT_UNIT)
            coarser = np.rint(np.minimum(coarser, limits)).astype(np.intp)
        return plan_strip(self.pixels, rows, self.layout, frame, coarser)

    def payload(self, frame: Frame, contents: list[bytes]) -> bytes:
        """From the bytes of each strip."""
        return self.layer + join_payload(frame, contents)

    def decoded(self, frame: Frame, strip: Callable[[int], Strip]) -> Pixels:
        """The picture that its strips give, which are asked for by number."""
        pixels = rebuild(strip, self.layout, frame)
        return pixels if self.painted is None else over(self.painted, pixels)


def subjects(
    pixels: Pixels, layout: Layout, light: Light | None, models: Models | None = None
) -> list[Subject]:
    """The ways to code a picture: one, or for flat colours a second over a palette layer.

    With `light`, a photo is tuned for how it looks; without, for PSNR.
    """
    pixels, models = coded_view(pixels), models or shipped_models()
    model = choose_model(pixels, layout, models, light is not None)
    frame = choose_frame(pixels, layout, model, light)
    plain = Subject(pixels, layout, frame, Scale.for_psnr(layout))
    if light:
        plain = _tuned_for_look(plain)
    if model.block_copy and can_have_layer(layout) and (found := flat_colours.index_map(pixels)):
        return [plain, _over_a_layer(plain, *found, models, light)]
    return [plain]


def _tuned_for_look(plain: Subject) -> Subject:
    """With masking if it is a photo, and with steps that keep its faint marks."""
    layout, model = plain.layout, plain.frame.model
    cells = Cells.of(plain.pixels, layout, plain.frame)
    if model.perceptual:
        masking = Masking.of(cells)
        scale = Scale.for_look(layout, masking, model)
        plain = replace(plain, scale=scale, step_deltas=masking.rounded())
    step = 255 * plain.at_quality(DEFAULT_QUALITY).step
    return replace(plain, delta_limits=faint_marks.delta_limits(cells, step, model))


def _over_a_layer(
    plain: Subject, colours: Bytes, indices: Bytes, models: Models, light: Light | None
) -> Subject:
    model, layout = models.newest(PALETTE), residual_layout(plain.layout)
    layer = flat_colours.fitted_layer(plain.pixels, colours, indices, model.network("edges"))
    painted = layer.paint(model.network("edges"))
    left = np.subtract(plain.pixels, painted, dtype=layout.dtype)
    frame = choose_frame(left, layout, plain.frame.model, light)
    deltas, written = flat_colours.step_deltas(plain.pixels, indices), write_layer(layer, model)
    scale = Scale.for_psnr(layout)
    return Subject(left, layout, frame, scale, deltas, plain.delta_limits, written, painted)
