"""A picture that is ready to be coded: all that is settled before its step is."""

from dataclasses import dataclass

from pcacompress.patch.bitstream.frame import Frame, coded_view
from pcacompress.patch.encoder.framing import choose_frame, choose_model, with_step
from pcacompress.patch.encoder.light import Light
from pcacompress.patch.encoder.masking import Masking
from pcacompress.patch.encoder.plan import Plan, plan_strip
from pcacompress.patch.encoder.quality import Scale
from pcacompress.patch.models import Models, shipped_models
from pcacompress.patch.shapes import BLOCK, Indices
from pcacompress.samples.layout import Layout, Pixels


@dataclass(frozen=True)
class Subject:
    """(H, W, C) pixels the way up that they are coded, and their frame at no step in particular."""

    pixels: Pixels
    layout: Layout
    frame: Frame
    step_deltas: Indices | None
    """(block rows, block columns), if the model is perceptual."""
    scale: Scale

    @classmethod
    def of(
        cls, pixels: Pixels, layout: Layout, light: Light | None, models: Models | None = None
    ) -> "Subject":
        """With `light`, a photo is tuned for how it looks; without, for PSNR."""
        pixels = coded_view(pixels)
        model = choose_model(pixels, layout, models or shipped_models(), light is not None)
        frame = choose_frame(pixels, layout, 0, model, light)
        if not model.perceptual:
            return cls(pixels, layout, frame, None, Scale.for_psnr(layout))
        masking = Masking.of(pixels, layout, frame)
        return cls(pixels, layout, frame, masking.rounded(), Scale.for_look(layout, masking, model))

    @property
    def strips(self) -> list[slice]:
        return self.frame.strips(len(self.pixels))

    def at_quality(self, quality: float) -> Frame:
        return with_step(self.frame, self.scale.step_exponent(quality))

    def plan(self, rows: slice, frame: Frame) -> Plan:
        own = slice(rows.start // BLOCK, rows.stop // BLOCK)
        coarser = 0 if self.step_deltas is None else self.step_deltas[own].ravel()
        return plan_strip(self.pixels, rows, self.layout, frame, coarser)
