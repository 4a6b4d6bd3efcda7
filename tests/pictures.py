"""Pictures for the tests."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pcacompress import psnr
from pcacompress.formats.read import read_picture

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_images"


def sample(name):
    with Image.open(SAMPLES / name) as image:
        return np.asarray(image)


def photo(height=48, width=64):
    """A small piece of a real colour photo."""
    return sample("chelsea.png")[:height, 120 : 120 + width].copy()


def drawing(height=200, width=280):
    """Shapes of four flat colours, with blended edges."""
    image, (tall, wide) = (
        Image.new("RGB", (4 * width, 4 * height), "white"),
        (4 * height, 4 * width),
    )
    draw = ImageDraw.Draw(image)
    draw.ellipse((0.3 * wide, 0.1 * tall, 0.95 * wide, 0.9 * tall), "#1f6fb4")
    draw.regular_polygon((0.6 * wide, 0.5 * tall, 0.25 * min(tall, wide)), 3, 17, "#f0b020")
    draw.polygon(
        [(0.05 * wide, 0.6 * tall), (0.5 * wide, 0.97 * tall), (0.1 * wide, 0.9 * tall)], "#b02030"
    )
    return np.asarray(image.reduce(4))


def screenshot(height=48, width=64):
    """Flat colours, hard edges and repeated text."""
    image = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, width, 9), fill="navy")
    for top in range(12, height, 16):
        draw.text((2, top), "PCA " * (width // 16), fill="black")
    return np.asarray(image)


def noise(shape, dtype=np.uint8, seed=0):
    """Random pixels over the whole range of an integer type (at most 32 bits), or 0 to 1."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return (random.integers(0, 1024, shape) / 1023).astype(dtype)
    limits = np.iinfo(f"{dtype.kind}{min(dtype.itemsize, 4)}")
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def has_alpha(pixels):
    """Whether `encode` takes the last channel of this array for alpha."""
    return pixels.dtype == np.uint8 and pixels.shape[2:] in ((2,), (4,))


def noisy_picture(shape, dtype=np.uint8, seed=0):
    """Noise that `encode` takes for a picture: only 8 bits can have a second or fourth channel."""
    pixels = noise(shape, dtype, seed)
    return (
        pixels[..., 0 if shape[2] == 2 else slice(3)]
        if pixels.shape[2:] in ((2,), (4,)) and not has_alpha(pixels)
        else pixels
    )


def saved(image, file_format, **options):
    """The bytes of a file that Pillow writes from an image or an array."""
    stream = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(stream, file_format, **options)
    return stream.getvalue()


def shown_psnr(pixels, decoded):
    """Over the colour that shows, with the peak that `encode` goes by."""
    original = read_picture(pixels)
    hidden = np.atleast_3d(False if original.hidden is None else original.hidden)
    shown = np.ma.MaskedArray(original.colour, np.broadcast_to(hidden, original.colour.shape))
    return psnr(shown, read_picture(decoded).colour, original.layout.peak)


def assert_same(actual, expected):
    """Equal in shape, type and every value."""
    np.testing.assert_array_equal(actual, expected, strict=True)
