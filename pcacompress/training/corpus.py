"""The training pictures, as seeded random crops at random qualities."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageEnhance

from pcacompress.patch import encoder
from pcacompress.patch.bitstream.frame import STEPS_PER_OCTAVE, Frame
from pcacompress.patch.encoder.plan import Plan, plan_strip, prepare
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, Floats, Indices, whole_blocks
from pcacompress.samples.layout import Layout, Pixels

CROP = 480
OCTAVES = (2.2, 6.6)
"""Most steps are the value range halved between these many times: about 25 to 45 dB."""
RARE_OCTAVES = (0.5, 12)


@dataclass(frozen=True)
class Crop:
    """Part of a picture, and how it is to be coded."""

    pixels: Pixels
    frame: Frame
    coarser: Indices | int

    def plan(self, model: Model) -> Plan:
        (rows,) = self.frame.strips(len(self.pixels))
        return plan_strip(
            self.pixels, rows, Layout.of(self.pixels), self.frame, model, self.coarser
        )

    def blocks(self, model: Model) -> Floats:
        """(planes, block rows, block columns, BLOCK^2) as the plan saw them."""
        (rows,) = self.frame.strips(len(self.pixels))
        return prepare(self.pixels, rows, Layout.of(self.pixels), self.frame, model)[0]


@dataclass(frozen=True)
class Corpus:
    """(H, W, 3) 8-bit pictures, for one of the two models."""

    pictures: list[Pixels]
    drawn: bool
    random: np.random.Generator

    def crops(self, count: int) -> list[Crop]:
        """Fresh crops, spread evenly over the pictures; large pictures give a few more."""
        shares = np.array([min(picture[..., 0].size, 4 * CROP**2) for picture in self.pictures])
        ends = np.cumsum(shares**0.7)
        chosen = np.searchsorted(ends, (np.arange(count) + self.random.random()) / count * ends[-1])
        return [self._crop(self.pictures[index]) for index in self.random.permutation(chosen)]

    def _crop(self, picture: Pixels) -> Crop:
        random = self.random
        top, left = (random.integers(max(side - CROP, 0) + 1) for side in picture.shape[:2])
        pixels = picture[
            top : top + CROP,
            left : left + CROP,
            random.permutation(3) if self.drawn else slice(None),
        ]
        pixels = np.rot90(pixels, random.choice(4, p=[0.5, 0.15, 0.2, 0.15]))[
            :, :: random.choice([1, -1])
        ]
        octaves = random.uniform(*OCTAVES if random.random() < 0.84 else RARE_OCTAVES)
        pixels = _redrawn(pixels, random) if self.drawn else _reshot(pixels, octaves, random)
        pixels = np.ascontiguousarray(pixels)
        frame = encoder.choose_frame(pixels, Layout.of(pixels), round(octaves * STEPS_PER_OCTAVE))
        coarser = _uneven_steps(pixels, random) if random.random() < 0.08 else 0
        return Crop(pixels, replace(frame, drawn=self.drawn), coarser)


def _uneven_steps(pixels: Pixels, random: np.random.Generator) -> Indices:
    """Offsets in regions of 3x3 blocks, so that the model suits an encoder that varies them."""
    rows, columns = (whole_blocks(side) // BLOCK for side in pixels.shape[:2])
    regions = random.integers(-3, 4, (rows, columns), np.intp)
    return regions.repeat(3, 0).repeat(3, 1)[:rows, :columns].ravel()


def _reshot(pixels: Pixels, octaves: float, random: np.random.Generator) -> Pixels:
    """Training photos are mostly clean reductions; cameras also give soft, grainy and grey ones."""
    image = Image.fromarray(pixels)
    if random.random() < 0.15:
        zoom = random.uniform(0.5, 0.9)
        box = 0, 0, image.width * zoom, image.height * zoom
        image = image.resize(image.size, Image.Resampling.LANCZOS, box)
    if random.random() < 0.25:
        image = ImageEnhance.Color(image).enhance(max(random.uniform(-0.2, 0.7), 0))
    pixels = np.asarray(image)
    # Steps this fine are mostly asked of deep data, where they meet the sensor's noise.
    if random.random() < (0.7 if octaves > 8 else 0.2):
        grain = random.standard_normal((*pixels.shape[:2], 1)) + 0.25 * random.standard_normal(
            pixels.shape
        )
        pixels = np.rint(pixels + random.uniform(1, 5) * grain).clip(0, 255).astype(np.uint8)
    return pixels


def _redrawn(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Drawings are few, so each also stands for smaller, fainter and inverted ones."""
    if random.random() < 0.35:
        size = [max(round(side * random.uniform(0.5, 0.9)), 1) for side in pixels.shape[1::-1]]
        pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BOX))
    if random.random() < 0.4:
        dark, light = random.uniform(0, 90, 3), random.uniform(200, 255, 3)
        pixels = np.rint(dark + (light - dark) / 255 * pixels).astype(np.uint8)
    return 255 - pixels if random.random() < 0.25 else pixels


def share_of(plan: Plan) -> float:
    """How much of a crop to learn from. A saving counts as a share of its file, so a
    crop with many coefficients must not drown the rest."""
    return float(min(1, 20_000 / (1 + np.count_nonzero(np.abs(plan.slots[0]) > 1.5))) ** 0.7)
