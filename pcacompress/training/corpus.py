"""Make training examples: seeded random crops of the pictures, altered, at random steps."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageEnhance

from pcacompress.patch.bitstream.header import EXPONENT_UNIT, PayloadHeader, join_payload
from pcacompress.patch.decoder import rebuild
from pcacompress.patch.encoder.cells import Cells
from pcacompress.patch.encoder.header_choice import choose_header, with_step
from pcacompress.patch.encoder.masking import Masking
from pcacompress.patch.encoder.projection import Projection, project_strip, strip_blocks
from pcacompress.patch.encoder.quantiser import encode_strip
from pcacompress.patch.models import PERCEPTUAL, PHOTO, SCREEN
from pcacompress.patch.models.model import Model
from pcacompress.patch.shapes import BLOCK, Floats, Indices, whole_blocks
from pcacompress.samples.layout import Layout, Pixels

CROP = 480
"""The longest side of a crop."""
OCTAVES = {PHOTO: (2.2, 6.6), SCREEN: (2.2, 6.6), PERCEPTUAL: (4.1, 6.8)}
"""Most crops' steps are the range halved a number of times between these limits. That gives about
25 to 45 dB, or a SSIMULACRA 2 of about 45 to 88."""
RARE_OCTAVES = {PHOTO: (0.5, 12), SCREEN: (0.5, 12), PERCEPTUAL: (1.5, 9)}
"""The wider limits for the other crops."""


@dataclass(frozen=True)
class Crop:
    """(H, W, 3) 8-bit pixels of a picture, and how finely they are to be coded."""

    pixels: Pixels
    step_exponent: int
    coarser: Indices | int = 0
    """Step deltas for its blocks, which a perceptual model replaces with its masking."""

    @property
    def layout(self) -> Layout:
        return Layout.of(self.pixels)

    def header(self, model: Model) -> PayloadHeader:
        return with_step(self.stepless_header(model), self.step_exponent)

    def stepless_header(self, model: Model) -> PayloadHeader:
        return choose_header(self.pixels, self.layout, model)

    def project(self, model: Model) -> Projection:
        coarser = self.masking(model).rounded().ravel() if model.perceptual else self.coarser
        return project_strip(self.pixels, self._rows, self.layout, self.header(model), coarser)

    def masking(self, model: Model) -> Masking:
        return Masking.of(Cells.of(self.pixels, self.layout, self.stepless_header(model)))

    def blocks(self, model: Model) -> Floats:
        """(planes, block rows, block columns, BLOCK^2) the blocks that `project` starts from."""
        return np.array(strip_blocks(self.pixels, self._rows, self.layout, self.header(model))[0])

    def round_trip(self, model: Model) -> tuple[int, Pixels]:
        """Encode and decode the crop.

        Returns the payload's size in bytes, and the decoded pixels.
        """
        projection = self.project(model)
        content, strip = encode_strip(projection, projection.header)
        decoded = rebuild(lambda _: strip, self.layout, projection.header)
        return len(join_payload(projection.header, [content])), decoded

    def coded(self, model: Model) -> tuple[int, float]:
        """The payload's size in bytes, and the mean squared error as a share of the range
        squared."""
        size, decoded = self.round_trip(model)
        errors = (decoded.astype(np.float64) - self.pixels) / self.layout.span
        return size, float(np.square(errors).mean())

    @property
    def _rows(self) -> slice:
        """A crop is a single strip."""
        return slice(0, whole_blocks(len(self.pixels)))


@dataclass(frozen=True)
class Corpus:
    """The (H, W, 3) 8-bit pictures that the model of one role is trained on."""

    pictures: list[Pixels]
    role: str
    random: np.random.Generator

    def crops(self, count: int) -> list[Crop]:
        """Fresh crops, spread evenly over the pictures; large pictures give a few more."""
        shares = np.array([min(picture[..., 0].size, 4 * CROP**2) for picture in self.pictures])
        ends = np.cumsum(shares**0.7)
        chosen = np.searchsorted(ends, (np.arange(count) + self.random.random()) / count * ends[-1])
        return [self._crop(self.pictures[index]) for index in self.random.permutation(chosen)]

    def _crop(self, picture: Pixels) -> Crop:
        random, role = self.random, self.role
        pixels = _window(picture, random)
        if role == SCREEN:
            pixels = pixels[..., random.permutation(3)]
        turns = random.choice(4, p=[0.5, 0.15, 0.2, 0.15])
        pixels = np.rot90(pixels, turns)[:, :: random.choice([1, -1])]
        octaves = random.uniform(*(OCTAVES if random.random() < 0.84 else RARE_OCTAVES)[role])
        pixels = (
            _vary_drawing(pixels, random)
            if role == SCREEN
            else _vary_photo(pixels, octaves, random)
        )
        coarser = _uneven_steps(pixels, random) if random.random() < 0.08 else 0
        return Crop(np.ascontiguousarray(pixels), round(octaves * EXPONENT_UNIT), coarser)


def plain_crop(picture: Pixels, random: np.random.Generator, role: str = PHOTO) -> Crop:
    """Crop a picture without altering it, and give it one of the common steps."""
    step_exponent = round(random.uniform(*OCTAVES[role]) * EXPONENT_UNIT)
    return Crop(np.ascontiguousarray(_window(picture, random)), step_exponent)


def _window(picture: Pixels, random: np.random.Generator) -> Pixels:
    top, left = (random.integers(max(side - CROP, 0) + 1) for side in picture.shape[:2])
    return picture[top : top + CROP, left : left + CROP]


def _uneven_steps(pixels: Pixels, random: np.random.Generator) -> Indices:
    """Step deltas in regions of 3x3 blocks, so that the model suits an encoder that varies them."""
    rows, columns = (whole_blocks(side) // BLOCK for side in pixels.shape[:2])
    regions = random.integers(-3, 4, (rows, columns), np.intp)
    return regions.repeat(3, 0).repeat(3, 1)[:rows, :columns].ravel()


def _vary_photo(pixels: Pixels, octaves: float, random: np.random.Generator) -> Pixels:
    """Make some crops soft, grainy or grey, as cameras do.

    Most training photos are sharp and clean.
    """
    image = Image.fromarray(pixels)
    if random.random() < 0.15:
        zoom = random.uniform(0.5, 0.9)
        box = 0, 0, image.width * zoom, image.height * zoom
        image = image.resize(image.size, Image.Resampling.LANCZOS, box)
    if random.random() < 0.25:
        image = ImageEnhance.Color(image).enhance(max(random.uniform(-0.2, 0.7), 0))
    pixels = np.asarray(image)
    # Very fine steps are mostly used on deep pictures, where they reach the sensor's noise.
    if random.random() < (0.7 if octaves > 8 else 0.2):
        grain = random.standard_normal((*pixels.shape[:2], 1)) + 0.25 * random.standard_normal(
            pixels.shape
        )
        pixels = np.rint(pixels + random.uniform(1, 5) * grain).clip(0, 255).astype(np.uint8)
    return pixels


def _vary_drawing(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Make some crops smaller, fainter or inverted,
    because there are few drawings to learn from."""
    if random.random() < 0.35:
        size = [max(round(side * random.uniform(0.5, 0.9)), 1) for side in pixels.shape[1::-1]]
        pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BOX))
    if random.random() < 0.4:
        dark, light = random.uniform(0, 90, 3), random.uniform(200, 255, 3)
        pixels = np.rint(dark + (light - dark) / 255 * pixels).astype(np.uint8)
    return 255 - pixels if random.random() < 0.25 else pixels


def share_of(projection: Projection) -> float:
    """The share of a crop's examples to learn from.

    What matters is each file's saving in percent, so a crop with many coefficients must not
    outweigh the rest.
    """
    return float(
        min(1, 20_000 / (1 + np.count_nonzero(np.abs(projection.unquantised[0]) > 1.5))) ** 0.7
    )
